//! Whether it matters to a kernel how its threads are cut into blocks.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::probe::WARP;
use crate::ir::{Kernel, Op, Special, Value};
use crate::values::{Node, Values};

/// Two widths that have only whole warps in common, and a grid's threads that fill blocks of either.
const WIDTHS: [i64; 2] = [3 * WARP, 7 * WARP];
const THREADS: i64 = 11 * WIDTHS[0] * WIDTHS[1];
/// The threads that are compared, by their index in the grid.
const SAMPLES: [i64; 3] = [1000, 1100, 54_321];

/// Whether a thread may do something else if the same threads along `axis` are cut into other blocks.
///
/// It does not if it knows only its index in the grid, its lane, and the grid's number of threads.
pub(super) fn sees_blocks(kernel: &Kernel, values: &Values, axis: u8) -> bool {
    let exprs = values.exprs();
    // Other instructions only make parts of an index, and those may differ where their sum does not.
    let uses_numbers = |value: Value| {
        matches!(kernel[value].op, Op::Compare(..))
            || !kernel[value].op.is_pure()
            || *exprs.node(values.of(value)) == Node::Opaque(value)
    };
    let differs = |arg: &Value| {
        SAMPLES.into_iter().any(|thread| {
            let [a, b] = WIDTHS.map(|width| {
                let mut leaves = |it: &Node| Some(leaf(it, axis, thread, width).cast_unsigned());
                exprs.evaluate(values.of(*arg), &mut leaves)
            });
            a != b
        })
    };
    (kernel.values())
        .filter(|&it| values.may_run(kernel, it) && uses_numbers(it))
        .any(|it| kernel[it].args.iter().any(differs))
}

/// A leaf's number in a launch that has one thread along the other axes.
fn leaf(leaf: &Node, axis: u8, thread: i64, width: i64) -> i64 {
    let along = |own: u8, number: i64, otherwise: i64| if own == axis { number } else { otherwise };
    match *leaf {
        Node::Special(Special::Tid(own)) => along(own, thread % width, 0),
        Node::Special(Special::Ctaid(own)) => along(own, thread / width, 0),
        Node::Special(Special::Ntid(own)) => along(own, width, 1),
        Node::Special(Special::Nctaid(own)) => along(own, THREADS / width, 1),
        // Numbers that differ do not cancel, and small ones keep a quotient from being 0.
        _ => 2 + (BuildHasherDefault::<DefaultHasher>::new().hash_one(leaf) % 61).cast_signed(),
    }
}
