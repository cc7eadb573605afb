//! Modules that a captured graph still needs.

use occ_runtime::{Kernel, Module, kernel};

use crate::support::*;

#[kernel(name = "increment", over = data.len())]
unsafe fn from_module(data: &mut [u32], #[value(data.len())] n: i32);

#[test]
fn a_graph_replays_after_its_module_is_dropped() {
    for (kind, during) in (0..6).map(|n| (n / 2, n % 2 == 0)) {
        let rig = Rig::untracked();
        let mut data = rig.upload(&[1]);
        let by_cudarc = || rig.ctx.load_module(SIGNATURES.into()).unwrap();
        let mut kernel = Some(
            match kind {
                0 => rig.module(SIGNATURES).kernel("increment"),
                1 => Module::from_cudarc(&rig.ctx, by_cudarc())
                    .unwrap()
                    .kernel("increment"),
                _ => Kernel::from_cudarc(&rig.ctx, by_cudarc().load_function("increment").unwrap()),
            }
            .unwrap(),
        );
        let graph = capture(&rig.stream, || {
            // SAFETY: the kernel stays within `n`.
            unsafe { from_module(&rig.stream, kernel.as_ref().unwrap(), &mut data) }.unwrap();
            kernel.take_if(|_| during);
        });
        drop(kernel);
        graph.launch().unwrap();
        assert_eq!(rig.download(&data), [2]);
    }
}

#[test]
fn a_module_that_was_never_captured_is_unloaded() {
    let rig = Rig::untracked();
    // SAFETY: the kernel stays within `n`.
    unsafe { from_module(&rig.stream, &rig.module(SIGNATURES), &mut rig.upload(&[1])) }.unwrap();
    assert_eq!(rig.gpu.live().modules, 0);
}

#[test]
fn a_call_that_borrows_a_module_or_a_kernel_can_be_caught() {
    #[occ_runtime::kernel(name = "plain", over = 1)]
    unsafe fn plain();
    let rig = Rig::h200();
    let (module, stream) = (rig.module(SHAPES), &rig.stream);
    let kernel = module.kernel("plain").unwrap();
    // SAFETY: the kernel does nothing.
    let caught =
        std::panic::catch_unwind(|| unsafe { plain(stream, &module).and(plain(stream, &kernel)) });
    assert!(matches!(caught, Ok(Ok(_))));
}
