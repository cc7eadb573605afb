//! The only module that calls `cudarc::driver::sys`.
//!
//! Everything here exists in CUDA 12.0; [`newer`] finds later entry points at run time. Unless a function says
//! otherwise, the context that it concerns must be current on the thread, or the driver returns an error.

mod captured;
mod context;
mod cudarc_private;
mod function;
#[cfg(feature = "tune")]
pub(crate) mod graph;
mod launch;
pub(crate) mod memory;
mod module;
mod newer;
mod nodes;
mod occupancy;
mod pinned;
mod placement;
mod stream;
mod tensor_map;
mod words;

pub(crate) use captured::{Captured, Outline};
pub(crate) use context::{ContextId, Current, WeakContext, device, device_count, enter, version};
pub(crate) use cudarc::driver::sys::{CUdeviceptr, CUfunction};
#[cfg(feature = "nvrtc")]
pub(crate) use cudarc_private::is_source_text;
pub(crate) use cudarc_private::{is_counted, stream_count, twin};
pub(crate) use function::RawFunction;
pub(crate) use launch::{LaunchFlags, launch};
pub(crate) use module::{LoadFailure, RawModule, loads_lazily};
pub(crate) use nodes::{KernelGraph, KernelNode, Node};
pub(crate) use pinned::{HostPages, device_address};
pub(crate) use placement::Placement;
#[cfg(feature = "tune")]
pub(crate) use stream::Relaxed;
pub(crate) use stream::{
    Event, HeldStream, abandon_capture, call_when_done, is_capturing, is_held, is_legacy,
    is_per_thread, record, synchronize, synchronize_with_defaults, wait,
};
pub(crate) use tensor_map::{MAX_RANK, MapElement, MapFill, MapSwizzle, Tiling};
pub(crate) use words::{HAS_WORDS, bytes_of, push_words, word_of};
