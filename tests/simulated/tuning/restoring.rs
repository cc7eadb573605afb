//! However many trials run, and however they end, the caller's buffers see one launch.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use occ_runtime::{Error, hold};
use occ_sim::Profile;

use super::*;
use crate::ordering::unified;
use crate::support::faults::each_fault;

#[kernel(image = "tests/simulated/kernels/signatures.ptx", tune)]
unsafe extern "CUDA" {
    #[kernel(name = "copy", over = 1000)]
    safe fn two_outputs(a: &mut [u32], b: Option<&mut [u32]>, #[value(0)] n: u32);
}

#[test]
fn the_caller_sees_exactly_one_launch() {
    alone(&[], || {
        for rig in [
            Rig::h200(),
            Rig::tracking(),
            Rig::new(Profile::a100().without_memory_pools()),
        ]
        .map(tunable)
        {
            let mut data = rig.upload(&[5; ITEMS]);
            let before = rig.gpu.live();
            assert_eq!(
                choice(in_place(&rig.stream, &mut data).unwrap()),
                (Origin::Measured, FASTEST)
            );
            assert!(rig.gpu.take_launches().len() > 10);
            assert_eq!(rig.download(&data), [6; ITEMS]);
            assert_eq!(
                rig.gpu.live(),
                occ_sim::Live {
                    modules: 1,
                    ..before
                }
            );
        }
    });
}

#[test]
fn views_unified_and_held_buffers_see_one_launch_too() {
    alone(&[], || {
        let rig = tunable(Rig::tracking());
        let mut data = rig.upload(&[0; 3000]);
        let plan = in_place(&rig.stream, &mut data.slice_mut(1000..2000)).unwrap();
        assert_eq!(plan.origin, Origin::Measured);
        assert_eq!(
            rig.download(&data),
            [[0; 1000], [1; 1000], [0; 1000]].concat()
        );

        let plan = hold(&rig.stream, &mut data, |data| in_place(&rig.stream, data)).unwrap();
        assert_eq!(plan.origin, Origin::Measured);
        assert_eq!(
            rig.download(&data),
            [[1; 1000], [2; 1000], [1; 1000]].concat()
        );

        let mut data = unified(&rig, &[0; 2000]);
        assert_eq!(
            in_place(&rig.stream, &mut data).unwrap().origin,
            Origin::Measured
        );
        assert_eq!(data.as_slice().unwrap(), [1; 2000]);
    });
}

#[test]
fn every_trial_starts_from_the_callers_data_in_every_output() {
    alone(&[], || {
        let (rig, spoiled) = (Rig::h200(), Arc::new(AtomicU32::new(0)));
        let count = Arc::clone(&spoiled);
        let spec = KernelSpec::new().effect(move |run| {
            for output in 0..2 {
                let before = std::mem::replace(&mut run.words(output, 1)[0], 99);
                count.fetch_add((before != 7).into(), Ordering::Relaxed);
            }
        });
        rig.gpu.define("copy", fastest_at(FASTEST, spec));
        let (mut a, mut b) = (rig.upload(&[7]), rig.upload(&[7]));
        assert_eq!(
            two_outputs(&rig.stream, &mut a, Some(&mut b))
                .unwrap()
                .origin,
            Origin::Measured
        );
        assert_eq!(
            (
                spoiled.load(Ordering::Relaxed),
                rig.download(&a),
                rig.download(&b)
            ),
            (0, vec![99], vec![99])
        );
    });
}

#[test]
fn whichever_driver_call_fails_the_data_is_right_and_nothing_leaks() {
    alone(&[], || {
        let attempt = |fault: Option<(Call, u64)>| {
            let rig = tunable(Rig::tracking());
            // The first launch on a stream sets up its ordering, which is no part of tuning.
            increment(&rig.stream, &mut rig.upload(&[0])).unwrap();
            let mut data = rig.upload(&[5; 300]);
            in_place(
                occ_runtime::LaunchOptions::on(&rig.stream).dry_run(),
                &mut data,
            )
            .unwrap();
            let (calls, result) = rig.with_fault(fault, || in_place(&rig.stream, &mut data));
            (calls, result, rig.download(&data))
        };
        for (call, nth, is_last) in each_fault(attempt(None).0) {
            let (_, result, data) = attempt(Some((call, nth)));
            let expected = match (&result, call) {
                (Ok(_), _) => 6,
                // The last copy is the one that restores, and the last record follows the launch.
                (Err(Error::Driver { .. }), Call::Copy | Call::Record) if is_last => 6,
                (Err(Error::Driver { .. }), Call::Wait | Call::Record | Call::Launch) => 5,
                (Err(error), _) => panic!("{call:?} number {nth}: {error}"),
            };
            assert_eq!(data, [expected; 300], "{call:?} number {nth}: {result:?}");
        }
    });
}

#[test]
fn a_trial_that_fails_halfway_is_undone() {
    alone(&[], || {
        let rig = Rig::h200();
        let spec = KernelSpec::new().effect(|run| {
            run.words(0, ITEMS).iter_mut().for_each(|word| *word += 1);
            assert_ne!(
                run.launch.block[0], FASTEST,
                "this trial fails after it has written"
            );
        });
        rig.gpu.define("increment", fastest_at(FASTEST, spec));
        let mut data = rig.upload(&[5; ITEMS]);
        assert_eq!(
            in_place(&rig.stream, &mut data).unwrap().origin,
            Origin::Occupancy
        );
        assert_eq!(rig.download(&data), [6; ITEMS]);
    });
}

#[kernel(image = "examples/kernels/shapes_common.ptx", name = "{entry}", tune, over = n, grid_stride)]
unsafe fn with_body(
    #[host] entry: &str,
    a: &[f32],
    b: &[f32],
    words: &[u32],
    out: &mut [f32],
    n: i32,
    m: i32,
    k: i32,
);

#[test]
fn only_an_output_that_the_body_never_reads_goes_unrestored_between_trials() {
    alone(&[], || {
        for (entry, is_read) in [("gelu", false), ("residual_in_place", true)] {
            let (rig, spoiled) = (Rig::h200(), Arc::new(AtomicU32::new(0)));
            let count = Arc::clone(&spoiled);
            let spec = KernelSpec::new().effect(move |run| {
                let word = &mut run.words(3, 1)[0];
                count.fetch_add((*word != 0).into(), Ordering::Relaxed);
                *word += 1;
            });
            rig.gpu.define(entry, fastest_at(FASTEST, spec));
            let zeros = || rig.stream.alloc_zeros::<f32>(ITEMS).unwrap();
            let (input, words, mut out) = (zeros(), rig.upload(&[0]), zeros());
            // SAFETY: the simulated kernel touches only the first word of `out`.
            let plan = unsafe {
                with_body(
                    &rig.stream,
                    entry,
                    &input,
                    &input,
                    &words,
                    &mut out,
                    ITEMS as i32,
                    1,
                    1,
                )
            };
            assert_eq!(plan.unwrap().origin, Origin::Measured);
            assert_eq!(spoiled.load(Ordering::Relaxed) == 0, is_read, "{entry}");
            assert_eq!(rig.stream.clone_dtoh(&out).unwrap()[0].to_bits(), 1);
        }
    });
}

#[test]
fn a_large_output_goes_unrestored_if_its_data_decides_nothing() {
    alone(&[], || {
        for (entry, is_restored) in [("residual_in_place", false), ("histogram_global", true)] {
            let rig = Rig::h200();
            rig.gpu
                .define(entry, fastest_at(FASTEST, KernelSpec::new()));
            let zeros = |len| rig.stream.alloc_zeros::<f32>(len).unwrap();
            // Over an eighth of the cache.
            let (input, words, mut out) = (zeros(1), rig.upload(&[0]), zeros(2 << 20));
            // SAFETY: the simulator runs no code.
            unsafe {
                with_body(
                    &rig.stream,
                    entry,
                    &input,
                    &input,
                    &words,
                    &mut out,
                    1000,
                    1,
                    1,
                )
            }
            .unwrap();
            let launches = rig.gpu.take_launches();
            assert!(launches.len() > 10);
            assert_eq!(
                launches.iter().any(|it| it.entry == "occ_restore"),
                is_restored,
                "{entry}"
            );
        }
    });
}
