//! Parses operands, and resolves their names.

use super::declaration::{Space, Type, Variable};
use super::lexer::{Lexer, is_word};
use super::scopes::Scopes;
use super::statement::{MemoryOperand, Operand};

/// Brackets nest no deeper in PTX.
const MAX_DEPTH: usize = 4;
const UNUSED: usize = usize::MAX;

/// A register. Two that share a name in different scopes are two registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its declared type, or that of one lane.
    pub ty: Option<Type>,
    /// The `4` of `.reg .v4`, or else 1.
    pub lanes: u8,
}

#[derive(Clone, Copy)]
enum Named {
    /// A position in `Names::groups`.
    Registers(usize, Option<Type>, u8),
    Variable(usize),
}

/// What a function has declared so far.
pub(super) struct Names<'a> {
    text: &'a str,
    scopes: Scopes<'a, Named>,
    /// For each declaration of registers, the position of each in `registers`, once it is used.
    groups: Vec<Vec<usize>>,
    /// How much longer the groups may grow, so that `%r<999999999>` cannot take the memory.
    spare: usize,
    pub registers: Vec<Register<'a>>,
    pub variables: Vec<Variable>,
}

impl<'a> Names<'a> {
    pub fn new(text: &'a str, function_len: usize) -> Self {
        Self {
            text,
            scopes: Scopes::new(function_len),
            groups: Vec::new(),
            spare: 4096 + 16 * function_len,
            registers: Vec::new(),
            variables: Vec::new(),
        }
    }

    pub fn enter(&mut self) {
        self.scopes.enter();
    }

    pub fn leave(&mut self) {
        self.scopes.leave();
    }

    pub fn declare(&mut self, variable: Variable) {
        let (name, count) = (self.text[variable.name.clone()].as_bytes(), variable.count);
        let named = if matches!(variable.space, Space::Reg) {
            self.groups.push(Vec::new());
            let lanes = (variable.size.zip(variable.element))
                .and_then(|(size, lane)| size.checked_div(lane.size.into())?.try_into().ok());
            Named::Registers(self.groups.len() - 1, variable.element, lanes.unwrap_or(1))
        } else {
            self.variables.push(variable);
            Named::Variable(self.variables.len() - 1)
        };
        self.scopes.declare(name, count, named);
    }

