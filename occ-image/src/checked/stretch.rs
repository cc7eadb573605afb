//! Finds straight code whose accesses can all be tested at its start.
//!
//! A stretch that passes runs as it was written, so the compiler can still reorder and widen its accesses. The
//! compiler would not unroll a loop with a test in it, so a short loop is also tested for several turns at once.

use std::collections::BTreeSet;
use std::ops::Range;

use super::code::{Code, emit};
use super::groups::{Early, Groups};
use super::values::{Known, REPEATABLE, Values, width};
use crate::body::{Function, Operand, Space, Statement};

/// Bounds the work of looking ahead.
const MAX_INSTRUCTIONS: usize = 512;
const MAX_ACCESSES: usize = 64;
/// Bounds [`Groups::cost`].
const MAX_COST: usize = 8;
/// The turns of a loop that are tested at once, if it has no more instructions and accesses than these.
pub(super) const TURNS: usize = 4;
const MAX_LOOP_INSTRUCTIONS: usize = 48;
const MAX_LOOP_ACCESSES: usize = 8;
/// What else a thread does without its warp. Anything not listed ends a stretch.
const PRIVATE: [&str; 31] = [
    "ld", "ldu", "st", "atom", "red", "fma", "div", "rem", "abs", "rcp", "sqrt", "rsqrt", "ex2",
    "lg2", "sin", "cos", "tanh", "copysign", "set", "prmt", "lop3", "shf", "dp4a", "dp2a", "popc",
    "clz", "brev", "mul24", "mad24", "testp", "sad",
];

pub(super) struct Stretch<'f, 'a> {
    /// Of a loop, this leaves out the branch.
    pub instructions: Range<usize>,
    /// The positions of the instructions that are tested, in order.
    pub tested: Vec<usize>,
    values: Values<'f, 'a>,
    groups: Groups,
    /// For each turn of a loop but the last, the predicate of its branch and whether that is negated.
    conditions: Vec<(Known, bool)>,
}

/// The code that is searched.
pub(super) struct Search<'f, 'a> {
    pub text: &'a str,
    pub item: usize,
    pub function: &'f Function<'a>,
    /// Given an instruction and the depth of braces after the one before it, gives its own depth; or `None` if a
    /// stretch cannot go on from one to the other.
    pub depth_at: &'f dyn Fn(usize, usize) -> Option<usize>,
}

fn is_private(instruction: &Statement<'_>) -> bool {
    let passes_argument = instruction.opcode == "st" && instruction.space == Some(Space::Param);
    (REPEATABLE.contains(&instruction.opcode) || PRIVATE.contains(&instruction.opcode))
        && !passes_argument
}

impl<'f, 'a> Search<'f, 'a> {
    /// The straight code from `first`: each position with its depth of braces. It ends with what stops it, if anything.
    fn straight(&self, first: usize) -> impl Iterator<Item = (usize, usize)> {
        let instructions = &self.function.statements;
        std::iter::successors(Some((first, 0)), move |&(at, depth)| {
            (at + 1 < instructions.len() && is_private(&instructions[at])).then_some(())?;
            Some((at + 1, (self.depth_at)(at + 1, depth)?))
        })
    }

    fn early(&self, at: usize, values: &Values<'_, '_>, code: &Code<'_>) -> Option<Early> {
        let instruction = &self.function.statements[at];
        let &[(operand, site)] = &code.sites.by_instruction.get(&(self.item, at))?[..] else {
            return None;
        };
        let Operand::Address(address) = &instruction.operands[operand] else {
            return None;
        };
        (is_private(instruction) && !code.sites.all[site].is_open).then_some(Early {
            site,
            base: values.get(&address.base)?,
            bits: width(self.function, &address.base),
            offset: address.offset,
        })
    }

    /// The stretch that starts with the access at `first`, if it has another.
    pub fn stretch(&self, first: usize, code: &mut Code<'_>) -> Option<Stretch<'f, 'a>> {
        code.sites.by_instruction.get(&(self.item, first))?;
        let mut values = Values::new(self.text, self.function, code.fresh());
        self.early(first, &values, code)?;
        let (mut accesses, mut places) = (Vec::new(), Vec::new());
        for (at, depth) in self.straight(first).take(MAX_INSTRUCTIONS) {
            if let Some(early) = self.early(at, &values, code) {
                accesses.push(early);
                places.push((at, depth));
            }
            values.run(&self.function.statements[at]);
        }
        let mut most = places.len().min(MAX_ACCESSES);
        loop {
            let count = places[..most]
                .iter()
                .rposition(|&(_, depth)| depth == 0)
                .filter(|&last| last > 0)?
                + 1;
            let groups = Groups::of(&accesses[..count], &code.sites.all);
            if groups.cost() <= MAX_COST {
                return Some(Stretch {
                    instructions: first..places[count - 1].0 + 1,
                    tested: places[..count].iter().map(|&(at, _)| at).collect(),
                    values,
                    groups,
                    conditions: Vec::new(),
                });
            }
            most = count * 3 / 4;
        }
    }

    /// Several turns of the loop that starts at `first`, if it is one basic block and all its addresses are known.
    pub fn turns(&self, first: usize, code: &mut Code<'_>) -> Option<Stretch<'f, 'a>> {
        let (end, 0) = self.straight(first).take(MAX_LOOP_INSTRUCTIONS).last()? else {
            return None;
        };
        let branch = &self.function.statements[end];
        let ("bra", &[Operand::Label(label)], Some(guard)) =
            (branch.opcode, &branch.operands[..], branch.guard)
        else {
            return None;
        };
        let is_access = |at: &usize| code.sites.by_instruction.contains_key(&(self.item, *at));
        let tested: Vec<_> = (first..end).filter(is_access).collect();
        if self.function.labels[label].statement != first
            || !(1..=MAX_LOOP_ACCESSES).contains(&tested.len())
        {
            return None;
        }
        let mut values = Values::new(self.text, self.function, code.fresh());
        let (mut accesses, mut conditions) = (Vec::new(), Vec::new());
        for turn in 0..TURNS {
            if turn > 0 {
                conditions.push((
                    values.get(&Operand::Register(guard.register))?.known,
                    guard.negated,
                ));
            }
            for at in first..end {
                if tested.contains(&at) {
                    accesses.push(self.early(at, &values, code)?);
                }
                values.run(&self.function.statements[at]);
            }
        }
        let groups = Groups::of(&accesses, &code.sites.all);
        (groups.cost() <= MAX_COST).then_some(Stretch {
            instructions: first..end,
            tested,
            values,
            groups,
            conditions,
        })
    }
}

impl Stretch<'_, '_> {
    /// Goes to `otherwise` unless the stretch can run with no further test.
    pub fn test(&self, code: &mut Code<'_>, otherwise: &str) {
        let mut written = BTreeSet::new();
        if !self.conditions.is_empty() {
            self.values
                .write(code, self.conditions.iter().map(|(it, _)| it), &mut written);
            emit!(code, "mov.pred %occ_ok, 1;");
            for (condition, negated) in &self.conditions {
                let operation = if *negated { "not" } else { "mov" };
                emit!(
                    code,
                    "{operation}.pred %occ_p, {}; and.pred %occ_ok, %occ_ok, %occ_p;",
                    condition.text
                );
            }
            emit!(code, "@!%occ_ok bra {otherwise};");
        }
        self.values
            .write(code, self.groups.operands(), &mut written);
        self.groups.test(code);
        emit!(code, "@!%occ_ok bra {otherwise};");
    }
}
