//! The check of a binding against an image that is known only at run time.

use cudarc::driver::DeviceRepr;
use occ_runtime::{Error, Kernel, Module, kernel};

use crate::support::*;

#[repr(C)]
struct Pair(u16, u16);

// SAFETY: plain data with C's layout.
unsafe impl DeviceRepr for Pair {}

#[kernel(over = 1)]
unsafe extern "CUDA" {
    #[kernel(name = "copy")]
    fn too_few(to: Option<&mut [u32]>, from: Option<&[u32]>);

    #[kernel(name = "count")]
    fn too_many(n: u32, more: u32);

    #[kernel(name = "count")]
    fn count<T: DeviceRepr>(n: T);

    #[kernel(name = "fill_f32")]
    fn fill_f32<T: DeviceRepr>(data: Option<&mut [f32]>, value: T);

    #[kernel(name = "fill_rgba")]
    fn fill_rgba<T: DeviceRepr>(data: Option<&mut [u32]>, value: T);

    #[kernel(name = "count")]
    fn buffer_for_int(n: Option<&[u32]>);
}

#[kernel(image = SIGNATURES, name = "count", over = 1)]
unsafe fn embedded(n: usize);

/// The same entries from every source: the text, and two that only the driver can read.
fn sources(rig: &Rig) -> [Module; 3] {
    let cudarc = Module::from_cudarc(&rig.ctx, rig.ctx.load_module(SIGNATURES.into()).unwrap());
    [
        rig.module(SIGNATURES),
        Module::load(&rig.ctx, fatbin(&[SIGNATURES])).unwrap(),
        cudarc.unwrap(),
    ]
}

#[test]
fn a_wrong_count_is_refused_for_every_source() {
    let rig = Rig::h200();
    for module in sources(&rig) {
        // SAFETY: nothing is launched.
        let (few, many) = unsafe {
            (
                too_few(&rig.stream, &module, None, None),
                too_many(&rig.stream, &module, 1, 2),
            )
        };
        assert_error!(
            rig.refused(few),
            Error::Signature { .. },
            "too_few",
            "3 parameters",
            "declares 2"
        );
        assert_error!(
            rig.refused(many),
            Error::Signature { .. },
            "too_many",
            "declares 2"
        );
    }
}

#[test]
fn a_wrong_size_is_refused_for_every_source() {
    let rig = Rig::h200();
    for module in sources(&rig) {
        let on = &rig.stream;
        // SAFETY: the kernels do nothing, and the wrong bindings are refused.
        unsafe {
            rig.launched(count(on, &module, 1u32));
            let error = rig.refused(count(on, &module, 1usize));
            assert_error!(
                error,
                Error::Signature { .. },
                "parameter 1 of `count`",
                "4 bytes",
                "`usize` is 8"
            );
            let error = rig.refused(fill_f32(on, &module, None, 1f64));
            assert_error!(
                error,
                Error::Signature { .. },
                "parameter 2",
                "4 bytes",
                "`f64` is 8"
            );
            let error = rig.refused(fill_rgba(on, &module, None, [1u8; 3]));
            assert_error!(error, Error::Signature { .. }, "4 bytes", "is 3");
            assert_error!(
                rig.refused(buffer_for_int(on, &module, None)),
                Error::Signature { .. },
                "pointer"
            );
        }
    }
}

#[test]
fn a_wrong_kind_is_refused_where_the_image_shows_it() {
    let rig = Rig::h200();
    let module = rig.module(SIGNATURES);
    // SAFETY: nothing is launched.
    let (float, integer) = unsafe {
        (
            count(&rig.stream, &module, 1f32),
            fill_f32(&rig.stream, &module, None, 1i32),
        )
    };
    assert_error!(
        rig.refused(float),
        Error::Signature { .. },
        "`f32` is a float"
    );
    assert_error!(
        rig.refused(integer),
        Error::Signature { .. },
        "`i32` is an integer"
    );
}

#[test]
fn sign_and_wrapping_are_no_mismatch() {
    let rig = Rig::h200();
    let module = rig.module(SIGNATURES);
    // SAFETY: the kernel does nothing.
    unsafe {
        assert_eq!(
            rig.launched(count(&rig.stream, &module, -1i32)).args,
            [[0xff; 4]]
        );
        assert_eq!(
            rig.launched(count(&rig.stream, &module, [7u32])).integer(0),
            7
        );
    }
}

#[test]
fn a_struct_of_another_size_is_refused() {
    let rig = Rig::h200();
    let module = rig.module(&SIGNATURES.replace(".align 1 .b8 value[4]", ".align 2 .b8 value[6]"));
    // SAFETY: nothing is launched.
    let error = rig.refused(unsafe { fill_rgba(&rig.stream, &module, None, Pair(1, 2)) });
    assert_error!(error, Error::Signature { .. }, "6 bytes", "Pair");
}

#[test]
fn an_image_expression_and_a_kernel_argument_are_checked_too() {
    let rig = Rig::h200();
    let function = rig
        .ctx
        .load_module(SIGNATURES.into())
        .unwrap()
        .load_function("copy")
        .unwrap();
    let kernels = [
        Kernel::from_cudarc(&rig.ctx, function).unwrap(),
        rig.module(SIGNATURES).kernel("copy").unwrap(),
    ];
    // SAFETY: nothing is launched.
    unsafe {
        assert_error!(
            rig.refused(embedded(&rig.stream, 1)),
            Error::Signature { .. },
            "embedded"
        );
        for kernel in &kernels {
            assert_error!(
                rig.refused(count(&rig.stream, kernel, 1u32)),
                Error::Signature { .. },
                "copy"
            );
        }
    }
}

#[test]
fn one_unreadable_header_costs_the_other_entries_no_check() {
    const PTX: &str = ".version 8.0\n.target sm_75\n.address_size 64\n\
        .visible .entry odd(.param .future_type x) { ret; }\n\
        .visible .entry exact(.param .f32 x) .reqntid 96 { ret; }\n";
    #[kernel(image = PTX, name = "exact", over = 1)]
    unsafe extern "CUDA" {
        safe fn right(x: f32);
        safe fn wrong(x: u32);
    }
    let rig = Rig::h200();
    assert_eq!(rig.launched(right(&rig.stream, 1.0)).block, [96, 1, 1]);
    assert_error!(
        rig.refused(wrong(&rig.stream, 1)),
        Error::Signature { .. },
        "a float"
    );
}
