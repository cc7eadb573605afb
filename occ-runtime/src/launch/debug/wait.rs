//! Waits for a kernel, so that its fault is blamed on it.

use cudarc::driver::{CudaStream, DriverError, sys::CUresult};

use super::{describe::name, stopwatch::Stopwatch, words::words};
use crate::{
    base::{Error, Fault, RUNNING, Result, is_kernel_fault, warn},
    driver,
    launch::{call::Call, now::release},
};

/// Runs `launch` on a stream that is idle and not captured, releases the buffers, and waits. The log then gets the kernel's time.
/// `checked` says whether the call asked for a check.
pub(super) fn run_to_end(
    call: Call,
    stream: &CudaStream,
    checked: bool,
    launch: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut stopwatch = words().log.then(|| Stopwatch::start(stream)).transpose()?;
    launch()?;
    let stopped = stopwatch.as_mut().map(|it| it.stop(stream));
    let released = release(call, stream);
    driver::synchronize(stream).map_err(|Fault { source, .. }| {
        let error = Fault {
            action: RUNNING,
            source,
        }
        .of(name(call));
        causes(source, checked)
            .into_iter()
            .fold(error, Error::with_detail)
    })?;
    released?;
    if let Some((stopwatch, stopped)) = stopwatch.zip(stopped) {
        stopped?;
        let microseconds = stopwatch.microseconds()?;
        warn(format_args!("`{}` took {microseconds:.1} us", name(call)));
    }
    Ok(())
}

/// What a kernel's fault can be, where the driver's words do not say.
fn causes(error: DriverError, checked: bool) -> Option<String> {
    let is_plain = matches!(
        error.0,
        CUresult::CUDA_ERROR_ASSERT | CUresult::CUDA_ERROR_LAUNCH_TIMEOUT
    );
    let access = match checked {
        true => "an access that occ could not test",
        false => "a stray access, which OCC_DEBUG=check names",
    };
    (is_kernel_fault(error) && !is_plain).then(|| {
        format!(
            "it can be a trap, calls that went past the thread's stack (raise CU_LIMIT_STACK_SIZE with \
             `CudaContext::set_limit`), or {access}"
        )
    })
}
