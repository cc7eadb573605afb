//! Turns statements into typed operations. Nothing else in the crate knows an opcode's name, apart from `call`.

mod arithmetic;
mod control;
mod family;
mod memory;
mod operands;

pub(super) use control::Control;
pub(super) use operands::{Decoder, FrameNames};

use self::family::{Family, family};
use super::draft::bits;
use super::op::{Op, WarpOp};
use crate::ptx::{Operand, Statement};

impl Decoder<'_, '_> {
    /// Decodes a statement after which a thread goes on to the next.
    pub fn statement(&mut self, statement: &Statement<'_>) {
        match family(statement) {
            Family::Arithmetic => self.arithmetic(statement),
            Family::Memory => self.memory(statement),
            Family::Alloca => self.alloca(statement),
            Family::Plain(op) => self.plain(statement, op),
        }
    }

    fn plain(&mut self, statement: &Statement<'_>, op: Op) {
        // A product on tensor cores may add to its destination, and what is unknown may write any operand.
        let (read, written) = match op {
            Op::Unknown => (&statement.operands[..], &statement.operands[..]),
            Op::Warp {
                op: WarpOp::GroupMatrix,
                ..
            } => (
                &statement.operands[..],
                statement.operands.get(..1).unwrap_or_default(),
            ),
            _ => {
                let sources = statement.sources();
                let destinations = statement.operands.len() - sources.len();
                (sources, &statement.operands[..destinations])
            }
        };
        let args = self.leaves(read);
        let ty = statement.ty.unwrap_or(bits(4));
        if op.is_pure() {
            return written
                .iter()
                .for_each(|to| self.define(to, op, ty, args.clone()));
        }
        let made = self.emit(op, ty, args);
        let mut position = 0;
        for to in written {
            if !matches!(to, Operand::Address(_)) {
                self.results(to, made, None, &mut position);
            }
        }
    }
}
