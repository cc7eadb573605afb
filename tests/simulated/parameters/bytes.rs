//! What the driver gets for each kind.

use std::{cell::Cell, marker::PhantomData};

use cudarc::driver::CudaSlice;
use occ_runtime::{
    __private::{Probe, Unprobed},
    AnyBuffer, AnyView, Buffer, Error, KernelArg, KernelType, kernel,
};

use super::bindings::*;
use crate::support::*;

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[test]
fn a_struct_has_the_c_layout_with_zeros_for_padding_and_none() {
    let rig = Rig::h200();
    let [mut out, a, b] = [(); 3].map(|()| rig.upload(&[0; 5]));
    let [to, first, second] = [&out, &a, &b].map(address_of);
    let launch = rig.launched(blend(
        &rig.stream,
        Blend {
            bias: Some(&b),
            ..Blend::new(&mut out, &a, &b)
        },
    ));
    assert_eq!(
        launch.args,
        [words(&[1, to, first, 2, second, 3, second, 5])]
    );
    let launch = rig.launched(blend(&rig.stream, Blend::new(&mut out, &b, &a)));
    assert_eq!(launch.args, [words(&[1, to, second, 2, first, 3, 0, 5])]);
}

#[test]
fn the_derive_places_fields_as_c_does() {
    #[derive(KernelArg)]
    struct Empty;
    #[derive(KernelArg)]
    #[repr(C, align(16))]
    struct Wide(u8, PhantomData<String>, [u16; 3]);
    #[derive(KernelArg)]
    struct Mixed<'a, T, B: Buffer<T>, const N: usize> {
        empty: Empty,
        wide: Wide,
        marker: PhantomData<T>,
        r#type: u8,
        grid: [[&'a B; N]; 2],
    }

    let mixed = Probe::<Mixed<f32, CudaSlice<f32>, 3>>::PARAM;
    let fields = mixed
        .fields()
        .iter()
        .map(|field| (field.name(), field.offset(), field.bytes()));
    assert_eq!(
        Vec::from_iter(fields),
        [
            ("empty", 0, 1),
            ("wide", 16, 16),
            ("type", 32, 1),
            ("grid", 40, 48)
        ]
    );
    assert_eq!(mixed.bytes(), 96);
    assert!(Probe::<u32>::PARAM.fields().is_empty());
}

#[test]
fn an_array_is_its_addresses_and_each_is_checked_for_alignment() {
    let rig = Rig::h200();
    let mut outs = [(); 2].map(|()| rig.upload(&[0; 2]));
    let source = rig.upload(&[0; 6]);
    let (parts, start) = (
        [4, 0, 2].map(|at| source.slice(at..at + 2)),
        address_of(&source),
    );
    let launch = rig.launched(spread_sum(&rig.stream, outs.each_mut(), parts.each_ref()));
    assert_eq!(launch.args[0], words(&outs.each_ref().map(address_of)));
    assert_eq!(launch.args[1], words(&[start + 16, start, start + 8]));

    let odd = [&parts[0], &parts[1], &source.slice(1..3)];
    let error = rig.refused(spread_sum(&rig.stream, outs.each_mut(), odd));
    assert_error!(error, Error::Misaligned { .. }, "`parts[2]`");
    // SAFETY: nothing is launched.
    let error =
        rig.refused(unsafe { spread_sum_tuned(&rig.stream, outs.each_mut(), [&source; 2]) });
    assert_error!(error, Error::Signature { .. }, "24 bytes", "is 16");
}

#[test]
fn an_erased_buffer_names_its_entry_and_may_be_narrowed() {
    let rig = Rig::h200();
    let (mut out, bytes) = (
        rig.upload(&[0; 4]),
        rig.stream.alloc_zeros::<u8>(4).unwrap(),
    );
    let wide = rig.upload(&[0; 9]);
    let launch = rig.launched(add(&rig.stream, &mut out, &bytes));
    assert_eq!(
        (&*launch.entry, launch.integer(1)),
        ("add_u8", address_of(&bytes))
    );
    let launch = rig.launched(add(
        &rig.stream,
        &mut out,
        &wide.any_view().slice(1..).slice(2..6),
    ));
    assert_eq!(
        (&*launch.entry, launch.integer(1), launch.integer(2)),
        ("add_u32", address_of(&wide) + 12, 4)
    );
    assert_eq!(load_add(&rig.ctx, &bytes).unwrap().name(), "add_u8");

    let floats = rig.stream.alloc_zeros::<f32>(4).unwrap();
    assert_error!(
        rig.refused(add(&rig.stream, &mut out, &floats)),
        Error::Entry { .. },
        "add_f32"
    );
    let error = rig.refused(bump_tuned(&rig.stream, &mut out, Some(&bytes)));
    assert_error!(error, Error::Requires { .. }, "x = [u32; 4]", "[u8; 4]");
}

#[test]
fn a_storage_that_changes_its_answer_is_asked_once() {
    struct Fickle(CudaSlice<u32>, CudaSlice<u8>, Cell<bool>);
    impl AnyBuffer for Fickle {
        fn any_view(&self) -> AnyView<'_> {
            if self.2.replace(true) {
                self.1.any_view()
            } else {
                self.0.any_view()
            }
        }
    }
    let rig = Rig::h200();
    let fickle = Fickle(
        rig.upload(&[0; 4]),
        rig.stream.alloc_zeros(1).unwrap(),
        Cell::new(false),
    );
    let launch = rig.launched(add(&rig.stream, &mut rig.upload(&[0; 4]), &fickle));
    assert_eq!(
        (&*launch.entry, launch.integer(1)),
        ("add_u32", address_of(&fickle.0))
    );
}

