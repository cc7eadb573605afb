//! Loading and launching the checked copy.

use occ_runtime::{LaunchOptions, Module, kernel};
use occ_sim::{Call, KernelSpec};

use crate::support::process::{alone, stderr_of};
use crate::support::*;

#[kernel(over = LARGE)]
unsafe fn plain();

#[test]
fn a_checked_call_launches_one_copy_with_the_same_plan_and_arguments() {
    let rig = Rig::tracking();
    let mut data = rig.upload(&[1; 100]);
    let usual = rig.launched(increment(&rig.stream, &mut data));
    let checked = LaunchOptions::on(&rig.stream).checked();
    let loads = rig.gpu.calls(Call::ModuleLoad);
    for _ in 0..3 {
        let copy = rig.launched(increment(checked, &mut data));
        assert_ne!(copy.function, usual.function);
        assert_eq!(
            occ_sim::Launch {
                function: usual.function,
                ..copy
            },
            usual
        );
    }
    assert_eq!(rig.gpu.calls(Call::ModuleLoad), loads + 1);
    assert_eq!(rig.launched(increment(&rig.stream, &mut data)), usual);
    assert_eq!(rig.download(&data), [6; 100]);
}

#[test]
fn check_reaches_every_call() {
    alone(&[("OCC_DEBUG", &"check")], || {
        let rig = Rig::h200();
        let first = rig.launched(covering(&rig.stream, 1));
        assert_eq!(rig.gpu.calls(Call::ModuleLoad), 2);
        assert_eq!(rig.launched(covering(&rig.stream, 1)), first);
    });
}

#[test]
fn what_runs_unchecked_says_why_once() {
    let Some(said) = stderr_of(&[], || {
        let rig = Rig::untracked();
        let checked = LaunchOptions::on(&rig.stream).checked();
        let twice = |module: &Module| {
            for _ in 0..2 {
                // SAFETY: the kernel does nothing.
                rig.launched(unsafe { plain(checked, module) });
            }
        };
        twice(&Module::load(&rig.ctx, fatbin(&[SHAPES])).unwrap());

        let graph = capture(&rig.stream, || {
            (0..2).for_each(|_| _ = covering(checked, 1).unwrap())
        });
        graph.launch().unwrap();
        assert_eq!(rig.gpu.take_launches().len(), 2);

        // Only the copies get these registers, which are too many for the plan's block.
        let module = rig.module(SHAPES);
        rig.gpu.define("plain", KernelSpec::new().registers(200));
        for _ in 0..2 {
            // SAFETY: as above.
            rig.launched(unsafe { plain(checked.block(1024), &module) });
        }

        rig.gpu.define("plain", KernelSpec::new());
        rig.gpu.reject_instruction("occ_record");
        twice(&rig.module(SHAPES));
    }) else {
        return;
    };
    let reasons = [
        "its image is not PTX",
        "its stream is being captured",
        "its checked copy needs more",
        "the driver refused",
    ];
    assert_eq!(said.lines().count(), reasons.len(), "{said}");
    for (line, reason) in said.lines().zip(reasons) {
        assert!(
            line.contains(&format!("` runs unchecked, because {reason}")),
            "{said}"
        );
    }
}

#[test]
fn a_copy_is_unloaded_after_its_module() {
    let rig = Rig::h200();
    let checked = LaunchOptions::on(&rig.stream).checked();
    for _ in 0..20 {
        // SAFETY: the kernel does nothing.
        rig.launched(unsafe { plain(checked, &rig.module(SHAPES)) });
    }
    assert!(rig.gpu.live().modules <= 1, "{:?}", rig.gpu.live());
}
