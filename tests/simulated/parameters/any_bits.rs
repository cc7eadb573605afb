//! What a `bounded` kernel may write, where only the call knows the type.

use occ_runtime::{AnyBufferMut, Error, KernelArg, KernelType, LaunchOptions, kernel};

use crate::support::*;

#[allow(unused_assignments)]
#[kernel(image = "examples/kernels/quickstart.ptx", over = x.len(), grid_stride, bounded)]
extern "CUDA" {
    #[kernel(allow(types))]
    fn saxpy(a: f32, x: &[_], y: &mut [_], #[value(0)] n: i32);
    #[kernel(name = "saxpy", allow(types))]
    fn optional(a: f32, x: &[_], y: Option<&mut [_]>, #[value(0)] n: i32);
    #[kernel(name = "saxpy", allow(types), requires = { y = other.any_view_mut(); true })]
    fn swapped(
        a: f32,
        x: &[_],
        y: &mut [_],
        #[value(0)] n: i32,
        #[host] other: &mut dyn AnyBufferMut,
    );
}

/// It has a number's name and size.
#[derive(Clone, KernelArg)]
#[repr(C)]
struct Disguised([bool; 4]);

impl KernelType for Disguised {
    const SUFFIX: &str = "f32";
}

#[test]
fn an_erased_output_holds_numbers() {
    let rig = Rig::h200();
    let (stream, dry) = (&rig.stream, LaunchOptions::on(&rig.stream).dry_run());
    let mut flags = stream.alloc_zeros::<bool>(4).unwrap();
    let mut floats = stream.alloc_zeros::<f32>(4).unwrap();
    let mut disguised = stream.clone_htod(&[Disguised([false; 4])]).unwrap();

    saxpy(dry, 1.0, &disguised, &mut floats).unwrap();
    optional(dry, 1.0, &floats, None).unwrap();
    let error = rig.refused(saxpy(stream, 1.0, &floats, &mut flags));
    assert_error!(
        error,
        Error::Unsupported { .. },
        "bytes to `y` that are no `bool`"
    );
    let error = rig.refused(swapped(stream, 1.0, &disguised, &mut floats, &mut flags));
    assert_error!(error, Error::Unsupported { .. }, "no `bool`");
    let error = rig.refused(optional(stream, 1.0, &floats, Some(&mut disguised)));
    assert_error!(error, Error::Unsupported { .. }, "holds built-in numbers");
}
