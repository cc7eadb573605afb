//! Waits for a kernel, so that its fault is blamed on it.

use cudarc::driver::{CudaStream, sys::CUevent_flags};

use super::{describe::name, words::words};
use crate::{
    base::{Fault, RUNNING, Result, warn},
    driver,
    launch::call::Call,
};

/// Runs `launch` on a stream that is idle and not captured, and waits. The log then gets the time between two events.
pub(super) fn run_to_end(
    call: Call,
    stream: &CudaStream,
    launch: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let flags = Some(CUevent_flags::CU_EVENT_DEFAULT);
    let event = || stream.context().new_event(flags);
    let events = match words().log {
        true => Some((event()?, event()?)),
        false => None,
    };
    if let Some((start, _)) = &events {
        driver::record(start, stream)?;
    }
    launch()?;
    let recorded = events.as_ref().map(|(_, end)| driver::record(end, stream));
    driver::synchronize(stream).map_err(|fault| {
        Fault {
            action: RUNNING,
            ..fault
        }
        .of(name(call))
    })?;
    if let Some(((start, end), recorded)) = events.zip(recorded) {
        recorded?;
        let microseconds = start.elapsed_ms(&end)? * 1e3;
        warn(format_args!("`{}` took {microseconds:.1} us", name(call)));
    }
    Ok(())
}
