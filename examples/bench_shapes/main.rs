//! Kernel time under occ's shapes, beside the usual hand-written choices and an exhaustive sweep.
//!
//! `bench_shapes [FOLDER [KERNEL]…]` prints a table, and writes `shapes.csv`, `sweep.csv` and `shapes.svg` into FOLDER
//! (by default the current one). Naming kernels runs only those.

#[path = "../common/mod.rs"]
mod common;
mod kernels;
mod report;
mod rig;

use std::{env, path::PathBuf, process::ExitCode, time::Instant};

use common::{Outcome, median};
use kernels::{Family, KERNELS, Kernel, Size};
use occ_runtime::{Error, Plan, Smem};
use report::{Case, Timing};
use rig::{Choice, Rig, Shape};

const MOST_ITEMS: usize = 1 << 25;
/// A replay repeats a short kernel until it lasts about this long.
const REPLAY_US: f64 = 300.0;
/// The sweep's leaders are timed again beside the policies, so that no lucky timing counts as the best.
const LEADERS: usize = 5;
const FINAL_ROUNDS: usize = 9;

fn main() -> ExitCode {
    let mut args = env::args().skip(1);
    let (folder, only) = (
        PathBuf::from(args.next().unwrap_or_else(|| ".".to_owned())),
        args.collect::<Vec<_>>(),
    );
    common::run(|ctx| {
        if let Some(unknown) = only
            .iter()
            .find(|name| KERNELS.iter().all(|kernel| kernel.name != *name))
        {
            return Err(format!("there is no kernel `{unknown}`").into());
        }
        std::fs::create_dir_all(&folder)
            .map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
        // SAFETY: there is one stream.
        unsafe { ctx.disable_event_tracking() };
        let mut rig = Rig::new(ctx.new_stream()?, MOST_ITEMS)?;

        let mut cases = Vec::new();
        report::print_header();
        for kernel in KERNELS
            .iter()
            .filter(|kernel| only.is_empty() || only.iter().any(|name| name == kernel.name))
        {
            for size in kernel.family.sizes() {
                let case = measure(&mut rig, kernel, size)?;
                report::print_case(&case);
                cases.push(case);
            }
        }
        report::print_summary(&ctx.name()?, &cases);
        report::write_files(&folder, &ctx.name()?, &cases)
    })
}

fn measure(rig: &mut Rig, kernel: &'static Kernel, size: Size) -> Outcome<Case> {
    rig.reset_output(kernel, size)?;
    let usual = rig.launch(kernel, size, Choice::Occ)?;
    rig.check(kernel, size)?;

    rig.reset_output(kernel, size)?;
    let start = Instant::now();
    rig.launch(kernel, size, Choice::Tuned)?;
    rig.stream.synchronize()?;
    let tuning_us = start.elapsed().as_secs_f64() * 1e6;
    rig.check(kernel, size)?;

    let once = rig.record(kernel, size, Choice::Occ, 1)?;
    let launches = (REPLAY_US / rig.time(&once)?).clamp(1.0, 100.0) as u32;
    let mut sweep = Vec::new();
    for (shape, plan) in sweep_shapes(rig, kernel, size, &usual)? {
        let replay = rig.record(kernel, size, Choice::Fixed(shape), launches.div_ceil(2))?;
        sweep.push((
            shape,
            Timing {
                plan,
                us: rig.time(&replay)?,
            },
        ));
    }
    sweep.sort_by(|a, b| a.1.us.total_cmp(&b.1.us));
    rig.reset_output(kernel, size)?;
    rig.launch(kernel, size, Choice::Fixed(sweep[0].0))?;
    rig.check(kernel, size)?;

    let mut finalists = Vec::new();
    let leaders = sweep
        .iter()
        .take(LEADERS)
        .map(|&(shape, _)| Choice::Fixed(shape));
    for choice in policies(rig, kernel)?.into_iter().chain(leaders) {
        finalists.push((
            rig.plan(kernel, size, choice)?,
            rig.record(kernel, size, choice, launches)?,
            Vec::new(),
        ));
    }
    for _ in 0..FINAL_ROUNDS {
        for (_, replay, times) in &mut finalists {
            times.push(rig.time(replay)?);
        }
    }
    let timings: Vec<_> = finalists
        .into_iter()
        .map(|(plan, _, times)| Timing {
            plan,
            us: median(times),
        })
        .collect();
    let best = *timings
        .iter()
        .min_by(|a, b| a.us.total_cmp(&b.us))
        .expect("there are policies");
    let sweep = sweep.into_iter().map(|(_, timing)| timing).collect();
    Ok(Case {
        kernel,
        size,
        policies: std::array::from_fn(|policy| timings[policy]),
        best,
        sweep,
        tuning_us,
    })
}

