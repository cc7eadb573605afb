//! Takes a `call` apart, for the search for callees and for the decoder.

use super::op::Callee;
use crate::ptx::{Operand, Statement};

/// The parts of a `call`.
pub struct Call<'s, 'm> {
    pub results: &'s [Operand<'m>],
    pub target: &'s Operand<'m>,
    pub arguments: &'s [Operand<'m>],
}

impl<'s, 'm> Call<'s, 'm> {
    pub fn of(statement: &'s Statement<'m>) -> Option<Self> {
        if !matches!(statement.opcode.as_bytes(), b"call") {
            return None;
        }
        let list = |operand: Option<&'s Operand<'m>>| match operand {
            Some(Operand::List(list)) => &list[..],
            _ => &[],
        };
        let sources = statement.sources();
        Some(Self {
            results: list(statement.destination()),
            target: sources.first()?,
            arguments: list(sources.get(1)),
        })
    }

    /// `None` if the call is indirect.
    pub fn symbol(&self) -> Option<&'m str> {
        match *self.target {
            Operand::Symbol(symbol, 0) => Some(symbol),
            _ => None,
        }
    }

    /// What it calls, given that the module has no body for it.
    pub fn unseen_callee(&self) -> Callee {
        match self.symbol() {
            Some("vprintf") => Callee::Printf,
            Some("__assertfail") => Callee::AssertFail,
            Some("malloc") => Callee::Malloc,
            Some("free") => Callee::Free,
            Some(_) => Callee::External,
            None => Callee::Indirect,
        }
    }
}
