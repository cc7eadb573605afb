//! Writes what a [`Guess`](super::guess::Guess) only estimates as a formula over the kernel's arguments.

use std::cell::Cell;

use super::formula::{COARSE, Formula, Operation};
use super::guess::Guesses;
use crate::ir::{LoopId, Op, Value};
use crate::values::{Expr, Inputs, Node, Operator};

/// The expressions that may be visited for one formula. Opaque values can chain without end, and share their parts.
const MAX_VISITS: u32 = 400;

/// What an expression changes with.
#[derive(Clone, Copy)]
pub(super) enum Along {
    /// From one thread to the next on this axis.
    Axis(usize),
    /// From one trip to the next.
    Trips(LoopId),
}

/// Makes one formula. Its answers are `None` where data decides, or the formula would be too large.
pub(super) struct Deriver<'a> {
    guesses: &'a Guesses<'a>,
    visits: Cell<u32>,
    /// Whether a slope has led through a quotient or a remainder of an index.
    pub splits_index: Cell<bool>,
}

impl<'a> Deriver<'a> {
    pub fn new(guesses: &'a Guesses<'a>) -> Self {
        Self {
            guesses,
            visits: Cell::new(0),
            splits_index: Cell::new(false),
        }
    }

    fn visit(&self, expr: Expr) -> Option<&'a Node> {
        self.visits.set(self.visits.get() + 1);
        (self.visits.get() <= MAX_VISITS).then(|| self.guesses.values.exprs().node(expr))
    }

    /// The operands of an opaque value, other than those that come round a cycle.
    fn operands(&self, value: Value) -> impl Iterator<Item = Expr> {
        let instruction = &self.guesses.kernel[value];
        let is_computed = !matches!(instruction.op, Op::Access(_) | Op::Warp { .. });
        let earlier = instruction
            .args
            .iter()
            .filter(move |&&arg| is_computed && arg < value);
        earlier.map(|&arg| self.guesses.values.of(arg))
    }

    /// What the first thread holds on the first trip.
    pub fn number(&self, expr: Expr) -> Option<Formula> {
        let (node, guess) = (self.visit(expr)?, self.guesses.of(expr));
        if guess.inputs.meets(Inputs::MEMORY) {
            return None;
        } else if !guess.inputs.meets(Inputs::PARAMS) {
            return Some(Formula::Number(guess.number as f64));
        }
        let binary = |operation, a, b| self.number(a)?.apply(operation, self.number(b)?);
        match *node {
            Node::Param {
                index, offset: 0, ..
            } => Some(Formula::Argument(index)),
            Node::Sum(constant, ref terms) => sum(
                constant as f64,
                (terms.iter()).map(|&(term, times)| self.number(term)?.times(times as f64)),
            ),
            Node::Product(ref factors) => self.product(1.0, factors.iter().copied()),
            Node::Extend(_, a) | Node::Truncate(a) => self.number(a),
            Node::Binary(operator, a, b) => match (operator, self.constant(b)) {
                // A loop that is unrolled makes a fraction of a trip in place of those that it leaves over.
                (Operator::Rem(_), Some(2 | 4 | 8)) | (Operator::And, Some(1 | 3 | 7)) => {
                    Some(Formula::ZERO)
                }
                (Operator::And, Some(mask)) if mask & 1 == 0 => self.number(a),
                (Operator::And | Operator::Min(_), _) => binary(Operation::Min, a, b),
                (Operator::Max(_), _) => binary(Operation::Max, a, b),
                (Operator::Or | Operator::Xor, _) => binary(Operation::Add, a, b),
                (Operator::Rem(_), _) => binary(Operation::Remainder, a, b),
                (Operator::Div(_), _) => binary(Operation::Divide, a, b),
                (Operator::Shl | Operator::Shr(_), _) => self.shifted(self.number(a)?, operator, b),
                (Operator::MulHi(_), _) => self.number(a).filter(|it| *it == Formula::ZERO),
            },
            Node::Equal(a, b) => binary(Operation::Equal, a, b),
            Node::Less(_, a, b) => binary(Operation::Less, a, b),
            Node::Both(a, b) => binary(Operation::Multiply, a, b),
            Node::Not(a) => self.number(a)?.apply(Operation::Equal, Formula::ZERO),
            Node::Select(test, a, b) => self.select(test, [a, b], |it| self.number(it)),
            Node::Opaque(value) if self.guesses.kernel[value].op == Op::Phi => {
                self.number(self.operands(value).next()?)
            }
            _ => None,
        }
    }

    fn product(
        &self,
        coefficient: f64,
        mut factors: impl Iterator<Item = Expr>,
    ) -> Option<Formula> {
        factors.try_fold(Formula::Number(coefficient), |all, factor| {
            all.apply(Operation::Multiply, self.number(factor)?)
        })
    }

    /// How much more the next thread holds, or the next trip.
    pub fn slope(&self, expr: Expr, along: Along) -> Option<Formula> {
        let (node, guess) = (self.visit(expr)?, self.guesses.of(expr));
        match along {
            Along::Axis(axis) if !guess.inputs.meets(Inputs::PARAMS) => {
                return Some(Formula::Number(guess.slopes[axis].into()));
            }
            Along::Trips(of) if !self.guesses.moves_with(expr, of) => return Some(Formula::ZERO),
            _ => {}
        }
        if let Node::Binary(Operator::Div(_) | Operator::Rem(_) | Operator::MulHi(_), a, b) = *node
            && [a, b]
                .iter()
                .any(|&it| self.guesses.of(it).steepness() > 0.0)
        {
            self.splits_index.set(true);
        }
        let slope = |expr| self.slope(expr, along);
        match *node {
            Node::Param { .. } => Some(Formula::ZERO),
            Node::Iteration(_) => Some(Formula::Number(1.0)),
            Node::Sum(_, ref terms) => sum(
                0.0,
                (terms.iter()).map(|&(term, times)| slope(term)?.times(times as f64)),
            ),
            Node::Product(ref factors) => sum(
                0.0,
                (0..factors.len()).map(|at| match slope(factors[at])? {
                    Formula::Number(0.0) => Some(Formula::ZERO),
                    own => {
                        let others = factors[..at].iter().chain(&factors[at + 1..]);
                        own.apply(Operation::Multiply, self.product(1.0, others.copied())?)
                    }
                }),
            ),
            Node::Extend(_, a) | Node::Truncate(a) => slope(a),
            Node::Binary(operator, a, b) => match (operator, slope(a)?) {
                (Operator::Or | Operator::Xor, own) => own.apply(Operation::Add, slope(b)?),
                // The flat side is a bound, a border or a mask.
                (Operator::Min(_) | Operator::Max(_) | Operator::And, Formula::Number(0.0)) => {
                    slope(b)
                }
                (Operator::Min(_) | Operator::Max(_) | Operator::And | Operator::Rem(_), own)
                | (_, own @ Formula::Number(0.0)) => Some(own),
                (Operator::Shl, own) => self.shifted(own, operator, b),
                (Operator::Shr(_), own) => {
                    let divisor = self.shifted(Formula::Number(1.0), Operator::Shl, b)?;
                    own.apply(Operation::SlopeOver, divisor)
                }
                (Operator::Div(_), own) => own.apply(Operation::SlopeOver, self.number(b)?),
                (Operator::MulHi(_), own) => {
                    own.apply(Operation::SlopeOver, Formula::Number(COARSE as f64))
                }
            },
            Node::Select(test, a, b) => self.select(test, [a, b], slope),
            Node::Opaque(value) if matches!(along, Along::Axis(_)) => {
                let mut slopes = self.operands(value).map(slope);
                slopes
                    .find(|it| *it != Some(Formula::ZERO))
                    .unwrap_or(Some(Formula::ZERO))
            }
            _ => None,
        }
    }

    /// Whether a predicate leads to what an unrolled loop leaves over, which is taken to be nothing.
    pub fn is_left_over(&self, predicate: Expr) -> bool {
        let inputs = self.guesses.values.inputs_of(predicate);
        inputs != Inputs::NONE
            && inputs.is_within(Inputs::PARAMS)
            && self.number(predicate) == Some(Formula::ZERO)
    }

    fn constant(&self, expr: Expr) -> Option<i64> {
        self.guesses.values.exprs().as_constant(expr)
    }

    fn shifted(&self, whole: Formula, operator: Operator, by: Expr) -> Option<Formula> {
        let direction = if operator == Operator::Shl { 1.0 } else { -1.0 };
        match self.number(by)?.times(direction)? {
            Formula::Number(bits) => whole.times(bits.exp2()),
            bits => whole.apply(Operation::Shift, bits),
        }
    }

    /// Where arguments alone make the test, a call makes it too. Otherwise one side is for a few threads at a border.
    fn select(
        &self,
        test: Expr,
        [a, b]: [Expr; 2],
        of: impl Fn(Expr) -> Option<Formula>,
    ) -> Option<Formula> {
        if self
            .guesses
            .values
            .inputs_of(test)
            .is_within(Inputs::PARAMS)
            && let Some(test) = self.number(test)
        {
            return test.select(of(a)?, of(b)?);
        }
        let weight = |it| (self.guesses.of(it).steepness(), self.guesses.of(it).number);
        of(if weight(a) >= weight(b) { a } else { b })
    }
}

fn sum(constant: f64, mut terms: impl Iterator<Item = Option<Formula>>) -> Option<Formula> {
    terms.try_fold(Formula::Number(constant), |sum, term| {
        sum.apply(Operation::Add, term?)
    })
}
