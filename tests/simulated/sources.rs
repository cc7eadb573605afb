//! Images from `occ-build` at run time. The kernels are in `tests/data/built/kernels/declared.cu`.

use occ_runtime::{Buffer, Error, KernelArg, KernelType, kernel};

use crate::support::*;

/// A fatbin for sm_75 and sm_90.
const BUILT: &[u8] = include_bytes!("../data/built/occ-images/kernels/declared.cu.image");

#[derive(KernelArg)]
struct Span<'a, T> {
    data: &'a dyn Buffer<T>,
    first: i32,
    last: i32,
}

#[derive(KernelArg)]
struct Turned<'a, T> {
    data: &'a dyn Buffer<T>,
    last: i32,
    first: i32,
}

#[kernel(image = BUILT, over = out.len(), strict, checker = check_right)]
unsafe extern "CUDA" {
    safe fn from_bits(out: &mut [f32], bits: &[i32]);

    #[kernel(name = "ends_{T}")]
    safe fn ends<T: KernelType>(out: &mut [T], span: Span<'_, T>, low: &[T], high: &[T]);
}

#[kernel(image = BUILT, over = out.len(), strict, checker = check_wrong)]
unsafe extern "CUDA" {
    #[kernel(name = "fill_u32")]
    safe fn signed(out: &mut [i32], value: u32);

    #[kernel(name = "from_bits", grid_stride)]
    safe fn looping(out: &mut [f32], bits: &[i32]);

    #[kernel(name = "ends_{T}")]
    safe fn turned<T: KernelType>(out: &mut [T], span: Turned<'_, T>, low: &[T], high: &[T]);
}

#[test]
fn a_built_fatbin_is_checked_at_the_first_call() {
    let rig = Rig::h200();
    let (mut out, x) = (
        rig.stream.alloc_zeros::<f32>(64).unwrap(),
        rig.stream.alloc_zeros::<f32>(64).unwrap(),
    );
    let mut words = rig.stream.alloc_zeros::<i32>(64).unwrap();
    let (data, first, last) = (&x, 0, 1);

    rig.launched(from_bits(&rig.stream, &mut out, &words));
    rig.launched(ends(
        &rig.stream,
        &mut out,
        Span { data, first, last },
        &x,
        &x,
    ));
    for (result, expected) in [
        (signed(&rig.stream, &mut words, 1), "types"),
        (looping(&rig.stream, &mut out, &words), "stride"),
        (
            turned(&rig.stream, &mut out, Turned { data, first, last }, &x, &x),
            "names",
        ),
    ] {
        assert!(
            matches!(result, Err(Error::Finding { finding, .. }) if finding == expected),
            "{result:?}"
        );
    }
}

#[test]
fn a_checker_reads_a_built_fatbin() {
    check_right().unwrap();
    assert_error!(
        check_wrong().unwrap_err(),
        Error::Finding { .. },
        "a slice of `u32`"
    );
}

#[test]
fn without_its_declarations_a_fatbin_only_warns() {
    #[kernel(name = "from_bits", over = out.len(), grid_stride, strict)]
    unsafe fn looping(out: &mut [f32], bits: &[i32]);

    let rig = Rig::h200();
    let end = BUILT.windows(7).position(|it| it == b"\n// occ").unwrap();
    let module = occ_runtime::Module::load(rig.stream.context(), &BUILT[..end]).unwrap();
    let (mut out, bits) = (
        rig.stream.alloc_zeros(64).unwrap(),
        rig.stream.alloc_zeros(64).unwrap(),
    );
    // SAFETY: the simulator runs no code.
    rig.launched(unsafe { looping(&rig.stream, &module, &mut out, &bits) });
}
