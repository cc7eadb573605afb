//! The bytes that reach the driver.

use std::rc::Rc;
use std::sync::Arc;

use cudarc::driver::DeviceRepr;
use occ_runtime::{Buffer, Error, RawBuffer, kernel};

use crate::support::*;

struct Empty;

#[repr(C)]
struct Range {
    start: u32,
    step: f32,
    end: u64,
}

#[repr(C, align(16))]
struct Quad([u32; 4]);

// SAFETY: it has no bytes, like the empty C++ struct that it stands for.
unsafe impl DeviceRepr for Empty {}
// SAFETY: plain data with C's layout.
unsafe impl DeviceRepr for Range {}
// SAFETY: plain data with C's layout.
unsafe impl DeviceRepr for Quad {}

#[kernel(image = "tests/simulated/kernels/signatures.ptx", over = 1)]
unsafe extern "CUDA" {
    safe fn scalars(a: bool, b: i8, c: i16, d: i32, e: f32, f: f64, g: usize);

    safe fn structs(empty: Empty, range: Range, quad: Quad);

    #[kernel(name = "copy")]
    safe fn optional(to: Option<&mut [u32]>, from: Option<&[u32]>, #[value(0)] n: u32);

    #[kernel(name = "count")]
    safe fn narrowed(#[host] wide: i64, #[value(wide)] n: i32);

    #[kernel(name = "count")]
    safe fn unsigned(#[value(wide)] n: u32, #[host] wide: i64);

    #[rustfmt::skip]
    safe fn thirty(
        p0: u32,
        p1: u32,
        p2: u32,
        p3: u32,
        p4: u32,
        p5: u32,
        p6: u32,
        p7: u32,
        p8: u32,
        p9: u32,
        p10: u32,
        p11: u32,
        p12: u32,
        p13: u32,
        p14: u32,
        p15: u32,
        p16: u32,
        p17: u32,
        p18: u32,
        p19: u32,
        p20: u32,
        p21: u32,
        p22: u32,
        p23: u32,
        p24: u32,
        p25: u32,
        p26: u32,
        p27: u32,
        p28: u32,
        p29: u32,
    );
}

#[kernel(image = "tests/simulated/kernels/signatures.ptx")]
unsafe extern "CUDA" {
    #[kernel(name = "count", over = n, grid_stride)]
    safe fn told_its_stride(
        #[host] n: u32,
        #[value(|plan| plan.grid.x * plan.block.x)] stride: i32,
    );
}

/// Its parameters have the names of the wrapper's own.
#[kernel(name = "copy", smem = 2048)]
unsafe fn bare(stream: &mut [u32], module: &[u32], extent: u32);

#[test]
fn scalars_keep_their_bytes() {
    let rig = Rig::h200();
    let launch = rig.launched(scalars(
        &rig.stream,
        true,
        -2,
        -3,
        -4,
        0.5,
        -0.25,
        usize::MAX - 1,
    ));
    let expected: [&[u8]; 7] = [
        &[1],
        &(-2i8).to_le_bytes(),
        &(-3i16).to_le_bytes(),
        &(-4i32).to_le_bytes(),
        &0.5f32.to_le_bytes(),
        &(-0.25f64).to_le_bytes(),
        &(usize::MAX - 1).to_le_bytes(),
    ];
    assert_eq!(launch.args, expected);
}

#[test]
fn structs_go_by_value_and_an_empty_one_takes_a_byte() {
    let rig = Rig::h200();
    let range = Range {
        start: 1,
        step: 2.0,
        end: 3,
    };
    let launch = rig.launched(structs(&rig.stream, Empty, range, Quad([4, 5, 6, 7])));
    let words = |words: [u32; 4]| words.map(u32::to_le_bytes).concat();
    assert_eq!(
        launch.args,
        [
            vec![0],
            words([1, 2.0f32.to_bits(), 3, 0]),
            words([4, 5, 6, 7])
        ]
    );
}

#[test]
fn thirty_parameters_keep_their_order() {
    let rig = Rig::h200();
    #[rustfmt::skip]
    let launch = rig.launched(thirty(
        &rig.stream,
        0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29,
    ));
    assert_eq!(
        launch.args,
        (0..30).map(u32::to_le_bytes).collect::<Vec<_>>()
    );
}

#[test]
fn a_view_passes_its_own_address_and_length() {
    let rig = Rig::h200();
    let (mut to, from) = (rig.upload(&[0; 6]), rig.upload(&[1, 2, 3, 4]));
    let launch = rig.launched(copy(
        &rig.stream,
        &mut to.slice_mut(3..5),
        &from.slice(1..3),
    ));
    assert_eq!(
        [0, 1, 2].map(|n| launch.integer(n)),
        [address_of(&to) + 12, address_of(&from) + 4, 2]
    );
    assert_eq!(rig.download(&to), [0, 0, 0, 2, 3, 0]);
}

#[test]
fn the_halves_of_one_buffer_can_be_input_and_output() {
    let rig = Rig::tracking();
    let mut data = rig.upload(&[1, 2, 0, 0]);
    let (from, mut to) = data.split_at_mut(2);
    copy(&rig.stream, &mut to, &from).unwrap();
    assert_eq!(rig.download(&data), [1, 2, 1, 2]);
}

#[test]
fn a_buffer_may_be_behind_a_pointer() {
    let rig = Rig::h200();
    let mut to = Box::new(rig.upload(&[0]));
    let (shared, counted, plain) = (
        Arc::new(rig.upload(&[1])),
        Rc::new(rig.upload(&[2])),
        rig.upload(&[3]),
    );
    let erased: &dyn Buffer<u32> = &plain;
    assert_eq!(
        rig.launched(copy(&rig.stream, &mut to, &shared)).integer(1),
        address_of(&shared)
    );
    assert_eq!(
        rig.launched(copy(&rig.stream, &mut to, &counted))
            .integer(1),
        address_of(&counted)
    );
    assert_eq!(
        rig.launched(copy(&rig.stream, &mut &mut *to, erased))
            .integer(1),
        address_of(&plain)
    );
    assert_eq!(rig.download(&to), [3]);
}

#[test]
fn none_is_a_null_pointer() {
    let rig = Rig::h200();
    let (mut to, from) = (rig.upload(&[0]), rig.upload(&[1]));
    let pointers = |launch: occ_sim::Launch| [launch.integer(0), launch.integer(1)];
    assert_eq!(
        pointers(rig.launched(optional(&rig.stream, None, None))),
        [0, 0]
    );
    assert_eq!(
        pointers(rig.launched(optional(&rig.stream, None, Some(&from)))),
        [0, address_of(&from)]
    );
    assert_eq!(
        pointers(rig.launched(optional(&rig.stream, Some(&mut to), None))),
        [address_of(&to), 0]
    );
}

#[test]
fn a_raw_buffer_passes_foreign_and_aliased_memory() {
    let (rig, peer) = (Rig::h200(), Rig::h200());
    let data = peer.upload(&[1, 2, 3]);
    // SAFETY: `data` outlives the launch, simulated devices reach each other, and `copy` allows overlap.
    let (mut to, from) = unsafe {
        (
            RawBuffer::new(address_of(&data), 2),
            RawBuffer::new(address_of(&data) + 4, 2),
        )
    };
    assert_eq!(
        rig.launched(copy(&rig.stream, &mut to, &from)).integer(2),
        2
    );
    assert_eq!(peer.download(&data), [2, 3, 3]);
}

#[test]
fn a_computed_value_is_sent_and_a_host_value_is_not() {
    let rig = Rig::h200();
    assert_eq!(
        rig.launched(narrowed(&rig.stream, -5)).args,
        [(-5i32).to_le_bytes()]
    );
    assert_eq!(
        rig.launched(unsigned(&rig.stream, u32::MAX.into())).args,
        [[0xff; 4]]
    );
}

#[test]
fn a_value_that_does_not_fit_is_refused() {
    let rig = Rig::h200();
    let error = rig.refused(narrowed(&rig.stream, 1 << 31));
    assert_error!(
        error,
        Error::Value { name: "n", .. },
        "narrowed",
        "2147483648",
        "i32"
    );
    assert_error!(
        rig.refused(unsigned(&rig.stream, -1)),
        Error::Value { name: "n", .. },
        "-1",
        "u32"
    );
}

#[test]
fn a_value_may_come_from_the_plan() {
    let rig = Rig::h200();
    for n in [4096, LARGE] {
        let launch = rig.launched(told_its_stride(&rig.stream, n));
        assert_eq!(launch.integer(0), launch.blocks() * launch.threads());
    }
}

#[test]
fn a_bare_attribute_asks_for_the_module_and_the_extent() {
    let rig = Rig::h200();
    let (module, mut to, from) = (
        rig.module(SIGNATURES),
        rig.upload(&[0, 0]),
        rig.upload(&[1, 2]),
    );
    // SAFETY: both buffers hold the two items that are copied.
    let launch = rig.launched(unsafe { bare(&rig.stream, &module, LARGE, &mut to, &from, 2) });
    assert_eq!(
        (launch.blocks() * launch.threads(), launch.smem),
        (LARGE.into(), 2048)
    );
    assert_eq!(rig.download(&to), [1, 2]);
}

#[test]
fn the_launch_goes_to_the_given_stream() {
    let rig = Rig::h200();
    for stream in [
        rig.ctx.default_stream(),
        rig.ctx.per_thread_stream(),
        rig.ctx.new_stream().unwrap(),
    ] {
        assert_eq!(
            rig.launched(covering(&stream, 1)).stream,
            stream.cu_stream().addr()
        );
        assert_eq!(
            rig.launched(covering(&*stream, 1)).stream,
            stream.cu_stream().addr()
        );
    }
}
