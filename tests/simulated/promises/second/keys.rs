//! Defaults, `allow` and steering.

use occ_runtime::{Error, LaunchOptions, kernel};

use crate::promises::first::BODIES;
use crate::support::*;

const MISTAKES: &str = include_str!("../../../gpu/kernels/mistakes.ptx");

/// "A function's own key replaces the same default, and any default that contradicts it."
#[test]
fn a_key_replaces_a_default_that_contradicts_it() {
    #[kernel(image = SHAPES, name = "plain", over = 6400, smem = 64, block = 64)]
    unsafe extern "CUDA" {
        #[kernel(grid = 3)]
        safe fn given_grid();
        #[kernel(persistent)]
        safe fn resident();
        #[kernel(smem_fn = |threads| threads as usize * 2)]
        safe fn scaled();
    }
    let rig = Rig::h200();
    assert_eq!(rig.launched(given_grid(&rig.stream)).grid, [3, 1, 1]);
    let plan = rig.planned(resident(&rig.stream));
    assert_eq!(plan.grid.x, plan.resident_blocks);
    let launch = rig.launched(scaled(&rig.stream));
    assert_eq!((launch.grid[0], launch.smem), (100, 128));
}

/// `allow` "drops the findings that it names, and with them what occ does about them. A function's list adds to that of
/// its `extern` block."
#[test]
fn allow_also_drops_what_occ_does_about_a_finding() {
    #[kernel(image = MISTAKES, over = LARGE, strict, allow(types))]
    unsafe extern "CUDA" {
        #[kernel(grid_stride, max_grid = 7, allow(stride))]
        safe fn once(x: &mut [u32], n: i32);
        #[kernel(allow(block))]
        safe fn by_256(x: &mut [u32], n: i32);
    }
    let rig = Rig::h200();
    let x = &mut rig.upload(&[0]);
    assert!(rig.launched(once(&rig.stream, x, 1)).blocks() <= 7);
    let on = LaunchOptions::on(&rig.stream).block(64);
    assert_eq!(rig.launched(by_256(on, x, 1)).block, [64, 1, 1]);
}

/// A steered plan is "the best allowed one" that passes, so the other keys still hold. "A call whose answers are known
/// allocates nothing."
#[test]
fn steering_keeps_to_the_other_keys_and_allocates_nothing() {
    #[kernel(image = BODIES, over = n, max_block = 512)]
    unsafe extern "CUDA" {
        #[kernel(requires = |plan| plan.block.x == threads)]
        safe fn one_each(x: &mut [u32], n: i32, #[host] threads: u32);
    }
    let rig = Rig::h200();
    let x = &mut rig.upload(&[0]);
    for threads in (32..=512).step_by(32) {
        assert_eq!(
            rig.launched(one_each(&rig.stream, x, 1 << 20, threads))
                .block[0],
            threads
        );
    }
    for threads in [48, 544] {
        assert_error!(
            rig.refused(one_each(&rig.stream, x, 1 << 20, threads)),
            Error::Requires { .. }
        );
    }
    assert_eq!(
        heap::allocations(|| _ = one_each(&rig.stream, x, 5000, 416).unwrap()),
        0
    );
}

/// "Under `items_per_block` or `grid`, a chosen block is one-dimensional unless `block` says otherwise."
#[test]
fn a_given_grid_of_two_dimensions_gets_a_block_of_one() {
    #[kernel(image = MISTAKES, grid = (40, 30))]
    unsafe extern "CUDA" {
        safe fn plane(x: &mut [f32], w: i32, h: i32);
    }
    let rig = Rig::h200();
    let launch = rig.launched(plane(
        &rig.stream,
        &mut rig.stream.alloc_zeros(1).unwrap(),
        1,
        1,
    ));
    assert_eq!(
        (launch.grid, &launch.block[1..]),
        ([40, 30, 1], &[1, 1][..])
    );
}
