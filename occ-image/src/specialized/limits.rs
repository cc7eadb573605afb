//! The directives that tell the compiler how many registers it has.

use super::assumptions::{Assumptions, Registers};
use crate::rewrite::{Rewriter, emit};

/// The author's own directives stay, since a kernel may count on them.
pub(crate) fn state_limits(rewriter: &mut Rewriter<'_>, assumptions: &Assumptions) {
    if let Registers::AtMost(registers) = assumptions.registers {
        rewriter.max_registers = Some(registers);
    } else if ![".maxntid", ".reqntid", ".maxnreg"]
        .iter()
        .any(|it| rewriter.states(it))
    {
        let [x, y, z] = assumptions.block;
        // Unlike `.reqntid`, this turns no `%ntid` into a number.
        emit!(rewriter.directives, ".maxntid {x}, {y}, {z}");
        if let Registers::ForBlocks(blocks) = assumptions.registers
            && !rewriter.states(".minnctapersm")
        {
            emit!(rewriter.directives, ".minnctapersm {blocks}");
        }
    }
}
