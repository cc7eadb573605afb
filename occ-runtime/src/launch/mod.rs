//! Launching a call: at once, or inside `Graph::run` as a node of a graph.
//!
//! A call is deferred only if nothing can tell. Its buffers are all held, so they stay allocated, and every other use
//! of them goes through occ, which first launches what is pending. The stream is never captured, so all other work on
//! it runs as it always does.

mod cache;
mod edges;
mod now;
mod reach;
mod recorder;
mod sequence;

use std::ffi::c_void;

use cudarc::driver::CudaStream;

pub(crate) use now::launch_inline;
#[cfg_attr(not(feature = "tune"), allow(unused_imports))]
pub(crate) use now::release;
pub(crate) use recorder::{Recorder, Recording, directly, is_on as is_recording};

use crate::{call::Call, error::Result};

/// Launches `call` and records its buffers' events, or defers it. `params` has room for a pointer to each argument.
///
/// # Safety
/// The buffers are lent to `stream`, and the kernel is sound to run with these arguments and this plan.
pub(crate) unsafe fn launch(
    call: Call,
    stream: &CudaStream,
    params: &mut [*mut c_void],
) -> Result<()> {
    // SAFETY: the caller vouches for either.
    unsafe {
        if !(is_recording() && recorder::defer(call, stream)?) {
            now::launch(call, stream, params)?;
        }
    }
    Ok(())
}
