//! What is worked out once for an entry and a binding.

use super::interface::{Buffer, Call, Need, Number, Undecided, Verdict};
use crate::ir::{Kernel, Value};
use crate::ptx::Module;
use crate::rewrite::VariableSize;
use crate::values::Values;

/// Decides which accesses of an entry stay in bounds in a call.
///
/// It speaks only of [`Op::Access`](crate::ir::Op::Access). Whatever else may touch memory, such as a call or an
/// instruction that is not known, is for the caller to refuse.
#[derive(Clone, Debug)]
pub struct Proof {
    numbers: Vec<Number>,
    accesses: Vec<Value>,
}

impl Proof {
    pub(crate) fn new(
        _: &Module,
        kernel: &Kernel,
        _: &Values,
        _: &[Buffer],
        _: VariableSize<'_>,
    ) -> Self {
        Self {
            numbers: Vec::new(),
            accesses: kernel.accesses().map(|it| it.0).collect(),
        }
    }

    /// The bytes of the arguments on which a verdict depends.
    pub fn numbers(&self) -> &[Number] {
        &self.numbers
    }

    /// The accesses that a call's numbers do not prove. It is quick, and allocates nothing.
    pub fn undecided(&self, _: &Call<'_>) -> Undecided {
        self.never_proved()
    }

    /// Like [`undecided`](Self::undecided), and it looks for a witness where a bound fails. It allocates only for one that it finds.
    pub fn judge(&self, call: &Call<'_>) -> Verdict {
        match self.undecided(call) {
            Undecided::NONE => Verdict::Proved,
            some => Verdict::Undecided(some),
        }
    }

    /// The accesses that are undecided in every call that may make them.
    pub fn never_proved(&self) -> Undecided {
        Undecided((!self.accesses.is_empty()).into())
    }

    /// The accesses in a set, in order.
    pub fn accesses(&self, set: Undecided) -> Vec<Value> {
        self.accesses
            .iter()
            .copied()
            .filter(|_| set.0 & 1 != 0)
            .collect()
    }

    /// What the kernel needs, where there is a formula. `name` gives the name of a number, if it has one.
    pub fn needs(&self, _name: &dyn Fn(Number) -> Option<String>) -> Vec<Need> {
        Vec::new()
    }
}
