//! Tuning, and a file that the release wrote.

use std::{fs, time::Duration};

use occ_runtime::{LaunchOptions, Module, Origin, set_tune_file};
use occ_sim::KernelSpec;

use super::*;
use crate::support::process::{Scratch, alone};

#[kernel(over = n, tune)]
unsafe extern "CUDA" {
    #[kernel(name = "{entry}")]
    fn covering(#[host] entry: &str, x: &mut [u32], n: i32);

    #[kernel(grid_stride)]
    fn queue(x: &mut [u32], n: i32);

    #[kernel(items_per_block = 256, max_block = 256)]
    fn tile_256(x: &mut [u32], n: i32);
}

const N: i32 = 1 << 20;

/// Twice as fast with 128 threads. The times are so long that no search is cut short.
fn best_at_128() -> KernelSpec {
    KernelSpec::new()
        .duration(|launch| Duration::from_secs(if launch.block[0] == 128 { 10 } else { 20 }))
}

fn h200(spec: KernelSpec) -> (Rig, Module) {
    let rig = Rig::h200();
    rig.gpu.define("one_each", spec);
    let module = rig.module(BODIES);
    (rig, module)
}

fn choice(on: LaunchOptions, module: &Module, x: &mut CudaSlice<u32>) -> (Origin, u32) {
    // SAFETY: the simulated kernel stays within `x`.
    let plan = unsafe { covering(on, module, "one_each", x, N) }.unwrap();
    (plan.origin, plan.block.x)
}

/// "The caller sees the effect of exactly one launch", also of a kernel that only writes.
#[test]
fn no_trial_leaves_a_word_that_the_launch_does_not_write() {
    alone(&[], || {
        let mark = |run: &mut occ_sim::Running| {
            let warps = run.launch.block[0] as usize / 32;
            run.words(0, 33)[warps] = 0;
        };
        let (rig, module) = h200(best_at_128().effect(mark));
        let mut expected = Vec::from_iter(1..=33);
        let mut x = rig.upload(&expected);
        assert_eq!(
            choice((&rig.stream).into(), &module, &mut x),
            (Origin::Measured, 128)
        );
        expected[4] = 0;
        assert_eq!(rig.download(&x), expected);
    });
}

/// "A call with `block` or `max_sms` is never tuned." "Results last as long as their module."
#[test]
fn a_result_serves_neither_the_callers_own_choice_nor_the_next_module() {
    alone(&[], || {
        let (rig, module) = h200(best_at_128());
        let (on, x) = (LaunchOptions::on(&rig.stream), &mut rig.upload(&[0]));
        assert_eq!(choice(on, &module, x), (Origin::Measured, 128));
        assert_eq!(choice(on.block(64), &module, x), (Origin::Caller, 64));
        assert_eq!(choice(on.max_sms(100), &module, x).0, Origin::Occupancy);
        drop(module);
        assert_eq!(rig.gpu.live().modules, 0);
        assert_eq!(
            choice(on.dry_run(), &rig.module(BODIES), x).0,
            Origin::Occupancy
        );
    });
}

/// "A tuning file keeps opening." "Of two such entries the later counts." A hash is of PTX "without its byte-order mark
/// and carriage returns". The file names the hash of `bodies.ptx`, so that must not change.
#[test]
fn the_releases_entries_for_kernels_with_bodies_still_apply() {
    alone(&[], || {
        let scratch = Scratch::new();
        let path = scratch.path().join("shapes.toml");
        fs::write(&path, include_str!("shapes.toml")).unwrap();
        set_tune_file(&path).unwrap();
        for image in [
            BODIES.to_owned(),
            format!("\u{feff}{}", BODIES.replace('\n', "\r\n")),
        ] {
            let rig = Rig::h200();
            let (on, module, x) = (&rig.stream, &rig.module(&image), &mut rig.upload(&[0]));
            // SAFETY: the simulator runs no code.
            let plans = unsafe {
                [
                    covering(on, module, "one_each", x, N),
                    queue(on, module, x, N),
                    tile_256(on, module, x, N),
                ]
            };
            assert_eq!(
                plans
                    .map(Result::unwrap)
                    .map(|plan| (plan.origin, plan.block.x, plan.grid.x)),
                [(160, 6554), (64, 8448), (96, 4096)].map(|(block, grid)| (
                    Origin::Stored,
                    block,
                    grid
                ))
            );
        }
    });
}
