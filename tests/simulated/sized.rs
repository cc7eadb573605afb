//! How a call's integer arguments bear on its plan.

use std::ffi::c_int;

use occ_runtime::{LaunchOptions, Plan, kernel};

use crate::support::heap::allocations;
use crate::support::*;

#[kernel(image = "examples/kernels/shapes_awkward.ptx")]
unsafe extern "CUDA" {
    #[kernel(over = (n, m))]
    fn scale_view(a: u64, b: u64, words: u64, out: u64, n: i32, m: i32, k: i32);

    #[kernel(name = "scale_view", over = (n, m))]
    fn aliased(a: u64, b: u64, words: u64, out: u64, n: c_int, m: c_int, #[from(usize)] k: c_int);

    #[kernel(name = "scale_view", over = (n, m))]
    fn late(
        a: u64,
        b: u64,
        words: u64,
        out: u64,
        n: i32,
        m: i32,
        #[value(|_| stride)] k: i32,
        #[host] stride: i32,
    );

    #[kernel(name = "scale_view", over = (n, m), batch_invariant)]
    fn invariant(a: u64, b: u64, words: u64, out: u64, n: i32, m: i32, k: i32);

    #[kernel(over = n)]
    fn thread_softmax(a: u64, b: u64, words: u64, out: u64, n: i32, m: i32, k: i32);
}

/// Plans a call of one of the bindings above.
macro_rules! plan {
    ($rig:expr, $binding:ident($($numbers:expr),*)) => {
        // SAFETY: a dry run launches nothing.
        unsafe { $binding(LaunchOptions::on(&$rig.stream).dry_run(), 0, 0, 0, 0, $($numbers),*) }.unwrap()
    };
}

const SIDE: i32 = 2000;

#[test]
fn a_warp_follows_the_axis_that_the_arguments_make_contiguous() {
    let rig = Rig::h200();
    // In turns, so that no call may reuse the last one's plan.
    for _ in 0..2 {
        let along_x = plan!(rig, scale_view(SIDE, SIDE, 1));
        let along_y = plan!(rig, scale_view(SIDE, SIDE, SIDE));
        assert!(along_x.block.x >= 32, "{along_x}");
        assert!(along_y.block.x <= 2 && along_y.block.y >= 32, "{along_y}");
        assert_eq!(along_x.reason().to_string(), "`x` is the contiguous axis");
        assert_eq!(along_y.reason().to_string(), "`y` is the contiguous axis");
    }
}

#[test]
fn an_integer_counts_under_any_name_and_after_a_conversion() {
    let rig = Rig::h200();
    for stride in [1, SIDE] {
        let plan = plan!(rig, aliased(SIDE, SIDE, stride as usize));
        assert_eq!(plan, plan!(rig, scale_view(SIDE, SIDE, stride)));
    }
}

#[test]
fn no_argument_counts_that_sees_the_plan_or_under_batch_invariant() {
    let rig = Rig::h200();
    assert_eq!(
        plan!(rig, late(SIDE, SIDE, 1)),
        plan!(rig, late(SIDE, SIDE, SIDE))
    );
    let block = |n, stride| plan!(rig, invariant(n, SIDE, stride)).block;
    assert_eq!([block(SIDE, SIDE), block(3, 1)], [block(SIDE, 1); 2]);
}

/// Seeded rows and lengths of every magnitude, also absurd ones, in more classes than a planner keeps.
fn calls() -> Vec<[i32; 2]> {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut call = || {
        [
            rng.i32(1..i32::MAX) >> rng.u32(8..24) | 1,
            rng.i32(..) >> rng.u32(..32),
        ]
    };
    Vec::from_iter((0..1500).map(|_| call()))
}

#[test]
fn a_plan_does_not_depend_on_the_arguments_of_earlier_calls() {
    let plans = |calls: &mut dyn Iterator<Item = [i32; 2]>| -> Vec<Plan> {
        let rig = Rig::h200();
        calls
            .map(|[n, m]| plan!(rig, thread_softmax(n, m, 0)))
            .collect()
    };
    let mut backwards = plans(&mut calls().into_iter().rev());
    backwards.reverse();
    assert_eq!(plans(&mut calls().into_iter()), backwards);
}

#[test]
fn new_arguments_allocate_nothing_and_ask_the_driver_nothing() {
    let (rig, calls) = (Rig::h200(), calls());
    plan!(rig, thread_softmax(1, 1, 0));
    let queries = rig.gpu.calls(occ_sim::Call::ActiveBlocks);
    let all = || {
        calls
            .iter()
            .for_each(|&[n, m]| _ = plan!(rig, thread_softmax(n, m, n ^ m)))
    };
    assert_eq!(allocations(all), 0);
    assert_eq!(rig.gpu.calls(occ_sim::Call::ActiveBlocks), queries);
}
