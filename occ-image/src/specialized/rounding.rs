//! Whether knowing the block could change how a kernel rounds.
//!
//! PTX leaves the compiler two freedoms. It may fuse a `mul` and an `add` that state no rounding, and it may work out
//! an approximate function exactly. Numbers that settle a branch, or are such a function's argument, can change its choice.

use super::loads::statement;
use crate::ir::{FloatOp, Kernel, Op, Reachable, Special, Value};
use crate::values::{Inputs, Values};

pub(super) fn may_change(reachable: &Reachable<'_>, kernel: &Kernel, values: &Values) -> bool {
    let is_loose = |value: Value, wanted: FloatOp| {
        matches!(kernel[value].op, Op::Float { op, .. } if op == wanted) && {
            let statement = statement(reachable, kernel.position(kernel[value].source));
            !["rn", "rz", "rm", "rp"]
                .iter()
                .any(|mode| statement.has(mode))
        }
    };
    // What is loaded is no number to the compiler, wherever it lies.
    let may_become_number = |value: &Value| {
        let inputs = values.inputs(*value);
        inputs.meets(Inputs::axes(Special::Ntid) | Inputs::axes(Special::Tid))
            && !inputs.meets(Inputs::MEMORY)
    };
    let is_approximate = |it| is_loose(it, FloatOp::Approximate) || is_loose(it, FloatOp::Divide);
    if (kernel.values())
        .any(|it| is_approximate(it) && kernel[it].args.iter().any(may_become_number))
    {
        return true;
    }

    // From each sum, back through what only passes a value on.
    let sums = kernel.values().filter(|&it| is_loose(it, FloatOp::Add));
    let mut pending: Vec<Value> = sums.flat_map(|it| kernel[it].args.clone()).collect();
    let mut is_seen = vec![false; kernel.instructions.len()];
    while let Some(value) = pending.pop() {
        match kernel[value].op {
            _ if std::mem::replace(&mut is_seen[value.index()], true) => {}
            _ if is_loose(value, FloatOp::Mul) => return true,
            Op::Phi
            | Op::Select
            | Op::Float {
                op: FloatOp::Sign, ..
            } => {
                pending.extend(&kernel[value].args);
            }
            _ => {}
        }
    }
    false
}
