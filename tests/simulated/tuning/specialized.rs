//! `tune` with `specialize`: the original is a candidate.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use occ_runtime::{Module, set_tune_file};

use super::*;
use crate::support::process::Scratch;

#[kernel(name = "count", over = n, specialize(n), tune)]
unsafe extern "CUDA" {
    fn any_block(n: u32);

    #[kernel(block = 256)]
    fn fixed_block(n: u32);

    #[kernel(tune(width = [1, 2]), items_per_thread = width, block = 256)]
    fn variants(n: u32);
}

type Binding = fn(&Rig, &Module) -> Plan;

// SAFETY: the kernel does nothing.
const BINDINGS: [Binding; 3] = unsafe {
    [
        |rig, module| any_block(&rig.stream, module, LARGE).unwrap(),
        |rig, module| fixed_block(&rig.stream, module, LARGE).unwrap(),
        |rig, module| variants(&rig.stream, module, LARGE).unwrap(),
    ]
};

/// Calls `binding` twice on a new device, where `time` says how many seconds a launch takes as a copy or not. Gives the
/// plan, whether a copy runs, and how many were compiled.
fn run(binding: Binding, time: fn(&Launch, bool) -> u64) -> (Plan, bool, u64) {
    let (rig, original) = (Rig::h200(), Arc::new(AtomicUsize::new(0)));
    let is_copy = {
        let original = Arc::clone(&original);
        move |launch: &Launch| launch.function != original.load(Ordering::Relaxed)
    };
    let same = is_copy.clone();
    let duration = move |launch: &Launch| Duration::from_secs(time(launch, same(launch)));
    rig.gpu
        .define("count", KernelSpec::new().duration(duration));
    let module = rig.module(SIGNATURES);
    original.store(
        module.kernel("count").unwrap().cu_function().addr(),
        Ordering::Relaxed,
    );

    let plan = binding(&rig, &module);
    let first = rig.gpu.take_launches().pop().unwrap();
    assert_eq!(rig.launched(Ok(binding(&rig, &module))), first);
    (plan, is_copy(&first), rig.gpu.calls(Call::ModuleLoad) - 1)
}

#[test]
fn the_faster_of_the_copy_and_the_original_runs_and_is_stored() {
    alone(&[], || {
        let faster: fn(&Launch, bool) -> u64 = |_, is_copy| if is_copy { 98 } else { 100 };
        let slower: fn(&Launch, bool) -> u64 = |_, is_copy| if is_copy { 102 } else { 100 };
        for (time, expected) in [(faster, true), (slower, false)] {
            let scratch = Scratch::new();
            set_tune_file(scratch.path().join("shapes.toml")).unwrap();
            for binding in BINDINGS {
                let (plan, is_copy, copies) = run(binding, time);
                assert_eq!((plan.origin, is_copy), (Origin::Measured, expected));
                assert!((1..=3).contains(&copies), "{copies}");

                let (plan, is_copy, copies) = run(binding, time);
                assert_eq!(
                    (plan.origin, is_copy, copies),
                    (Origin::Stored, expected, expected.into())
                );
            }
        }
    });
}

#[test]
fn a_copy_may_win_with_another_shape_or_variant_than_the_original() {
    alone(&[], || {
        let (plan, is_copy, _) = run(BINDINGS[0], |launch, is_copy| {
            match (launch.block[0], is_copy) {
                (FASTEST, false) => 80,
                (256, true) => 70,
                _ => 100,
            }
        });
        assert_eq!((plan.block.x, is_copy), (256, true));

        let (plan, is_copy, _) = run(BINDINGS[2], |launch, is_copy| {
            match (launch.grid[0] == LARGE / 512, is_copy) {
                (true, true) => 50,
                (true, false) => 120,
                _ => 100,
            }
        });
        assert_eq!((plan.grid.x, is_copy), (LARGE / 512, true));
    });
}
