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
#[inline]
pub(super) unsafe fn launch(
    call: Call,
    stream: &CudaStream,
    params: &mut [*mut c_void],
) -> Result<()> {
    let kernel = call.kernel;
    kernel
        .function
        .keep_if_captured(stream)
        .map_err(|fault| failed(call, fault))?;
    params
        .iter_mut()
        .zip(call.params())
        .for_each(|(place, param)| *place = param);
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
    if call.buffers().any(|buffer| buffer.release.is_due(stream)) {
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
