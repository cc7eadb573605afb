//! Launching a call at once, or inside `Graph::run` keeping it pending.

use std::ffi::c_void;

use cudarc::driver::CudaStream;

use super::{
    call::Call,
    now,
    pending::{defer, is_recording},
};
use crate::base::Result;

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
        if !(is_recording() && defer(call, stream)?) {
            now::launch(call, stream, params)?;
        }
    }
    Ok(())
}
