//! Makes a program from a seed. Most of it is what people write, and some of it is meant to mislead.

use fastrand::Rng;

use super::program::Comparison::{Eq, Ge, Gt, Le, Lt, Ne};
use super::program::Operator::{Add, And, Div, Max, Min, Mul, Or, Rem, Shl, Shr, Sub, Xor};
use super::program::Type::{I32, I64, U32, U64};
use super::program::{
    Condition, Expression, Function, Loop, NUMBERS, POINTERS, Pointer, Program, Statement, Store,
    Type,
};

impl Program {
    pub fn new(seed: u64) -> Self {
        let (mut rng, is_portable) = (Rng::with_seed(seed), seed.is_multiple_of(2));
        let count = rng.usize(..4).saturating_sub(1);
        let mut function = |helper| {
            let maker = Maker {
                rng: rng.fork(),
                is_portable,
                helper,
                callees: helper.unwrap_or(count),
                variables: Vec::new(),
                counters: Vec::new(),
                pointers: 0,
            };
            maker.function()
        };
        Self {
            seed,
            is_portable,
            helpers: (0..count).map(|helper| function(Some(helper))).collect(),
            kernel: function(None),
        }
    }
}

/// The variables that are not counters of loops.
const LOCALS: [Type; 4] = [I32, U32, I64, I32];

/// One of the kinds of loop.
const GRID_STRIDE: u32 = 8;

struct Maker {
    rng: Rng,
    is_portable: bool,
    /// Which helper this is, if it is not the kernel.
    helper: Option<usize>,
    callees: usize,
    variables: Vec<Type>,
    /// The counters of the loops around this place.
    counters: Vec<usize>,
    /// How many pointer variables have a value.
    pointers: usize,
}

impl Maker {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn function(mut self) -> Function {
        // Such a kernel is one loop over the grid, and may well suit any grid.
        let strides = self.helper.is_none() && self.one_in(4);
        let mut body = Vec::new();
        if self.helper.is_some() {
            self.variables.extend(&LOCALS[..2]);
            self.pointers = 1;
        }
        for &ty in &LOCALS[self.variables.len()..] {
            let value = match self.variables.len() {
                _ if strides => self.number(),
                0 => self.thread_index('x'),
                _ if self.one_in(6) => self.thread_index('y'),
                _ => self.expression(1),
            };
            body.push(Statement::Assign(self.variables.len(), value.cast(ty)));
            self.variables.push(ty);
        }
        while self.pointers < POINTERS {
            body.push(Statement::Point(self.pointers, self.pointer(1)));
            self.pointers += 1;
        }
        if strides {
            body.push(self.repetition(GRID_STRIDE, 1));
        } else {
            body.extend(self.block(if self.helper.is_some() { 1 } else { 3 }));
            body.push(self.store());
        }
        Function {
            variables: self.variables,
            body,
        }
    }

    fn thread_index(&mut self, axis: char) -> Expression {
        let [ctaid, mut ntid, tid] =
            ["ctaid", "ntid", "tid"].map(|it| Expression::Special(it, axis));
        if self.one_in(8) {
            ntid = Expression::Constant(U32, 64);
        }
        let ty = self.pick(&[U32, U32, I32, U64]);
        ctaid.cast(ty).with(Mul, ntid).with(Add, tid)
    }

    fn variable(&self, variable: usize) -> Expression {
        Expression::Variable(self.variables[variable], variable)
    }

    fn constant(&mut self) -> i64 {
        match self.one_in(10) {
            true => self.pick(&[-1, -4, 255, 65_536, 1 << 30, 0x7fff_fffe, -0x7fff_ffff]),
            false => self.rng.i64(0..10),
        }
    }

    /// A value that is the same in every thread of a kernel.
    fn number(&mut self) -> Expression {
        match self.helper {
            Some(_) => self.variable(1),
            None => Expression::Number(self.rng.usize(..NUMBERS.len())),
        }
    }

    fn leaf(&mut self) -> Expression {
        match self.rng.u32(..12) {
            0..5 if !self.counters.is_empty() => {
                let counter = self.pick(&self.counters.clone());
                self.variable(counter)
            }
            0..7 if !self.variables.is_empty() => {
                let variable = self.rng.usize(..self.variables.len().min(LOCALS.len()));
                self.variable(variable)
            }
            0..10 => self.number(),
            10 => Expression::Constant(I32, self.constant()),
            _ => {
                let name = self.pick(&["tid", "tid", "ctaid", "ntid", "nctaid"]);
                Expression::Special(name, self.pick(&['x', 'x', 'x', 'y', 'z']))
            }
        }
    }

