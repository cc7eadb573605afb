//! Which variant wins, and which are skipped.

use std::sync::Barrier;

use super::*;

#[kernel(image = "tests/simulated/kernels/variants.ptx", name = "add_{width}", over = data.len(), block = 64)]
unsafe extern "CUDA" {
    #[kernel(tune(width = WIDTHS), max_block = 512)]
    safe fn any_block(data: &mut [u32], #[value(data.len())] n: i32, #[value(3)] depth: u32);

    #[kernel(tune(width = [3, 1, 2, 4, 8]), smem = if width == 1 { 1 << 20 } else { more })]
    #[kernel(requires = data.len() % width == 0, loader = load_picky)]
    safe fn picky(
        data: &mut [u32],
        #[value(data.len())] n: i32,
        #[value(3)] depth: u32,
        #[host] more: usize,
    );

    #[kernel(tune(width = [2, 4]), requires = depth < width)]
    safe fn shallow(data: &mut [u32], #[value(data.len())] n: i32, depth: u32);

    #[kernel(tune(width = [1, 2]), tune_by = (data.len(), 1, 1, depth))]
    safe fn by_depth(data: &mut [u32], #[value(data.len())] n: i32, depth: u32);

    #[kernel(tune, name = "add_1", tune_by = depth, max_block = 512)]
    safe fn shape_by_depth(data: &mut [u32], #[value(data.len())] n: i32, depth: u32);

    #[kernel(tune(width = [1, 2, 4]), grid = data.len().div_ceil(64 * width))]
    safe fn own_grid(
        data: &mut [u32],
        #[value(data.len())] n: i32,
        #[value(|plan| plan.grid.x)] blocks: u32,
    );

    #[kernel(tune(width = [1], stages = 0..MANY))]
    safe fn too_many(data: &mut [u32], #[value(data.len())] n: i32, #[value(stages)] depth: u32);

    #[kernel(tune(width = [1, 4]), name = "store_{width}", over = 64, requires = data.len() >= 256)]
    safe fn store(data: &mut [u32]);
}

const MANY: u32 = 1000;

#[test]
fn the_fastest_variant_wins_and_the_caller_sees_one_launch() {
    alone(&[], || {
        for rig in [h200(), timed(Rig::tracking(), usual)] {
            let mut data = rig.upload(&[5; ITEMS]);
            let before = rig.gpu.live();
            let plan = add(&rig.stream, &mut data).unwrap();
            assert_eq!(chose(&rig, Ok(plan)), (12, BEST, Origin::Measured));
            assert_eq!((plan.grid.x, plan.smem), (4, 3072));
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
fn a_warm_call_only_launches() {
    alone(&[], || {
        let rig = h200();
        let mut data = zeros(&rig, ITEMS);
        // The winner of `picky` cannot take the second length.
        let mut calls = || {
            for len in [1024, 1022, 1020, 1020] {
                add(&rig.stream, &mut data.slice_mut(..len)).unwrap();
                picky(&rig.stream, &mut data.slice_mut(..len), 0).unwrap();
            }
        };
        calls();
        calls();
        let mut allocations = 0;
        let made = rig
            .gpu
            .calls_during(|| allocations = heap::allocations(&mut calls));
        assert_eq!((made, allocations), ([(Call::Launch, 8)].into(), 0));
    });
}

#[test]
fn a_warm_call_gets_the_winner_of_its_own_device_and_size_class() {
    alone(&[], || {
        let other = timed(Rig::h200(), |launch| {
            let best = if launch.integer(1) == 1024 {
                (2, 4)
            } else {
                (8, 2)
            };
            if variant(launch) == best { 50 } else { 100 }
        });
        let cases = [
            (&h200(), 1024, BEST),
            (&other, 1024, (2, 4)),
            (&other, 4096, (8, 2)),
        ];
        for round in 0..3 {
            for (rig, len, best) in cases {
                for repeat in 0..3 {
                    let tried = if round + repeat == 0 { 12 } else { 0 };
                    let plan = add(&rig.stream, &mut zeros(rig, len));
                    assert_eq!(chose(rig, plan), (tried, best, Origin::Measured));
                }
            }
        }
    });
}

#[test]
fn a_result_that_another_thread_measures_replaces_what_a_warm_call_had() {
    alone(&[], || {
        let rig = h200();
        let call = |len| ran(&rig, picky(&rig.stream, &mut zeros(&rig, len), 0)).1.0;
        // Only the width 2 can take this length, which is of one size class with the next.
        assert_eq!([1002; 3].map(call), [2; 3]);
        std::thread::scope(|scope| _ = scope.spawn(|| assert_eq!(call(1000), 4)));
        let plan = picky(&rig.stream, &mut zeros(&rig, 1000), 0);
        assert_eq!(chose(&rig, plan), (0, BEST, Origin::Measured));
    });
}

#[test]
fn the_shape_is_chosen_with_the_variant() {
    alone(&[], || {
        // The width 2 is behind with any block but one.
        let rig = timed(Rig::h200(), |launch| {
            match (variant(launch).0, launch.block[0]) {
                (2, 192) => 50,
                _ => usual(launch),
            }
        });
        let mut data = zeros(&rig, 1 << 14);
        for tried in [4, 0] {
            let plan = any_block(&rig.stream, &mut data).unwrap();
            assert_eq!(
                (chose(&rig, Ok(plan)), plan.block.x),
                ((tried, (2, 3), Origin::Measured), 192)
            );
        }
    });
}

#[test]
fn a_slow_variant_leaves_early() {
    alone(&[], || {
        let rig = timed(Rig::h200(), |launch| {
            if variant(launch).0 == 8 {
                1000
            } else {
                usual(launch)
            }
        });
        add(&rig.stream, &mut zeros(&rig, ITEMS)).unwrap();
        let launches = rig.gpu.take_launches();
        let runs = |which| launches.iter().filter(|it| variant(it) == which).count();
        // Once for its outputs, and once for its time.
        assert_eq!(runs((8, 3)), 2);
        assert!(runs((2, 2)) < runs((4, 2)));
    });
}

#[test]
fn equally_fast_variants_leave_the_first() {
    alone(&[], || {
        let rig = timed(Rig::h200(), |_| 100);
        assert_eq!(
            chose(&rig, add(&rig.stream, &mut zeros(&rig, ITEMS))),
            (12, FIRST, Origin::Measured)
        );
    });
}

#[test]
fn variants_that_cannot_run_are_skipped_and_tried_when_they_can() {
    alone(&[], || {
        let rig = h200();
        let call = |len| {
            let plan = picky(&rig.stream, &mut zeros(&rig, len), 0);
            let (tried, (width, _), _) = ran(&rig, plan);
            (Vec::from_iter(tried.into_iter().map(|it| it.0)), width)
        };
        // All of one size class. The width 3 has no entry, and 1 needs too much shared memory.
        assert_eq!(call(1002), (vec![], 2));
        assert_eq!(call(1004), (vec![2, 4], 4));
        assert_eq!(call(1002), (vec![], 2));
        assert_eq!(call(1008), (vec![2, 4, 8], 4));
        assert_eq!(call(1016), (vec![], 4));
    });
}

#[test]
fn if_no_variant_can_run_the_error_says_why() {
    alone(&[], || {
        let rig = h200();
        for _ in 0..2 {
            assert_error!(
                rig.refused(picky(&rig.stream, &mut zeros(&rig, 1002), 1 << 20)),
                Error::Unsupported { .. },
                "`picky` has no variant that can run",
                "width=3: cannot find `add_3`",
                "width=2: `picky (add_2)` needs 1048576 B",
                "width=8: `picky` requires `data.len() % width == 0`, which is false; data.len() = 1002, width = 8",
            );
        }
        assert_error!(
            rig.refused(shallow(&rig.stream, &mut zeros(&rig, 8), 9)),
            Error::Requires { .. },
            "no variant meets it"
        );
        assert_error!(
            rig.refused(too_many(&rig.stream, &mut zeros(&rig, 8))),
            Error::Value { .. },
            "1000 variants, but must be 1 to 256"
        );
    });
}

#[test]
fn a_variant_that_needs_more_alignment_gives_way() {
    alone(&[], || {
        let rig = Rig::h200();
        for (entry, time) in [("store_1", 20), ("store_4", 10)] {
            rig.gpu.define(
                entry,
                KernelSpec::new().duration(move |_| Duration::from_secs(time)),
            );
        }
        let mut data = zeros(&rig, 300);
        for (start, entry) in [
            (1, "store_1"),
            (0, "store_4"),
            (1, "store_1"),
            (4, "store_4"),
        ] {
            store(&rig.stream, &mut data.slice_mut(start..)).unwrap();
            let launches = rig.gpu.take_launches();
            assert_eq!(launches.last().unwrap().entry, entry);
            assert!(start != 1 || launches.len() == 1);
        }
    });
}

#[test]
fn tune_by_makes_the_size_classes() {
    alone(&[], || {
        let rig = timed(Rig::h200(), |launch| {
            let ((width, depth), is_narrow) = (variant(launch), launch.block[0] == 96);
            if (width == 2 || is_narrow) == (depth > 100) {
                10
            } else {
                20
            }
        });
        let mut data = zeros(&rig, 1 << 14);
        for (depth, measures) in [(5, true), (7, false), (500, true), (8, false), (400, false)] {
            let (tried, (width, _), _) = chose(&rig, by_depth(&rig.stream, &mut data, depth));
            assert_eq!((tried > 0, width == 2), (measures, depth > 100), "{depth}");

            let plan = shape_by_depth(&rig.stream, &mut data, depth).unwrap();
            assert_eq!(
                (chose(&rig, Ok(plan)).0 > 0, plan.block.x == 96),
                (measures, depth > 100),
                "{depth}"
            );
        }
        let plan = shape_by_depth(&rig.stream, &mut data.slice_mut(..100), 500);
        assert_eq!(chose(&rig, plan).0, 0);
    });
}

#[test]
fn a_grid_and_a_value_of_the_plan_may_depend_on_the_variant() {
    alone(&[], || {
        let rig = timed(Rig::h200(), |launch| 10 * launch.blocks());
        let (tried, chosen, _) = ran(&rig, own_grid(&rig.stream, &mut zeros(&rig, ITEMS)));
        assert_eq!((tried, chosen), ([(1, 16), (2, 8), (4, 4)].into(), (4, 4)));
    });
}

#[test]
fn threads_that_arrive_together_measure_once() {
    alone(&[], || {
        let single = h200();
        add(&single.stream, &mut zeros(&single, ITEMS)).unwrap();

        let (rig, start) = (&h200(), &Barrier::new(8));
        let buffers = [(); 8].map(|()| zeros(rig, ITEMS));
        rig.gpu.delay(Call::StreamCreate, Duration::from_millis(20));
        std::thread::scope(|scope| {
            for mut data in buffers {
                scope.spawn(move || {
                    start.wait();
                    add(&rig.stream, &mut data).unwrap();
                    assert_eq!(rig.download(&data), [1; ITEMS]);
                });
            }
        });
        assert_eq!(
            rig.gpu.take_launches().len(),
            single.gpu.take_launches().len() + 7
        );
        assert_eq!(
            chose(rig, add(&rig.stream, &mut zeros(rig, ITEMS))),
            (0, BEST, Origin::Measured)
        );
    });
}

#[test]
fn a_loader_loads_every_variant_and_gives_the_first_that_is_there() {
    let rig = h200();
    assert_eq!(load_picky(&rig.ctx).unwrap().name(), "add_1");
    let lookups = rig.gpu.calls(Call::GetFunction);
    assert_eq!((lookups, load_add(&rig.ctx).unwrap().name()), (4, "add_1"));
    assert_eq!(rig.gpu.calls(Call::GetFunction), lookups);
}
