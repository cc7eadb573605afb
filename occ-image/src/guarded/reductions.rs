//! Turns an `atom` whose result is not used into a `red`, which a thread does not wait for.
//!
//! The compiler does that by itself, but only in a kernel with no fence, and a copy's mailbox has fences.

use std::collections::HashSet;

use super::entry::Entry;
use crate::ir::{AccessKind, AtomicOp, Op};
use crate::ptx::{Function, Operand};
use crate::rewrite::Rewriter;

pub(super) fn add(entry: Entry<'_>, rewriter: &mut Rewriter<'_>) {
    let kernel = entry.kernel;
    // An atomic and then a fence are how a kernel acquires, whatever becomes of the value.
    if kernel.instructions.iter().any(|it| it.op == Op::Fence) {
        return;
    }
    let read = Vec::from_iter(rewriter.bodies.iter().map(|it| read_registers(it.function)));
    for (value, access) in kernel.accesses() {
        use AtomicOp::{Add, Bitwise, Extreme};
        let (function, at) = kernel.position(kernel[value].source);
        let body = &mut rewriter.bodies[function];
        if let AccessKind::Atomic(Add | Extreme | Bitwise) = access.kind
            && !access.is_ordered
            && access.lanes == 1
            && let statement = &body.function.statements[at]
            && let [Operand::Register(result), Operand::Address(address), ..] =
                &statement.operands[..]
            && !read[function].contains(result)
        {
            let modifiers = statement.modifiers.join(".");
            let operands = &body.text[address.range.start..statement.range.end];
            body.edits.at(at).replacement = Some(format!("red.{modifiers} {operands}"));
        }
    }
}

/// The IR would not do here, since it does not follow every value that a function returns.
fn read_registers(function: &Function<'_>) -> HashSet<usize> {
    let sources = function.statements.iter().flat_map(|it| it.sources());
    let mut read = HashSet::new();
    for operand in sources.chain(&function.returns) {
        operand.each(&mut |part| {
            if let Operand::Register(register) = *part {
                read.insert(register);
            }
        });
    }
    read
}
