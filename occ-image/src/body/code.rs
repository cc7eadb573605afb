//! The code that facts are read from: what a thread may run of one kernel.

use super::facts::Line;
use crate::ir::{BlockId, Kernel, Op, Special, Value};
use crate::ptx::{Module, Space};
use crate::values::{Address, Expr, Inputs, Node, Origin, Values};

/// Of the conditions on the way to a block, only so many are looked at.
pub(super) const MAX_CONDITIONS: usize = 32;

pub(super) struct Code<'a> {
    pub module: &'a Module,
    pub kernel: &'a Kernel,
    pub values: &'a Values,
    /// The instructions that a thread may run.
    pub live: Vec<Value>,
    /// The special registers that they read.
    pub registers: Inputs,
    /// Whether they may read any register, and do anything.
    pub runs_unknown: bool,
    /// The parameters that are the same in every call, with values that are not known.
    fixed: Inputs,
    /// For each block, whether one of those may keep every thread from it.
    may_be_off: Vec<bool>,
}

impl<'a> Code<'a> {
    pub fn new(module: &'a Module, kernel: &'a Kernel, values: &'a Values, fixed: Inputs) -> Self {
        let mut code = Self {
            module,
            kernel,
            values,
            live: (kernel.values().filter(|&it| values.may_run(kernel, it))).collect(),
            registers: Inputs::NONE,
            runs_unknown: false,
            fixed,
            may_be_off: Vec::new(),
        };
        for &value in &code.live {
            match kernel[value].op {
                Op::Special(Special::Unknown) => code.runs_unknown = true,
                Op::Special(special) => code.registers |= Inputs::special(special),
                op => code.runs_unknown |= op.runs_unknown_code(),
            }
        }
        for block in kernel.block_ids() {
            let is_off = values.arrival(block).is_none_or(|arrival| {
                let before = arrival.after.and_then(|it| code.may_be_off.get(it.index()));
                before == Some(&true) || arrival.condition.is_some_and(|it| code.is_switch(it))
            });
            code.may_be_off.push(is_off);
        }
        code
    }

    /// Whether a value depends on fixed parameters, and on nothing else.
    pub fn is_fixed(&self, inputs: Inputs) -> bool {
        inputs != Inputs::NONE && inputs.is_within(self.fixed)
    }

    /// Whether fixed parameters alone may decide a predicate.
    pub fn is_switch(&self, predicate: Expr) -> bool {
        if self.fixed == Inputs::NONE {
            return false;
        }
        match *self.values.exprs().node(predicate) {
            Node::Not(a) => self.is_switch(a),
            Node::Both(a, b) => self.is_switch(a) || self.is_switch(b),
            _ => self.is_fixed(self.values.inputs_of(predicate)),
        }
    }

    /// Whether a live instruction is there for every value of the fixed parameters.
    pub fn is_sure(&self, value: Value) -> bool {
        let guard = self.kernel[value].guard.map(|it| self.values.of(it));
        !self.may_be_off[self.kernel[value].block.index()]
            && !guard.is_some_and(|it| self.is_switch(it))
    }

    /// What the nearest conditions on the way to a block are computed from.
    pub fn tested_before(&self, block: BlockId) -> Inputs {
        let mut conditions = self.values.conditions(block);
        let nearest = conditions.by_ref().take(MAX_CONDITIONS);
        let inputs = nearest.fold(Inputs::NONE, |all, (_, condition)| {
            all | condition.map_or(Inputs::ALL, |it| self.values.inputs_of(it))
        });
        conditions.next().map_or(inputs, |_| Inputs::ALL)
    }

    pub fn line(&self, value: Option<Value>) -> Option<Line> {
        Line::at(self.module, self.kernel.loc(self.kernel[value?].source)?)
    }
}

/// What an access in `space` may reach. Outside global memory, that is only the variables there.
pub(super) fn origins(
    kernel: &Kernel,
    values: &Values,
    space: Option<Space>,
    address: &Address,
) -> Vec<Origin> {
    let (exprs, mut origins) = (values.exprs(), address.origins.clone());
    let window = |(term, times)| match *exprs.node(term) {
        Node::Window(space @ Space::Shared) if times == 1 => Some(space),
        _ => None,
    };
    let space = space.or_else(|| exprs.terms(address.whole).1.into_iter().find_map(window));
    if !matches!(space, None | Some(Space::Global)) {
        origins.retain(|it| matches!(*it, Origin::Object(it) if Some(kernel[it].space) == space));
    }
    origins
}
