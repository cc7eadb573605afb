//! `smem` and `smem_fn`.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use occ_runtime::{Error, LaunchOptions, kernel};
use occ_sim::{Call, KernelSpec, Profile};

use crate::support::*;

#[kernel(image = "tests/simulated/kernels/shapes.ptx", name = "plain", over = n, grid_stride)]
unsafe extern "CUDA" {
    #[kernel(smem = 40000, max_block = 128)]
    safe fn narrow(#[host] n: u32);

    #[kernel(smem = bytes)]
    safe fn fixed(#[host] n: u32, #[host] bytes: i64);

    #[kernel(smem_fn = bytes_each::<BYTES>)]
    safe fn per_thread<const BYTES: usize>(#[host] n: u32);

    #[kernel(smem_fn = |threads| threads as usize * each)]
    safe fn captured(#[host] n: u32, #[host] each: usize);

    #[kernel(smem_fn = bytes, max_block = 256, pow2_block)]
    safe fn delegated(#[host] n: u32, #[host] bytes: &dyn Fn(u32) -> usize);

    #[kernel(smem_fn = |_| panic!("no size"))]
    safe fn panicking(#[host] n: u32);
}

fn bytes_each<const BYTES: usize>(threads: u32) -> usize {
    threads as usize * BYTES
}

#[test]
fn a_fixed_size_limits_the_resident_blocks() {
    let rig = Rig::h200();
    let plan = rig.planned(narrow(&rig.stream, LARGE));
    assert_eq!(
        (plan.block.x, plan.smem, plan.blocks_per_sm, plan.grid.x),
        (128, 40_000, 5, 660)
    );
}

#[test]
fn more_than_48_kib_launches() {
    let rig = Rig::h200();
    for bytes in [49_153, 65_536, 232_448] {
        assert_eq!(
            rig.launched(fixed(&rig.stream, LARGE, bytes)).smem,
            bytes as usize
        );
    }
}

#[test]
fn static_memory_counts_against_both_limits() {
    let rig = Rig::h200();
    rig.gpu
        .define("plain", KernelSpec::new().static_smem(16 << 10));
    assert_eq!(
        rig.launched(fixed(&rig.stream, LARGE, 48 << 10)).smem,
        48 << 10
    );
    assert_eq!(
        rig.launched(fixed(&rig.stream, LARGE, 216_064)).smem,
        216_064
    );
    let error = rig.refused(fixed(&rig.stream, LARGE, 216_065));
    assert_error!(
        error,
        Error::SharedMemory {
            requested: 216_065,
            limit: 216_064,
            ..
        }
    );
}

#[test]
fn the_limit_is_left_alone_when_it_cannot_matter() {
    let rig = Rig::h200();
    rig.launched(fixed(&rig.stream, LARGE, 48 << 10));
    rig.launched(per_thread::<48>(&rig.stream, LARGE));
    assert_eq!(rig.gpu.calls(Call::SetAttribute), 0);
}

#[test]
fn more_than_the_device_has_is_refused() {
    let rig = Rig::h200();
    let error = rig.refused(fixed(&rig.stream, LARGE, 232_449));
    assert_error!(
        error,
        Error::SharedMemory { .. },
        "fixed",
        "232449 B",
        "NVIDIA H200",
        "232448 B"
    );
    let error = rig.refused(per_thread::<8000>(&rig.stream, LARGE));
    assert_error!(
        error,
        Error::SharedMemory {
            requested: 256_000,
            limit: 232_448,
            ..
        },
        "per_thread"
    );
}

#[test]
fn a_size_that_is_zero_in_32_bits_is_refused() {
    let rig = Rig::h200();
    assert_error!(
        rig.refused(fixed(&rig.stream, LARGE, 1 << 32)),
        Error::SharedMemory { .. }
    );
    assert_error!(
        rig.refused(captured(&rig.stream, LARGE, 1 << 32)),
        Error::SharedMemory { .. }
    );
    assert_error!(
        rig.refused(delegated(&rig.stream, LARGE, &|_| usize::MAX)),
        Error::SharedMemory { .. }
    );
}

#[test]
fn a_negative_size_is_refused() {
    let rig = Rig::h200();
    assert_error!(
        rig.refused(fixed(&rig.stream, LARGE, -1)),
        Error::Value { name: "smem", .. },
        "-1"
    );
}

#[test]
fn each_generation_has_its_own_limit() {
    for (profile, most) in [
        (Profile::t4(), 65_536),
        (Profile::a100(), 166_912),
        (Profile::l4(), 101_376),
    ] {
        let rig = Rig::new(profile);
        assert_eq!(
            rig.planned(fixed(&rig.stream, LARGE, most)).blocks_per_sm,
            1
        );
        assert_error!(
            rig.refused(fixed(&rig.stream, LARGE, most + 1)),
            Error::SharedMemory { .. },
            &most.to_string()
        );
    }
}

#[test]
fn a_small_launch_never_breaks_a_large_one_on_another_thread() {
    let rig = Rig::h200();
    std::thread::scope(|scope| {
        for least in [4, 65_536] {
            let stream = &rig.stream;
            // Each new size is a first call, which is when the limit might be set.
            scope.spawn(move || {
                (least..least + 300).for_each(|bytes| _ = fixed(stream, LARGE, bytes).unwrap())
            });
        }
    });
    assert_eq!(rig.gpu.take_launches().len(), 600);
}

#[test]
fn a_function_is_asked_about_with_the_limit_raised() {
    let rig = Rig::h200();
    let plan = rig.planned(per_thread::<128>(&rig.stream, LARGE));
    // Under the default limit the driver says 352.
    assert_eq!(
        (plan.block.x, plan.smem, plan.grid.x),
        (896, 896 * 128, 264)
    );
}

#[test]
fn the_size_follows_the_block_that_is_used() {
    let rig = Rig::h200();
    let stepped_down = rig.launched(per_thread::<4>(&rig.stream, 4096));
    assert!(stepped_down.block[0] < 1024);
    assert_eq!(stepped_down.smem, stepped_down.block[0] as usize * 4);

    let chosen = LaunchOptions::on(&rig.stream).block(96);
    assert_eq!(rig.launched(per_thread::<4>(chosen, LARGE)).smem, 96 * 4);
}

#[test]
fn a_chosen_block_that_needs_too_much_is_refused() {
    let rig = Rig::h200();
    let error = rig.refused(per_thread::<1024>(
        LaunchOptions::on(&rig.stream).block(256),
        LARGE,
    ));
    assert_error!(
        error,
        Error::SharedMemory {
            requested: 262_144,
            ..
        }
    );
}

#[test]
fn instantiations_and_captures_do_not_share_a_size() {
    let rig = Rig::h200();
    for _ in 0..2 {
        let launches = [
            (4, rig.launched(per_thread::<4>(&rig.stream, LARGE))),
            (8, rig.launched(per_thread::<8>(&rig.stream, LARGE))),
            (4, rig.launched(captured(&rig.stream, LARGE, 4))),
            (300, rig.launched(captured(&rig.stream, LARGE, 300))),
        ];
        for (each, launch) in launches {
            assert_eq!(launch.smem as u64, launch.threads() * each);
        }
    }
}

#[test]
fn a_function_is_asked_only_about_allowed_blocks() {
    let rig = Rig::h200();
    let asked = RefCell::new(Vec::new());
    let bytes = |threads| {
        asked.borrow_mut().push(threads);
        0
    };
    rig.launched(delegated(&rig.stream, LARGE, &bytes));
    let asked = asked.into_inner();
    assert!(
        !asked.is_empty()
            && asked
                .iter()
                .all(|threads| [32, 64, 128, 256].contains(threads)),
        "{asked:?}"
    );
}

/// Unwinding into the driver would abort the process.
#[test]
fn a_panic_in_a_function_reaches_the_caller_and_spoils_nothing() {
    let rig = Rig::h200();
    for _ in 0..2 {
        let pure = catch_unwind(AssertUnwindSafe(|| panicking(&rig.stream, LARGE)));
        assert_eq!(pure.unwrap_err().downcast_ref(), Some(&"no size"));
        let capturing = catch_unwind(AssertUnwindSafe(|| {
            delegated(&rig.stream, LARGE, &|_| panic!("no size"))
        }));
        assert_eq!(capturing.unwrap_err().downcast_ref(), Some(&"no size"));
        assert_eq!(
            rig.launched(delegated(&rig.stream, LARGE, &|_| 64)).smem,
            64
        );
    }
}

#[test]
fn a_function_may_itself_call_a_binding() {
    let rig = Rig::h200();
    let preview = LaunchOptions::on(&rig.stream).dry_run();
    let bytes = |_| per_thread::<4>(preview, LARGE).unwrap().smem;
    assert_eq!(
        rig.launched(delegated(&rig.stream, LARGE, &bytes)).smem,
        4096
    );
}

#[test]
fn a_function_may_bind_another_context() {
    let (rig, other) = (Rig::h200(), Rig::h200());
    let bytes = |_| other.ctx.bind_to_thread().map(|()| 64).unwrap();
    for _ in 0..2 {
        assert_eq!(rig.launched(delegated(&rig.stream, LARGE, &bytes)).smem, 64);
    }
}
