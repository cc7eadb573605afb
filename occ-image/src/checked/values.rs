//! Computes at the start of some straight code the integers that it will compute on its way.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::code::{Code, emit};
use crate::body::{Class, Function, Operand, Space, Statement};

/// Arithmetic that gives the same result when it is done twice.
pub(super) const REPEATABLE: [&str; 20] = [
    "add", "sub", "mul", "mad", "shl", "shr", "and", "or", "xor", "not", "neg", "min", "max",
    "mov", "cvt", "cvta", "selp", "setp", "bfe", "bfi",
];
/// The special registers that never change, unlike `%clock`.
const CONSTANT: [&str; 5] = ["%tid", "%ntid", "%ctaid", "%nctaid", "%laneid"];
/// A longer sum counts as a term of its own.
const MAX_TERMS: usize = 8;

/// An operand that can be read at the start.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Known {
    /// The step that computes it, if one must.
    pub step: Option<usize>,
    pub text: String,
}

/// An operand, or a 32-bit one that is widened as the type `s32` or `u32`.
pub(super) type Term = (Known, Option<&'static str>);
/// Terms with their factors.
pub(super) type Sum = BTreeMap<Term, i64>;

/// A known operand, which equals `sum + constant`.
#[derive(Clone)]
pub(super) struct Value {
    pub known: Known,
    pub sum: Sum,
    pub constant: i64,
}

/// `a + factor * b`
pub(super) fn add(a: &Sum, factor: i64, b: &Sum) -> Sum {
    let mut sum = a.clone();
    for (term, times) in b {
        let total = sum.entry(term.clone()).or_default();
        *total = total.wrapping_add(factor.wrapping_mul(*times));
    }
    sum.retain(|_, times| *times != 0);
    sum
}

/// The operand as it is written, without an offset of its own.
pub(super) fn name(text: &str, function: &Function<'_>, operand: &Operand<'_>) -> Option<String> {
    Some(match *operand {
        Operand::Register(register) => function.registers[register].name.to_owned(),
        Operand::Integer(value) => value.to_string(),
        Operand::Symbol(name, 0) | Operand::Special(name) => name.to_owned(),
        Operand::Variable(variable, 0) => {
            text[function.variables[variable].name.clone()].to_owned()
        }
        _ => return None,
    })
}

/// The width of a register in bits; 0 for a predicate.
pub(super) fn width(function: &Function<'_>, operand: &Operand<'_>) -> Option<u32> {
    match *operand {
        Operand::Register(register) => Some(u32::from(function.registers[register].ty?.size) * 8),
        _ => None,
    }
}

/// The arithmetic so far, done again into registers of its own.
pub(super) struct Values<'f, 'a> {
    text: &'a str,
    function: &'f Function<'a>,
    /// The start of those registers' names.
    prefix: String,
    /// The registers that were written; `None` if the value is not known at the start.
    written: HashMap<usize, Option<Value>>,
    /// The text of each step, and the steps whose results it reads.
    steps: Vec<(String, Vec<usize>)>,
    /// The step of each operation with its operands.
    done: HashMap<String, usize>,
}

impl Value {
    fn opaque(known: Known) -> Self {
        let sum = Sum::from([((known.clone(), None), 1)]);
        Self {
            known,
            sum,
            constant: 0,
        }
    }
}

impl<'f, 'a> Values<'f, 'a> {
    pub fn new(text: &'a str, function: &'f Function<'a>, number: usize) -> Self {
        Self {
            text,
            function,
            prefix: format!("%occ_{number}_"),
            written: HashMap::new(),
            steps: Vec::new(),
            done: HashMap::new(),
        }
    }

    /// What an operand holds after the instructions so far.
    pub fn get(&self, operand: &Operand<'_>) -> Option<Value> {
        let known = || {
            Some(Known {
                step: None,
                text: name(self.text, self.function, operand)?,
            })
        };
        match *operand {
            Operand::Register(register) if self.written.contains_key(&register) => {
                self.written[&register].clone()
            }
            Operand::Special(name) if !CONSTANT.iter().any(|it| name.starts_with(it)) => None,
            Operand::Integer(constant) => Some(Value {
                known: known()?,
                sum: Sum::new(),
                constant,
            }),
            _ => known().map(Value::opaque),
        }
    }

    /// Goes past an instruction.
    pub fn run(&mut self, instruction: &Statement<'_>) {
        let result = self.repeat(instruction);
        if let Some(destination) = instruction.destination() {
            destination.each(&mut |part| {
                if let Operand::Register(register) = *part {
                    self.written.insert(register, result.clone());
                }
            });
        }
    }

    fn repeat(&mut self, instruction: &Statement<'_>) -> Option<Value> {
        let ty = match width(self.function, instruction.destination()?)? {
            0 => "pred".to_owned(),
            bits => format!("b{bits}"),
        };
        if instruction.guard.is_some()
            || instruction.ty?.class == Class::Float
            || instruction.has("cc")
        {
            return None;
        }
        let sources: Vec<_> = match (instruction.opcode, instruction.sources()) {
            // A function may write its parameters, but no `st.param` is gone past.
            ("ld", [Operand::Address(address)])
                if instruction.space == Some(Space::Param)
                    && self.function.params.contains(&address.base) =>
            {
                let text = self.text[address.range.clone()].to_owned();
                vec![Value::opaque(Known { step: None, text })]
            }
            (opcode, sources) if REPEATABLE.contains(&opcode) => sources
                .iter()
                .map(|source| self.get(source))
                .collect::<Option<_>>()?,
            _ => return None,
        };
        let operation = format!("{}.{}", instruction.opcode, instruction.modifiers.join("."));
        let operands: Vec<_> = sources.iter().map(|source| &*source.known.text).collect();
        let (operands, prefix) = (operands.join(", "), &self.prefix);
        let step = *self
            .done
            .entry(format!("{ty} {operation} {operands}"))
            .or_insert_with(|| {
                let register = format!("{prefix}{}", self.steps.len());
                let inputs = sources
                    .iter()
                    .filter_map(|source| source.known.step)
                    .collect();
                self.steps.push((
                    format!(".reg .{ty} {register}; {operation} {register}, {operands};"),
                    inputs,
                ));
                self.steps.len() - 1
            });
        let known = Known {
            step: Some(step),
            text: format!("{prefix}{step}"),
        };
        Some(
            match linear(instruction, &sources).filter(|(sum, _)| sum.len() <= MAX_TERMS) {
                Some((sum, constant)) => Value {
                    known,
                    sum,
                    constant,
                },
                None => Value::opaque(known),
            },
        )
    }

    /// Writes the steps that these operands need, apart from those that are `written` already.
    pub fn write<'k>(
        &self,
        code: &mut Code<'_>,
        operands: impl Iterator<Item = &'k Known>,
        written: &mut BTreeSet<usize>,
    ) {
        let mut needed: BTreeSet<_> = operands.filter_map(|it| it.step).collect();
        for (step, (_, inputs)) in self.steps.iter().enumerate().rev() {
            if needed.contains(&step) {
                needed.extend(inputs);
            }
        }
        for step in needed.into_iter().filter(|&step| written.insert(step)) {
            emit!(code, "{}", self.steps[step].0);
        }
    }
}

