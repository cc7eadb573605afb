//! Launching a call at once.

use std::ffi::c_void;

use cudarc::driver::{CudaStream, sys::CUresult};

use crate::{
    call::Call,
    driver,
    error::{Error, Fault, Result},
};

/// Launches `call` and records its buffers' events. `params` has room for a pointer to each argument.
///
/// # Safety
/// The buffers are lent to `stream`, and the kernel is sound to run with these arguments and this plan.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn launch(
    call: Call,
    stream: &CudaStream,
    params: &mut [*mut c_void],
) -> Result<()> {
    params
        .iter_mut()
        .zip(call.params())
        .for_each(|(place, param)| *place = param);
    // Without and with event tracking. It is asked now, while the arguments are still in registers.
    let mut is_due = [false; 2];
    for arg in call.args {
        for buffer in arg.buffers() {
            is_due = [
                is_due[0] | buffer.release.is_due(false),
                is_due[1] | buffer.release.is_due(true),
            ];
        }
    }
    let kernel = call.kernel;
    kernel
        .function
        .keep_if_captured(stream)
        .map_err(|fault| failed(call, fault))?;
    // SAFETY: the pointers lead to the call's arguments, whose count and sizes were checked at load where they can be
    // known. The caller vouches for the rest.
    unsafe {
        driver::launch(
            kernel.function.raw,
            call.plan.shape(),
            kernel.flags,
            stream.cu_stream(),
            params,
            Some(stream.context()),
        )
    }
    .map_err(|fault| failed(call, fault))?;
    if is_due[0] || is_due[1] && stream.context().is_managing_stream_synchronization() {
        release(call, stream)?;
    }
    Ok(())
}

/// Records the event of every buffer, even after a failure, and returns the first failure.
pub(crate) fn release(call: Call, stream: &CudaStream) -> Result<()> {
    if driver::is_held(stream) {
        driver::enter(stream.context())?;
    }
    call.buffers()
        .map(|buffer| buffer.release.now(stream))
        .fold(Ok(()), Result::and)
        .map_err(|fault| fault.of(call.kernel.binding.name))
}

#[cold]
fn failed(call: Call, fault: Fault) -> Error {
    let error = fault.of(call.kernel.binding.name);
    // occ has checked all else that gives this code.
    if fault.source.0 == CUresult::CUDA_ERROR_INVALID_VALUE && call.kernel.function.entry.is_none()
    {
        return error.with_detail(
            "a `.reqntid` is not seen in a fatbin or a cudarc module, so state it with `block`"
                .to_owned(),
        );
    }
    error
}
