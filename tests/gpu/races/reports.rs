//! The parts of a report, for two races at a real size.

use std::sync::Arc;

use occ_runtime::{LaunchOptions, Module, Stray, StrayKind, cudarc::driver::CudaStream, kernel};

use super::rig::{RUNS, Source, lines, source};
use crate::{Outcome, debugging::rig::stray};

pub const SUMS: Source = source!("races_sums");

pub fn a_race_between_rounds_names_both_lines(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(grid = 256, block = 256)]
    unsafe fn round_sums(x: &[f32], sums: &mut [f32], #[value(16)] rounds: i32);

    let module = Module::load(stream.context(), SUMS.ptx)?;
    let x = stream.clone_htod(&Vec::from_iter((0..1 << 20).map(|i| i as f32)))?;
    let mut sums = stream.alloc_zeros(4096)?;
    for _ in 0..RUNS {
        let options = LaunchOptions::on(&stream).find_races();
        // SAFETY: the launch is checked.
        let race = stray(unsafe { round_sums(options, &module, &x, &mut sums) });
        assert_eq!(race.kind, StrayKind::Race, "{race}");
        assert_eq!(race.parameter.as_deref(), Some("part"), "{race}");
        assert_eq!(lines(&race), SUMS.marked("round_sums"), "{race}");
        let [reader, writer] = sides(&race);
        assert_eq!(reader, (writer.0, 0), "{race}");
        assert_eq!(writer.1, race.element, "{race}");
    }
    Ok(())
}

pub fn a_race_between_blocks_names_both_threads(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(over = x.len(), block = 256)]
    unsafe fn shift_left(x: &mut [f32], #[value(x.len())] n: i32);

    let module = Module::load(stream.context(), SUMS.ptx)?;
    let mut x = stream.clone_htod(&Vec::from_iter((0..1 << 20).map(|i| i as f32)))?;
    for _ in 0..RUNS {
        let options = LaunchOptions::on(&stream).find_races();
        // SAFETY: the launch is checked.
        let race = stray(unsafe { shift_left(options, &module, &mut x) });
        assert_eq!(race.kind, StrayKind::Race, "{race}");
        assert_eq!(race.parameter.as_deref(), Some("x"), "{race}");
        let threads = sides(&race).map(|(block, thread)| 256 * block + thread);
        assert_eq!(threads, [race.element - 1, race.element], "{race}");
    }
    Ok(())
}

/// The block and thread that read, and those that wrote.
fn sides(race: &Stray) -> [(i64, i64); 2] {
    let other = race.other.as_ref().expect("a race has two sides");
    assert_ne!(race.writes, other.writes, "{race}");
    let mut sides = [(race.block, race.thread), (other.block, other.thread)];
    if race.writes {
        sides.reverse();
    }
    sides.map(|(block, thread)| (block[0].into(), thread[0].into()))
}
