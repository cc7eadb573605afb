//! Arguments that decide a kernel's strides or loop counts are part of its size class.

use std::{collections::BTreeSet, fs};

use occ_runtime::set_tune_file;

use super::*;
use crate::support::process::Scratch;

#[kernel(image = "examples/kernels/shapes_awkward.ptx", tune)]
unsafe extern "CUDA" {
    /// Each of `n` threads walks a row of `m` items.
    #[kernel(over = n, grid_stride)]
    fn thread_row_sum(
        #[value(0)] a: u64,
        #[value(0)] b: u64,
        #[value(0)] words: u64,
        #[value(0)] out: u64,
        n: i32,
        m: i32,
        unread: i32,
    );

    /// `k` is the stride of `x`.
    #[kernel(over = (n, m))]
    fn scale_view(
        #[value(0)] a: u64,
        #[value(0)] b: u64,
        #[value(0)] words: u64,
        #[value(0)] out: u64,
        n: i32,
        m: i32,
        k: i32,
    );
}

/// Long rows are fastest with 64 threads, and short ones with 640.
fn h200() -> Rig {
    let rig = Rig::h200();
    let time = |launch: &Launch| {
        let best = if launch.integer(5) > 16 { 64 } else { 640 };
        Duration::from_secs(if launch.block[0] == best { 10 } else { 20 })
    };
    rig.gpu
        .define("thread_row_sum", KernelSpec::new().duration(time));
    rig
}

/// The choice, and whether the call measured.
fn sum(rig: &Rig, m: i32, unread: i32) -> ((Origin, u32), bool) {
    // SAFETY: the simulator runs no code.
    let plan = unsafe { thread_row_sum(&rig.stream, 300_000, m, unread) }.unwrap();
    (choice(plan), rig.gpu.take_launches().len() > 1)
}

#[test]
fn rows_of_another_length_are_measured_and_stored_apart() {
    alone(&[], || {
        let scratch = Scratch::new();
        let path = scratch.path().join("shapes.toml");
        set_tune_file(&path).unwrap();
        for (origin, measures) in [(Origin::Measured, true), (Origin::Stored, false)] {
            let rig = h200();
            assert_eq!(sum(&rig, 32, 1), ((origin, 64), measures));
            assert_eq!(sum(&rig, 10, 1), ((origin, 640), measures));
            assert_eq!(sum(&rig, 30, 1000), ((origin, 64), false));
        }

        // An entry of format 1 names no integers, and serves them all.
        let text = fs::read_to_string(&path).unwrap();
        let old = text
            .replace("format = 2", "format = 1")
            .replace("integers =", "#");
        fs::write(&path, old).unwrap();
        assert_eq!(sum(&h200(), 5000, 1), ((Origin::Stored, 640), false));
    });
}

#[test]
fn every_kind_of_warp_is_tried_for_each_stride() {
    alone(&[], || {
        let rig = Rig::h200();
        rig.gpu
            .define("scale_view", fastest_at(1, KernelSpec::new()));
        for k in [1, 2000] {
            // SAFETY: the simulator runs no code.
            let plan = unsafe { scale_view(&rig.stream, 3000, 2000, k) }.unwrap();
            let widths = BTreeSet::from_iter(rig.gpu.take_launches().iter().map(|it| it.block[0]));
            assert!(
                widths.is_superset(&[1, 2, 4, 8, 16, 32].into()),
                "{k}: {widths:?}"
            );
            assert_eq!(choice(plan), (Origin::Measured, 1));
        }
    });
}