/// The result as a sum and a constant, where the instruction is linear.
fn linear(instruction: &Statement<'_>, sources: &[Value]) -> Option<(Sum, i64)> {
    let plus = |a: &Value, factor: i64, b: &Value| {
        Some((
            add(&a.sum, factor, &b.sum),
            a.constant.wrapping_add(factor.wrapping_mul(b.constant)),
        ))
    };
    let times = |a: &Value, factor: i64| {
        Some((
            add(&Sum::new(), factor, &a.sum),
            a.constant.wrapping_mul(factor),
        ))
    };
    let widened = |a: &Value, ty: &str, factor: i64| {
        let ty = if ty == "s32" { "s32" } else { "u32" };
        Some((Sum::from([((a.known.clone(), Some(ty)), factor)]), 0))
    };
    let factor = sources
        .get(1)
        .filter(|it| it.sum.is_empty())
        .map(|it| it.constant);
    match (
        instruction.opcode,
        &instruction.modifiers[..],
        sources,
        factor,
    ) {
        ("mov", [_], [a], _) => times(a, 1),
        ("add", [_], [a, b], _) => plus(a, 1, b),
        ("sub", [_], [a, b], _) => plus(a, -1, b),
        ("shl", [_], [a, _], Some(shift @ 0..16)) => times(a, 1 << shift),
        ("mul", ["lo", _], [a, _], Some(factor)) => times(a, factor),
        ("mad", ["lo", _], [a, _, c], Some(factor)) => plus(c, factor, a),
        ("mul", ["wide", ty @ ("s32" | "u32")], [a, _], Some(factor @ 1..=0x7fff_ffff)) => {
            widened(a, ty, factor)
        }
        ("cvt", ["s64" | "u64", ty @ ("s32" | "u32")], [a], _) => widened(a, ty, 1),
        _ => None,
    }
}
