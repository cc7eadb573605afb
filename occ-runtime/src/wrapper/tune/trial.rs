//! Runs trials on the caller's buffers, and puts the buffers back.

use std::{sync::OnceLock, time::Instant};

use cudarc::driver::{CudaStream, sys::CUstream};
use occ_image::{
    body::{Answer, ParamFacts},
    reading::Reading,
};

use super::{
    backup::{Backup, Restorer},
    search::Timer,
};
use crate::{
    base::{Fault, Result},
    driver::{
        self, LaunchFlags, Relaxed,
        graph::{CaptureStream, GraphExec, TimingEvent},
    },
    launch::{Access, Arg, Call},
    planner::Work,
};

/// A call's buffers while they are used for trials.
pub(super) struct Bench<'a> {
    pub stream: &'a CudaStream,
    /// The binding's.
    name: &'static str,
    backups: Vec<Backup<'a>>,
    capture: CaptureStream,
}

impl Bench<'_> {
    /// Saves the buffers that `call` writes, runs `measure`, and unless that fails puts them back. `None` if they cannot
    /// be saved. The launch that follows writes an `#[out]` buffer whole, so that is saved only if it `compares` outputs,
    /// or if the kernel may read its bytes through another argument.
    ///
    /// # Safety
    /// The buffers are lent to `stream`.
    pub unsafe fn with<R>(
        (call, work): (Call, &Work),
        compares: bool,
        stream: &CudaStream,
        measure: impl FnOnce(&Bench) -> Result<Option<R>>,
    ) -> Result<Option<R>> {
        let Ok(_relaxed) = Relaxed::enter() else {
            return Ok(None);
        };
        // SAFETY: the buffers are lent until this function has returned.
        let (Ok(backups), Ok(capture)) = (
            unsafe { back_up(call, work, compares, stream) },
            CaptureStream::like(stream),
        ) else {
            return Ok(None);
        };
        let bench = Bench {
            stream,
            name: call.kernel.binding.name,
            backups,
            capture,
        };
        let result = measure(&bench)?;
        bench.restore().map(|()| result)
    }

    /// Each buffer is put back even if another cannot be.
    pub fn restore(&self) -> Result<()> {
        let each = self.backups.iter().map(Backup::restore);
        (each.fold(Ok(()), Result::and)).map_err(|fault| fault.of(self.name))
    }

    /// Times `calls`, which may have different kernels, against a budget that runs from `start`.
    ///
    /// # Safety
    /// They have this bench's buffers. Each is sound to launch, and changes nothing but the mutable ones.
    pub unsafe fn timer<'a>(&'a self, calls: &'a [Call<'a>], start: Instant) -> Trials<'a> {
        // Restoring a large buffer changes what is in the cache, and so which shape is fastest.
        let is_large = self.backups.iter().any(Backup::is_large);
        let may_repeat = |&call: &Call| only_overwrites(call) || is_large && is_oblivious(call);
        let is_restored = !calls.iter().all(may_repeat);
        Trials {
            stream: self.stream,
            calls,
            restored: if is_restored { &self.backups } else { &[] },
            capture: &self.capture,
            start,
        }
    }
}

/// Launches `call` with nothing else: no event, and no overlap with the work before it.
///
/// # Safety
/// The call is sound to launch, and its buffers are lent to the stream on which it will run.
pub(super) unsafe fn launch_bare(call: Call, stream: CUstream) -> Result<(), Fault> {
    let flags = LaunchFlags {
        dependent: false,
        ..call.kernel.flags
    };
    let (function, mut params) = (call.raw(), Vec::from_iter(call.params()));
    // SAFETY: the caller vouches for it.
    unsafe {
        driver::launch(
            function,
            call.plan.shape(),
            flags,
            stream,
            &mut params,
            None,
        )
    }
}

