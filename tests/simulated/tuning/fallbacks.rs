//! Calls that cannot measure use what is known, or else the occupancy plan.

use occ_runtime::{LaunchOptions, RawBuffer};

use super::*;

#[kernel(image = "tests/simulated/kernels/signatures.ptx", tune)]
unsafe extern "CUDA" {
    #[kernel(name = "copy", over = from.len(), requires = to.len() == from.len())]
    safe fn tuned_copy(to: &mut [u32], from: &[u32], #[value(from.len())] n: i32);
}

#[test]
fn a_capture_measures_nothing_and_holds_one_launch() {
    alone(&[], || {
        let rig = tunable(Rig::untracked());
        let mut data = rig.upload(&[0; ITEMS]);
        for origin in [Origin::Occupancy, Origin::Measured] {
            let graph = capture(&rig.stream, || {
                assert_eq!(in_place(&rig.stream, &mut data).unwrap().origin, origin)
            });
            graph.launch().unwrap();
            assert_eq!(rig.gpu.take_launches().len(), 1);
            assert_eq!(
                in_place(&rig.stream, &mut data).unwrap().origin,
                Origin::Measured
            );
            rig.gpu.take_log();
        }
        assert_eq!(rig.download(&data), [4; ITEMS]);
    });
}

#[test]
fn a_dry_run_measures_nothing() {
    alone(&[], || {
        let rig = tunable(Rig::h200());
        let preview =
            || choice(sized(LaunchOptions::on(&rig.stream).dry_run(), LARGE, 1024).unwrap());
        assert_eq!(
            (preview(), rig.gpu.calls(Call::Launch)),
            ((Origin::Occupancy, 256), 0)
        );
        first_call(&rig, LARGE, 1024);
        assert_eq!(
            (preview(), rig.gpu.take_log()),
            ((Origin::Measured, FASTEST), vec![])
        );
    });
}

#[test]
fn the_callers_own_choice_and_an_empty_extent_measure_nothing() {
    alone(&[], || {
        let rig = tunable(Rig::h200());
        let on = LaunchOptions::on(&rig.stream);
        assert_eq!(
            choice(rig.planned(sized(on.block(64), LARGE, 1024))),
            (Origin::Caller, 64)
        );
        assert_eq!(
            rig.planned(sized(on.max_sms(8), LARGE, 1024)).origin,
            Origin::Occupancy
        );
        assert!(sized(on, 0, 1024).unwrap().is_empty());
        assert_eq!(rig.gpu.calls(Call::Launch), 2);
    });
}

#[test]
fn a_mutable_raw_buffer_is_never_used_for_trials() {
    alone(&[], || {
        let rig = tunable(Rig::h200());
        let mut data = rig.upload(&[0; ITEMS]);
        // SAFETY: `data` outlives every launch, and all are on one stream.
        let mut raw = unsafe { RawBuffer::new(address_of(&data), ITEMS) };
        assert_eq!(
            rig.planned(in_place(&rig.stream, &mut raw)).origin,
            Origin::Occupancy
        );
        let held = occ_runtime::hold(&rig.stream, &mut raw, |raw| in_place(&rig.stream, raw));
        assert_eq!(rig.planned(held).origin, Origin::Occupancy);

        in_place(&rig.stream, &mut data).unwrap();
        rig.gpu.take_log();
        assert_eq!(
            choice(rig.planned(in_place(&rig.stream, &mut raw))),
            (Origin::Measured, FASTEST)
        );
        assert_eq!(rig.download(&data), [4; ITEMS]);
    });
}

#[test]
fn only_outputs_need_a_copy() {
    alone(&[], || {
        let rig = tunable(Rig::h200());
        let (mut to, from) = (rig.upload(&[0; ITEMS]), rig.upload(&[1; ITEMS]));
        // SAFETY: `from` outlives the launch, and nothing writes to it.
        let raw = unsafe { RawBuffer::new(address_of(&from), ITEMS) };
        rig.gpu.set_free_memory(to.num_bytes());
        assert_eq!(
            tuned_copy(&rig.stream, &mut to, &raw).unwrap().origin,
            Origin::Measured
        );
    });
}

#[test]
fn with_no_memory_for_the_copies_it_launches_and_measures_later() {
    alone(&[], || {
        let rig = tunable(Rig::h200());
        let mut data = rig.upload(&[0; ITEMS]);
        rig.gpu.set_free_memory(data.num_bytes() - 1);
        assert_eq!(
            rig.planned(in_place(&rig.stream, &mut data)).origin,
            Origin::Occupancy
        );

        rig.gpu.set_free_memory(data.num_bytes());
        let origins = [(); 4].map(|()| in_place(&rig.stream, &mut data).unwrap().origin);
        assert_eq!(
            (origins[3], rig.download(&data)),
            (Origin::Measured, vec![5; ITEMS])
        );
    });
}

#[test]
fn occ_tune_off_measures_nothing_and_stays_free_of_allocations() {
    alone(&[("OCC_TUNE", &"off")], || {
        let rig = tunable(Rig::h200());
        assert_eq!(first_call(&rig, LARGE, 1024), (Origin::Occupancy, 256));
        assert_eq!(
            heap::allocations(|| _ = sized(&rig.stream, LARGE, 1024).unwrap()),
            0
        );
    });
}
