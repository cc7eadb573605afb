//! Launching a call at once.

use std::{ffi::c_void, ptr};

use cudarc::driver::{CudaStream, sys::CUresult};

use super::call::{Arg, BufferArg, Call};
use crate::{
    base::{Error, Fault, Result},
    driver::{self, RawFunction},
    memory::Release,
    planner::Plan,
    prepare::Prepared,
};

/// Launches `call` and records its buffers' events. `params` has room for a pointer to each argument.
///
/// # Safety
/// The buffers are lent to `stream`, and the kernel is sound to run with these arguments and this plan.
pub(super) unsafe fn launch(
    call: Call,
    stream: &CudaStream,
    params: &mut [*mut c_void],
) -> Result<()> {
    // SAFETY: the caller vouches for it.
    unsafe { launch_unreleased(call, stream, params) }?;
    let is_tracked = is_tracked(stream);
    let is_due = |arg: &Arg| arg.buffers().iter().any(|it| it.release.is_due(is_tracked));
    if call.args.iter().any(is_due) {
        release(call, stream)?;
    }
    Ok(())
}

/// [`launch`], for a caller that [releases](release) the buffers itself.
///
/// # Safety
/// As for that.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn launch_unreleased(
    call: Call,
    stream: &CudaStream,
    params: &mut [*mut c_void],
) -> Result<()> {
    (call.params().enumerate()).for_each(|(at, param)| params[at] = param);
    // SAFETY: the pointers lead to the call's arguments, and the caller vouches for the rest.
    unsafe { start(call.kernel, call.raw(), call.plan, stream, params) }
}

/// [`launch`] for inlining into a wrapper. Nothing points into `args`, so they can stay in registers.
///
/// # Safety
/// As for [`launch`]. `function` is the kernel's own, or a copy whose assumptions hold.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) unsafe fn launch_inline<const N: usize>(
    kernel: &Prepared,
    function: RawFunction,
    plan: &Plan,
    args: &[Arg; N],
    stream: &CudaStream,
) -> Result<()> {
    let (mut addresses, mut params) = ([0; N], [ptr::null_mut(); N]);
    // Without event tracking, and with it.
    let mut is_due = [false; 2];
    for ((arg, address), param) in args.iter().zip(&mut addresses).zip(&mut params) {
        *param = match *arg {
            Arg::Value(bytes) => bytes.as_ptr().cast_mut().cast(),
            Arg::Buffer(BufferArg {
                address: value,
                release,
                ..
            }) => {
                is_due = [
                    is_due[0] | release.is_due(false),
                    is_due[1] | release.is_due(true),
                ];
                *address = value;
                ptr::from_mut(address).cast()
            }
            Arg::Packed(bytes, _) => {
                is_due[0] = true;
                bytes.as_ptr().cast_mut().cast()
            }
        };
    }
    // SAFETY: the pointers lead to the arguments' bytes, and the caller vouches for the rest.
    unsafe { start(kernel, function, plan, stream, &mut params) }?;
    if is_due[0] || is_due[1] && is_tracked(stream) {
        release(Call::new(kernel, &{ *plan }, &{ *args }), stream)?;
    }
    Ok(())
}

#[inline]
fn is_tracked(stream: &CudaStream) -> bool {
    stream.context().is_managing_stream_synchronization()
}

/// # Safety
/// `params` lead to the kernel's arguments, with which it is sound to run in this plan.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn start(
    kernel: &Prepared,
    function: RawFunction,
    plan: &Plan,
    stream: &CudaStream,
    params: &mut [*mut c_void],
) -> Result<()> {
    kernel
        .function
        .keep_if_captured(stream)
        .map_err(|fault| failed(kernel, fault))?;
    // SAFETY: the count and sizes of the arguments were checked at load where they can be known. The caller vouches for the rest.
    unsafe {
        driver::launch(
            function,
            plan.shape(),
            kernel.flags,
            stream.cu_stream(),
            params,
            Some(stream.context()),
        )
    }
    .map_err(|fault| failed(kernel, fault))
}

/// Records the event of every buffer, even after a failure, and returns the first failure.
pub(crate) fn release(call: Call, stream: &CudaStream) -> Result<()> {
    if driver::is_held(stream) {
        driver::enter(stream.context())?;
    }
    Release::all(call.buffers().map(|buffer| (buffer.release, false)), stream)
        .map_err(|fault| fault.of(call.kernel.binding.name))
}

#[cold]
fn failed(kernel: &Prepared, fault: Fault) -> Error {
    let error = fault.of(kernel.binding.name);
    // occ has checked all else that gives this code.
    if fault.source.0 == CUresult::CUDA_ERROR_INVALID_VALUE && kernel.function.entry.is_none() {
        return error.with_detail(
            "a `.reqntid` is not seen in a cudarc module or in a fatbin without its PTX, so state it with `block`"
                .to_owned(),
        );
    }
    error
}