    pub fn resolve(&mut self, name: &'a str) -> Operand<'a> {
        let bytes = name.as_bytes();
        match self.scopes.find(bytes) {
            Some((Named::Variable(variable), _)) => Operand::Variable(variable, 0),
            Some((Named::Registers(group, ty, lanes), number)) => {
                let group = &mut self.groups[group];
                if number >= group.len() {
                    let Some(spare) = self.spare.checked_sub(number + 1 - group.len()) else {
                        return Operand::Symbol(name, 0);
                    };
                    self.spare = spare;
                    group.resize(number + 1, UNUSED);
                }
                let register = &mut group[number];
                if *register == UNUSED {
                    *register = self.registers.len();
                    self.registers.push(Register { name, ty, lanes });
                }
                Operand::Register(*register)
            }
            None => match bytes {
                b"_" => Operand::Sink,
                b"WARP_SZ" => Operand::Integer(32),
                [b'%', ..] => Operand::Special(name),
                _ => Operand::Symbol(name, 0),
            },
        }
    }

    /// Reads operands between commas, up to a closing bracket or the `;`.
    pub fn operands(&mut self, lexer: &mut Lexer<'a>, depth: usize) -> Vec<Operand<'a>> {
        let mut operands = Vec::new();
        if !ends_operand(lexer.first()) {
            operands.push(self.operand(lexer, depth));
            while lexer.eat_mark(b',') {
                operands.push(self.operand(lexer, depth));
            }
        }
        operands
    }

    fn operand(&mut self, lexer: &mut Lexer<'a>, depth: usize) -> Operand<'a> {
        let mut operand = self.term(lexer, depth);
        loop {
            let sign = lexer.first();
            if ends_operand(sign) {
                return operand;
            }
            if sign == b'|' && !matches!(operand, Operand::Pair(_) | Operand::Integer(_)) {
                lexer.advance();
                operand = Operand::Pair(vec![operand, self.term(lexer, depth)]);
                continue;
            }
            let next = self.term_after(sign, lexer, depth);
            match (&mut operand, sign, next) {
                (
                    Operand::Integer(sum) | Operand::Variable(_, sum) | Operand::Symbol(_, sum),
                    b'+' | b'-',
                    Operand::Integer(term),
                ) if matches!(lexer.first(), b'+' | b'-') || ends_operand(lexer.first()) => {
                    *sum = sum.wrapping_add(term);
                }
                (Operand::Other(parts), _, next) => parts.push(next),
                (_, _, next) => operand = Operand::Other(vec![operand, next]),
            }
        }
    }

    /// A `-` belongs to the term that follows it, and a `+` does not.
    fn term_after(&mut self, sign: u8, lexer: &mut Lexer<'a>, depth: usize) -> Operand<'a> {
        if sign == b'+' {
            lexer.advance();
        }
        self.term(lexer, depth)
    }

    /// Takes at least one token, unless the operand ends here.
    fn term(&mut self, lexer: &mut Lexer<'a>, depth: usize) -> Operand<'a> {
        let (first, start) = (lexer.first(), lexer.offset());
        match first {
            b'0'..=b'9' => self.number(lexer, start, false),
            _ if is_word(first) => self.name(lexer),
            _ if ends_operand(first) => Operand::Other(Vec::new()),
            _ => {
                lexer.advance();
                match (first, lexer.first()) {
                    (b'-', b'0'..=b'9') => self.number(lexer, start, true),
                    (b'!', next) if is_word(next) => match self.name(lexer) {
                        Operand::Register(register) => Operand::Not(register),
                        other => Operand::Other(vec![other]),
                    },
                    (b'[', _) if depth < MAX_DEPTH => self.address(lexer, start, depth + 1),
                    (b'{', _) if depth < MAX_DEPTH => {
                        let parts = self.operands(lexer, depth + 1);
                        lexer.eat_mark(b'}');
                        Operand::Vector(parts)
                    }
                    (b'(', _) if depth < MAX_DEPTH => {
                        let parts = self.operands(lexer, depth + 1);
                        lexer.eat_mark(b')');
                        Operand::List(parts)
                    }
                    _ => Operand::Other(Vec::new()),
                }
            }
        }
    }

    fn name(&mut self, lexer: &mut Lexer<'a>) -> Operand<'a> {
        let start = lexer.offset();
        let operand = self.resolve(&self.text[start..lexer.end()]);
        lexer.advance();
        if lexer.first() == b'.' && matches!(operand, Operand::Special(_)) {
            lexer.advance();
            return Operand::Special(&self.text[start..lexer.previous_end()]);
        }
        operand
    }

    fn number(&self, lexer: &mut Lexer<'a>, start: usize, negative: bool) -> Operand<'a> {
        let integer = lexer.eat_integer();
        match integer {
            Some(value) if lexer.first() != b'.' => {
                let value = value.cast_signed();
                return Operand::Integer(if negative {
                    value.wrapping_neg()
                } else {
                    value
                });
            }
            Some(_) => {}
            None => lexer.advance(),
        }
        if lexer.first() == b'.' {
            lexer.advance();
        }
        Operand::Float(&self.text[start..lexer.previous_end()])
    }

    fn address(&mut self, lexer: &mut Lexer<'a>, start: usize, depth: usize) -> Operand<'a> {
        let mut base = self.term(lexer, depth);
        let mut offset = 0_i64;
        let mut others = Vec::new();
        while !ends_operand(lexer.first()) {
            let sign = lexer.first();
            match (sign, self.term_after(sign, lexer, depth)) {
                (b'+' | b'-', Operand::Integer(term)) => offset = offset.wrapping_add(term),
                (_, other) => others.push(other),
            }
        }
        if !others.is_empty() {
            others.insert(0, base);
            base = Operand::Other(others);
        }
        let rest = if lexer.eat_mark(b',') {
            self.operands(lexer, depth)
        } else {
            Vec::new()
        };
        lexer.eat_mark(b']');
        let range = start..lexer.previous_end();
        if lexer.first() == b'.' {
            lexer.eat(".unified");
        }
        Operand::Address(Box::new(MemoryOperand {
            base,
            offset,
            rest,
            range,
        }))
    }
}

#[inline(always)]
fn ends_operand(first: u8) -> bool {
    matches!(first, 0 | b',' | b';' | b']' | b'}' | b')')
}
