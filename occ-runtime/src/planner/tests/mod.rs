//! Seeded properties of the planner, on modelled devices. The checks use wide arithmetic of their own.

mod random;

use std::sync::Arc;

use random::{Case, Chip, for_many_calls, number, shape};

use super::{plan::Plan, *};
use crate::base::{Dim3, Error};

fn check_block_and_smem(
    Case {
        planner,
        smem,
        max_block,
    }: &Case,
    work: &Work,
    plan: &Plan,
) {
    let (device, kernel, threads) = (&planner.device, &planner.kernel, plan.block.count());
    assert!((1..=kernel.resources.max_threads.into()).contains(&threads));
    assert!((0..3).all(|axis| plan.block.axes()[axis] <= device.max_block.axes()[axis]));
    assert!(threads <= max_block.unwrap_or(u64::MAX).max(32));
    assert!(!planner.keys.pow2_block || threads.is_power_of_two());
    assert!(
        [planner.keys.exactly, kernel.required_block]
            .into_iter()
            .flatten()
            .all(|block| block == plan.block)
    );
    if planner.keys.exactly.or(kernel.required_block).is_none()
        && kernel.resources.max_threads >= 32
    {
        assert!(threads.is_multiple_of(32));
        let has_own_items = work.extent.is_some() && work.mapping.per == Unit::Thread;
        let flat = planner.flat_axes(work);
        for (axis, side) in plan.block.axes().into_iter().enumerate() {
            let is_unread =
                axis >= work.block_rank() && (has_own_items || !planner.keys.partial.is_given());
            let needed = planner
                .keys
                .partial
                .axis(axis)
                .or((is_unread || flat[axis]).then_some(1));
            assert!(
                work.is_empty() || needed.is_none_or(|needed| side == needed.into()),
                "{}",
                plan.block
            );
        }
    }
    assert_eq!(plan.smem, smem.get(threads as u32));
    assert!(plan.smem + kernel.resources.static_smem <= device.max_smem);
    let modelled =
        device
            .arch
            .limits()
            .unwrap()
            .occupancy(&kernel.resources, threads as u32, plan.smem);
    assert_eq!(
        (plan.blocks_per_sm, plan.occupancy),
        (modelled.blocks_per_sm, modelled.fraction)
    );
}

fn check_grid(planner: &Planner, work: &Work, plan: &Plan) {
    assert_eq!(
        plan.is_empty(),
        work.extent.is_some_and(|extent| extent.contains(&0))
    );
    if plan.is_empty() {
        return;
    }
    let (blocks, cluster) = (plan.grid.count(), planner.keys.cluster.unwrap_or(Dim3::ONE));
    assert!(blocks <= work.max_grid);
    assert!(!work.grid_stride || blocks * plan.block.count() < 1 << 31);
    assert!(!work.cooperative || blocks <= plan.resident_blocks.into());
    for axis in 0..3 {
        let (grid, cluster) = (plan.grid.axes()[axis], cluster.axes()[axis]);
        assert!(
            (1..=planner.device.max_grid.axes()[axis]).contains(&grid)
                && grid.is_multiple_of(cluster)
        );
        let Some(extent) = work.extent else { continue };
        let [extent, grid, cluster] = [extent[axis], grid, cluster].map(u128::from);
        let items = u128::from(work.mapping.items[axis]);
        let (step, spare) = match work.mapping.per {
            Unit::Thread => (items * u128::from(plan.block.axes()[axis]), cluster),
            Unit::Warp => {
                let threads = if work.rank == 1 {
                    [plan.block.count(), 1, 1]
                } else {
                    plan.block.axes()
                };
                assert!(threads[0].is_multiple_of(32));
                (
                    items * u128::from(threads[axis] / [32, 1, 1][axis]),
                    cluster,
                )
            }
            Unit::Block => (items, 1),
        };
        assert!(
            work.grid_stride || grid * step >= extent,
            "an item is not covered"
        );
        assert!(
            (grid - spare) * step < extent,
            "a whole cluster has no work"
        );
        let reaches = if work.grid_stride {
            extent - 1 + grid * step
        } else {
            grid * step - 1
        };
        assert!(
            axis >= work.rank || reaches <= work.index.max().into(),
            "an index overflows"
        );
    }
    if let (Some(extent), 2..) = (work.extent, work.rank) {
        let count = extent.into_iter().try_fold(1, u64::checked_mul);
        assert!(count.is_some_and(|count| count <= work.index.max()));
    }
}

fn check_waves(planner: &Planner, work: &Work, plan: &Plan) {
    let is_limited = planner.kernel.workload.is_none() || work.max_sms < planner.device.sm_count;
    if work.grid_stride && is_limited || work.extent.is_none() {
        let allowed = u64::from(plan.blocks_per_sm) * u64::from(work.max_sms);
        assert!(plan.grid.count() <= allowed.min(plan.resident_blocks.into()));
    }
    if work.extent.is_none() && (work.max_sms, work.max_grid) == (u32::MAX, u64::MAX) {
        assert_eq!(plan.grid.count(), plan.resident_blocks.into());
    }
}

#[test]
fn every_plan_covers_its_work_within_all_limits_and_keys() {
    let planned = for_many_calls(|_, case, work| {
        let Ok(plan) = case.planner.plan(work) else {
            return false;
        };
        check_block_and_smem(case, work, &plan);
        check_grid(&case.planner, work, &plan);
        check_waves(&case.planner, work, &plan);
        true
    });
    assert!(planned > 3000, "{planned}");
}

