//! Finds loops in the order of the text.

use crate::body::{Function, Operand, Statement};

/// The position that a branch goes to.
pub(super) fn target(function: &Function, instruction: &Statement) -> Option<usize> {
    match instruction.operands.last() {
        Some(&Operand::Label(label)) => Some(function.labels[label].statement),
        _ => None,
    }
}

/// Whether the next instruction cannot follow it.
pub(super) fn never_falls_through(instruction: &Statement) -> bool {
    instruction.guard.is_none() && matches!(instruction.opcode, "bra" | "ret" | "exit" | "trap")
}

/// For each position at which a loop starts, the position of its last branch back.
pub(super) fn loop_ends(function: &Function) -> Vec<Option<usize>> {
    let instructions = || function.statements.iter().enumerate();
    let mut is_head = vec![false; function.statements.len()];
    for (at, instruction) in instructions() {
        if let Some(head) = target(function, instruction).filter(|&head| head <= at) {
            is_head[head] = true;
        }
    }

    // Compilers move rare paths to the end, and those branch back without being loops. So a branch
    // counts only if a path to it has passed its target, or a later one.
    let mut ends = vec![None; is_head.len()];
    let mut passed_before = vec![None; is_head.len() + 1];
    let mut passed = None;
    for (at, instruction) in instructions() {
        passed = passed.max(passed_before[at]).max(is_head[at].then_some(at));
        match target(function, instruction) {
            Some(to) if to > at => passed_before[to] = passed_before[to].max(passed),
            Some(head) if passed >= Some(head) => ends[head] = Some(at),
            _ => {}
        }
        if never_falls_through(instruction) {
            passed = None;
        }
    }
    ends
}
