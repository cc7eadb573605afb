//! Finds sums that are kept in 16-bit floats, whose result depends on how many terms each thread adds.

use std::collections::HashSet;

use super::code::Code;
use crate::ir::{AccessKind, FloatFormat, FloatOp, Instruction, Op, Value};
use crate::ptx::Space;

/// One step of a sum has few instructions, even where the GPU has no such arithmetic, or the loop is unrolled.
const MAX_STEPS: usize = 256;
/// Bounds the work for one kernel.
const MAX_SUMS: usize = 256;

fn is_narrow(instruction: &Instruction) -> bool {
    let gives = match instruction.op {
        Op::Float { gives, .. } => gives,
        _ => None,
    };
    instruction.ty.size == 2 || matches!(gives, Some(FloatFormat::F16 | FloatFormat::Bf16))
}

/// Whether a loop adds to a 16-bit float, in a register or in shared memory.
pub(super) fn sums_in_16_bits(code: &Code<'_>) -> bool {
    let Code { kernel, values, .. } = *code;
    if !code.live.iter().any(|&it| is_narrow(&kernel[it])) {
        return false;
    }
    let place = |access: Value| values.address(access).map(|it| it.whole);
    let is_sum = |&value: &Value| {
        let Instruction {
            op, args, block, ..
        } = &kernel[value];
        match op {
            Op::Phi => kernel.loop_at(*block).is_some() && adds_to(code, args, |it| it == value),
            Op::Access(_) => adds_to(code, &args[1..], |it| match kernel[it].op {
                Op::Result(_) => place(kernel[it].args[0]) == place(value),
                _ => false,
            }),
            _ => false,
        }
    };
    let may_be_sum = |&value: &Value| {
        let instruction = &kernel[value];
        kernel[instruction.block].in_loop.is_some()
            && match instruction.op {
                Op::Access(it) => it.kind == AccessKind::Store && it.space == Some(Space::Shared),
                op => op == Op::Phi && matches!(instruction.ty.size, 2 | 4),
            }
    };
    let live = code.live.iter().copied();
    live.filter(may_be_sum).take(MAX_SUMS).any(|it| is_sum(&it))
}

/// Whether one of `results` comes from the old value by way of an addition and of a 16-bit value.
fn adds_to(code: &Code<'_>, results: &[Value], is_old: impl Fn(Value) -> bool) -> bool {
    let mut due = Vec::from_iter(results.iter().map(|&it| (it, false, false)));
    let mut seen = HashSet::new();
    while let Some(step @ (value, adds, narrows)) = due.pop().filter(|_| seen.len() < MAX_STEPS) {
        let instruction = &code.kernel[value];
        let narrows = narrows || is_narrow(instruction);
        if is_old(value) {
            if adds && narrows {
                return true;
            }
        } else if instruction.op.is_pure() && seen.insert(step) {
            let (adds, args) = match (instruction.op, &instruction.args[..]) {
                // Without an addition of its own, a format adds by `a * 1 + b`.
                (
                    Op::Float {
                        op: FloatOp::Add | FloatOp::Fma,
                        ..
                    },
                    all,
                ) => (true, all),
                (Op::Select, [_, choices @ ..]) => (adds, choices),
                (_, all) => (adds, all),
            };
            due.extend(args.iter().map(|&it| (it, adds, narrows)));
        }
    }
    false
}
