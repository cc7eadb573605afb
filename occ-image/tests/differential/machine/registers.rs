//! The registers of one call.

use super::compute::{Type, comparison, compute};
use super::memory::window;
use super::parse::{Operand, Statement};

/// The value of each name of a function. That of a variable is its address in its own space.
pub struct Registers(pub Vec<Option<u64>>);

impl Registers {
    pub fn get(&self, operand: &Operand) -> Option<u64> {
        match operand {
            Operand::Name(name) => self.0[*name],
            Operand::Not(name) => Some(self.0[*name]? ^ 1),
            Operand::Number(number) => Some(*number),
            Operand::Sum(terms) => terms
                .iter()
                .try_fold(0, |sum, term| Some(self.get(term)?.wrapping_add(sum))),
            Operand::List(_) => None,
        }
    }

    pub fn set(&mut self, operand: &Operand, value: Option<u64>) {
        if let Operand::Name(name) = operand {
            self.0[*name] = value;
        }
    }

    /// Runs a statement that touches only registers.
    pub fn assign(&mut self, statement: &Statement<'_>) {
        let Some((destination, sources)) = statement.operands.split_first() else {
            return;
        };
        let (targets, ty) = (lanes(destination), first_type(statement));
        let values: Option<Vec<u64>> = sources.iter().map(|it| self.get(it)).collect();
        let result = |lane: usize| match (statement.opcode, sources) {
            ("mov", [source]) => {
                let (parts, bits) = (lanes(source), ty?.bits as usize);
                let width = bits / parts.len();
                let whole = parts.iter().rev().try_fold(0, |high: u128, part| {
                    Some(high << width | u128::from(self.get(part)?) & ((1 << width) - 1))
                })?;
                Some(ty?.wrap((whole >> (lane * bits / targets.len())) as i128))
            }
            ("selp", [a, b, choice]) => self.get(if self.get(choice)? == 1 { a } else { b }),
            ("cvta", [source]) if statement.has("to") => {
                Some(self.get(source)?.wrapping_sub(space_window(statement)))
            }
            ("cvta", [source]) => Some(self.get(source)?.wrapping_add(space_window(statement))),
            ("setp", _) if lane == 1 => comparison(statement, ty?, true)?(values.as_ref()?),
            (opcode, _) => compute(statement, opcode, values.as_ref()?),
        };
        let results: Vec<_> = (0..targets.len()).map(result).collect();
        for (target, result) in targets.iter().zip(results) {
            self.set(target, result);
        }
    }
}

pub fn lanes(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::List(lanes) => lanes,
        single => std::slice::from_ref(single),
    }
}

pub fn first_type(statement: &Statement<'_>) -> Option<Type> {
    Type::all(statement)?.first().copied()
}

pub fn space_window(statement: &Statement<'_>) -> u64 {
    statement.modifiers.iter().map(|it| window(it)).sum()
}
