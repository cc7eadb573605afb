//! What `#[value]` takes.

use occ_runtime::kernel;

use crate::{Rig, unmet};

#[kernel(image = "tests/ui/kernels/stats.ptx", over = 1)]
unsafe extern "CUDA" {
    safe fn saxpy(#[value(1.5)] a: f32, #[value(0)] null: u64, #[value(0xffff_ffff)] mask: u32);
    safe fn real(#[value(-1.0 / 4.0)] x: f64);
    safe fn wide(#[value((1 << 40) + 5_000_000_000)] n: u64);
    safe fn flag(#[value(true)] on: bool);

    #[kernel(block = 96, requires = scaled < 1000)]
    safe fn five(
        #[value(threads * factor)] scaled: u32,
        #[value(|plan| plan.block.x)] threads: u32,
        factor: u32,
        #[value(factor > 1)] enlarged: u32,
        #[value(7u8)] suffixed: i32,
    );
}

#[test]
fn a_literal_has_the_parameters_type() {
    let rig = Rig::new();
    let on = &rig.stream;
    let launch = rig.launched(saxpy(on));
    assert_eq!(
        [0, 1, 2].map(|at| launch.integer(at)),
        [1.5f32.to_bits().into(), 0, u32::MAX.into()]
    );
    assert_eq!(rig.launched(real(on)).integer(0), (-0.25f64).to_bits());
    assert_eq!(rig.launched(wide(on)).integer(0), (1 << 40) + 5_000_000_000);
    assert_eq!(rig.launched(flag(on)).integer(0), 1);
}

#[test]
fn a_value_may_read_the_plan_and_later_values() {
    let rig = Rig::new();
    let launch = rig.launched(five(&rig.stream, 2));
    assert_eq!(
        [0, 1, 2, 3, 4].map(|at| launch.integer(at)),
        [192, 96, 2, 1, 7]
    );
    assert_eq!(unmet(five(&rig.stream, 11)), "scaled < 1000");
}
