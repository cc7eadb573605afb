//! A call that cannot measure uses what is known, or else the first variant that can run.

use occ_runtime::{
    Graph, RawBuffer, hold,
    model::{Preview, Profile},
};

use super::*;
use crate::support::faults::each_fault;

const UNTUNED: (usize, (u32, u64), Origin) = (0, FIRST, Origin::Occupancy);
const KNOWN: (usize, (u32, u64), Origin) = (0, BEST, Origin::Measured);

#[test]
fn a_capture_a_dry_run_and_a_raw_buffer_measure_nothing() {
    alone(&[], || {
        let rig = timed(Rig::untracked(), usual);
        let mut data = zeros(&rig, ITEMS);
        // SAFETY: `data` outlives every launch, and all are on one stream.
        let mut raw = unsafe { RawBuffer::new(address_of(&data), ITEMS) };
        for expected in [UNTUNED, KNOWN] {
            let mut plan = None;
            capture(&rig.stream, || plan = Some(add(&rig.stream, &mut data)))
                .launch()
                .unwrap();
            let plan = plan.unwrap().unwrap();
            assert_eq!(chose(&rig, Ok(plan)), expected);
            assert_eq!(
                add(LaunchOptions::on(&rig.stream).dry_run(), &mut data).unwrap(),
                plan
            );
            assert_eq!(chose(&rig, add(&rig.stream, &mut raw)), expected);
            assert_eq!(chose(&rig, add(&rig.stream, &mut data)).1, BEST);
        }
        assert_eq!(rig.download(&data), [6; ITEMS]);
    });
}

#[test]
fn the_callers_own_choice_gets_the_first_variant_whatever_is_known() {
    alone(&[], || {
        let rig = h200();
        let (on, mut data) = (LaunchOptions::on(&rig.stream), zeros(&rig, ITEMS));
        for _ in 0..2 {
            assert_eq!(chose(&rig, add(on.untuned(), &mut data)), UNTUNED);
            assert_eq!(chose(&rig, add(on.max_sms(8), &mut data)), UNTUNED);
            assert_eq!(
                chose(&rig, add(on.block(64), &mut data)),
                (0, FIRST, Origin::Caller)
            );
            assert!(add(on, &mut data.slice_mut(..0)).unwrap().is_empty());
            assert_eq!(rig.gpu.take_launches(), []);
            assert_eq!(chose(&rig, add(on, &mut data)).1, BEST);
        }
    });
}

