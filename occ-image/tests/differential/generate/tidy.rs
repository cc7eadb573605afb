//! Makes a short kernel whose indices mostly have bounds, and are often off by one. Each access has memory of its own,
//! so that one which cannot be proved does not hide a wrong proof of another.

use fastrand::Rng;

use super::program::Comparison::{self, Eq, Ge, Gt, Le, Lt, Ne};
use super::program::Operator::{Add, And, Div, Max, Min, Mul, Or, Rem, Shl, Shr, Sub, Xor};
use super::program::Type::{I32, I64, U32, U64};
use super::program::{
    Condition, Expression, Function, Loop, Pointer, Program, Statement, Store, Type,
};

pub fn program(seed: u64) -> Program {
    let mut maker = Maker {
        rng: Rng::with_seed(seed),
        variables: Vec::new(),
        indices: Vec::new(),
        unused: vec![
            Pointer::Array("local"),
            Pointer::Array("shared"),
            Pointer::Array("global"),
        ],
    };
    maker.unused.extend([
        Pointer::Array("dynamic"),
        Pointer::Param('v'),
        Pointer::Param('b'),
        Pointer::Param('a'),
    ]);
    let body = maker.nest(3);
    let kernel = Function {
        variables: maker.variables,
        body,
    };
    Program {
        seed,
        is_portable: false,
        helpers: Vec::new(),
        kernel,
    }
}

struct Maker {
    rng: Rng,
    variables: Vec<Type>,
    /// The variables that have a value here.
    indices: Vec<usize>,
    unused: Vec<Pointer>,
}

fn special(name: &'static str, axis: char) -> Expression {
    Expression::Special(name, axis)
}

fn compare(comparison: Comparison, left: Expression, right: Expression) -> Condition {
    let right = right.cast(left.ty());
    Condition::Compare(comparison, left, right)
}

impl Maker {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn constant(&mut self, choices: &[i64]) -> Expression {
        Expression::Constant(I32, self.pick(choices))
    }

    /// A value that is the same in every thread.
    fn size(&mut self) -> Expression {
        let number = Expression::Number(self.pick(&[0, 0, 0, 1, 1, 2, 3, 4]));
        match self.rng.u8(..14) {
            0 => number.with_constant(self.pick(&[Add, Sub]), self.pick(&[1, 2])),
            1 => number.with_constant(self.pick(&[Div, Mul, Shr]), self.pick(&[2, 3, 4])),
            2 => number.with(self.pick(&[Mul, Min, Sub]), Expression::Number(1)),
            3 => special("ntid", 'x'),
            4 | 5 => self.constant(&[1, 2, 4, 7, 8, 16]),
            _ => number,
        }
    }

    fn thread(&mut self, axis: char) -> Expression {
        let ty = self.pick(&[I32, I32, U32, U64]);
        special("ctaid", axis)
            .cast(ty)
            .with(Mul, special("ntid", axis))
            .with(Add, special("tid", axis))
    }

    fn counter(&mut self) -> Expression {
        if self.indices.is_empty() || self.rng.u8(..8) == 0 {
            return special(self.pick(&["tid", "tid", "ctaid"]), 'x');
        }
        let variable = self.pick(&self.indices.clone());
        Expression::Variable(self.variables[variable], variable)
    }

    fn index(&mut self, depth: u32) -> Expression {
        if depth == 0 {
            return self.counter();
        }
        let inner = self.rng.u32(..depth);
        let left = self.index(inner);
        let zero = Expression::Constant(I32, 0);
        match self.rng.u8(..24) {
            0..5 => left.with(Mul, self.size()).with(Add, self.index(inner)),
            5..7 => left.with(self.pick(&[Add, Add, Sub]), self.counter()),
            7..9 => left.with(
                self.pick(&[Add, Sub, Mul]),
                self.constant(&[1, 1, 2, 3, 1 << 20]),
            ),
            9..12 => left.with(self.pick(&[Div, Rem]), self.size()),
            12 => {
                let (width, pitch) = (self.size(), self.size());
                let [row, column] = [Div, Rem].map(|it| left.clone().with(it, width.clone()));
                let (major, minor) = if self.rng.bool() {
                    (row, column)
                } else {
                    (column, row)
                };
                major.with(Mul, pitch).with(Add, minor)
            }
            13 => left
                .cast(I32)
                .with_constant(Sub, 2)
                .with(Max, zero)
                .with(Min, self.size()),
            14 => left.with(self.pick(&[Min, Max]), self.size()),
            15 | 16 => left.with(
                self.pick(&[And, Or, Xor]),
                self.constant(&[1, 3, 6, 15, -4]),
            ),
            17 => left.with(self.pick(&[And, Or, Xor]), self.counter()),
            18 => self.size().with_constant(Sub, 1).with(Sub, left),
            19 => {
                let other = self.index(inner).cast(left.ty());
                Expression::Select((self.condition(), left, other).into())
            }
            20 => {
                let loaded =
                    Expression::Load(Pointer::Offset(Pointer::Param('c').into(), left).into());
                loaded
                    .cast(U32)
                    .with_constant(Mul, self.pick(&[1, 1_103_515_245]))
                    .with(self.pick(&[Rem, And, Min]), self.size())
            }
            21 => left.cast(self.pick(&[I32, U32, I64])),
            _ => left,
        }
    }

