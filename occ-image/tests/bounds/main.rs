//! Proofs of bounds, for kernels that nvcc compiled. The differential test compares them with an interpreter.

mod cases;
mod shapes;

use std::sync::Arc;

use occ_image::bounds::{Buffer, Call, Place, Proof, Span, Verdict};
use occ_image::ptx::Module;
use occ_image::reading::Reading;

/// One argument. A buffer has the size of its elements, and their number.
#[derive(Clone, Copy)]
enum Arg {
    Reads(usize, u64),
    Writes(usize, u64),
    Null,
    Int(i64),
}

#[derive(Clone, Copy)]
struct Shape {
    grid: [u32; 3],
    block: [u32; 3],
    smem: u32,
}

fn line(blocks: u32, threads: u32) -> Shape {
    Shape {
        grid: [blocks, 1, 1],
        block: [threads, 1, 1],
        smem: 0,
    }
}

fn read(ptx: &str, entry: &str) -> Reading {
    Reading::new(Arc::new(Module::parse(ptx.as_bytes()).unwrap()), entry)
}

/// The buffers among some arguments, each with where it lies.
fn buffers(args: &[Arg]) -> (Vec<Buffer>, Vec<Span>) {
    let buffer = |(param, arg): (usize, &Arg)| {
        let (element_bytes, len, address) = match *arg {
            Arg::Reads(size, len) | Arg::Writes(size, len) => (size, len, 1 << 40),
            Arg::Null => (4, 0, 0),
            Arg::Int(_) => return None,
        };
        let (place, is_mutable) = (
            Some(Place { param, offset: 0 }),
            matches!(arg, Arg::Writes(..)),
        );
        Some((
            Buffer {
                place,
                is_mutable,
                element_bytes,
            },
            Span {
                address,
                bytes: len * element_bytes as u64,
            },
        ))
    };
    args.iter().enumerate().filter_map(buffer).unzip()
}

fn prove(reading: &Reading, args: &[Arg]) -> Proof {
    reading.proof(&buffers(args).0, &|_| None).unwrap()
}

fn judge(proof: &Proof, Shape { grid, block, smem }: Shape, args: &[Arg]) -> Verdict {
    let numbers = Vec::from_iter(proof.numbers().iter().map(|it| match args[it.param] {
        Arg::Int(number) => number.cast_unsigned() >> (8 * it.offset),
        _ => panic!("a buffer's address is no number"),
    }));
    proof.judge(&Call {
        numbers: &numbers,
        buffers: &buffers(args).1,
        grid,
        block,
        smem,
    })
}
