//! Turns a module into one list of instructions whose operands are all registers, so that running it compares no text.
//!
//! Nothing here recurses, so each function's registers and stack variables have a fixed place in the thread.

use std::collections::HashMap;

use super::memory::{RANK_SHIFT, Space, Variables};
use crate::compute::{Operation, Type, operation};
use crate::model::{Scope, Strength};
use crate::parse::{Function, Module, Operand, Statement};

/// A position in [`Code::registers`].
pub type Register = usize;

/// What a register or a byte holds before it is written.
pub const GARBAGE: u64 = 0xa5a5_a5a5_a5a5_a5a5;

pub struct Code<'a> {
    pub instructions: Vec<Instruction<'a>>,
    pub start: usize,
    /// What they hold at first. A number, and a variable's address, is a register that nothing writes.
    pub registers: Vec<u64>,
    /// Whether some instruction reads each.
    pub are_used: Vec<bool>,
    pub specials: Vec<(&'a str, Register)>,
    /// Those that hold the address of a shared variable.
    pub shared: Vec<Register>,
    /// The local address of each parameter of the entry.
    pub params: Vec<u64>,
}

pub struct Instruction<'a> {
    pub statement: &'a Statement<'a>,
    pub guard: Option<Register>,
    pub op: Op,
    pub targets: Vec<Register>,
    /// An address is two of them: its base and its offset.
    pub sources: Vec<Register>,
    /// The source line of a generated statement that the model must hear of.
    pub line: Option<u32>,
    /// Whether it is in one of the functions that a copy adds.
    pub is_added: bool,
}

pub enum Op {
    Compute(Operation),
    /// Splits a value of so many bits among the targets.
    Unpack(u32),
    Jump(usize),
    Call(usize),
    /// Copies so many bytes of local memory, from the second source to the first.
    Pass(usize),
    Return,
    Exit,
    Load(Transfer),
    Store(Transfer),
    /// The operation takes the old value and the operands.
    Atomic(Transfer, Operation),
    /// One that other threads take part in, or that is rare. It is decoded each time.
    Other,
}

pub struct Transfer {
    pub space: Space,
    pub ty: Type,
    pub strength: Strength,
    pub releases: bool,
    /// Whether what it reads decides what the thread does.
    pub steers: bool,
}

pub fn scope(statement: &Statement<'_>) -> Scope {
    match statement.has("cta") {
        true => Scope::Block,
        false => Scope::Grid,
    }
}

struct Decoder<'a, 'v> {
    text: &'a str,
    module: &'a Module<'a>,
    variables: &'v Variables<'a>,
    code: Code<'a>,
    /// By function and name.
    named: HashMap<(&'a str, &'a str), Register>,
    numbers: HashMap<u64, Register>,
}

impl<'a> Code<'a> {
    pub fn new(text: &'a str, module: &'a Module<'a>, variables: &Variables<'a>) -> Self {
        let entry = module.functions.iter().find(|it| it.is_entry).unwrap();
        let params = entry.params.iter();
        let params = params.map(|it| variables.address(entry.name, it.name).unwrap());
        let mut decoder = Decoder {
            text,
            module,
            variables,
            code: Self {
                instructions: Vec::new(),
                start: 0,
                registers: Vec::new(),
                are_used: Vec::new(),
                specials: Vec::new(),
                shared: Vec::new(),
                params: params.collect(),
            },
            named: HashMap::new(),
            numbers: HashMap::new(),
        };
        let starts = Vec::from_iter(module.functions.iter().map(|it| decoder.function(it)));
        let mut code = decoder.code;
        code.are_used = vec![false; code.registers.len()];
        for instruction in &mut code.instructions {
            (instruction.sources.iter()).for_each(|&it| code.are_used[it] = true);
            if let Op::Call(callee) = &mut instruction.op {
                *callee = starts[*callee];
            }
        }
        code.start = starts[module.functions.iter().position(|it| it.is_entry).unwrap()];
        code
    }
}

