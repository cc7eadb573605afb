//! Runs trials on the caller's buffers, and puts the buffers back.

use std::{ffi::c_void, mem::MaybeUninit, slice, time::Instant};

use cudarc::driver::CudaStream;

use super::race::{self, Track};
use crate::{
    Plan,
    binding::{Access, Arg, Payload},
    context::Context,
    driver::{
        LaunchFlags, RawFunction,
        backup::{Backup, Restorer},
        trial::{Call, Graph, Mark, Recorder, Relaxed},
    },
    error::Fault,
};

/// The by-value arguments of one plan; `None` for a buffer. A struct's padding is not initialized.
pub(super) struct Arguments(Vec<Option<Vec<MaybeUninit<u8>>>>);

impl Arguments {
    pub fn copy(args: &[Arg]) -> Self {
        let copy = |arg: &Arg| match arg.0 {
            Payload::Value { start, size, .. } if size > 0 => {
                // SAFETY: the `Arg` borrows `size` bytes at `start`.
                Some(
                    unsafe { slice::from_raw_parts(start.cast::<MaybeUninit<u8>>(), size) }
                        .to_vec(),
                )
            }
            _ => None,
        };
        Self(args.iter().map(copy).collect())
    }

    /// These values, with the rest taken from `args` and kept in `places`.
    fn pointers(&self, args: &[Arg], places: &mut [u64]) -> Vec<*mut c_void> {
        let pointer =
            |((value, arg), place): ((&Option<Vec<MaybeUninit<u8>>>, &Arg), _)| match value {
                Some(bytes) => bytes.as_ptr().cast_mut().cast(),
                None => arg.pointer(place),
            };
        self.0.iter().zip(args).zip(places).map(pointer).collect()
    }
}

pub(super) struct Contest<'a> {
    pub stream: &'a CudaStream,
    pub function: RawFunction,
    pub flags: LaunchFlags,
    /// The extent of a kernel that loops over one dimension.
    pub stride_items: Option<usize>,
}

impl Contest<'_> {
    /// The index of the entrant to use, of which the first is the occupancy plan; `None` if measuring failed.
    /// Either way the buffers are as they were. An error means that they could not be put back.
    ///
    /// # Safety
    /// Each entrant is sound to launch with the buffers of `args`, which are lent to the stream, and changes nothing
    /// but the mutable ones.
    pub unsafe fn run(
        &self,
        args: &[Arg],
        entrants: Vec<(Plan, Arguments)>,
    ) -> Result<Option<usize>, Fault> {
        if entrants.len() == 1 {
            return Ok(Some(0));
        }
        let start = Instant::now();
        let Ok(_relaxed) = Relaxed::enter() else {
            return Ok(None);
        };
        let backups = args.iter().filter_map(|arg| match arg.0 {
            Payload::Buffer {
                address,
                access: Access::Write { bytes },
            } if bytes > 0 => {
                // SAFETY: the buffer is lent mutably until this function has returned.
                Some(unsafe { Backup::new(self.stream, address, bytes) })
            }
            _ => None,
        });
        let (Ok(mut backups), Ok(recorder)) =
            (backups.collect::<Result<Vec<_>, _>>(), Recorder::new())
        else {
            return Ok(None);
        };

        for backup in backups.iter_mut().filter(|backup| backup.is_large()) {
            // Without the kernels, the driver's copy restores it.
            if let Some(restorer) = self.restorer()
                && backup
                    .restore_with(
                        restorer,
                        self.stride_items.map(|items| (&entrants[0].0, items)),
                    )
                    .is_err()
            {
                return Ok(None);
            }
        }
        let track = Gpu {
            contest: self,
            args,
            entrants: &entrants,
            backups: &backups,
            recorder,
            start,
        };
        let winner = race::winner(&track, entrants.len());
        // Each buffer is put back even if another cannot be.
        backups
            .iter()
            .map(Backup::restore)
            .fold(Ok(()), Result::and)?;
        Ok(winner.ok())
    }

    fn restorer(&self) -> Option<Restorer> {
        let context = Context::enter(self.stream.context()).ok()?;
        let module = context
            .module(Restorer::PTX, || "occ's restoring kernels".to_owned())
            .ok()?;
        // SAFETY: the module is `Restorer::PTX`, and stays loaded while the stream's context lives.
        unsafe { Restorer::new(|name| Some(module.function(name).ok()?.raw)) }
    }
}

struct Gpu<'a> {
    contest: &'a Contest<'a>,
    args: &'a [Arg<'a>],
    entrants: &'a [(Plan, Arguments)],
    backups: &'a [Backup<'a>],
    recorder: Recorder,
    start: Instant,
}

impl Track for Gpu<'_> {
    type Lap = Graph;
    type Error = Fault;

    /// Every launch starts from the caller's data: a kernel need not be fast, or even safe, on its own output.
    fn prepare(&self, entrant: Option<usize>, rounds: u32) -> Result<Graph, Fault> {
        let entrant = entrant.map(|index| &self.entrants[index]);
        let mut places = vec![0; self.args.len()];
        let mut params = entrant.map_or_else(Vec::new, |(_, values)| {
            values.pointers(self.args, &mut places)
        });
        // Overlapping with a copy would mean nothing.
        let flags = LaunchFlags {
            dependent: false,
            ..self.contest.flags
        };
        let call = entrant.map(|(plan, _)| Call {
            function: self.contest.function,
            flags,
            plan,
            params: &mut params,
        });
        // SAFETY: the caller of `Contest::run` vouches for the call, and `time` runs it on the backups' stream.
        let graph = unsafe { self.recorder.record(self.backups, call, rounds) }?;
        graph.upload(self.contest.stream)?;
        Ok(graph)
    }

    fn time(&self, laps: &[&Graph]) -> Result<Vec<f64>, Fault> {
        let stream = self.contest.stream;
        // An untimed lap keeps the GPU busy while the host queues the rest, so no lap includes the host's delay.
        laps.first().map_or(Ok(()), |lap| lap.run(stream))?;
        let mut marks = vec![Mark::now(stream)?];
        for lap in laps {
            lap.run(stream)?;
            marks.push(Mark::now(stream)?);
        }
        marks
            .windows(2)
            .map(|pair| pair[1].since(&pair[0]))
            .collect()
    }

    fn restoring_disturbs_the_cache(&self) -> bool {
        self.backups.iter().any(Backup::crowds_the_cache)
    }

    fn elapsed(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }
}