    fn condition(&mut self) -> Condition {
        let depth = self.rng.u32(..2);
        let left = self.index(depth);
        match self.rng.u8(..10) {
            0 => compare(
                self.pick(&[Gt, Ge, Ne, Eq]),
                left,
                self.constant(&[0, 0, 1, 2]),
            ),
            1 => compare(self.pick(&[Lt, Le, Ge, Ne]), left, self.counter()),
            2 => compare(Lt, left.with_constant(Sub, 1).cast(U32), self.size()),
            3 => compare(
                self.pick(&[Gt, Ne, Eq]),
                self.size(),
                self.constant(&[0, 1, 4]),
            ),
            _ => compare(self.pick(&[Lt, Lt, Lt, Lt, Le, Ne]), left, self.size()),
        }
    }

    fn declare(&mut self, value: Expression) -> (usize, Statement) {
        let variable = self.variables.len();
        self.variables.push(value.ty());
        self.indices.push(variable);
        (variable, Statement::Assign(variable, value))
    }

    fn store(&mut self) -> Option<Statement> {
        let (mut base, mut index) = (self.unused.pop()?, self.index(2));
        if self.rng.u8(..12) == 0 {
            base = Pointer::Select((self.condition(), base, self.unused.pop()?).into());
        }
        let kind = self.pick(&[
            Store::Word,
            Store::Word,
            Store::Word,
            Store::Atomic,
            Store::Vector,
        ]);
        if kind == Store::Vector {
            index = index.with(
                Mul,
                if self.rng.bool() {
                    self.constant(&[4])
                } else {
                    self.size()
                },
            );
        }
        Some(Statement::Store(
            kind,
            Pointer::Offset(base.into(), index),
            self.counter().cast(I32),
        ))
    }

    fn nest(&mut self, depth: u32) -> Vec<Statement> {
        let known = self.indices.len();
        let mut body = Vec::new();
        match self.rng.u8(..10) {
            _ if depth == 0 => body.extend(self.store()),
            0..3 => {
                let axis = self.pick(&['x', 'x', 'y']);
                let index = self.thread(axis);
                let (variable, assignment) = self.declare(index);
                let guard = compare(
                    Lt,
                    Expression::Variable(self.variables[variable], variable),
                    self.size(),
                );
                body.extend([
                    assignment,
                    Statement::If(guard, self.nest(depth - 1), Vec::new()),
                ]);
            }
            3 => body.push(Statement::If(
                self.condition(),
                self.nest(depth - 1),
                self.nest(0),
            )),
            4 => {
                let leave = if self.rng.bool() {
                    Condition::Or
                } else {
                    Condition::And
                };
                body.push(Statement::If(
                    leave([self.condition(), self.condition()].into()),
                    vec![Statement::Return],
                    Vec::new(),
                ));
                body.extend(self.nest(depth - 1));
            }
            _ => body.push(self.repetition(depth - 1)),
        }
        // What follows a loop may use its counter.
        if self.rng.bool() {
            body.extend(self.store());
        }
        self.indices.truncate(known);
        body
    }

    fn repetition(&mut self, depth: u32) -> Statement {
        let (ty, bound) = (self.pick(&[I32, I32, I32, U32, I64, U64]), self.size());
        let [zero, one, two] = [0, 1, 2].map(|it| Expression::Constant(I32, it));
        let (by, threads) = (self.constant(&[1, 1, 1, 2, 3, 4]), special("ntid", 'x'));
        let (first, comparison, last, operator, by) = match self.rng.u8(..14) {
            0..3 => (zero, self.pick(&[Lt, Lt, Le, Ne]), bound, Add, by),
            3 | 4 => (self.counter(), Lt, bound, Add, by),
            5 => (zero, self.pick(&[Lt, Le]), self.counter(), Add, by),
            6 => (bound, self.pick(&[Gt, Ge, Ne]), zero, Sub, by),
            7 | 8 => (
                self.thread('x'),
                Lt,
                bound,
                Add,
                threads.with(Mul, special("nctaid", 'x')),
            ),
            9 => (special("tid", 'x'), Lt, bound, Add, threads),
            10 => (
                bound,
                Gt,
                zero,
                self.pick(&[Shr, Div]),
                self.constant(&[1, 2, 2]),
            ),
            11 => (
                one,
                Lt,
                bound,
                Shl,
                if self.rng.bool() {
                    two
                } else {
                    self.constant(&[1])
                },
            ),
            12 => (
                self.size(),
                self.pick(&[Lt, Le]),
                bound,
                Add,
                self.constant(&[1, 5, 1 << 30]),
            ),
            _ => (self.counter(), Lt, bound, Add, self.size()),
        };
        let (variable, start) = self.declare(first.cast(ty));
        let counter = Expression::Variable(ty, variable);
        let mut body = self.nest(depth);
        if self.rng.u8(..8) == 0 {
            let leave = if self.rng.bool() {
                Statement::Break
            } else {
                Statement::Continue
            };
            body.insert(
                self.rng.usize(..=body.len()),
                Statement::If(self.condition(), vec![leave], Vec::new()),
            );
        }
        Statement::Loop(Box::new(Loop {
            start: vec![start],
            condition: compare(comparison, counter.clone(), last),
            step: vec![Statement::Assign(variable, counter.with(operator, by))],
            body,
            tests_first: self.rng.u8(..8) > 0,
            unroll: self.pick(&[None, None, None, Some(1), Some(4)]),
        }))
    }
}
