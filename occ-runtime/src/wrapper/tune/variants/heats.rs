//! What a contest runs on the GPU: each variant once for its outputs, and then the trials.

use std::time::Instant;

use super::{lists::Variant, outputs::Output};
use crate::{
    base::{Checks, Result, warn},
    driver::memory,
    launch::{Call, debug},
    planner::Candidate,
    wrapper::tune::{
        best::{Best, Specializer},
        race,
        trial::{Bench, launch_bare, only_overwrites},
    },
};

/// The shapes of at most this many variants are searched, and only of those within this factor of the fastest.
const FINALISTS: usize = 4;
const NEAR: f64 = 1.4;

/// A variant, with a call for each of its shapes.
pub(super) struct Entry<'a> {
    pub variant: Variant,
    pub label: &'a str,
    pub calls: Vec<Call<'a>>,
    /// That of each call, or `None` for the untuned one.
    pub shapes: Vec<Option<Candidate>>,
}

/// Runs each entry once on the caller's data, and gives those whose `outputs` differ from the first one's. `None` if
/// the driver fails. An error means that a `checked` call strayed.
///
/// # Safety
/// As for [`Bench::timer`], and `outputs` are among the bench's buffers.
pub(super) unsafe fn compare(
    bench: &Bench,
    entries: &[Entry],
    mut outputs: Vec<Output>,
    checks: Checks,
) -> Result<Option<Vec<(Variant, String)>>> {
    // Old contents could hide an element that a variant leaves out, and could pass for the largest value.
    let is_blanked = entries.iter().all(|it| only_overwrites(it.calls[0]));
    let (stream, mut dropped) = (bench.stream, Vec::new());
    for (
        index,
        Entry {
            variant,
            label,
            calls,
            ..
        },
    ) in entries.iter().enumerate()
    {
        if is_blanked {
            // SAFETY: no kernel reads them, and the bench puts them back. These bytes are a NaN in every format.
            let blank = |it: &Output| unsafe { memory::fill(it.address, 0xff, it.bytes, stream) };
            if outputs.iter().try_for_each(blank).is_err() {
                return Ok(None);
            }
        } else if index > 0 && bench.restore().is_err() {
            return Ok(None);
        }
        // SAFETY: the caller vouches for the call.
        let has_run = unsafe {
            // A failed call must not leave the outputs blank.
            debug::rehearse(calls[0], stream, checks).inspect_err(|_| _ = bench.restore())?
                || outputs.is_empty()
                || launch_bare(calls[0], stream.cu_stream()).is_ok()
        };
        if !has_run {
            return Ok(None);
        }
        for output in &mut outputs {
            // SAFETY: it is lent to the stream.
            let difference = unsafe {
                match index {
                    0 => output.expect(stream).map(|()| None),
                    _ => output.difference(stream),
                }
            };
            let Some(difference) = difference else {
                return Ok(None);
            };
            if let Some(how) = difference {
                let (name, first) = (calls[0].kernel.binding.name, entries[0].label);
                warn(format_args!(
                    "`{name}` drops its variant {label}, whose outputs differ from those of {first}: {how}"
                ));
                dropped.push((*variant, how));
                break;
            }
        }
    }
    Ok(Some(dropped))
}

/// Ranks the entries, and finds the best ways to run the leaders. A tie goes to the first. `None` if the driver fails.
///
/// # Safety
/// As for [`Bench::timer`].
pub(super) unsafe fn rank<'e, 'a>(
    bench: &Bench,
    entries: &'e [Entry<'a>],
    specialize: Specializer<'_, 'a>,
) -> Option<Vec<(&'e Entry<'a>, Best<'a>)>> {
    // Sorts a field, and gives how many are near the fastest.
    let race = |field: &mut [(&Entry<'a>, Best<'a>)]| {
        if field.len() < 2 {
            return Some(field.len());
        }
        let calls = Vec::from_iter(field.iter().map(|(_, best)| best.call));
        // SAFETY: the caller vouches for the calls.
        let timer = unsafe { bench.timer(&calls, Instant::now()) };
        let ranks = race::rank(&timer, calls.len()).ok()?;
        field.copy_from_slice(&Vec::from_iter(
            ranks.iter().map(|&(index, _)| field[index]),
        ));
        let near = ranks[1..]
            .iter()
            .take_while(|(_, time)| *time <= NEAR * ranks[0].1);
        Some(1 + near.count())
    };
    let mut field = Vec::from_iter(entries.iter().map(|it| (it, Best::at(&it.calls, 0))));
    let near = race(&mut field)?;

    let finalists = &mut field[..near.min(FINALISTS)];
    for (entry, best) in &mut *finalists {
        // SAFETY: as above.
        *best = unsafe { Best::of(&entry.calls, specialize, bench, Instant::now()) }?;
    }
    if (finalists.iter()).any(|(_, best)| best.index != 0 || best.call.copy.is_some()) {
        race(finalists)?;
    }
    Some(field)
}
