//! Runs one thread of PTX that uses integers and global memory, as far as random programs and their copies need.

use std::collections::BTreeMap;

use occ_image::body::{Function, Operand, Space, Statement};

/// What a thread did.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub memory: BTreeMap<u64, u8>,
    /// The address of the first access that was skipped.
    pub stray: Option<u64>,
}

pub struct Machine<'a> {
    pub params: &'a [u64],
    pub table: &'a [u64],
    /// Whether to perform an access of this address and width.
    pub allows: &'a dyn Fn(&Statement<'_>, u64, u64) -> bool,
}

impl Machine<'_> {
    pub fn run(&self, function: &Function<'_>, memory: BTreeMap<u64, u8>) -> Outcome {
        let mut outcome = Outcome {
            memory,
            stray: None,
        };
        let mut registers = vec![0xdead_u64; function.registers.len()];
        let mut next = 0;
        while let Some(instruction) = function.statements.get(next) {
            next += 1;
            if instruction
                .guard
                .is_some_and(|guard| (registers[guard.register] != 0) == guard.negated)
            {
                continue;
            }
            let value = |operand: &Operand<'_>| match *operand {
                Operand::Register(register) => registers[register],
                Operand::Integer(value) => value as u64,
                _ => panic!("{operand:?}"),
            };
            let result = match (instruction.opcode, &instruction.operands[..]) {
                ("ret", _) => break,
                ("bra", &[Operand::Label(label)]) => {
                    next = function.labels[label].statement;
                    continue;
                }
                ("call", [_, Operand::List(arguments)]) => {
                    outcome.stray.get_or_insert(value(&arguments[1]));
                    continue;
                }
                ("ld", [_, Operand::Address(from)]) if instruction.space == Some(Space::Const) => {
                    self.table[from.offset as usize / 8]
                }
                ("ld", [_, Operand::Address(from)]) if instruction.space == Some(Space::Param) => {
                    self.params[function
                        .params
                        .iter()
                        .position(|it| *it == from.base)
                        .unwrap()]
                }
                ("ld", [_, Operand::Address(at)]) | ("st", [Operand::Address(at), _]) => {
                    let (address, bytes) = (
                        value(&at.base).wrapping_add_signed(at.offset),
                        instruction.bytes().unwrap().into(),
                    );
                    let mut loaded = 0;
                    if !(self.allows)(instruction, address, bytes) {
                        outcome.stray.get_or_insert(address);
                    } else if instruction.opcode == "ld" {
                        loaded = (0..bytes)
                            .map(|at| u64::from(outcome.memory[&(address + at)]) << (8 * at))
                            .sum();
                    } else {
                        let stored = value(&instruction.operands[1]).to_le_bytes();
                        outcome
                            .memory
                            .extend((address..address + bytes).zip(stored));
                    }
                    loaded
                }
                _ => compute(
                    instruction,
                    &instruction.sources().iter().map(value).collect::<Vec<_>>(),
                ),
            };
            if let Some(&Operand::Register(register)) = instruction.destination() {
                let size = function.registers[register].ty.unwrap().size;
                registers[register] = result & u64::MAX >> (64 - (u32::from(size) * 8).max(1));
            }
        }
        outcome
    }
}

fn compute(instruction: &Statement<'_>, sources: &[u64]) -> u64 {
    let widen = |value: u64| match instruction.modifiers.last() {
        Some(&"s32") => value as i32 as u64,
        Some(&"u32") => value as u32 as u64,
        _ => value,
    };
    match (instruction.opcode, sources) {
        ("mov" | "cvt" | "cvta", &[a]) => widen(a),
        ("not", &[a]) => !a,
        ("add", &[a, b]) => a.wrapping_add(b),
        ("sub", &[a, b]) => a.wrapping_sub(b),
        ("mul", &[a, b]) => widen(a).wrapping_mul(widen(b)),
        ("mad", &[a, b, c]) => widen(a).wrapping_mul(widen(b)).wrapping_add(c),
        ("min", &[a, b]) => (widen(a) as i64).min(widen(b) as i64) as u64,
        ("max", &[a, b]) => (widen(a) as i64).max(widen(b) as i64) as u64,
        ("and", &[a, b]) => a & b,
        ("or", &[a, b]) => a | b,
        ("setp", &[a, b, ref rest @ ..]) => {
            let holds = u64::from(match instruction.modifiers[..] {
                ["eq", ..] => widen(a) == widen(b),
                ["lt", .., "u32" | "u64"] => widen(a) < widen(b),
                _ => panic!("{instruction:?}"),
            });
            match rest {
                [] => holds,
                [other, ..] if instruction.has("or") => holds | other,
                [other, ..] => holds & other,
            }
        }
        _ => panic!("{instruction:?}"),
    }
}