impl<'a> Decoder<'a, '_> {
    /// Gives the position of its first instruction.
    fn function(&mut self, function: &'a Function<'a>) -> usize {
        let names = function.names.iter();
        let names = Vec::from_iter(names.map(|name| self.named(function, name)));
        let mut positions = Vec::new();
        for statement in &function.statements {
            positions.push(self.code.instructions.len());
            self.statement(function, &names, statement);
        }
        positions.push(self.code.instructions.len());
        let last = function.statements.last().expect("a statement");
        self.push(last, None, Op::Return, Vec::new(), Vec::new());
        for instruction in &mut self.code.instructions[positions[0]..] {
            instruction.is_added = function.name.starts_with("occ_");
            if let Op::Jump(target) = &mut instruction.op {
                *target = positions[*target];
            }
        }
        positions[0]
    }

    fn fresh(&mut self, value: u64) -> Register {
        self.code.registers.push(value);
        self.code.registers.len() - 1
    }

    fn number(&mut self, value: u64) -> Register {
        let registers = &mut self.code.registers;
        *self.numbers.entry(value).or_insert_with(|| {
            registers.push(value);
            registers.len() - 1
        })
    }

    fn named(&mut self, function: &Function<'a>, name: &'a str) -> Register {
        if let Some(&register) = self.named.get(&(function.name, name)) {
            return register;
        }
        let register = self.fresh(
            self.variables
                .address(function.name, name)
                .unwrap_or(GARBAGE),
        );
        self.named.insert((function.name, name), register);
        if super::is_special(name) {
            self.code.specials.push((name, register));
        } else if self.variables.shared.contains(name) {
            self.code.shared.push(register);
        }
        register
    }

    /// Adds the registers of an operand to `list`.
    fn flatten(&mut self, at: Site<'a, '_>, operand: &Operand, list: &mut Vec<Register>) {
        match operand {
            Operand::Name(name) => list.push(at.names[*name]),
            Operand::Number(number) => list.push(self.number(*number)),
            Operand::Not(name) => {
                let (not, register) = (compute(|it| !it[0] & 1), self.fresh(0));
                self.push(
                    at.statement,
                    None,
                    not,
                    vec![register],
                    vec![at.names[*name]],
                );
                list.push(register);
            }
            Operand::Sum(terms) => {
                terms.iter().for_each(|it| self.flatten(at, it, list));
                if !matches!(terms[..], [_, _] | [Operand::Sum(_)]) {
                    list.push(self.number(0));
                }
            }
            Operand::List(parts) => parts.iter().for_each(|it| self.flatten(at, it, list)),
        }
    }

    fn push(
        &mut self,
        statement: &'a Statement<'a>,
        guard: Option<Register>,
        op: Op,
        targets: Vec<Register>,
        sources: Vec<Register>,
    ) {
        let line = self.remark(statement).and_then(|it| it.split(' ').next());
        self.code.instructions.push(Instruction {
            statement,
            guard,
            op,
            targets,
            sources,
            line: line.and_then(|it| it.parse().ok()),
            is_added: false,
        });
    }

    /// The comment that a statement of the program ends with, which its copy keeps: the line, and perhaps `flag`.
    fn remark(&self, statement: &Statement<'_>) -> Option<&'a str> {
        let (text, _) = self.text[statement.at..].split_once(';')?;
        Some(text.strip_suffix("*/")?.rsplit_once("/*")?.1)
    }

    fn statement(
        &mut self,
        function: &Function<'a>,
        names: &[Register],
        statement: &'a Statement<'a>,
    ) {
        let at = Site { names, statement };
        let (mut guard, mut targets, mut sources) = (Vec::new(), Vec::new(), Vec::new());
        (statement.guard.iter()).for_each(|it| self.flatten(at, it, &mut guard));
        let guard = guard.pop();
        if statement.opcode == "call" {
            return self.call(function, at, guard);
        }
        let has_target = match statement.opcode {
            "bar" | "barrier" => statement.has("red"),
            "nanosleep" | "cp" => false,
            _ => !matches!(statement.operands[..], [Operand::Sum(_), ..]),
        };
        for (position, operand) in statement.operands.iter().enumerate() {
            let is_target = position == 0 && has_target;
            self.flatten(
                at,
                operand,
                if is_target {
                    &mut targets
                } else {
                    &mut sources
                },
            );
        }
        let op = self.op(function, statement, targets.len(), sources.len());
        let unknown = || panic!("{statement:?} is not modelled");
        self.push(
            statement,
            guard,
            op.unwrap_or_else(unknown),
            targets,
            sources,
        );
    }

    /// Passes the arguments, calls, and takes the results.
    fn call(&mut self, caller: &Function<'a>, at: Site<'a, '_>, guard: Option<Register>) {
        let operands = &at.statement.operands;
        let position = operands
            .iter()
            .position(|it| matches!(it, Operand::Name(_)));
        let (results, [Operand::Name(name), arguments @ ..]) = operands.split_at(position.unwrap())
        else {
            unreachable!()
        };
        let (name, functions) = (caller.names[*name], &self.module.functions);
        let position = functions.iter().position(|it| it.name == name).expect(name);
        let callee = &functions[position];
        for (operands, formals, is_result) in [
            (arguments, &callee.params, false),
            (results, &callee.results, true),
        ] {
            if is_result {
                self.push(
                    at.statement,
                    guard,
                    Op::Call(position),
                    Vec::new(),
                    Vec::new(),
                );
            }
            let mut actuals = Vec::new();
            (operands.iter()).for_each(|it| self.flatten(at, it, &mut actuals));
            assert_eq!(actuals.len(), formals.len(), "a call of {name}");
            for (position, (actual, formal)) in actuals.into_iter().zip(formals).enumerate() {
                let own = self.named(callee, formal.name);
                let is_variable = match &operands[0] {
                    Operand::List(list) => {
                        matches!(list[position], Operand::Name(it) if self.variables.address(caller.name, caller.names[it]).is_some())
                    }
                    _ => false,
                };
                let (to, from) = if is_result {
                    (actual, own)
                } else {
                    (own, actual)
                };
                let (bytes, zero) = (formal.bytes.unwrap() as usize, self.number(0));
                let transfer = || Transfer {
                    space: Space::Local,
                    ty: Type::unsigned(bytes as u32 * 8),
                    strength: Strength::Plain,
                    releases: false,
                    steers: false,
                };
                let (op, targets, sources) = match (formal.space == "param", is_variable) {
                    (true, true) => (Op::Pass(bytes), vec![], vec![to, from]),
                    (false, false) => (compute(|it| it[0]), vec![to], vec![from]),
                    _ if is_variable == is_result => {
                        (Op::Store(transfer()), vec![], vec![to, zero, from])
                    }
                    _ => (Op::Load(transfer()), vec![to], vec![from, zero]),
                };
                self.push(at.statement, guard, op, targets, sources);
            }
        }
    }

    fn op(
        &self,
        function: &Function<'a>,
        statement: &Statement<'a>,
        targets: usize,
        sources: usize,
    ) -> Option<Op> {
        let ty = || Type::all(statement)?.first().copied();
        let space = || Space::of(statement);
        let transfer = || {
            let has = |words: &[&str]| words.iter().any(|it| statement.has(it));
            let is_flag = self
                .remark(statement)
                .is_some_and(|it| it.ends_with("flag"));
            let is_atomic = !matches!(statement.opcode, "ld" | "st");
            Some(Transfer {
                space: space(),
                ty: ty()?,
                strength: match () {
                    _ if is_atomic || is_flag || has(&["relaxed", "acquire", "release"]) => {
                        Strength::Atomic(scope(statement))
                    }
                    _ if has(&["volatile"]) => Strength::Volatile,
                    _ => Strength::Plain,
                },
                releases: has(&["release", "acq_rel"]),
                steers: is_flag,
            })
        };
        Some(match statement.opcode {
            "ld" => Op::Load(transfer()?),
            "st" => Op::Store(transfer()?),
            "atom" | "red" => Op::Atomic(transfer()?, update(statement, ty()?)?),
            "bra" => match statement.operands[0] {
                Operand::Name(name) => Op::Jump(function.label(function.names[name], statement)?),
                _ => return None,
            },
            "ret" => Op::Return,
            "exit" => Op::Exit,
            "mov" if targets > 1 => Op::Unpack(ty()?.bits),
            "mov" if matches!(statement.operands[1], Operand::List(_)) => {
                let width = ty()?.bits / sources as u32;
                let append = move |high: u64, low: &u64| high << width | low & ((1 << width) - 1);
                compute(move |it| it.iter().rev().fold(0, append))
            }
            "mov" => {
                let mask = u64::MAX >> (64 - ty()?.bits);
                match sources {
                    1 => compute(move |it| it[0] & mask),
                    _ => compute(move |it| it[0].wrapping_add(it[1]) & mask),
                }
            }
            "selp" => compute(|it| if it[2] != 0 { it[0] } else { it[1] }),
            "cvta" => match (space().window(), statement.has("to")) {
                (window, true) => compute(move |it| it[0].wrapping_sub(window)),
                (window, false) => {
                    compute(move |it| it.iter().fold(window, |a, &b| a.wrapping_add(b)))
                }
            },
            "mapa" => compute(|it| it[0] & !(255 << RANK_SHIFT) | it[1] << RANK_SHIFT),
            "isspacep" => {
                let space = space();
                compute(move |it| (Space::at(it[0]) == space).into())
            }
            "bar" | "barrier" | "shfl" | "vote" | "match" | "redux" | "activemask" | "membar"
            | "fence" | "nanosleep" | "cp" | "mbarrier" | "trap" => Op::Other,
            opcode if targets == 1 => Op::Compute(operation(statement, opcode, sources)?),
            _ => return None,
        })
    }
}

/// A statement, with the register of each name of its function.
#[derive(Clone, Copy)]
struct Site<'a, 'n> {
    names: &'n [Register],
    statement: &'a Statement<'a>,
}

fn compute(function: impl Fn(&[u64]) -> u64 + 'static) -> Op {
    Op::Compute(Box::new(move |sources| Some(function(sources))))
}

fn update(statement: &Statement<'_>, ty: Type) -> Option<Operation> {
    statement.modifiers.iter().find_map(|&name| {
        let function: fn(i128, i128, &[u64]) -> u64 = match name {
            "exch" => |_, _, it| it[1],
            "cas" => |old, expected, it| if old == expected { it[2] } else { it[0] },
            "inc" => |old, most, it| if old >= most { 0 } else { it[0] + 1 },
            _ => return operation(statement, name, 2),
        };
        Some(Box::new(move |it| {
            Some(function(ty.read(it[0]), ty.read(it[1]), it))
        }))
    })
}
