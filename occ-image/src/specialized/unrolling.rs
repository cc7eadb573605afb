//! Keeps the compiler from unrolling a loop that is known to be short.
//!
//! Once the step of a loop over a block or a grid is a number, the compiler unrolls it, and puts the code that counts
//! its trips first. It cannot see that a thread's index leaves only a trip or two.

use super::assumptions::Assumptions;
use super::loads::position;
use crate::ir::{Kernel, LoopId, Special};
use crate::rewrite::Rewriter;
use crate::values::{Inputs, Node, Values};

/// A loop with fewer trips than this stays rolled.
const FEW_TRIPS: u64 = 4;

pub(super) fn limit(
    rewriter: &mut Rewriter<'_>,
    kernel: &Kernel,
    values: &Values,
    assumptions: &Assumptions,
) {
    // The first thread has the most trips.
    let mut first_thread = |leaf: &Node| match *leaf {
        Node::Special(Special::Tid(_) | Special::Ctaid(_)) => Some(0),
        Node::Special(Special::Ntid(axis)) => Some(assumptions.block[usize::from(axis)].into()),
        Node::Special(Special::Nctaid(axis)) => Some(assumptions.grid?[usize::from(axis)].into()),
        Node::Param {
            index, offset: 0, ..
        } => {
            let mut integers = assumptions.integers.iter();
            integers.find_map(|&(param, bits)| (param == index as usize).then_some(bits))
        }
        _ => None,
    };
    for of in (0..kernel.loops.len() as u32).map(LoopId) {
        if let Some(last) = values.trips(of).last
            && values.inputs_of(last).meets(Inputs::axes(Special::Tid))
            && (values.exprs().evaluate(last, &mut first_thread))
                .is_some_and(|last| last < FEW_TRIPS - 1)
        {
            let (function, at) = position(kernel, kernel[kernel[of].header].start);
            rewriter.bodies[function].edits.at(at).before += ".pragma \"nounroll\";\n";
        }
    }
}
