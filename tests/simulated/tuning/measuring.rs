//! What is measured, and what wins.

use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, Ordering};

use cudarc::driver::sys::CUstreamCaptureStatus;
use occ_sim::{Op, Profile};

use super::*;

#[kernel(image = "tests/simulated/kernels/signatures.ptx", tune)]
unsafe extern "CUDA" {
    #[kernel(
        name = "count",
        over = LARGE,
        grid_stride,
        max_grid = 500,
        max_block = 512,
        pow2_block,
        smem_fn = |threads| threads as usize * 8,
        cluster = 2,
        requires = |plan| plan.block.x != FASTEST,
    )]
    safe fn constrained(#[value(|plan| plan.grid.x * plan.block.x)] stride: u32);

    #[kernel(name = "count", over = LARGE, grid_stride)]
    safe fn looping(#[value(0)] n: u32);

    #[kernel(name = "count", over = LARGE, grid_stride, cooperative)]
    safe fn cooperating(#[value(0)] n: u32);
}

#[test]
fn trials_are_ordered_like_the_launch_itself() {
    alone(&[], || {
        let rig = tunable(Rig::tracking());
        let mut data = rig.upload(&[0; ITEMS]);
        increment(&rig.stream, &mut data).unwrap();
        let plain = rig.gpu.take_log();
        in_place(&rig.stream, &mut data).unwrap();
        let tuned = rig.gpu.take_log();
        assert_eq!((&tuned[..2], tuned.last()), (&plain[..2], plain.last()));
        let on = rig.stream.cu_stream().addr();
        assert!(
            tuned
                .iter()
                .all(|op| !matches!(op, Op::Launch(launch) if launch.stream != on))
        );
    });
}

#[test]
fn tuning_does_not_turn_event_tracking_on() {
    alone(&[], || {
        let rig = tunable(Rig::h200());
        in_place(&rig.stream, &mut rig.upload(&[0; ITEMS])).unwrap();
        assert_eq!(
            (rig.ctx.is_in_multi_stream_mode(), rig.gpu.calls(Call::Wait)),
            (false, 0)
        );
    });
}

#[test]
fn a_size_class_is_measured_once() {
    alone(&[], || {
        let rig = tunable(Rig::h200());
        assert_eq!(first_call(&rig, 1 << 20, 1024), (Origin::Measured, FASTEST));
        let mut plan = None;
        let mut allocations = 0;
        let calls = rig.gpu.calls_during(|| {
            allocations = heap::allocations(|| plan = sized(&rig.stream, 600_000, 1024).ok());
        });
        assert_eq!((calls, allocations), ([(Call::Launch, 1)].into(), 0));
        assert_eq!(
            rig.launched(Ok(plan.unwrap())).grid[0],
            600_000u32.div_ceil(FASTEST)
        );

        assert_eq!(first_call(&rig, 1 << 22, 1024), (Origin::Measured, FASTEST));
        assert_eq!(first_call(&rig, 1 << 20, 512), (Origin::Measured, FASTEST));
    });
}

#[test]
fn the_grid_is_tuned_as_well() {
    alone(&[], || {
        let rig = Rig::h200();
        let one_each = |launch: &Launch| launch.grid[0] == SMS && launch.block[0] == 512;
        let time =
            move |launch: &Launch| Duration::from_secs(if one_each(launch) { 10 } else { 20 });
        rig.gpu.define("count", KernelSpec::new().duration(time));
        let plan = looping(&rig.stream).unwrap();
        assert_eq!((plan.grid.x, plan.block.x), (SMS, 512));
    });
}

#[test]
fn the_occupancy_plan_stays_unless_the_win_is_clear_and_holds() {
    alone(&[], || {
        let narrow = |launch: &Launch| {
            Duration::from_millis(if launch.block[0] == FASTEST {
                19_990
            } else {
                20_000
            })
        };
        // Fast in its first heat and slow ever after.
        let runs = AtomicU32::new(0);
        let lucky = move |launch: &Launch| match launch.block[0] {
            FASTEST if runs.fetch_add(1, Ordering::Relaxed) < 2 => Duration::from_secs(1),
            256 => Duration::from_secs(20),
            _ => Duration::from_secs(21),
        };
        for spec in [
            KernelSpec::new().duration(narrow),
            KernelSpec::new().duration(lucky),
        ] {
            let rig = Rig::h200();
            rig.gpu.define("count", spec);
            assert_eq!(first_call(&rig, LARGE, 1024), (Origin::Measured, 256));
        }
    });
}

#[test]
fn every_trial_obeys_the_keys_and_gets_its_own_arguments() {
    alone(&[], || {
        let rig = tunable(Rig::h200());
        assert_eq!(constrained(&rig.stream).unwrap().origin, Origin::Measured);
        let trials = rig.gpu.take_launches();
        assert!(trials.iter().any(|trial| trial.block != trials[0].block));
        for trial in trials {
            assert!(
                [32, 64, 256, 512].contains(&trial.threads()) && trial.blocks() <= 500,
                "{trial:?}"
            );
            assert_eq!(
                (trial.smem as u64, trial.cluster),
                (trial.threads() * 8, Some([2, 1, 1]))
            );
            assert_eq!(trial.integer(0), trial.blocks() * trial.threads());
        }
    });
}

/// The simulator fails a cooperative launch that is not resident, which would end the search.
#[test]
fn cooperative_trials_stay_resident() {
    alone(&[], || {
        let rig = tunable(Rig::h200());
        assert_eq!(
            choice(cooperating(&rig.stream).unwrap()),
            (Origin::Measured, FASTEST)
        );
        assert!(
            rig.gpu
                .take_launches()
                .iter()
                .all(|trial| trial.cooperative)
        );
    });
}

#[test]
fn a_search_takes_less_than_500_launches_of_time() {
    alone(&[], || {
        let rig = tunable(Rig::h200());
        assert_eq!(looping(&rig.stream).unwrap().origin, Origin::Measured);
        assert!(rig.gpu.clock() <= Duration::from_secs(20) * 500);
    });
}

#[test]
fn threads_that_arrive_together_measure_once() {
    alone(&[], || {
        let single = tunable(Rig::h200());
        sized(&single.stream, LARGE, 1024).unwrap();

        let (rig, start) = (tunable(Rig::h200()), Barrier::new(8));
        rig.gpu.delay(Call::StreamCreate, Duration::from_millis(20));
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    start.wait();
                    sized(&rig.stream, LARGE, 1024).unwrap();
                });
            }
        });
        assert_eq!(
            rig.gpu.take_launches().len(),
            single.gpu.take_launches().len() + 7
        );
        assert_eq!(
            choice(rig.planned(sized(&rig.stream, LARGE, 1024))),
            (Origin::Measured, FASTEST)
        );
    });
}