#[test]
fn spread_values_are_parameters_of_their_own_and_conversions_are_checked() {
    let rig = Rig::h200();
    let launch = rig.launched(ramp(
        &rig.stream,
        &mut rig.upload(&[0; 6]),
        [2, 3],
        (9, 0.5),
    ));
    assert_eq!(
        [1, 2, 3, 4].map(|at| launch.integer(at)),
        [2, 3, 9, 0.5f32.to_bits().into()]
    );
    let error = rig.refused(ramp(
        &rig.stream,
        &mut rig.stream.null().unwrap(),
        [0, 1 << 31],
        (0, 0.0),
    ));
    assert_error!(
        error,
        Error::Value { .. },
        "`shape` of `ramp` is 2147483648",
        "`i32`"
    );
}

#[test]
fn keys_see_what_the_caller_passed_and_a_marker_names_the_entry() {
    #[derive(KernelArg)]
    struct Weigh;
    impl KernelType for Weigh {
        const SUFFIX: &str = "weigh";
    }
    #[kernel(image = "tests/gpu/kernels/parameters.ptx", name = "{K}", over = n, requires = n <= x.len())]
    unsafe fn named<K: KernelType>(x: &mut [u32], #[from(usize)] n: i32);

    let rig = Rig::h200();
    // SAFETY: the simulator runs no code.
    let launch = rig.launched(unsafe { named::<Weigh>(&rig.stream, &mut rig.upload(&[0; 4]), 3) });
    assert_eq!(
        (&*launch.entry, &launch.args[1][..]),
        ("weigh", &[3, 0, 0, 0][..])
    );
}

/// `struct Empty {}; template <class Op> struct With { Op op; unsigned char flag; unsigned n; };`
#[test]
fn an_empty_struct_has_its_byte_also_as_a_generic_field() {
    #[derive(KernelArg)]
    struct Empty;
    #[derive(KernelArg)]
    struct Named(Empty, u8, u32);
    #[derive(KernelArg)]
    struct With<Op: cudarc::driver::DeviceRepr>(Op, u8, u32);

    let offsets = [Named::PARAM, With::<Empty>::PARAM]
        .map(|param| Vec::from_iter(param.fields().iter().map(|field| field.offset())));
    assert_eq!(offsets, [[0, 1, 4]; 2]);
}

#[test]
fn an_array_of_any_type_is_spread() {
    type Stride = i64;
    #[derive(occ_runtime::KernelArg)]
    struct Source<'a> {
        data: &'a cudarc::driver::CudaSlice<u32>,
    }
    const FOUR: &str = ".version 8.0\n.target sm_75\n.address_size 64\n\
        .entry four(.param .u64 a, .param .u64 b, .param .align 8 .b8 c[8], .param .align 8 .b8 d[8]) { ret; }";
    #[occ_runtime::kernel(image = FOUR, name = "four", over = strides[0])]
    unsafe extern "CUDA" {
        safe fn plain(#[spread] strides: [Stride; 2], #[spread] sources: [Source<'_>; 2]);
        #[kernel(tune)]
        safe fn tuned(
            #[from([usize; 2])]
            #[spread]
            strides: [Stride; 2],
            #[spread] sources: [Source<'_>; 2],
        );
    }
    let rig = Rig::h200();
    let buffers = [rig.upload(&[0]), rig.upload(&[0])];
    let sources = || buffers.each_ref().map(|data| Source { data });
    let untuned = occ_runtime::LaunchOptions::on(&rig.stream).untuned();
    for launch in [
        rig.launched(plain(untuned, [3, 5], sources())),
        rig.launched(tuned(untuned, [3, 5], sources())),
    ] {
        let expected = [3, 5, address_of(&buffers[0]), address_of(&buffers[1])];
        assert_eq!([0, 1, 2, 3].map(|at| launch.integer(at)), expected);
    }
}