    fn expression(&mut self, depth: u32) -> Expression {
        if depth == 0 || self.one_in(4) {
            return self.leaf();
        }
        let left = self.expression(depth - 1);
        match self.rng.u32(..30) {
            0..8 => left.with(self.pick(&[Add, Add, Sub]), self.expression(depth - 1)),
            8..11 => left.with(Mul, self.number()).with(Add, self.leaf()),
            11..15 => left.with_constant(self.pick(&[Add, Sub, Mul]), self.constant()),
            15..18 => left.with_constant(
                self.pick(&[Div, Rem]),
                self.pick(&[2, 3, 5, 7, 10, 32, 641]),
            ),
            18 => {
                let divisor = self.number().with_constant(And, 63).with_constant(Add, 1);
                left.with(self.pick(&[Div, Rem]), divisor)
            }
            19 | 20 => left.with_constant(self.pick(&[Shl, Shr]), self.pick(&[1, 2, 5, 31])),
            21 => left.with_constant(
                self.pick(&[And, And, Or, Xor]),
                self.pick(&[1, 3, 31, -4, -32, 12]),
            ),
            22 | 23 => left.with(self.pick(&[Min, Max]), self.expression(depth - 1)),
            24 | 25 => left.cast(self.pick(&[I32, U32, I64, U64])),
            26 => {
                let right = self.expression(depth - 1).cast(left.ty());
                Expression::Select((self.condition(0), left, right).into())
            }
            27 => Expression::Short {
                signed: self.rng.bool(),
                value: left.cast(I32).into(),
            },
            28 if self.pointers > 0 => self.load(),
            _ => left.with(self.pick(&[Mul, And, Or, Xor]), self.leaf()),
        }
    }

    fn condition(&mut self, depth: u32) -> Condition {
        if depth > 0 && self.one_in(4) {
            let both = [self.condition(depth - 1), self.condition(depth - 1)].into();
            return if self.rng.bool() {
                Condition::And(both)
            } else {
                Condition::Or(both)
            };
        }
        let left = self.expression(depth);
        let right = match self.rng.u32(..4) {
            0 => Expression::Constant(I32, self.constant()),
            1 => self.leaf(),
            _ => self.number(),
        };
        let right = right.cast(left.ty());
        Condition::Compare(self.pick(&[Lt, Lt, Lt, Le, Gt, Ge, Eq, Ne]), left, right)
    }

    /// A pointer that may be written through.
    fn pointer(&mut self, depth: u32) -> Pointer {
        match self.rng.u32(..24) {
            0..4 if depth > 0 => {
                Pointer::Offset(self.pointer(depth - 1).into(), self.expression(1))
            }
            4 | 5 if depth > 0 => {
                let (first, second) = (self.pointer(depth - 1), self.pointer(depth - 1));
                Pointer::Select((self.condition(0), first, second).into())
            }
            6..14 if self.pointers > 0 => Pointer::Variable(self.rng.usize(..self.pointers)),
            14 if self.one_in(3) => self.array(),
            _ if self.helper.is_some() => Pointer::Variable(0),
            15 if self.one_in(2) => Pointer::Loaded(self.leaf().with_constant(And, 3)),
            _ => Pointer::Param(self.pick(&['a', 'a', 'b', 'v'])),
        }
    }

    fn array(&mut self) -> Pointer {
        // A compiler may give any value for static shared or local memory that was not written.
        let arrays = ["global", "dynamic", "shared", "local"];
        Pointer::Array(self.pick(&arrays[..if self.is_portable { 2 } else { 4 }]))
    }

    fn element(&mut self) -> Pointer {
        match self.one_in(8) {
            true => Pointer::Offset(
                self.array().into(),
                self.expression(1).with_constant(And, 63),
            ),
            false => Pointer::Offset(self.pointer(1).into(), self.expression(2)),
        }
    }

    fn load(&mut self) -> Expression {
        Expression::Load(Box::new(match self.helper.is_none() && self.rng.bool() {
            true => Pointer::Offset(Pointer::Param('c').into(), self.expression(1)),
            false => self.element(),
        }))
    }

    fn store(&mut self) -> Statement {
        let value = if self.rng.bool() {
            self.load()
        } else {
            self.leaf().cast(I32)
        };
        match self.rng.u32(..12) {
            0 if self.helper.is_none() => Statement::Scale {
                to: self.expression(2),
                from: self.expression(1),
            },
            1 if self.helper.is_none() => {
                let index = self.expression(1).cast(I64).with_constant(Mul, 4);
                Statement::Store(
                    Store::Vector,
                    Pointer::Offset(Pointer::Param('b').into(), index),
                    value,
                )
            }
            2 => Statement::Store(
                self.pick(&[Store::Byte, Store::Atomic]),
                self.element(),
                value,
            ),
            _ => Statement::Store(Store::Word, self.element(), value),
        }
    }

    fn block(&mut self, depth: u32) -> Vec<Statement> {
        (0..self.rng.u32(1..4))
            .map(|_| self.statement(depth))
            .collect()
    }

