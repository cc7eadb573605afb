//! The only module that calls `cudarc::driver::sys`.
//!
//! Everything here exists in CUDA 12.0; [`newer`] finds later entry points at run time. Unless a function says
//! otherwise, the context that it concerns must be current on the thread, or the driver returns an error.

#[cfg(feature = "tune")]
pub(crate) mod backup;
mod context;
mod function;
mod launch;
mod module;
mod newer;
mod stream;
#[cfg(feature = "tune")]
pub(crate) mod trial;

pub(crate) use context::{ContextId, device, device_count, enter, version};
pub(crate) use cudarc::driver::sys::{CUdeviceptr, CUfunction};
use cudarc::driver::{DriverError, sys::CUresult};
pub(crate) use function::RawFunction;
pub(crate) use launch::{LaunchFlags, launch};
pub(crate) use module::{LoadFailure, RawModule};
pub(crate) use stream::{Pinned, abandon_capture, is_capturing, is_pinned, record, wait};

use crate::error::Fault;

#[inline]
fn check(action: &'static str, status: CUresult) -> Result<(), Fault> {
    status.result().map_err(|source| Fault { action, source })
}

/// The driver's own words for an error, and its code.
pub(crate) fn describe(error: DriverError) -> String {
    match error.error_string() {
        Ok(text) => format!("{} ({:?})", text.to_string_lossy(), error.0),
        Err(_) => format!("{:?}", error.0),
    }
}

/// The way out of a failure, where its code suggests one.
pub(crate) fn advice(action: &str, error: DriverError) -> Option<&'static str> {
    match error.0 {
        CUresult::CUDA_ERROR_STREAM_CAPTURE_ISOLATION
        | CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED => {
            Some("with event tracking on, begin and end a graph capture inside `hold`")
        }
        // occ has checked all else that gives this code.
        CUresult::CUDA_ERROR_INVALID_VALUE if action == launch::ACTION => Some(
            "a `.reqntid` is not seen in a fatbin or a cudarc module, so state it with `block`",
        ),
        _ => None,
    }
}

pub(crate) fn is_not_found(error: DriverError) -> bool {
    error.0 == CUresult::CUDA_ERROR_NOT_FOUND
}
