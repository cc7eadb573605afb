//! Launches a call, and does what `OCC_DEBUG` and its options ask for.

use std::ffi::c_void;

use cudarc::driver::CudaStream;

use super::{
    checked,
    describe::{self, name},
    say::say_unchecked,
    wait::run_to_end,
    watch::forget_writes,
    words::words,
};
use crate::{
    base::{Checks, Result},
    driver,
    launch::{
        call::Call,
        now::launch_unreleased,
        pending::{Why, call_directly},
        queue,
    },
};

/// Whether a call that is not checked may need more than [`queue::launch`]. The answer never changes.
pub(crate) fn may_watch() -> bool {
    let words = words();
    cfg!(feature = "tracing") || words.log || words.sync || words.checks.any()
}

/// [`queue::launch`], with the log, the wait and the check where they are asked for.
///
/// # Safety
/// As for that function.
pub(crate) unsafe fn launch(
    call: Call,
    stream: &CudaStream,
    params: &mut [*mut c_void],
    checks: Checks,
) -> Result<()> {
    let checks = checks | words().checks;
    let checked = checks.any();
    if describe::is_wanted() {
        describe::log(call);
    }
    if !checked && !words().sync {
        // SAFETY: the caller vouches for it.
        return unsafe { queue::launch(call, stream, params) };
    }
    call_directly(stream, (call.kernel.binding.name, Why::Debugged), || {
        let is_idle = make_idle(call, stream)?;
        // SAFETY: the caller vouches for it.
        if checked && is_idle && unsafe { checked::run(call, stream, checks) }? {
            return Ok(());
        }
        forget_writes(call);
        if is_idle {
            // SAFETY: as above.
            let launch = || unsafe { launch_unreleased(call, stream, params) };
            return run_to_end(call, stream, checked, launch);
        }
        if checked {
            say_unchecked(call, "its stream is being captured");
        }
        // SAFETY: as above.
        unsafe { queue::launch(call, stream, params) }
    })
}

/// Waits for earlier work, whose faults are not this call's. False if the stream is being captured, and cannot wait.
fn make_idle(call: Call, stream: &CudaStream) -> Result<bool> {
    driver::enter(stream.context())?;
    let idle = driver::is_capturing(stream).and_then(|is_capturing| match is_capturing {
        true => Ok(false),
        false => driver::synchronize(stream).map(|()| true),
    });
    idle.map_err(|fault| fault.of(name(call)))
}

/// If the call is a checked one, runs it and says so. The tuner's trials are not checked, so a kernel that strays must
/// not get that far.
///
/// # Safety
/// As for [`queue::launch`], and nothing is pending.
#[cfg(feature = "tune")]
pub(crate) unsafe fn rehearse(call: Call, stream: &CudaStream, checks: Checks) -> Result<bool> {
    let checks = checks | words().checks;
    // SAFETY: the caller vouches for it.
    Ok(checks.any() && make_idle(call, stream)? && unsafe { checked::run(call, stream, checks) }?)
}
