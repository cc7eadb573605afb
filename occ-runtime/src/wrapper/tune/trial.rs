//! Runs trials on the caller's buffers, and puts the buffers back.

use std::time::Instant;

use cudarc::driver::CudaStream;
use occ_image::body::{Answer, ParamFacts};

use super::{
    backup::{Backup, Restorer},
    search::{self, Timer},
};
use crate::{
    base::{Fault, Result},
    driver::{
        self, LaunchFlags, Relaxed,
        graph::{CaptureStream, GraphExec, TimingEvent},
    },
    launch::{Access, Arg, BufferArg, Call, debug},
    planner::Work,
};

/// The index of the call to use, of which the first has the untuned plan; `None` if measuring failed. Either way the
/// buffers are as they were. An error means that they could not be put back, or that a `checked` call strayed.
///
/// # Safety
/// The calls have the same buffers, which are lent to `stream`. Each is sound to launch, and changes nothing but the
/// mutable ones.
pub(super) unsafe fn fastest(
    calls: &[Call],
    work: &Work,
    stream: &CudaStream,
    checked: bool,
) -> Result<Option<usize>> {
    if calls.len() == 1 {
        return Ok(Some(0));
    }
    let mut start = Instant::now();
    let Ok(_relaxed) = Relaxed::enter() else {
        return Ok(None);
    };
    // SAFETY: the buffers are lent until this function has returned.
    let (Ok(backups), Ok(capture)) = (
        unsafe { back_up(calls[0], work, stream) },
        CaptureStream::like(stream),
    ) else {
        return Ok(None);
    };
    // Each buffer is put back even if another cannot be.
    let restore = || {
        let restored = backups
            .iter()
            .map(Backup::restore)
            .fold(Ok(()), Result::and);
        restored.map_err(|fault| fault.of(calls[0].kernel.binding.name))
    };
    // SAFETY: the caller vouches for the call.
    if unsafe { debug::rehearse(calls[0], stream, checked) }? {
        restore()?;
        start = Instant::now();
    }
    let fastest = search::fastest(
        &Trials {
            stream,
            calls,
            restored: if only_overwrites(calls[0]) {
                &[]
            } else {
                &backups
            },
            capture,
            start,
        },
        calls.len(),
    );
    restore()?;
    Ok(fastest.ok())
}

/// Whether the body shows that the kernel stores to its mutable buffers and never reads them. Then trials need no
/// restoring between them, and run back to back on a cache like that of real calls.
fn only_overwrites(call: Call) -> bool {
    let Some(facts) = &call.kernel.function.facts else {
        return false;
    };
    let is_written = |buffer: &&BufferArg| buffer.access != Access::Read;
    let overlaps_output = |read: &BufferArg| {
        let mut outputs = call.buffers().filter(is_written);
        outputs.any(|out| {
            read.address < out.address + out.bytes as u64
                && out.address < read.address + read.bytes as u64
        })
    };
    facts.touches_only_params()
        && facts.params.len() == call.args.len()
        && call
            .args
            .iter()
            .zip(&facts.params)
            .all(|(arg, ParamFacts { usage, .. })| match arg {
                Arg::Buffer(buffer) if is_written(&buffer) => {
                    (usage.read, usage.written) == (Answer::No, Answer::Yes)
                }
                Arg::Buffer(buffer) => usage.read == Answer::No || !overlaps_output(buffer),
                _ => usage.read == Answer::No && arg.buffers().is_empty(),
            })
}

/// # Safety
/// The call's buffers are lent to `stream` for as long as the result lives.
unsafe fn back_up<'a>(
    call: Call,
    work: &Work,
    stream: &'a CudaStream,
) -> Result<Vec<Backup<'a>>, Fault> {
    let stride = work
        .extent
        .filter(|_| work.grid_stride && work.rank == 1)
        .map(|[items, ..]| (call.plan, items as usize));
    let written = call
        .buffers()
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

struct Trials<'a> {
    stream: &'a CudaStream,
    calls: &'a [Call<'a>],
    /// What is put back before each launch.
    restored: &'a [Backup<'a>],
    capture: CaptureStream,
    start: Instant,
}

impl Timer for Trials<'_> {
    type Trial = GraphExec;
    type Error = Fault;

    /// Every launch reads the caller's data: a kernel need not be fast, or even safe, on its own output.
    fn prepare(&self, candidate: Option<usize>, repeats: u32) -> Result<GraphExec, Fault> {
        let graph = self.capture.record(|stream| {
            (0..repeats).try_for_each(|_| {
                self.restored
                    .iter()
                    .try_for_each(|backup| backup.replay(stream))?;
                let Some(call) = candidate.map(|index| self.calls[index]) else {
                    return Ok(());
                };
                // Overlapping with a copy would mean nothing.
                let flags = LaunchFlags {
                    dependent: false,
                    ..call.kernel.flags
                };
                let mut params: Vec<_> = call.params().collect();
                // SAFETY: the caller of `fastest` vouches for the call, and `time` runs it on the backups' stream.
                unsafe {
                    driver::launch(
                        call.raw(),
                        call.plan.shape(),
                        flags,
                        stream,
                        &mut params,
                        None,
                    )
                }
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