    fn statement(&mut self, depth: u32) -> Statement {
        let (variable, pointer) = (self.rng.usize(..LOCALS.len()), self.rng.usize(..POINTERS));
        let ty = LOCALS[variable];
        match self.rng.u32(..32) {
            0..9 if depth > 0 && self.counters.len() < 2 => {
                let kind = self.rng.u32(..16);
                self.repetition(kind, depth - 1)
            }
            9..13 if depth > 0 => {
                let otherwise = if self.one_in(3) {
                    self.block(depth - 1)
                } else {
                    Vec::new()
                };
                Statement::If(self.condition(1), self.block(depth - 1), otherwise)
            }
            13 if depth > 0 && self.one_in(2) => {
                let cases = (0..4).map(|_| vec![self.store()]).collect();
                Statement::Switch(self.leaf().cast(U32), cases)
            }
            14 | 15 => Statement::Assign(variable, self.expression(2).cast(ty)),
            16 | 17 => Statement::Assign(variable, self.variable(variable).with(Add, self.leaf())),
            18 => Statement::Point(pointer, self.pointer(1)),
            19 | 20 => {
                let exit = match self.rng.usize(..1 + 2 * self.counters.len().min(1)) {
                    0 => Statement::Return,
                    1 => Statement::Break,
                    _ => Statement::Continue,
                };
                Statement::If(self.condition(1), vec![exit], Vec::new())
            }
            21..25 if self.callees > 0 => Statement::Call {
                result: self.pick(&[0, 3]),
                helper: self.rng.usize(..self.callees),
                pointer: self.pointer(1),
                numbers: [self.expression(1).cast(I32), self.number().cast(U32)],
            },
            25 if self.one_in(3) => match self.helper {
                Some(helper) => self.recursion(helper),
                None => Statement::Publish(Pointer::Param('b')),
            },
            _ => self.store(),
        }
    }

    fn recursion(&mut self, helper: usize) -> Statement {
        let smaller = self.variable(1).with_constant(Shr, 2);
        let is_left = Condition::Compare(Ne, smaller.clone(), Expression::Constant(U32, 0));
        let call = Statement::Call {
            result: 3,
            helper,
            pointer: self.pointer(1),
            numbers: [self.leaf().cast(I32), smaller],
        };
        Statement::If(is_left, vec![call], Vec::new())
    }

    fn repetition(&mut self, kind: u32, depth: u32) -> Statement {
        let (ty, variable) = (
            self.pick(&[I32, I32, I32, U32, U32, I64, U64]),
            self.variables.len(),
        );
        self.variables.push(ty);
        let (counter, constant) = (self.variable(variable), |value| {
            Expression::Constant(ty, value)
        });
        let special = |name| Expression::Special(name, 'x');
        let bound = match self.rng.u32(..8) {
            0 => constant(self.rng.i64(1..20)),
            1 | 2 => self.expression(1),
            _ => self.number(),
        };
        let by = constant(self.pick(&[1, 1, 1, 2, 3, 4]));
        let (first, comparison, last, operator, by) = match kind {
            0..4 => (constant(0), Lt, bound, Add, by),
            4 | 5 => (self.leaf(), self.pick(&[Lt, Le]), bound, Add, by),
            6 | 7 => (bound, self.pick(&[Gt, Ge, Ne]), constant(0), Sub, by),
            GRID_STRIDE | 9 => {
                let threads = special("ntid").with(Mul, special("nctaid"));
                (self.thread_index('x'), Lt, bound, Add, threads)
            }
            10 => (special("tid"), Lt, bound, Add, special("ntid")),
            11 => (constant(0), Ne, bound, Add, by),
            12 => (bound, Gt, constant(0), Shr, constant(1)),
            13 => (constant(1), Lt, bound, Shl, constant(1)),
            // The counter passes the end of its type where the number is near it.
            14 => (
                bound.clone(),
                self.pick(&[Ne, Lt, Le]),
                bound.with_constant(Add, 6),
                Add,
                by,
            ),
            _ => (
                self.leaf(),
                self.pick(&[Lt, Le, Gt, Ge]),
                bound,
                self.pick(&[Add, Sub]),
                self.leaf(),
            ),
        };
        let mut step = vec![Statement::Assign(
            variable,
            counter.clone().with(operator, by),
        )];
        if self.one_in(3) {
            let pointer = self.rng.usize(..POINTERS);
            let by = if self.one_in(3) {
                self.number()
            } else {
                Expression::Constant(I32, self.pick(&[1, 2, -1]))
            };
            step.push(Statement::Point(
                pointer,
                Pointer::Offset(Pointer::Variable(pointer).into(), by),
            ));
        }
        self.counters.push(variable);
        let mut body = self.block(depth);
        body.push(self.store());
        self.counters.pop();
        if self.one_in(5) {
            // What a loop leaves behind is used after it.
            body.push(Statement::Assign(3, counter.clone().cast(I32)));
        }
        Statement::Loop(Box::new(Loop {
            start: vec![Statement::Assign(variable, first.cast(ty))],
            condition: Condition::Compare(comparison, counter, last.cast(ty)),
            step,
            body,
            tests_first: !self.one_in(8),
            unroll: self.pick(&[None, None, Some(1), Some(2), Some(4)]),
        }))
    }
}
