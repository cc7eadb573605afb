//! What occ does on the strength of a kernel's body leaves right programs right.

#[path = "../../gpu/assumptions/bindings.rs"]
mod bindings;

use bindings::*;
use occ_runtime::{Error, LaunchOptions, Origin, Plan, RawBuffer, kernel};
use occ_sim::KernelSpec;

use super::zeros;
use crate::support::{
    process::{alone, stderr_of},
    *,
};

const ITEMS: usize = 1 << 26;

/// A buffer for a dry run.
fn unbacked<T>(len: usize) -> RawBuffer<T> {
    // SAFETY: nothing is launched with it.
    unsafe { RawBuffer::new(1 << 40, len) }
}

fn plan_of(rig: &Rig, entry: &str, items: usize) -> Plan {
    let dry = LaunchOptions::on(&rig.stream).dry_run();
    // SAFETY: nothing is launched.
    unsafe { looping(dry, entry, &mut unbacked(1), &mut unbacked(items)) }.unwrap()
}

fn is_resident(plan: &Plan) -> bool {
    plan.grid.count() <= plan.resident_blocks.into()
}

#[test]
fn a_grid_is_wider_than_what_is_resident_only_if_the_body_allows() {
    let rig = Rig::h200();
    for entry in WITH_SLOTS.into_iter().chain(NEEDING_ONE_WAVE) {
        for items in (10..=26).map(|power| 1 << power) {
            let plan = plan_of(&rig, entry, items);
            assert!(is_resident(&plan), "{entry}: {plan}");
        }
    }
    let wide = WITH_ANY_GRID.map(|entry| !is_resident(&plan_of(&rig, entry, ITEMS)));
    assert!(wide[0] && wide[1], "{wide:?}");
}

