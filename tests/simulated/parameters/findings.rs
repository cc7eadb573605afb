//! Findings about the buffers within a parameter.

use occ_runtime::{Buffer, Error, KernelArg, Origin, kernel};

use super::{bindings::*, tracking::counting};
use crate::support::{process::alone, *};

const PTX: &str = include_str!("../../gpu/kernels/parameters.ptx");

/// `out` should be mutable.
#[derive(KernelArg)]
struct Wrong<'a> {
    shift: u8,
    out: &'a dyn Buffer<u32>,
    inputs: [Scaled<'a, u32>; 2],
    bias: u64,
    n: i32,
}

#[kernel(image = PTX, name = "blend", over = 10_000, grid_stride)]
unsafe extern "CUDA" {
    #[kernel(strict)]
    fn shared(job: Wrong<'_>);
    #[kernel(name = "product", strict)]
    fn of_integers(pair: [&mut [i32]; 2], n: i32);
    #[kernel(tune)]
    fn mended(job: Wrong<'_>);
}

fn wrong(out: &dyn Buffer<u32>) -> Wrong<'_> {
    let inputs = [1, 2].map(|factor| Scaled { data: out, factor });
    Wrong {
        shift: 0,
        out,
        inputs,
        bias: 0,
        n: 0,
    }
}

#[test]
fn right_bindings_have_none() {
    check().unwrap();
}

#[test]
fn the_field_or_element_is_named() {
    let rig = Rig::h200();
    let mut pair = [1, 1].map(|len| rig.stream.alloc_zeros(len).unwrap());
    // SAFETY: nothing is launched.
    let errors = unsafe {
        [
            shared(&rig.stream, wrong(&rig.upload(&[0]))),
            of_integers(&rig.stream, pair.each_mut(), 1),
        ]
    };
    let [writes, types] = errors.map(|result| rig.refused(result));
    assert_error!(
        writes,
        Error::Finding {
            finding: "writes",
            ..
        },
        "`job.out` is `&[u32]`"
    );
    assert_error!(
        types,
        Error::Finding {
            finding: "types",
            ..
        },
        "`pair[0]` is `&mut [i32]`"
    );
}

#[test]
fn a_field_that_is_written_after_all_is_restored() {
    alone(&[], || {
        let rig = Rig::h200();
        rig.gpu.define("blend", counting(8));
        let x = rig.upload(&[0; 10_000]);
        // SAFETY: the effect stays within the buffer.
        let plan = unsafe { mended(&rig.stream, wrong(&x)) }.unwrap();
        assert_eq!(plan.origin, Origin::Measured);
        assert_eq!(rig.download(&x)[0], 1);
    });
}
