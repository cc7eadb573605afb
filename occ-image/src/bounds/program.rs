//! Claims in the form in which a call decides them: flat lists that are evaluated on demand, with no allocation.

use std::ops::Range;

use super::accesses::capacity;
use super::atoms::{Lent, ones};
use super::interface::Call;
use super::leaves::Arguments;
use crate::values::{Expr, Exprs, Sign};

/// A program has no more values or tests. A smaller one is given less of the stack.
pub(super) const MAX_VALUES: usize = 2048;
pub(super) const MAX_TESTS: usize = 16_384;

/// A value that is too large or that is not defined. No test that needs it holds.
const UNKNOWN: i64 = i64::MIN;

/// A constant, and the terms at these positions.
#[derive(Clone, Debug)]
pub(super) struct Sum(pub i128, pub Range<u32>);

/// A uniform atom, or a product of them. Numbers of 16 bits are positions of values.
#[derive(Clone, Debug)]
pub(super) enum Value {
    Number {
        position: usize,
        sign: Sign,
        bits: u8,
    },
    BlockSize(u8),
    GridSize(u8),
    SmemSize,
    Capacity {
        of: Lent,
        align: u32,
        bytes: u32,
    },
    Misalignment {
        buffer: usize,
        align: u32,
    },
    Bits(Expr, Sign),
    Sum(Sum),
    Product(u16, u16),
    Quotient(u16, u16),
    Least(u16, u16),
    Greatest(u16, u16),
    Power(u16),
    Ones(u16),
}

#[derive(Clone, Debug)]
pub(super) enum Test {
    /// The positions of its parts in [`Program::parts`].
    All(Range<u32>),
    Any(Range<u32>),
    Natural(Sum),
    Is(Expr, bool),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Program {
    pub values: Vec<Value>,
    pub terms: Vec<(u16, i64)>,
    pub tests: Vec<Test>,
    pub parts: Vec<u16>,
}

/// A program with one call's numbers.
pub(super) struct Evaluation<'a> {
    program: &'a Program,
    exprs: &'a Exprs,
    arguments: &'a Arguments,
    call: &'a Call<'a>,
    values: &'a mut [Option<i64>],
    tests: &'a mut [Option<bool>],
}

impl Program {
    pub fn evaluate<T>(
        &self,
        exprs: &Exprs,
        arguments: &Arguments,
        call: &Call<'_>,
        ask: impl FnOnce(&mut Evaluation<'_>) -> T,
    ) -> T {
        let program = self;
        let run = |values: &mut [Option<i64>], tests: &mut [Option<bool>]| {
            ask(&mut Evaluation {
                program,
                exprs,
                arguments,
                call,
                values,
                tests,
            })
        };
        match (self.values.len(), self.tests.len()) {
            (..=32, ..=128) => with_room::<32, 128, T>(run),
            (..=128, ..=1024) => with_room::<128, 1024, T>(run),
            _ => with_room::<MAX_VALUES, MAX_TESTS, T>(run),
        }
    }
}

/// It has a frame of its own, so that a small program does not pay for a large one's.
#[inline(never)]
fn with_room<const VALUES: usize, const TESTS: usize, T>(
    run: impl FnOnce(&mut [Option<i64>], &mut [Option<bool>]) -> T,
) -> T {
    run(&mut [None; VALUES], &mut [None; TESTS])
}

impl Evaluation<'_> {
    #[inline]
    pub fn holds(&mut self, test: u16) -> bool {
        match self.tests[usize::from(test)] {
            Some(known) => known,
            None => self.decide(test),
        }
    }

    fn decide(&mut self, test: u16) -> bool {
        let program = self.program;
        let parts =
            |range: &Range<u32>| program.parts[range.start as usize..range.end as usize].iter();
        let holds = match &program.tests[usize::from(test)] {
            Test::All(range) => parts(range).all(|&it| self.holds(it)),
            Test::Any(range) => parts(range).any(|&it| self.holds(it)),
            Test::Natural(sum) => self.sum(sum).is_some_and(|it| it >= 0),
            &Test::Is(predicate, value) => self.bits(predicate) == Some(value.into()),
        };
        self.tests[usize::from(test)] = Some(holds);
        holds
    }

    fn bits(&self, expr: Expr) -> Option<u64> {
        self.exprs
            .evaluate(expr, &mut |leaf| self.arguments.value(leaf, self.call))
    }

    #[inline]
    fn sum(&mut self, Sum(constant, range): &Sum) -> Option<i128> {
        let terms = &self.program.terms[range.start as usize..range.end as usize];
        terms.iter().try_fold(*constant, |sum, &(value, times)| {
            sum.checked_add(i128::from(self.value(value)?) * i128::from(times))
        })
    }

    #[inline]
    fn value(&mut self, position: u16) -> Option<i64> {
        let number = self.values[usize::from(position)].unwrap_or_else(|| self.remember(position));
        (number != UNKNOWN).then_some(number)
    }

    fn remember(&mut self, position: u16) -> i64 {
        let number = self
            .compute(&self.program.values[usize::from(position)])
            .unwrap_or(UNKNOWN);
        self.values[usize::from(position)] = Some(number);
        number
    }

    #[inline]
    fn compute(&mut self, value: &Value) -> Option<i64> {
        let call = self.call;
        Some(match *value {
            Value::Number {
                position,
                sign,
                bits,
            } => sign
                .read(call.numbers[position].cast_signed(), bits)
                .try_into()
                .ok()?,
            Value::BlockSize(axis) => call.block[usize::from(axis)].into(),
            Value::GridSize(axis) => call.grid[usize::from(axis)].into(),
            Value::SmemSize => call.smem.into(),
            Value::Capacity { of, align, bytes } => {
                capacity(size(of, call), align, bytes).try_into().ok()?
            }
            Value::Misalignment { buffer, align } => {
                (call.buffers[buffer].address & u64::from(align - 1)).cast_signed()
            }
            Value::Bits(expr, sign) => {
                let whole = sign.read(self.bits(expr)?.cast_signed(), self.exprs.bits(expr));
                (whole >> self.exprs.trailing_zeros(expr)).try_into().ok()?
            }
            Value::Sum(ref sum) => self.sum(sum)?.try_into().ok()?,
            Value::Product(a, b) => self.value(a)?.checked_mul(self.value(b)?)?,
            Value::Quotient(a, b) => self.value(a)?.div_euclid(self.value(b)?.max(1)),
            Value::Least(a, b) => self.value(a)?.min(self.value(b)?),
            Value::Greatest(a, b) => self.value(a)?.max(self.value(b)?),
            Value::Power(exponent) => {
                1 << Some(self.value(exponent)?.max(0)).filter(|&it| it < 63)?
            }
            Value::Ones(of) => ones(self.value(of)?.into()) as i64,
        })
    }
}

/// How many bytes some memory has in a call.
#[inline]
pub(super) fn size(of: Lent, call: &Call<'_>) -> u64 {
    match of {
        Lent::Buffer(buffer) if call.buffers[buffer].address == 0 => 0,
        Lent::Buffer(buffer) => call.buffers[buffer].bytes,
        Lent::DynamicShared => call.smem.into(),
    }
}
