//! The `tune` key. Its settings belong to the process, so each test has its own.

mod fallbacks;
mod file;
mod formats;
mod integers;
mod measuring;
mod processes;
mod restoring;
mod specialized;

use std::time::Duration;

use occ_runtime::{Origin, Plan, kernel};
use occ_sim::{Call, KernelSpec, Launch};

use crate::support::process::alone;
use crate::support::*;

#[kernel(image = "tests/simulated/kernels/signatures.ptx", tune)]
unsafe extern "CUDA" {
    #[kernel(name = "increment", over = data.len(), grid_stride)]
    safe fn in_place(data: &mut [u32], #[value(data.len())] n: i32);

    /// Has no buffers, so it can be as large as a test likes.
    #[kernel(name = "count", over = n, max_block = most)]
    safe fn sized(n: u32, #[host] most: u32);
}

/// A block that the occupancy plan never picks in these tests.
const FASTEST: u32 = 128;
const ITEMS: usize = 1000;

/// Twice as fast with a block of `threads`. The times are so long that the tuner's budget, which
/// runs on the host's clock, never ends a search.
fn fastest_at(threads: u32, spec: KernelSpec) -> KernelSpec {
    spec.duration(move |launch| {
        Duration::from_secs(if launch.block[0] == threads { 10 } else { 20 })
    })
}

fn tunable(rig: Rig) -> Rig {
    rig.gpu
        .define("increment", fastest_at(FASTEST, incrementing()));
    rig.gpu.define("copy", fastest_at(FASTEST, copying()));
    rig.gpu
        .define("count", fastest_at(FASTEST, KernelSpec::new()));
    rig
}

/// Who chose a plan, and its block.
fn choice(plan: Plan) -> (Origin, u32) {
    (plan.origin, plan.block.x)
}

/// Calls `sized` and says whether it measured, which must be what the plan says on a first call.
#[track_caller]
fn first_call(rig: &Rig, n: u32, most: u32) -> (Origin, u32) {
    let plan = sized(&rig.stream, n, most).unwrap();
    let launches: Vec<Launch> = rig.gpu.take_launches();
    assert_eq!(
        launches.last().map(|launch| launch.block),
        Some(axes(plan.block))
    );
    assert_eq!(
        launches.len() > 1,
        plan.origin == Origin::Measured,
        "{plan}"
    );
    choice(plan)
}