/// In the order of [`report::POLICIES`]. A hand-written block that the kernel cannot have is lowered to one it can.
fn policies(rig: &Rig, kernel: &Kernel) -> Outcome<[Choice; 5]> {
    let loaded = rig::load_kernel(&rig.stream, kernel)?;
    let (per_block, per_thread) = kernel.smem;
    let drivers = loaded
        .best_block(
            Smem::Fn(&|threads| per_block + per_thread * threads as usize),
            None,
        )?
        .threads;
    let fixed = |threads: u32| {
        let threads = threads.min(loaded.resources().max_threads);
        Choice::Fixed(match kernel.family {
            Family::Line | Family::Rows => Shape::covering(threads, 1, 1),
            _ if threads == 256 => Shape::covering(16, 16, 1),
            _ => Shape::covering(32, threads / 32, 1),
        })
    };
    Ok([
        Choice::Occ,
        Choice::Tuned,
        fixed(1024),
        fixed(256),
        fixed(drivers),
    ])
}

/// Every block of whole warps with a range of grids; in more dimensions, every block with sides that are powers of two.
fn sweep_shapes(
    rig: &mut Rig,
    kernel: &Kernel,
    size: Size,
    usual: &Plan,
) -> Outcome<Vec<(Shape, Plan)>> {
    let blocks: Vec<Shape> = match kernel.family {
        Family::Line | Family::Rows => (1..=32)
            .map(|warps| Shape::covering(32 * warps, 1, 1))
            .collect(),
        family => {
            let depths = if family == Family::Volume {
                0..=4
            } else {
                0..=0
            };
            let sides =
                depths.flat_map(|z| (2..=10).flat_map(move |x| (0..=8).map(move |y| [x, y, z])));
            let sides = sides.filter(|sides| (5..=10).contains(&sides.iter().sum::<u32>()));
            sides
                .map(|[x, y, z]| Shape::covering(1 << x, 1 << y, 1 << z))
                .collect()
        }
    };

    let sms = occ_runtime::sm_count(rig.stream.context())?;
    let threads = |plan: &Plan| plan.grid.count() * plan.block.count();
    let mut shapes: Vec<(Shape, Plan)> = Vec::new();
    for block in blocks {
        let wave = match rig.plan(kernel, size, Choice::Fixed(block)) {
            Err(Error::Block { .. } | Error::SharedMemory { .. }) => continue,
            plan => plan?.resident_blocks,
        };
        for blocks in [
            u32::MAX,
            sms / 2,
            sms,
            2 * sms,
            wave / 2,
            wave,
            2 * wave,
            4 * wave,
            8 * wave,
            16 * wave,
        ] {
            let shape = Shape { blocks, ..block };
            let plan = rig.plan(kernel, size, Choice::Fixed(shape))?;
            let is_new = shapes
                .iter()
                .all(|(_, seen)| (seen.grid, seen.block) != (plan.grid, plan.block));
            // Grids with under a sixteenth of the usual threads are left out, since they would take most of the run.
            if is_new && (kernel.family != Family::Line || threads(&plan) * 16 >= threads(usual)) {
                shapes.push((shape, plan));
            }
        }
    }
    Ok(shapes)
}
