//! Runs one thread of PTX that uses integers and one flat memory, as far as the tests' programs and their copies need.

use std::collections::BTreeMap;

use occ_image::checked::REPORT;
use occ_image::ptx::{Function, Module, Operand, Space, Statement};

/// What a thread did.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    pub memory: BTreeMap<u64, u8>,
    /// What was recorded of the first access that was skipped: its address, or its offset in a variable.
    pub stray: Option<u64>,
    pub touched_unknown_memory: bool,
}

pub struct Machine<'a> {
    pub module: &'a Module,
    pub table: &'a [u64],
    /// The address of a variable, or the value of a special register.
    pub symbol: &'a dyn Fn(&str) -> u64,
    /// Whether to perform an access of this address and width.
    pub allows: &'a dyn Fn(&Statement<'_>, u64, u64) -> bool,
}

impl Machine<'_> {
    /// Runs the entry `k`.
    pub fn run(&self, params: &[u64], memory: BTreeMap<u64, u8>) -> Outcome {
        let mut outcome = Outcome {
            memory,
            ..Outcome::default()
        };
        self.call("k", params, &mut outcome);
        outcome
    }

    fn call(&self, name: &str, params: &[u64], outcome: &mut Outcome) -> u64 {
        let function = &self
            .module
            .function(self.module.find(name).unwrap())
            .unwrap();
        let mut registers = vec![0xdead_u64; function.registers.len()];
        for (param, &value) in function.params.iter().zip(params) {
            assign(function, &mut registers, param, value);
        }
        let mut next = 0;
        while let Some(statement) = function.statements.get(next) {
            next += 1;
            if (statement.guard).is_some_and(|it| (registers[it.register] != 0) == it.negated) {
                continue;
            }
            let value = |operand: &Operand<'_>| match *operand {
                Operand::Register(register) => registers[register],
                Operand::Integer(value) => value as u64,
                Operand::Symbol(name, 0) | Operand::Special(name) => (self.symbol)(name),
                Operand::Variable(it, 0) => {
                    (self.symbol)(&self.module.text()[function.variables[it].name.clone()])
                }
                _ => panic!("{operand:?}"),
            };
            let results = match (statement.opcode, &statement.operands[..]) {
                ("ret" | "exit", _) => break,
                ("membar", _) => continue,
                ("brx", [index, Operand::List(targets)]) => {
                    match targets.get(value(index) as usize) {
                        Some(&Operand::Label(label)) => {
                            next = function.labels[label].statement;
                            continue;
                        }
                        _ => {
                            outcome.stray.get_or_insert(value(index));
                            break;
                        }
                    }
                }
                ("bra", &[Operand::Label(label)]) => {
                    next = function.labels[label].statement;
                    continue;
                }
                ("call", [Operand::Symbol("occ_record", 0), Operand::List(arguments)]) => {
                    outcome.stray.get_or_insert(value(&arguments[1]));
                    continue;
                }
                ("call", [.., Operand::Symbol(callee, 0), Operand::List(arguments)]) => {
                    vec![self.call(
                        callee,
                        &Vec::from_iter(arguments.iter().map(value)),
                        outcome,
                    )]
                }
                ("st", [Operand::Address(to), _]) if to.base == Operand::Symbol(REPORT, 0) => {
                    outcome.touched_unknown_memory = true;
                    continue;
                }
                ("ld", [_, Operand::Address(from)]) if statement.space == Some(Space::Const) => {
                    vec![self.table[from.offset as usize / 8]]
                }
                ("ld", [_, Operand::Address(from)])
                    if statement.space == Some(Space::Param)
                        && function.params[..params.len()].contains(&from.base) =>
                {
                    vec![
                        params[function
                            .params
                            .iter()
                            .position(|it| *it == from.base)
                            .unwrap()],
                    ]
                }
                ("atom", [_, Operand::Address(at), rest @ ..]) => {
                    let address = value(&at.base);
                    let old = self.access(statement, address, None, outcome);
                    if statement.has("exch") || old[0] == value(&rest[0]) {
                        self.access(statement, address, rest.last().map(value), outcome);
                    }
                    old
                }
                ("ld" | "st" | "red", _) => {
                    let (_, at) = statement.addresses().next().unwrap();
                    let address = value(&at.base).wrapping_add_signed(at.offset);
                    let data = (statement.opcode != "ld").then(|| value(&statement.operands[1]));
                    self.access(statement, address, data, outcome)
                }
                _ => vec![compute(
                    statement,
                    &Vec::from_iter(statement.sources().iter().map(value)),
                )],
            };
            let mut results = results.into_iter();
            if let Some(destination) = statement.destination() {
                destination.each(&mut |part| {
                    assign(function, &mut registers, part, results.next().unwrap())
                });
            }
        }
        match function.returns[..] {
            [Operand::Register(result)] => registers[result],
            _ => 0,
        }
    }

    /// Gives the lanes that were there. The only `red` is `red.or`.
    fn access(
        &self,
        statement: &Statement<'_>,
        address: u64,
        data: Option<u64>,
        outcome: &mut Outcome,
    ) -> Vec<u64> {
        let (size, lanes) = (
            u64::from(statement.ty.unwrap().size),
            u64::from(statement.lanes),
        );
        if !(self.allows)(statement, address, size * lanes) {
            outcome.stray.get_or_insert(address);
            return vec![0; lanes as usize];
        }
        let byte = |lane, at| u64::from(outcome.memory[&(address + lane * size + at)]) << (8 * at);
        let old: Vec<u64> = (0..lanes)
            .map(|lane| (0..size).map(|at| byte(lane, at)).sum())
            .collect();
        if let Some(data) = data {
            let new = if statement.opcode == "red" {
                data | old[0]
            } else {
                data
            };
            (outcome.memory).extend((address..address + size).zip(new.to_le_bytes()));
        }
        old
    }
}