#[test]
fn no_key_widens_a_grid_that_must_be_resident() {
    #[kernel(image = ASSUMPTIONS, name = "noise", over = y.len(), grid_stride)]
    unsafe extern "CUDA" {
        #[kernel(requires = |plan| plan.block.x == 96)]
        fn steered(state: &mut [u32], y: &mut [f32], #[value(y.len())] n: i32);
        #[kernel(requires = |plan| plan.grid.x > plan.resident_blocks)]
        fn steered_wide(state: &mut [u32], y: &mut [f32], #[value(y.len())] n: i32);
        #[kernel(batch_invariant)]
        fn invariant(state: &mut [u32], y: &mut [f32], #[value(y.len())] n: i32);
        // An SM holds one such block, which is fewer than the planner's smallest caps allow.
        #[kernel(smem = 200_000, max_block = 128)]
        fn large(state: &mut [u32], y: &mut [f32], #[value(y.len())] n: i32);
    }
    let rig = Rig::h200();
    let (dry, mut state, mut y) = (
        LaunchOptions::on(&rig.stream).dry_run(),
        unbacked(1),
        unbacked(ITEMS),
    );
    // SAFETY: nothing is launched.
    unsafe {
        assert!(is_resident(&steered(dry, &mut state, &mut y).unwrap()));
        assert!(is_resident(&invariant(dry, &mut state, &mut y).unwrap()));
        assert!(is_resident(&large(dry, &mut state, &mut y).unwrap()));
        assert_error!(
            steered_wide(dry, &mut state, &mut y).unwrap_err(),
            Error::Requires { .. }
        );
    }
}

#[test]
fn varied_shapes_stay_resident_too() {
    alone(&[("OCC_DEBUG", &"vary")], || {
        let rig = Rig::h200();
        let (mut state, mut y) = (zeros(&rig, 1), zeros(&rig, 1 << 22));
        let mut plans = |entry| {
            // SAFETY: the simulator runs no code.
            let call = |()| unsafe { looping(&rig.stream, entry, &mut state, &mut y) };
            [(); 10].map(call).map(|plan| plan.unwrap())
        };
        assert!(plans("noise").iter().all(is_resident));
        assert!(!plans("plain_loop").iter().all(is_resident));
    });
}

#[test]
fn what_a_warp_does_together_gets_whole_warps() {
    let rig = Rig::h200();
    let halves = zeros(&rig, 25_600);
    // SAFETY: the simulator runs no code.
    let launch = rig
        .launched(unsafe { tiles(&rig.stream, &halves, &halves, &mut zeros(&rig, 25_600), 100) });
    assert_eq!(launch.block[0] % 32, 0);
    let launch = rig.launched(count_lanes(&rig.stream, &mut zeros(&rig, 100)));
    assert_eq!(launch.block[0] % 32, 0);
    // Each layer still needs blocks of its own.
    let launch = rig.launched(layer_sums(
        &rig.stream,
        &mut zeros(&rig, 12),
        &zeros(&rig, 12_000),
    ));
    assert_eq!(
        (launch.block[0] % 32, launch.block[1], launch.grid[1]),
        (0, 1, 12)
    );
}

#[test]
fn only_a_call_that_is_certain_to_fault_is_misaligned() {
    let rig = Rig::h200();
    let (mut y, x, marks) = (zeros(&rig, 8), zeros(&rig, 40), zeros(&rig, 1));
    rig.launched(without_bias(&rig.stream, &mut y, &x.slice(1..)));
    // Each answer follows one of the other kind, and one of its own.
    for used in [0, 0, 1, 1, 0] {
        // SAFETY: the simulator runs no code.
        match (used, unsafe {
            maybe_bias(&rig.stream, &mut y, &x.slice(1..), used)
        }) {
            (0, result) => drop(rig.launched(result)),
            (_, result) => assert_error!(
                rig.refused(result),
                Error::Misaligned { align: 16, .. },
                "`bias`"
            ),
        }
    }
    rig.launched(negate4(&rig.stream, &x.slice(1..4), &mut y));
    assert_error!(
        rig.refused(negate4(&rig.stream, &x.slice(1..5), &mut y)),
        Error::Misaligned { .. },
        "`x`"
    );
    // SAFETY: as above.
    rig.launched(unsafe { marked_quads(&rig.stream, &mut y.slice_mut(1..), &marks) });
}

#[test]
fn right_bindings_draw_no_finding_at_the_first_call() {
    let said = stderr_of(&[], || {
        let rig = Rig::h200();
        let (stream, x, mut y, mut bits) = (
            &rig.stream,
            zeros(&rig, 100),
            zeros(&rig, 100),
            zeros(&rig, 100),
        );
        // SAFETY: the simulator runs no code.
        unsafe {
            rig.launched(out_of_place(stream, &x, &mut y));
            rig.launched(by_constant(stream, &x, &mut y));
            rig.launched(float_bits(stream, &x, &mut bits));
            rig.launched(bits_float(stream, &bits, &mut y));
            rig.launched(index_in_float(stream, &x, &x, &mut y));
        }
        rig.launched(unstaged(stream, &mut y));
        rig.launched(one_row(stream, &mut y));
        rig.launched(constant_rows(stream, &mut y));
        rig.launched(first_of_two(stream, &mut y, &x));
        rig.launched(by_lanes(stream, &mut y, 50));
        rig.launched(own_share(stream, &mut y));
        rig.launched(given_share(stream, &mut y));
    });
    said.inspect(|said| {
        assert!(
            !said.contains("binding") && !said.contains("declare"),
            "{said}"
        )
    });
}

#[test]
fn a_constant_leaves_the_findings_that_it_does_not_rule_out() {
    const ITEMS: usize = 4;
    #[kernel(image = ASSUMPTIONS, over = y.len(), strict)]
    unsafe extern "CUDA" {
        #[kernel(name = "maybe_in_place")]
        safe fn on(x: &[f32], y: &mut [f32], #[value(1)] in_place: i32, #[value(ITEMS)] n: i32);
        safe fn maybe_staged(y: &mut [f32], #[value(true)] staged: bool, #[value(ITEMS)] n: i32);
        safe fn image(y: &mut [f32], #[value(2)] width: i32, #[value(2)] height: i32);
    }
    let rig = Rig::h200();
    let (x, mut y) = (zeros(&rig, ITEMS), zeros(&rig, ITEMS));
    assert_error!(
        rig.refused(on(&rig.stream, &x, &mut y)),
        Error::Finding {
            finding: "writes",
            ..
        }
    );
    assert_error!(
        rig.refused(maybe_staged(&rig.stream, &mut y)),
        Error::Finding {
            finding: "smem",
            ..
        }
    );
    assert_error!(
        rig.refused(image(&rig.stream, &mut y)),
        Error::Finding {
            finding: "axes",
            ..
        }
    );
}

#[test]
fn a_loop_gets_the_block_that_it_steps_by() {
    let said = stderr_of(&[], || {
        let rig = Rig::h200();
        for cols in [20, 100, 5000] {
            let launch = rig.launched(by_steps(
                &rig.stream,
                &mut zeros(&rig, 7 * cols),
                cols as i32,
            ));
            assert_eq!((launch.block, launch.grid), ([256, 1, 1], [7, 1, 1]));
        }
        let narrow = LaunchOptions::on(&rig.stream).block(64);
        assert_eq!(
            rig.launched(by_steps(narrow, &mut zeros(&rig, 64), 64))
                .block,
            [64, 1, 1]
        );
    });
    said.inspect(|said| assert_eq!(said.matches("add `block = 256`").count(), 1, "{said}"));
}

#[test]
fn a_loop_that_leaves_items_to_other_blocks_is_covered() {
    let said = stderr_of(&[], || {
        let rig = Rig::h200();
        let (dry, mut y) = (LaunchOptions::on(&rig.stream).dry_run(), unbacked(ITEMS));
        assert_eq!(tile_steps(dry, &mut y).unwrap().grid.x, 1 << 16);
        // SAFETY: nothing is launched.
        let plan = unsafe { loops_along_x(dry, &mut y, 1 << 13, 1 << 13) }.unwrap();
        assert!(plan.grid.y * plan.block.y >= 1 << 13, "{plan}");
        // SAFETY: as above. With one row, the loop is enough.
        let plan = unsafe { loops_along_x(dry, &mut y, 1 << 26, 1) }.unwrap();
        assert!(is_resident(&plan), "{plan}");
    });
    said.inspect(|said| {
        assert!(
            said.contains("its own block") && said.contains("no loop along y"),
            "{said}"
        )
    });
}

#[test]
fn a_buffer_that_a_write_may_choose_is_restored_by_the_tuner() {
    #[kernel(image = ASSUMPTIONS, over = a.len(), tune)]
    unsafe fn either(a: &mut [f32], b: &[f32], which: i32, #[value(a.len())] n: i32);
    alone(&[], || {
        let rig = Rig::h200();
        rig.gpu.define(
            "either",
            KernelSpec::new().effect(|run| run.words(1, 1)[0] += 1),
        );
        let (mut a, b) = (zeros(&rig, 10_000), zeros::<f32>(&rig, 10_000));
        // SAFETY: the effect stays within the buffer.
        let plan = unsafe { either(&rig.stream, &mut a, &b, 0) }.unwrap();
        let launches = rig.stream.clone_dtoh(&b).unwrap()[0].to_bits();
        assert_eq!((plan.origin, launches), (Origin::Measured, 1));
    });
}

#[test]
fn doubtful_launches_warn_and_go_ahead_under_strict() {
    #[kernel(image = ASSUMPTIONS, strict, checker = check)]
    unsafe extern "CUDA" {
        #[kernel(over = x.len())]
        safe fn gated(x: &mut [i32], #[value(x.len())] n: i32);
        #[kernel(over = peaks.len(), items_per_block = 1, block = cols)]
        safe fn row_peak(x: &[f32], peaks: &mut [f32], cols: i32);
        #[kernel(over = a.len())]
        safe fn either(a: &mut [f32], b: &[f32], which: i32, #[value(a.len())] n: i32);
        #[kernel(over = x.len(), grid_stride)]
        safe fn block_steps(x: &mut [f32], #[value(x.len())] n: i32);
        #[kernel(name = "block_steps", over = x.len(), grid_stride, max_grid = 1)]
        safe fn one_block(x: &mut [f32], #[value(x.len())] n: i32);
    }
    let said = stderr_of(&[], || {
        let rig = Rig::h200();
        let (x, mut y) = (zeros(&rig, 3200), zeros(&rig, 100));
        rig.launched(gated(&rig.stream, &mut zeros(&rig, 100)));
        rig.launched(row_peak(&rig.stream, &x, &mut y, 20));
        rig.launched(row_peak(&rig.stream, &x, &mut y, 32));
        rig.launched(either(&rig.stream, &mut y, &x, 1));
        rig.launched(block_steps(&rig.stream, &mut y));
        rig.launched(one_block(&rig.stream, &mut y));
        check().unwrap();
    });
    said.inspect(|said| {
        for (words, times) in [
            ("no code for sm_75", 1),
            ("`CUDAARCHS`", 1),
            ("its block has 20 threads", 1),
            ("its block has 32 threads", 0),
            ("`b` is `&[f32]`", 1),
            ("repeat each other's work", 1),
        ] {
            assert_eq!(said.matches(words).count(), times, "{words}: {said}");
        }
    });
}