#[test]
fn measuring_does_not_break_a_capture_on_another_stream() {
    alone(&[], || {
        let rig = tunable(Rig::new(Profile::a100().without_memory_pools()));
        let (mut data, other) = (rig.upload(&[0; ITEMS]), rig.ctx.new_stream().unwrap());
        capture(&other, || {
            assert_eq!(
                in_place(&rig.stream, &mut data).unwrap().origin,
                Origin::Measured
            );
            assert_eq!(
                other.capture_status(),
                Ok(CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE)
            );
        });
    });
}

#[test]
fn cuda_12_0_can_measure() {
    alone(&[("OCC_SIM_VERSION", &"12000")], || {
        assert_eq!(
            first_call(&tunable(Rig::h200()), LARGE, 1024),
            (Origin::Measured, FASTEST)
        );
    });
}

#[kernel(image = "tests/simulated/kernels/signatures.ptx", name = "count", tune, over = n, requires = |plan| n.is_multiple_of(plan.block.x))]
unsafe fn dividing(n: u32);

#[test]
fn a_tuned_binding_is_steered_too() {
    alone(&[], || {
        let rig = tunable(Rig::h200());
        // All of one size class, and the fastest block divides only the first.
        for (n, expected) in [(128 * 5001, Some(FASTEST)), (160 * 4001, None)] {
            // SAFETY: the kernel does nothing.
            let block = unsafe { dividing(&rig.stream, n) }.unwrap().block.x;
            assert_eq!((n % block, expected.unwrap_or(block)), (0, block));
            assert!(
                rig.gpu
                    .take_launches()
                    .iter()
                    .all(|launch| n % launch.block[0] == 0)
            );
        }
    });
}

#[test]
fn an_untuned_call_neither_measures_nor_uses_a_measurement() {
    alone(&[], || {
        let rig = tunable(Rig::h200());
        let untuned = || {
            sized(
                occ_runtime::LaunchOptions::on(&rig.stream).untuned(),
                LARGE,
                1024,
            )
            .unwrap()
        };
        let before = untuned();
        assert_eq!(
            (before.origin, rig.gpu.take_launches().len()),
            (Origin::Occupancy, 1)
        );
        assert_eq!(first_call(&rig, LARGE, 1024), (Origin::Measured, FASTEST));
        assert_eq!(untuned(), before);
    });
}
