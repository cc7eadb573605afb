//! Host code that runs on a stream, and unchanged on a preview.

use occ_runtime::{
    Buffer, BufferMut, Error, LaunchOptions, Plan, Result, kernel,
    model::{Preview, Profile},
};

use crate::support::*;

#[kernel(image = "examples/kernels/quickstart.ptx", over = x.len(), grid_stride)]
unsafe extern "CUDA" {
    #[kernel(requires = y.len() == x.len())]
    safe fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[value(x.len())] n: i32);
}

fn add_row(
    on: LaunchOptions,
    row: &impl Buffer<f32>,
    rows: &mut impl BufferMut<f32>,
    from: usize,
) -> Result<Plan> {
    on.hold((row, rows), |(row, rows)| {
        saxpy(on, 1.0, row, &mut rows.slice_mut(from..))
    })
}

fn h200() -> Preview {
    let cubin = include_bytes!("../../../examples/kernels/quickstart.sm_90.cubin");
    Preview::new(&Profile::named("H200").unwrap(), cubin).unwrap()
}

#[test]
fn held_views_have_their_lengths_on_both() {
    let (preview, row, mut rows) = (h200(), Preview::buffer(100), Preview::buffer(300));
    assert!(
        !add_row((&preview).into(), &row, &mut rows, 200)
            .unwrap()
            .is_empty()
    );
    let error = add_row((&preview).into(), &row, &mut rows, 100).unwrap_err();
    assert_error!(error, Error::Requires { .. }, "y.len() = 200");

    let rig = Rig::tracking();
    let [row, mut rows] = [100, 300].map(|len| rig.stream.alloc_zeros(len).unwrap());
    let launch = rig.launched(add_row((&rig.stream).into(), &row, &mut rows, 200));
    assert_eq!(launch.integer(2), address_of(&rows) + 800);
}

#[test]
fn a_real_launch_refuses_every_view() {
    let (rig, preview, mut both) = (Rig::h200(), h200(), Preview::buffer::<f32>(8));
    let (x, mut y) = both.split_at_mut(4);
    saxpy(&preview, 1.0, &x, &mut y).unwrap();
    let mut real = rig.stream.alloc_zeros(4).unwrap();
    let error = rig.refused(saxpy(&rig.stream, 1.0, &both.slice(4..), &mut real));
    assert_error!(error, Error::Foreign { .. }, "placeholder");
    let held = LaunchOptions::from(&preview).hold(&mut real, |real| launch_into(&rig, real));
    assert_error!(rig.refused(held), Error::Foreign { .. }, "placeholder");
}

fn launch_into(rig: &Rig, y: &mut impl BufferMut<f32>) -> Result<Plan> {
    saxpy(&rig.stream, 1.0, &rig.stream.alloc_zeros::<f32>(4)?, y)
}

#[test]
#[should_panic = "6..10 is no part of a buffer of 8"]
fn a_range_is_checked() {
    Preview::buffer::<f32>(8).slice(6..10);
}