fn assign(function: &Function<'_>, registers: &mut [u64], to: &Operand<'_>, value: u64) {
    if let Operand::Register(register) = *to {
        let size = function.registers[register].ty.unwrap().size;
        registers[register] = value & u64::MAX >> (64 - (u32::from(size) * 8).max(1));
    }
}

fn compute(statement: &Statement<'_>, sources: &[u64]) -> u64 {
    let widen = |value: u64| match statement.modifiers.last() {
        Some(&"s32") => value as i32 as u64,
        Some(&"u32") => value as u32 as u64,
        _ => value,
    };
    match (statement.opcode, sources) {
        ("mov" | "cvt" | "cvta", &[a]) => widen(a),
        ("selp", &[a, b, choice]) => [b, a][choice as usize],
        ("isspacep", _) => 0,
        ("not", &[a]) => !a,
        ("add", &[a, b]) => a.wrapping_add(b),
        ("sub", &[a, b]) => a.wrapping_sub(b),
        ("mul", &[a, b]) => widen(a).wrapping_mul(widen(b)),
        ("mad", &[a, b, c]) => widen(a).wrapping_mul(widen(b)).wrapping_add(c),
        ("min", &[a, b]) => (widen(a) as i64).min(widen(b) as i64) as u64,
        ("max", &[a, b]) => (widen(a) as i64).max(widen(b) as i64) as u64,
        ("and", &[a, b]) => a & b,
        ("or", &[a, b]) => a | b,
        ("xor", &[a, b]) => a ^ b,
        ("setp", &[a, b, ref rest @ ..]) => {
            let holds = u64::from(match statement.modifiers[..] {
                ["eq", ..] => widen(a) == widen(b),
                ["ne", ..] => widen(a) != widen(b),
                ["lt", .., "u32" | "u64"] => widen(a) < widen(b),
                ["ge", .., "u32"] => widen(a) >= widen(b),
                ["lt", .., "s64"] => (a as i64) < b as i64,
                _ => panic!("{statement:?}"),
            });
            match rest {
                [] => holds,
                [other, ..] if statement.has("or") => holds | other,
                [other, ..] => holds & other,
            }
        }
        _ => panic!("{statement:?}"),
    }
}