#[kernel(image = PTX, name = "add_{width}", tune(width = [3, 2, 4]), over = data.len())]
unsafe fn lacks_first(data: &mut [u32], #[value(data.len())] n: i32, #[value(3)] depth: u32);

#[test]
fn occ_tune_off_takes_the_first_that_can_run_and_stays_free_of_allocations() {
    alone(&[("OCC_TUNE", &"off")], || {
        let rig = h200();
        let mut data = zeros(&rig, ITEMS);
        // SAFETY: the simulated kernel stays within `data`.
        let mut call = || unsafe { lacks_first(&rig.stream, &mut data) };
        for _ in 0..2 {
            assert_eq!(chose(&rig, call()), (0, (2, 3), Origin::Occupancy));
        }
        assert_eq!(heap::allocations(|| _ = call().unwrap()), 0);
    });
}

#[kernel(image = "tests/data/cubin/resources-sm90.cubin", name = "{entry}", over = x.len(), grid_stride)]
#[kernel(tune(entry = ["absent", "shared_16384", "plain"]), allow(entry))]
unsafe fn previewed(x: &mut [u32]);

#[test]
fn a_preview_plans_the_first_that_can_run() {
    let rig = Rig::h200();
    let cubin = include_bytes!("../../data/cubin/resources-sm90.cubin");
    let preview = Preview::new(&Profile::named("H200").unwrap(), cubin).unwrap();
    let dry = LaunchOptions::on(&rig.stream).dry_run();
    // SAFETY: neither launches anything.
    let [planned, live] = unsafe {
        [
            previewed(&preview, &mut Preview::buffer(ITEMS)),
            previewed(dry, &mut zeros(&rig, ITEMS)),
        ]
    };
    assert_eq!(planned.unwrap(), live.unwrap());
}

#[test]
fn held_buffers_are_measured_on_and_a_graph_gets_the_winner() {
    alone(&[], || {
        let rig = timed(Rig::tracking(), usual);
        let mut data = zeros(&rig, ITEMS);
        let plan = hold(&rig.stream, &mut data, |data| add(&rig.stream, data));
        assert_eq!(chose(&rig, plan), (12, BEST, Origin::Measured));

        let (mut data, mut graph) = (zeros(&rig, 2 * ITEMS), Graph::new());
        for run in 1..=4 {
            let calls = |data: &mut occ_runtime::Held<u32>| {
                increment(&rig.stream, data)?;
                add(&rig.stream, data)?;
                add(&rig.stream, data)
            };
            graph.run(&rig.stream, &mut data, calls).unwrap();
            assert_eq!(rig.download(&data), [3 * run; 2 * ITEMS]);
            assert_eq!(graph.report().calls(), 3);
        }
        assert_eq!(graph.report().in_graphs(), 3);
        let nodes = rig.gpu.take_graphs().pop().unwrap();
        assert_eq!(variant(&nodes[2].launch), BEST);
    });
}

#[test]
fn under_check_each_variant_runs_checked_before_any_trial() {
    alone(&[("OCC_DEBUG", &"check")], || {
        let rig = h200();
        let mut data = zeros(&rig, ITEMS);
        add(&rig.stream, &mut data).unwrap();
        let launches = rig.gpu.take_launches();
        let (checked, [trials @ .., last]) = launches.split_at(12) else {
            panic!("{launches:?}");
        };
        let is_copy = |launch: &Launch| checked.iter().any(|it| it.function == launch.function);
        assert_eq!(BTreeSet::from_iter(checked.iter().map(variant)).len(), 12);
        assert!(!trials.is_empty() && !trials.iter().any(is_copy) && is_copy(last));
        assert_eq!((variant(last), rig.download(&data)), (BEST, vec![1; ITEMS]));
    });
}

#[kernel(name = "add_{width}", tune(width = [1, 4]), block = 64)]
unsafe fn from_module(data: &mut [u32], #[value(data.len())] n: i32, #[value(3)] depth: u32);

#[test]
fn results_last_as_long_as_their_module_for_which_a_kernel_stands() {
    alone(&[], || {
        let rig = h200();
        let mut data = zeros(&rig, ITEMS);
        for _ in 0..2 {
            let module = rig.module(PTX);
            let first = module.kernel("add_1").unwrap();
            // SAFETY: the simulated kernel stays within `data`.
            unsafe {
                let plan = from_module(&rig.stream, &first, ITEMS, &mut data);
                assert_eq!(chose(&rig, plan), (2, BEST, Origin::Measured));
                assert_eq!(
                    chose(&rig, from_module(&rig.stream, &module, ITEMS, &mut data)),
                    KNOWN
                );
            }
        }
        assert_eq!(rig.gpu.live().modules, 0);
    });
}

#[test]
fn whichever_driver_call_fails_the_data_is_right_and_nothing_leaks() {
    alone(&[], || {
        let attempt = |fault: Option<(Call, u64)>| {
            let rig = h200();
            let (module, mut data) = (rig.module(PTX), rig.upload(&[5; 300]));
            // SAFETY: the simulated kernel stays within `data`.
            let mut call = |on| unsafe { from_module(on, &module, 300, &mut data) };
            let on = LaunchOptions::on(&rig.stream);
            call(on.dry_run()).unwrap();
            let (calls, result) = rig.with_fault(fault, || call(on));
            (calls, result, rig.download(&data))
        };
        for (call, nth, is_last) in each_fault(attempt(None).0) {
            match attempt(Some((call, nth))) {
                (_, Ok(_), data) => assert_eq!(data, [6; 300], "{call:?} number {nth}"),
                // The copy that puts the buffer back.
                (_, Err(Error::Driver { .. }), _) if call == Call::Copy && is_last => {}
                (_, Err(_), data) => assert_eq!(data, [5; 300], "{call:?} number {nth}"),
            }
        }
    });
}
