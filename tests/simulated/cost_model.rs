//! Shapes for kernels whose body is known, and the reasons given for them.

use occ_runtime::{Dim3, LaunchOptions, Plan, Result, kernel};

use crate::support::heap::allocations;
use crate::support::*;

/// The kernels share one signature, and are only planned.
macro_rules! planner {
    ($name:ident, |$entry:ident, $n:ident, $m:ident, $k:ident| $pattern:literal, $($keys:tt)*) => {
        fn $name(rig: &Rig, entry: &str, [n, m, k]: [i32; 3]) -> Result<Plan> {
            #[kernel(image = "examples/kernels/shapes_common.ptx", name = $pattern, allow(axes), $($keys)*)]
            unsafe fn binding(#[host] $entry: &str, a: u64, b: u64, words: u64, out: u64, $n: i32, $m: i32, $k: i32);
            // SAFETY: a dry run launches nothing.
            unsafe { binding(LaunchOptions::on(&rig.stream).dry_run(), entry, 0, 0, 0, 0, n, m, k) }
        }
    };
}
planner!(line, |entry, n, m, k| "{entry}", over = n);
planner!(looping, |entry, n, m, k| "{entry}", over = n, grid_stride);
planner!(plane, |entry, n, m, k| "{entry}", over = (n, m));
planner!(volume, |entry, n, m, k| "{entry}", over = (n, m, k));
planner!(
    lines,
    |entry, n, m, k| "{entry}",
    over = (n, m, k),
    block = (_, 1, 1)
);
planner!(
    rows,
    |entry, n, m, k| "{entry}",
    over = m,
    items_per_block = 1,
    max_block = n
);
planner!(
    invariant_rows,
    |entry, n, m, k| "{entry}",
    over = m,
    items_per_block = 1,
    max_block = n,
    batch_invariant
);

#[track_caller]
fn because(plan: Result<Plan>, reason: &str) -> Plan {
    let plan = plan.unwrap();
    assert!(
        plan.reason().to_string().contains(reason),
        "{plan}: {}",
        plan.reason()
    );
    plan
}

#[test]
fn a_warp_lies_along_the_contiguous_axis() {
    let (rig, image) = (Rig::h200(), [2048, 2048, 1]);
    assert!(
        because(
            plane(&rig, "jacobi_2d", image),
            "`x` is the contiguous axis"
        )
        .block
        .x >= 32
    );
    let Dim3 { x, y, .. } = because(
        plane(&rig, "jacobi_2d_x_is_row", image),
        "`y` is the contiguous axis",
    )
    .block;
    assert!(x <= 2 && y >= 32, "{x}x{y}");
    let Dim3 { x, y, z } = because(
        volume(&rig, "upwind_z_is_inner", [128; 3]),
        "`z` is the contiguous axis",
    )
    .block;
    assert!(x * y <= 8 && z >= 32, "{x}x{y}x{z}");
}

#[test]
fn a_warp_spans_both_axes_where_accesses_follow_both() {
    let block = because(
        plane(&Rig::h200(), "add_transposed", [2048, 2048, 1]),
        "no axis is contiguous",
    )
    .block;
    assert!((4..=16).contains(&block.x), "{block}");
}

#[test]
fn atomics_on_one_address_get_few_threads_and_more_as_the_extent_grows() {
    let rig = Rig::h200();
    let threads = |n| {
        let plan = because(looping(&rig, "sum_thread_atomics", [n, 1, 1]), "atomics");
        plan.grid.count() * plan.block.count()
    };
    assert!(threads(20_000) < threads(20_000_000) && threads(20_000_000) < 100_000);
}

#[test]
fn a_few_threads_with_long_uncoalesced_loops_are_spread_over_all_sms() {
    let plan = because(
        line(&Rig::h200(), "scan_each_row", [4096, 512, 1]),
        "spread over the SMs",
    );
    assert_eq!((plan.grid.x, plan.block.x), (128, 32));
}

#[test]
fn a_table_in_each_block_gets_few_large_blocks() {
    let plan = looping(&Rig::h200(), "histogram_shared", [600_000, 1, 1]).unwrap();
    assert!(plan.block.x >= 512 && plan.grid.x <= 132, "{plan}");
}

#[test]
fn a_rows_block_follows_the_batch_unless_it_is_invariant() {
    let rig = Rig::h200();
    let one = because(rows(&rig, "softmax", [2048, 1, 1]), "resident at once");
    let many = because(
        rows(&rig, "softmax", [2048, 20_000, 1]),
        "more blocks than fit",
    );
    assert!(one.block.x > many.block.x);

    let plan = |batch| {
        because(
            invariant_rows(&rig, "softmax", [2048, batch, 1]),
            "batch_invariant",
        )
    };
    for batch in [1, 100, 2048, 1 << 20] {
        assert_eq!(
            (plan(batch).block, plan(batch).grid.x),
            (plan(1).block, batch as u32)
        );
    }
}

#[test]
fn with_no_body_the_plan_says_so() {
    let rig = Rig::h200();
    because(covering(&rig.stream, LARGE), "without the kernel's body");
    because(
        covering(LaunchOptions::on(&rig.stream).block(64), LARGE),
        "the caller",
    );
}

#[test]
fn new_size_classes_allocate_nothing_and_leave_earlier_plans_as_they_were() {
    let rig = Rig::h200();
    let first = plane(&rig, "add_transposed", [1000, 700, 1]).unwrap();
    // More classes than a planner keeps.
    let sides = || (0..28).map(|step| (5 << (step / 4)) + (step % 4) * (1 << (step / 4)));
    let extents = || sides().flat_map(|n| sides().map(move |m| [n, m, 1]));
    assert_eq!(
        allocations(
            || extents().for_each(|extent| _ = plane(&rig, "add_transposed", extent).unwrap())
        ),
        0
    );
    assert_eq!(
        plane(&rig, "add_transposed", [1000, 700, 1]).unwrap(),
        first
    );
}

#[test]
fn a_reason_counts_every_axis() {
    let rig = Rig::h200();
    because(
        lines(&rig, "gelu", [10816, 64, 16]),
        "the work fills the GPU",
    );
    because(lines(&rig, "gelu", [64, 4, 4]), "does not fill the GPU");
}

#[test]
fn no_side_of_a_block_is_twice_its_extent() {
    let rig = Rig::h200();
    for entry in [
        "gelu",
        "batched_product",
        "channels_last",
        "upwind_z_is_inner",
    ] {
        for extent in [[28, 28, 64], [7, 7, 2048], [100, 3, 300]] {
            for plan in [lines(&rig, entry, extent), volume(&rig, entry, extent)] {
                let block = axes(plan.unwrap().block);
                let fits = (0..3).all(|axis| block[axis] < 2 * extent[axis] as u32);
                assert!(
                    fits || block.iter().product::<u32>() == 32,
                    "{entry} over {extent:?}: {block:?}"
                );
            }
        }
    }
}
