//! What is remembered between calls, and what is not.

use std::sync::Barrier;
use std::time::Duration;

use occ_runtime::{Error, LaunchOptions, kernel};
use occ_sim::Call;

use crate::support::process::alone;
use crate::support::*;

#[kernel(image = "tests/simulated/kernels/shapes.ptx", name = "plain", over = LARGE, grid_stride)]
unsafe extern "CUDA" {
    #[kernel(smem = bytes, loader = load_sized)]
    safe fn sized(#[host] bytes: usize);

    #[kernel(smem_fn = |threads| threads as usize * 100)]
    safe fn scaled();

    #[kernel(smem_fn = |threads| threads as usize * each)]
    safe fn captured(#[host] each: usize);

    #[kernel(smem = 65_536, cluster = 16)]
    safe fn wide();
}

#[kernel(image = SHAPES, name = "plain", over = 1)]
unsafe fn embedded_again();

#[kernel(name = "plain", over = 1)]
unsafe fn from_module();

#[test]
fn ten_thousand_calls_load_and_query_once() {
    let rig = Rig::h200();
    for n in 1..=10_000 {
        covering(&rig.stream, n * 1000).unwrap();
    }
    let calls = [
        Call::ModuleLoad,
        Call::GetFunction,
        Call::BestBlock,
        Call::Launch,
    ]
    .map(|call| rig.gpu.calls(call));
    assert_eq!(calls, [1, 1, 1, 10_000]);
}

#[test]
fn a_warm_call_only_launches() {
    let rig = Rig::h200();
    let module = rig.module(SHAPES);
    let on = LaunchOptions::on(&rig.stream);
    let calls = |n, block| {
        striding(on, n).unwrap();
        striding(on.block(block).max_sms(block), n).unwrap();
        sized(on, 100_000).unwrap();
        scaled(on).unwrap();
        captured(on, 8).unwrap();
        wide(on).unwrap();
        // SAFETY: the kernel does nothing.
        unsafe { from_module(on, &module) }.unwrap();
    };
    calls(LARGE, 256);
    // Neither the extent nor the caller's choices are part of the key.
    assert_eq!(
        rig.gpu.calls_during(|| calls(5000, 64)),
        [(Call::Launch, 7)].into()
    );
}

#[test]
fn another_thread_finds_the_memo_warm() {
    let rig = Rig::h200();
    scaled(&rig.stream).unwrap();
    let calls = rig.gpu.calls_during(|| {
        std::thread::scope(|scope| drop(scope.spawn(|| scaled(&rig.stream).unwrap())))
    });
    assert_eq!(calls, [(Call::Launch, 1)].into());
}

#[test]
fn the_key_is_the_value_of_an_expression() {
    let rig = Rig::h200();
    for _ in 0..3 {
        assert_eq!(rig.planned(sized(&rig.stream, 100_000)).blocks_per_sm, 2);
        assert_eq!(rig.planned(sized(&rig.stream, 200_000)).blocks_per_sm, 1);
    }
    assert_eq!(rig.gpu.calls(Call::BestBlock), 2);
}

#[test]
fn bindings_of_one_image_share_a_module() {
    let rig = Rig::h200();
    covering(&rig.stream, 1).unwrap();
    scaled(&rig.stream).unwrap();
    // SAFETY: the kernel does nothing.
    unsafe { embedded_again(&rig.stream) }.unwrap();
    assert_eq!(rig.gpu.calls(Call::ModuleLoad), 1);
}

#[test]
fn a_loader_preloads_the_bindings_own_kernel() {
    let rig = Rig::h200();
    let kernel = load_sized(&rig.ctx).unwrap();
    assert_eq!(
        (rig.gpu.calls(Call::ModuleLoad), rig.gpu.calls(Call::Launch)),
        (1, 0)
    );
    let handle = kernel.cu_function().addr();
    drop(kernel);
    assert_eq!(rig.launched(sized(&rig.stream, 0)).function, handle);
    assert_eq!(rig.gpu.calls(Call::ModuleLoad), 1);
}

#[test]
fn sixty_four_threads_with_no_context_share_one_load() {
    let rig = Rig::h200();
    rig.gpu.delay(Call::ModuleLoad, Duration::from_millis(20));
    rig.gpu.delay(Call::BestBlock, Duration::from_millis(20));
    let start = Barrier::new(64);
    std::thread::scope(|scope| {
        for _ in 0..64 {
            scope.spawn(|| {
                start.wait();
                scaled(&rig.stream).unwrap();
            });
        }
    });
    let calls = [Call::ModuleLoad, Call::BestBlock, Call::Launch].map(|call| rig.gpu.calls(call));
    assert_eq!(calls, [1, 1, 64]);
}

#[test]
fn no_failure_of_a_first_call_is_remembered() {
    let clean = Rig::h200();
    let mut expected = None;
    let mut calls = clean
        .gpu
        .calls_during(|| expected = wide(&clean.stream).ok());
    // A driver without partitions refuses this one, so a failure is an answer.
    calls.remove(&Call::ContextResource);
    assert!(calls.len() >= 8, "{calls:?}");

    for (call, count) in calls {
        for nth in 1..=count {
            let rig = Rig::h200();
            rig.gpu.fail_nth(call, nth, occ_sim::Error::OutOfMemory);
            let error =
                wide(&rig.stream).expect_err(&format!("{call:?} number {nth} failed unnoticed"));
            assert_error!(
                error,
                Error::Driver { .. } | Error::Load { .. },
                "OUT_OF_MEMORY"
            );
            assert_eq!(
                Some(rig.planned(wide(&rig.stream))),
                expected,
                "after {call:?} number {nth}"
            );
            assert_eq!(rig.gpu.live().modules, 1);
        }
    }
}

#[test]
fn a_failed_launch_names_the_kernel() {
    let rig = Rig::h200();
    rig.gpu
        .fail_nth(Call::Launch, 1, occ_sim::Error::LaunchFailed);
    assert_error!(
        rig.refused(scaled(&rig.stream)),
        Error::Driver { .. },
        "`scaled`",
        "LAUNCH_FAILED"
    );
}

#[test]
fn plans_are_bounded_and_modules_are_never_evicted() {
    alone(&[], || {
        let rig = Rig::h200();
        let first = rig.launched(sized(&rig.stream, 0));
        let preview = LaunchOptions::on(&rig.stream).dry_run();
        let mut sizes = 1..;
        let mut plan_for = |count| {
            sizes
                .by_ref()
                .take(count)
                .for_each(|bytes| _ = sized(preview, bytes).unwrap())
        };

        let each = heap::growth(|| plan_for(100)) / 100;
        let all = heap::growth(|| plan_for(20_000));
        assert!(all < each * 10_000, "20,000 plans of {each} B left {all} B");

        assert_eq!(rig.launched(sized(&rig.stream, 0)), first);
        assert_eq!(
            (
                rig.gpu.calls(Call::ModuleLoad),
                rig.gpu.calls(Call::ModuleUnload)
            ),
            (1, 0)
        );
    });
}
