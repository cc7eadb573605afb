//! Several devices, and contexts and modules that come and go.

use std::sync::Arc;

use cudarc::driver::{CudaContext, sys};
use occ_runtime::{Error, LaunchOptions, cluster, kernel};
use occ_sim::{Call, Gpu, Live, Profile};

use crate::support::process::alone;
use crate::support::*;

#[kernel(image = "tests/simulated/kernels/shapes.ptx")]
unsafe extern "CUDA" {
    #[kernel(name = "plain", over = LARGE, grid_stride, smem = bytes)]
    safe fn sized(#[host] bytes: usize);
}

#[kernel(name = "plain", over = LARGE, smem = 65_536)]
unsafe fn from_module();

fn primary(gpu: Gpu) -> Arc<CudaContext> {
    CudaContext::new(gpu.ordinal()).unwrap()
}

fn created(gpu: Gpu) -> Arc<CudaContext> {
    own_context(gpu, 64)
}

#[test]
fn two_models_on_one_thread_each_have_their_own_module_limit_and_plan() {
    let (h200, rtx) = (Rig::h200(), Rig::new(Profile::rtx3090()));
    for _ in 0..3 {
        let (large, small) = (
            h200.launched(sized(&h200.stream, 65_536)),
            rtx.launched(sized(&rtx.stream, 65_536)),
        );
        assert_eq!((large.grid[0], large.block[0]), (2 * SMS, 1024));
        assert_eq!((small.grid[0], small.block[0]), (82, 1024));
        h200.launched(sized(&h200.stream, 200_000));
        assert_error!(
            rtx.refused(sized(&rtx.stream, 200_000)),
            Error::SharedMemory { limit: 101_376, .. },
            "3090"
        );
    }
    assert_eq!(
        [h200, rtx].map(|rig| rig.gpu.calls(Call::ModuleLoad)),
        [1, 1]
    );
}

#[test]
fn a_warm_call_takes_the_thread_back_from_another_context() {
    let (rig, other) = (Rig::h200(), Rig::h200());
    for _ in 0..2 {
        other.ctx.bind_to_thread().unwrap();
        rig.launched(covering(&rig.stream, 1));
    }
}

#[test]
fn a_new_context_at_an_old_address_reloads() {
    for open in [primary, created] {
        let gpu = Gpu::new(Profile::h200());
        let addresses = [1, 2, 3].map(|loads| {
            let rig = Rig::on(gpu, open(gpu));
            rig.launched(sized(&rig.stream, 65_536));
            assert_eq!(gpu.calls(Call::ModuleLoad), loads);
            rig.ctx.cu_ctx()
        });
        assert_eq!(addresses, [addresses[0]; 3]);
    }
}

#[test]
fn a_context_replaced_by_another_thread_reloads() {
    let gpu = Gpu::new(Profile::h200());
    let old = Rig::on(gpu, own_context(gpu, 64));
    assert_eq!(old.launched(sized(&old.stream, 0)).blocks(), 128);
    let replace = move || {
        drop(old);
        Rig::on(gpu, own_context(gpu, 32))
    };
    let new = std::thread::spawn(replace).join().unwrap();
    assert_eq!(new.launched(sized(&new.stream, 0)).blocks(), 64);
}

#[test]
fn after_a_device_reset_an_image_reloads_and_a_module_is_refused() {
    let rig = Rig::h200();
    rig.gpu.reuse_module_handles();
    let module = rig.module(SHAPES);
    // SAFETY: the kernel does nothing, and the context has no memory, streams or events to lose.
    unsafe {
        rig.launched(from_module(&rig.stream, &module));
        rig.launched(sized(&rig.stream, 65_536));
        sys::cuDevicePrimaryCtxReset_v2(rig.ctx.cu_device())
            .result()
            .unwrap();

        rig.launched(sized(&rig.stream, 65_536));
        assert_error!(
            rig.refused(from_module(&rig.stream, &module)),
            Error::Foreign { .. }
        );
    }
    assert!(
        rig.refused(module.kernel("plain"))
            .to_string()
            .contains("reset")
    );
    // The reloaded image now has this module's handle.
    drop(module);
    rig.launched(sized(&rig.stream, 65_536));
}

#[test]
fn the_memo_keeps_no_context_alive() {
    for open in [primary, created] {
        let gpu = Gpu::new(Profile::h200());
        let rig = Rig::on(gpu, open(gpu));
        sized(&rig.stream, 0).unwrap();
        cluster::occupancy_map(&rig.ctx).unwrap();
        // SAFETY: the kernel does nothing.
        unsafe { from_module(&rig.stream, &rig.module(SHAPES)) }.unwrap();
        drop(rig);
        assert_eq!(gpu.live(), Live::default());
    }
}

/// Runs `cycle` 1,000 times after a warm-up; a leak of one pointer a cycle would show.
fn assert_flat(cycle: impl Fn()) {
    (0..10).for_each(|_| cycle());
    let growth = heap::growth(|| (0..1000).for_each(|_| cycle()));
    assert!(growth < 1000, "1,000 cycles left {growth} B");
}

#[test]
fn memory_is_flat_over_a_thousand_contexts() {
    alone(&[], || {
        for open in [primary, created] {
            let gpu = Gpu::new(Profile::h200());
            assert_flat(|| {
                let ctx = open(gpu);
                sized(&ctx.default_stream(), 65_536).unwrap();
                cluster::occupancy_map(&ctx).unwrap();
            });
            assert_eq!(
                (gpu.live(), gpu.calls(Call::Launch)),
                (Live::default(), 1010)
            );
        }
    });
}

#[test]
fn memory_is_flat_over_a_thousand_modules() {
    alone(&[], || {
        let rig = Rig::h200();
        // SAFETY: the kernel does nothing.
        assert_flat(|| _ = unsafe { from_module(&rig.stream, &rig.module(SHAPES)) }.unwrap());
        assert_eq!(rig.gpu.live().modules, 0);
    });
}

#[test]
fn a_new_module_with_an_old_handle_is_planned_afresh() {
    let rig = Rig::h200();
    rig.gpu.reuse_module_handles();
    // SAFETY: the kernel does nothing.
    let launch =
        |image: &str| rig.launched(unsafe { from_module(&rig.stream, &rig.module(image)) });
    let (old, new) = (
        launch(SHAPES),
        launch(&SHAPES.replace("plain()", "plain() .reqntid 64")),
    );
    assert_eq!(old.function, new.function);
    assert_eq!((old.block[0], new.block[0]), (1024, 64));
}

#[test]
fn two_values_of_the_primary_context_share_a_module() {
    let first = Rig::h200();
    let second = Rig::on(first.gpu, primary(first.gpu));
    first.launched(sized(&first.stream, 0));
    drop(first);
    second.launched(sized(&second.stream, 0));
    assert_eq!(second.gpu.calls(Call::ModuleLoad), 1);
}

#[test]
fn a_buffer_of_another_context_is_refused() {
    let rig = Rig::h200();
    let others = [
        Rig::h200(),
        Rig::on(rig.gpu, created(rig.gpu)),
        Rig::on(rig.gpu, primary(rig.gpu)),
    ];
    for other in others {
        let (mut own, mut foreign) = (rig.upload(&[1, 2]), other.upload(&[3, 4]));
        let error = rig.refused(copy(&rig.stream, &mut own, &foreign));
        assert_error!(
            error,
            Error::Foreign {
                parameter: "from",
                ..
            },
            "`copy`",
            "another"
        );
        assert_error!(
            rig.refused(copy(&rig.stream, &mut foreign, &own)),
            Error::Foreign {
                parameter: "to",
                ..
            }
        );
        let preview = LaunchOptions::on(&rig.stream).dry_run();
        assert_error!(
            rig.refused(copy(preview, &mut own, &foreign)),
            Error::Foreign { .. }
        );
        assert_eq!(
            [rig.download(&own), other.download(&foreign)],
            [[1, 2], [3, 4]]
        );
    }
}

#[test]
fn a_module_of_another_context_is_refused() {
    let (rig, other) = (Rig::h200(), Rig::h200());
    let module = other.module(SHAPES);
    let kernel = module.kernel("plain").unwrap();
    // SAFETY: the kernel does nothing.
    unsafe {
        other.launched(from_module(&other.stream, &module));
        assert_error!(
            rig.refused(from_module(&rig.stream, &module)),
            Error::Foreign {
                parameter: "module",
                ..
            }
        );
        assert_error!(
            rig.refused(from_module(&rig.stream, &kernel)),
            Error::Foreign {
                parameter: "module",
                ..
            }
        );
    }
}

#[test]
fn a_thread_may_launch_while_it_ends() {
    struct LaunchOnDrop(Rig);
    impl Drop for LaunchOnDrop {
        fn drop(&mut self) {
            covering(&self.0.stream, 1).unwrap();
        }
    }
    thread_local!(static LAST_WORDS: std::cell::OnceCell<LaunchOnDrop> = const { std::cell::OnceCell::new() });

    let rig = Rig::h200();
    let gpu = rig.gpu;
    // Set first, so that it is dropped after the thread-local state that the launch creates.
    let work = move || {
        LAST_WORDS.with(|cell| covering(&cell.get_or_init(|| LaunchOnDrop(rig)).0.stream, 1))
    };
    std::thread::spawn(work).join().unwrap().unwrap();
    assert_eq!(gpu.take_launches().len(), 2);
}