/// Whether the body shows that the kernel is as safe and as fast on its own output as on the caller's data.
fn is_oblivious(call: Call) -> bool {
    #[derive(Default)]
    struct Oblivious(OnceLock<bool>);

    let function = &call.kernel.function;
    let Oblivious(answer) = function.attachments.get();
    *answer.get_or_init(|| function.reading.as_ref().is_some_and(Reading::is_oblivious))
}

/// Whether the body shows that the kernel stores to its mutable buffers and never reads them. Then trials need no
/// restoring between them, and run back to back on a cache like that of real calls.
pub(super) fn only_overwrites(call: Call) -> bool {
    let Some(facts) = &call.kernel.function.facts else {
        return false;
    };
    facts.touches_only_params()
        && facts.params.len() == call.args.len()
        && call
            .args
            .iter()
            .zip(&facts.params)
            .all(|(arg, ParamFacts { usage, .. })| match arg {
                Arg::Buffer(buffer) if buffer.access != Access::Read => {
                    (usage.read, usage.written) == (Answer::No, Answer::Yes)
                }
                Arg::Buffer(buffer) => usage.read == Answer::No || !call.is_aliased(buffer),
                _ => usage.read == Answer::No && arg.buffers().is_empty(),
            })
}

/// # Safety
/// The call's buffers are lent to `stream` for as long as the result lives.
unsafe fn back_up<'a>(
    call: Call,
    work: &Work,
    outputs_too: bool,
    stream: &'a CudaStream,
) -> Result<Vec<Backup<'a>>, Fault> {
    let stride = work
        .extent
        .filter(|_| work.grid_stride && work.rank == 1)
        .map(|[items, ..]| (call.plan, items as usize));
    let written = call
        .declared_buffers()
        .filter(|(buffer, param)| outputs_too || !param.is_out() || call.is_aliased(buffer))
        .map(|(buffer, _)| buffer)
        .filter(|buffer| buffer.access != Access::Read && buffer.bytes > 0);
    written
        .map(|buffer| {
            // SAFETY: the buffer is lent mutably.
            let mut backup = unsafe { Backup::new(stream, buffer.address, buffer.bytes) }?;
            // Without the kernels, the driver's copy restores it.
            if backup.is_large()
                && let Ok(restorer) = Restorer::load(stream)
            {
                backup.restore_with(restorer, stride)?;
            }
            Ok(backup)
        })
        .collect()
}

pub(super) struct Trials<'a> {
    stream: &'a CudaStream,
    calls: &'a [Call<'a>],
    /// What is put back before each launch.
    restored: &'a [Backup<'a>],
    capture: &'a CaptureStream,
    start: Instant,
}

impl Timer for Trials<'_> {
    type Trial = GraphExec;
    type Error = Fault;

    /// Each launch follows the restoring: a kernel need not be fast, or even safe, on its own output.
    fn prepare(&self, candidate: Option<usize>, repeats: u32) -> Result<GraphExec, Fault> {
        let graph = self.capture.record(|stream| {
            (0..repeats).try_for_each(|_| {
                self.restored
                    .iter()
                    .try_for_each(|backup| backup.replay(stream))?;
                // SAFETY: the maker of this timer vouches for the call, and `time` runs it on the backups' stream.
                candidate.map_or(Ok(()), |index| unsafe {
                    launch_bare(self.calls[index], stream)
                })
            })
        })?;
        graph.upload(self.stream)?;
        Ok(graph)
    }

    fn time(&self, trials: &[&GraphExec]) -> Result<Vec<f64>, Fault> {
        // An untimed trial keeps the GPU busy while the host queues the rest, so no time includes the host's delay.
        trials
            .first()
            .map_or(Ok(()), |trial| trial.run(self.stream))?;
        let mut events = vec![TimingEvent::now(self.stream)?];
        for trial in trials {
            trial.run(self.stream)?;
            events.push(TimingEvent::now(self.stream)?);
        }
        events
            .windows(2)
            .map(|pair| pair[1].since(&pair[0]))
            .collect()
    }

    fn restoring_disturbs_the_cache(&self) -> bool {
        self.restored.iter().any(Backup::crowds_the_cache)
    }

    fn elapsed(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }
}