#[test]
fn a_callers_block_is_kept_and_passes_the_same_checks() {
    let planned = for_many_calls(|rng, case, work| {
        let block = match rng.u32(..3) {
            0 => shape(rng, 1100, 70),
            _ => Dim3::new(8 << rng.u32(..8), 1 << rng.u32(..3), 1),
        };
        let Ok(plan) = case.planner.plan_with(work, block) else {
            return false;
        };
        assert_eq!(plan.block, block);
        check_block_and_smem(case, work, &plan);
        check_grid(&case.planner, work, &plan);
        check_waves(&case.planner, work, &plan);
        true
    });
    assert!(planned > 300, "{planned}");
}

#[test]
fn a_line_is_refused_only_if_no_block_would_do() {
    let refused = for_many_calls(|_, Case { planner, .. }, work| {
        let is_refused = work.rank == 1
            && !work.batch_invariant
            && matches!(
                planner.plan(work),
                Err(Error::Grid { .. } | Error::Index { .. } | Error::NotResident { .. })
            );
        assert!(
            !is_refused
                || (1..=32).all(|warps| planner.plan_with(work, Dim3::linear(32 * warps)).is_err())
        );
        is_refused
    });
    assert!(refused > 100, "{refused}");
}

#[test]
fn without_a_body_a_long_line_gets_the_drivers_occupancy() {
    let long = for_many_calls(|_, Case { planner, .. }, work| {
        if planner.kernel.workload.is_some() || planner.keys.partial.is_given() {
            return false;
        }
        let work = Work {
            extent: Some([1 << 28, 1, 1]),
            rank: 1,
            mapping: Mapping::THREAD_PER_ITEM,
            cooperative: false,
            batch_invariant: false,
            ..*work
        };
        let plan = planner.plan(&Work {
            max_grid: u64::MAX,
            max_sms: u32::MAX,
            ..work
        });
        plan.inspect(|plan| assert_eq!(plan.occupancy, planner.best.occupancy))
            .is_ok()
    });
    assert!(long > 1000, "{long}");
}

#[test]
fn a_plan_does_not_depend_on_earlier_calls() {
    let compared = for_many_calls(|rng, Case { planner, smem, .. }, work| {
        let plan = planner.plan(work).ok();
        if planner.kernel.workload.is_none() || rng.u32(..8) != 0 {
            return false;
        }
        // A neighbour of the same bucket, or of the next, is ranked first.
        let (device, kernel) = (Arc::clone(&planner.device), &planner.kernel);
        let queries = Chip(
            Modelled {
                limits: device.arch.limits().unwrap(),
                kernel,
            },
            device.sm_count,
        );
        let fresh = Planner::new(device, kernel.clone(), planner.keys, smem, &queries).unwrap();
        let extent = work
            .extent
            .map(|extent| extent.map(|items| items - items / 16));
        let _ = fresh.plan(&Work { extent, ..*work });
        assert_eq!(fresh.plan(work).ok(), plan);
        plan.is_some()
    });
    assert!(compared > 100, "{compared}");
}

#[test]
fn a_batch_invariant_block_is_the_same_at_every_extent() {
    let compared = for_many_calls(|rng, Case { planner, .. }, work| {
        let work = Work {
            batch_invariant: true,
            ..*work
        };
        let extent = work
            .extent
            .map(|_| [0, 1, 2].map(|axis| if axis < work.rank { number(rng, 12) } else { 1 }));
        let (Ok(one), Ok(other)) = (
            planner.plan(&work),
            planner.plan(&Work {
                extent,
                max_sms: u32::MAX,
                ..work
            }),
        ) else {
            return false;
        };
        assert_eq!(one.block, other.block);
        true
    });
    assert!(compared > 2000, "{compared}");
}

#[test]
fn steering_finds_any_block_that_the_caller_could_have_chosen() {
    let found = for_many_calls(|rng, case, work| {
        let wanted = Dim3::new(8 * rng.u32(1..12), rng.u32(1..=4), 1);
        let (Ok(usual), Ok(_), 0) = (
            case.planner.plan(work),
            case.planner.plan_with(work, wanted),
            rng.u32(..2),
        ) else {
            return false;
        };
        let plan = case
            .planner
            .steer(work, &usual, &mut |plan| plan.block == wanted)
            .unwrap();
        assert_eq!(plan.block, wanted);
        check_block_and_smem(case, work, &plan);
        check_grid(&case.planner, work, &plan);
        true
    });
    assert!(found > 30, "{found}");
}

#[test]
fn varied_plans_keep_all_limits_and_keys() {
    let varied = for_many_calls(|rng, case, work| {
        let plans = if rng.u32(..8) == 0 {
            case.planner.allowed_plans(work)
        } else {
            Vec::new()
        };
        for plan in &plans {
            check_block_and_smem(case, work, plan);
            check_grid(&case.planner, work, plan);
        }
        plans.len() > 2
    });
    assert!(varied > 100, "{varied}");
}

#[cfg(feature = "tune")]
#[test]
fn every_candidate_for_tuning_keeps_all_limits_and_keys() {
    let tried = for_many_calls(|rng, case, work| {
        let work = &Work {
            max_sms: u32::MAX,
            batch_invariant: false,
            ..*work
        };
        let Some(usual) = case
            .planner
            .plan(work)
            .ok()
            .filter(|plan| !plan.is_empty() && rng.u32(..8) == 0)
        else {
            return false;
        };
        let candidates = case.planner.candidates(work, &usual);
        for (candidate, plan) in &candidates {
            check_block_and_smem(case, work, plan);
            check_grid(&case.planner, work, plan);
            assert_eq!(case.planner.plan_candidate(work, *candidate), Some(*plan));
        }
        !candidates.is_empty()
    });
    assert!(tried > 100, "{tried}");
}
