//! The limits on a shape hold for compiled kernels, as other tests show them for empty ones.

use occ_runtime::{LaunchOptions, Plan};
use occ_sim::Profile;

use super::*;

#[kernel(image = QUICKSTART, over = n, grid_stride)]
unsafe extern "CUDA" {
    #[kernel(max_block = most, pow2_block, max_grid = blocks, smem_fn = |threads| threads as usize * 4)]
    safe fn sum(total: &mut [f32], x: &[f32], n: i32, #[host] most: u32, #[host] blocks: u32);

    #[kernel(name = "saxpy", cooperative)]
    safe fn together(a: f32, x: &[f32], y: &mut [f32], n: i32);
}

#[kernel(image = BODIES, over = n, max_block = most)]
unsafe extern "CUDA" {
    safe fn one_each(x: &mut [u32], n: i32, #[host] most: u32);

    #[kernel(items_per_block = 256)]
    safe fn tile_256(x: &mut [u32], n: i32, #[host] most: u32);
}

/// Seeded extents of every magnitude up to 2^28.
fn extents() -> impl DoubleEndedIterator<Item = i32> {
    let mut rng = fastrand::Rng::with_seed(7);
    Vec::from_iter((0..56).map(|step| rng.i32(1 << (step / 2)..2 << (step / 2)))).into_iter()
}

/// "The allowed blocks are whole warps, within `max_block`" and "`pow2_block`". "Shared memory and residency are always
/// those of the block that is launched."
#[test]
fn a_looping_kernel_gets_a_shape_within_all_its_keys() {
    for rig in [Rig::h200(), Rig::new(Profile::t4())] {
        let (mut total, x) = (floats(&rig), floats(&rig));
        for (most, blocks) in [(5, 1000), (100, 3), (1024, 50_000)] {
            for n in extents() {
                let plan = rig.planned(sum(&rig.stream, &mut total, &x, n, most, blocks));
                let threads = plan.block.x;
                assert!(
                    threads.is_power_of_two() && (32..=most.max(32)).contains(&threads),
                    "{n}: {plan}"
                );
                assert!((1..=blocks).contains(&plan.grid.x), "{n}: {plan}");
                assert_eq!(plan.smem, threads as usize * 4);
            }
        }
    }
}

/// "The grid then covers the extent." "Under `items_per_block`, a chosen block is one-dimensional."
#[test]
fn a_covering_grid_has_no_spare_block() {
    let rig = Rig::h200();
    let x = &mut rig.upload(&[0]);
    for most in [32, 100, 1024] {
        for n in extents() {
            let each = rig.launched(one_each(&rig.stream, x, n, most));
            let tiled = rig.launched(tile_256(&rig.stream, x, n, most));
            for (launch, items) in [(&each, each.block[0]), (&tiled, 256)] {
                let [threads, rest @ ..] = launch.block;
                assert!(
                    threads % 32 == 0 && threads <= most && rest == [1, 1],
                    "{launch:?}"
                );
                assert_eq!(launch.grid, [(n as u32).div_ceil(items), 1, 1]);
            }
        }
    }
}

/// "Sizes a `grid_stride` or `persistent` grid as if there were at most `sms` multiprocessors." "A grid that would not
/// be resident is capped if the kernel has `grid_stride`."
#[test]
fn max_sms_and_cooperative_keep_a_grid_resident() {
    let rig = Rig::h200();
    let (x, mut y) = (floats(&rig), floats(&rig));
    for n in extents() {
        let plan = rig.planned(saxpy(
            LaunchOptions::on(&rig.stream).max_sms(10),
            1.0,
            &x,
            &mut y,
            n,
        ));
        assert!(plan.grid.x <= 10 * plan.blocks_per_sm, "{n}: {plan}");
        let plan = rig.planned(together(&rig.stream, 1.0, &x, &mut y, n));
        assert!(plan.grid.x <= plan.resident_blocks, "{n}: {plan}");
    }
}

/// "The extent is no part of the key", so no call's extent changes another's plan.
#[test]
fn a_plan_does_not_depend_on_earlier_calls() {
    let plans = |extents: &mut dyn Iterator<Item = i32>| -> Vec<[Plan; 2]> {
        let rig = Rig::h200();
        let (x, mut y, mut words) = (floats(&rig), floats(&rig), rig.upload(&[0]));
        let plans = extents.map(|n| {
            [
                rig.planned(saxpy(&rig.stream, 1.0, &x, &mut y, n)),
                rig.planned(one_each(&rig.stream, &mut words, n, 1024)),
            ]
        });
        plans.collect()
    };
    let crowded = || extents().flat_map(|n| [n, n + n / 50, n + n / 20]);
    let mut backwards = plans(&mut crowded().rev());
    backwards.reverse();
    assert_eq!(plans(&mut crowded()), backwards);
}
