//! What an expression is made of.

use crate::ir::{Comparison, LoopId, ObjectId, Special, Value};
use crate::ptx::Space;

/// An expression. It has a width in bits, which is 1 for a predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Expr(pub(super) u32);

impl Expr {
    /// Its position among the expressions of its analysis.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// How bits are read as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    /// From 0 up.
    Unsigned,
    /// As two's complement.
    Signed,
}

/// The top of an expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A number, extended by its sign. So a true predicate is -1.
    Constant(i64),
    /// A special register that [is fixed](Special::is_fixed).
    Special(Special),
    /// Bytes of one of the entry's parameters.
    Param {
        /// The parameter's position.
        index: u32,
        /// Bytes into it.
        offset: u32,
        /// How many bytes.
        size: u8,
    },
    /// The address of a variable, in its own state space.
    Address(ObjectId),
    /// What is added to an address of this space to make it generic.
    Window(Space),
    /// How often the thread has gone back to the loop's header since it last entered the loop.
    /// It has 64 bits, and keeps its last value after the loop.
    Iteration(LoopId),
    /// What an instruction gave when the thread last ran it.
    Opaque(Value),
    /// A constant, plus terms times their coefficients. No term is a sum or a constant.
    Sum(i64, Vec<(Expr, i64)>),
    /// A product of two factors or more.
    Product(Vec<Expr>),
    /// A narrower expression, extended.
    Extend(Sign, Expr),
    /// The low bits of a wider expression.
    Truncate(Expr),
    /// Other arithmetic.
    Binary(Operator, Expr, Expr),
    /// Whether two are equal.
    Equal(Expr, Expr),
    /// Whether the first is less than the second.
    Less(Sign, Expr, Expr),
    /// The opposite of a predicate.
    Not(Expr),
    /// Whether both predicates hold. If one is false, the other need have no value.
    Both(Expr, Expr),
    /// The second if the first holds, and otherwise the third. The other need have no value.
    Select(Expr, Expr, Expr),
    /// How often a counter passes a test. It has 64 bits.
    Count(Count),
}

/// Arithmetic that is no polynomial. The amount of a shift is unsigned, and may have any width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "these are PTX's own names")]
pub enum Operator {
    MulHi(Sign),
    Div(Sign),
    Rem(Sign),
    Min(Sign),
    Max(Sign),
    And,
    Or,
    Xor,
    Shl,
    Shr(Sign),
}

/// The least `k` for which `start + k * step` fails a test against `bound`.
///
/// It cannot be evaluated for numbers with which the counter would wrap before it fails an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Count {
    /// The first value that is tested.
    pub start: Expr,
    /// What is added to it each time.
    pub step: Expr,
    /// What it is compared with.
    pub bound: Expr,
    /// The test, with the counter on its left.
    pub test: Comparison,
    /// How the test reads its sides.
    pub sign: Sign,
    /// How the counter is extended, if it is narrower than the bound.
    pub extension: Option<Sign>,
}

impl Node {
    /// Visits the expressions that it is made of.
    pub fn each_operand(&self, mut visit: impl FnMut(Expr)) {
        match *self {
            Self::Sum(_, ref terms) => terms.iter().for_each(|term| visit(term.0)),
            Self::Product(ref factors) => factors.iter().for_each(|factor| visit(*factor)),
            Self::Extend(_, a) | Self::Truncate(a) | Self::Not(a) => visit(a),
            Self::Binary(_, a, b) | Self::Equal(a, b) | Self::Less(_, a, b) | Self::Both(a, b) => {
                visit(a);
                visit(b);
            }
            Self::Select(a, b, c) => [a, b, c].into_iter().for_each(visit),
            Self::Count(count) => [count.start, count.step, count.bound]
                .into_iter()
                .for_each(visit),
            _ => {}
        }
    }
}

/// The width of a value of this many bytes.
pub(in crate::values) fn bits_of(size: u8) -> u8 {
    match size {
        0 => 1,
        1..8 => 8 * size,
        _ => 64,
    }
}

/// Cuts a number to a width, and extends it by its sign.
#[inline(always)]
pub(super) fn wrap(number: i64, bits: u8) -> i64 {
    number << (64 - bits) >> (64 - bits)
}

impl Sign {
    /// Reads the low bits of a number.
    pub fn read(self, number: i64, bits: u8) -> i128 {
        match self {
            Self::Signed => wrap(number, bits).into(),
            Self::Unsigned => (number.cast_unsigned() & u64::MAX >> (64 - bits)).into(),
        }
    }
}
