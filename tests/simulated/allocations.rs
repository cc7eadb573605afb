//! A warm call allocates nothing.

use occ_runtime::{LaunchOptions, Plan, Result, hold, kernel};

use crate::names::{Mask, attend, fill};
use crate::support::heap::allocations;
use crate::support::*;

#[kernel(image = "tests/simulated/kernels/shapes.ptx", name = "plain")]
unsafe extern "CUDA" {
    #[kernel(over = LARGE, smem_fn = |threads| threads as usize * 4)]
    safe fn pure();

    #[kernel(over = LARGE, smem_fn = |threads| threads as usize * each)]
    safe fn capturing(#[host] each: usize);

    #[kernel(over = (x, y), requires = |plan| plan.grid.y <= 65_535)]
    safe fn plane(#[host] x: u32, #[host] y: u32);

    #[kernel(persistent, cluster = 4, cooperative, dependent_launch)]
    safe fn every_attribute();
}

#[kernel(name = "{entry}", over = 1)]
unsafe fn by_name(#[host] entry: &str);

#[track_caller]
fn assert_free_when_warm(mut call: impl FnMut() -> Result<Plan>) {
    call().unwrap();
    assert_eq!(allocations(|| (0..10).for_each(|_| _ = call().unwrap())), 0);
}

#[test]
fn the_counter_sees_a_first_call() {
    let rig = Rig::h200();
    assert!(allocations(|| _ = covering(&rig.stream, 1)) > 0);
}

#[test]
fn with_buffers() {
    for rig in [Rig::h200(), Rig::tracking()] {
        let (mut to, from) = (rig.upload(&[0]), rig.upload(&[1]));
        assert_free_when_warm(|| copy(&rig.stream, &mut to, &from));
    }
}

#[test]
fn with_a_new_extent_or_option_each_time() {
    let rig = Rig::h200();
    let mut n = 1u32;
    assert_free_when_warm(|| {
        n *= 4;
        let on = LaunchOptions::on(&rig.stream);
        striding(on.block(32 * n.ilog2()).max_sms(n), n)?;
        striding(on.dry_run(), 0)?;
        // The tallest of these needs another block than the planner's first choice.
        plane(on, 40, n)
    });
}

#[test]
fn with_launch_attributes() {
    let rig = Rig::h200();
    assert_free_when_warm(|| every_attribute(&rig.stream));
}

#[test]
fn with_templated_names() {
    let rig = Rig::h200();
    assert_free_when_warm(|| fill(&rig.stream, None, 1f32).and(fill(&rig.stream, None, 1f64)));
    assert_free_when_warm(|| {
        attend(&rig.stream, 64, Mask::Full).and(attend(&rig.stream, 128, Mask::Causal))
    });
}

#[test]
fn with_a_module_or_kernel_parameter() {
    let rig = Rig::h200();
    let module = rig.module(SHAPES);
    let kernel = module.kernel("plain").unwrap();
    // SAFETY: the kernel does nothing.
    assert_free_when_warm(|| unsafe {
        by_name(&rig.stream, &module, "plain").and(by_name(&rig.stream, &kernel, ""))
    });
}

#[test]
fn with_an_smem_function() {
    let rig = Rig::h200();
    assert_free_when_warm(|| pure(&rig.stream));
    assert_free_when_warm(|| capturing(&rig.stream, 4).and(capturing(&rig.stream, 8)));
}

#[test]
fn alternating_between_devices() {
    let (first, second) = (Rig::h200(), Rig::h200());
    assert_free_when_warm(|| covering(&first.stream, 1).and(covering(&second.stream, 1)));
}

#[test]
fn inside_hold() {
    let rig = Rig::tracking();
    let (mut to, from) = (rig.upload(&[0]), rig.upload(&[1]));
    hold(&rig.stream, (&mut to, &from), |(to, from)| {
        assert_free_when_warm(|| copy(&rig.stream, to, from));
        Ok(())
    })
    .unwrap();
}
