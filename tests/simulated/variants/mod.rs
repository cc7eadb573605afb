//! `tune(name = values)`. The tuner's settings belong to the process, so each test has its own.

mod choosing;
mod fallbacks;
mod file;
mod outputs;

use std::{collections::BTreeSet, time::Duration};

use cudarc::driver::CudaSlice;
use occ_runtime::{Error, LaunchOptions, Origin, Plan, Result, kernel};
use occ_sim::{Call, KernelSpec, Launch};

use crate::support::process::{alone, stderr_of};
use crate::support::*;

const PTX: &str = include_str!("../kernels/variants.ptx");
const WIDTHS: [u32; 4] = [1, 2, 4, 8];
const ITEMS: usize = 1024;

#[kernel(image = "tests/simulated/kernels/variants.ptx", name = "add_{width}", over = data.len())]
unsafe extern "CUDA" {
    #[kernel(tune(width = [1, 2, 4, 8], stages = 2..=4), block = 64, items_per_thread = width, smem = stages * 1024)]
    #[kernel(loader = load_add)]
    safe fn add(data: &mut [u32], #[value(data.len())] n: i32, #[value(stages)] depth: u32);
}

/// A launch's width and stages.
fn variant(launch: &Launch) -> (u32, u64) {
    let width = launch.entry.rsplit('_').next().unwrap().parse().unwrap();
    (width, launch.integer(2))
}

/// Each `add_*` adds 1 to its words, in as many seconds as `time` says. Long times keep the budget from ending a search.
fn timed(rig: Rig, time: fn(&Launch) -> u64) -> Rig {
    for width in WIDTHS {
        let spec = incrementing().duration(move |launch| Duration::from_secs(time(launch)));
        rig.gpu.define(&format!("add_{width}"), spec);
    }
    rig
}

const BEST: (u32, u64) = (4, 3);
const FIRST: (u32, u64) = (1, 2);

/// The further from [`BEST`], the slower.
fn usual(launch: &Launch) -> u64 {
    let (width, stages) = variant(launch);
    100 + 10 * u64::from(width.abs_diff(BEST.0)) + 3 * stages.abs_diff(BEST.1)
}

fn h200() -> Rig {
    timed(Rig::h200(), usual)
}

/// What a call has launched: the variants that it tried, and last the one that it chose.
#[track_caller]
fn ran(rig: &Rig, plan: Result<Plan>) -> (BTreeSet<(u32, u64)>, (u32, u64), Origin) {
    let (plan, mut launches) = (plan.unwrap(), rig.gpu.take_launches());
    let last = launches.pop().unwrap();
    assert_eq!(
        (last.grid, last.block, last.smem),
        (axes(plan.grid), axes(plan.block), plan.smem)
    );
    (
        launches.iter().map(variant).collect(),
        variant(&last),
        plan.origin,
    )
}

/// The same with the number of those that it tried.
#[track_caller]
fn chose(rig: &Rig, plan: Result<Plan>) -> (usize, (u32, u64), Origin) {
    let (tried, chosen, origin) = ran(rig, plan);
    (tried.len(), chosen, origin)
}

fn zeros(rig: &Rig, len: usize) -> CudaSlice<u32> {
    rig.upload(&vec![0; len])
}
