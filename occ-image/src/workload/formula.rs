//! Arithmetic on a kernel's integer arguments, kept so that each call can fill them in.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

/// No formula has more nodes. That bounds what a call spends on one.
const MAX_SIZE: u32 = 32;
/// A quotient by this or more is the same for most neighbouring threads.
pub(super) const COARSE: i64 = 8;

/// A number that depends on arguments. Its arithmetic is that of real numbers, so it changes smoothly with them.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Formula {
    Number(f64),
    /// The parameter at this position.
    Argument(u32),
    /// A formula that is neither this nor a number, times a scale, plus an offset.
    Linear(Arc<Formula>, f64, f64),
    Binary(Operation, Arc<[Formula; 2]>),
    /// The second if the first is not 0, and otherwise the third.
    Select(Arc<[Formula; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Add,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    /// 2 to the power of the second, times the first.
    Shift,
    /// 1 or 0.
    Equal,
    Less,
    /// The slope of a quotient, from its dividend's slope and its divisor.
    SlopeOver,
}

impl Operation {
    #[inline]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Multiply => a * b,
            Self::Divide | Self::Remainder | Self::SlopeOver if b == 0.0 => 0.0,
            Self::SlopeOver if b >= COARSE as f64 && a.abs() < b => 0.0,
            Self::Divide | Self::SlopeOver => a / b,
            Self::Remainder => a % b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Shift => a * b.clamp(-64.0, 64.0).exp2(),
            Self::Equal => f64::from(a == b),
            Self::Less => f64::from(a < b),
        }
    }
}

impl Formula {
    pub const ZERO: Self = Self::Number(0.0);

    /// `None` if that is too large. Numbers are gathered, so that one stride mostly has one formula.
    pub fn apply(self, operation: Operation, other: Self) -> Option<Self> {
        use Operation::{Add, Divide, Multiply, Remainder, Shift, SlopeOver};
        let ((a, a_scale, a_offset), (b, b_scale, b_offset)) = (self.parts(), other.parts());
        let binary = |a: &Self, b: &Self| Self::Binary(operation, Arc::new([a.clone(), b.clone()]));
        let formula = match (operation, a, b) {
            (_, None, None) => Self::Number(operation.apply(a_offset, b_offset)),
            (Add, Some(it), None) | (Add, None, Some(it)) => {
                it.linear(a_scale + b_scale, a_offset + b_offset)
            }
            (Add, Some(a), Some(b)) if a == b => a.linear(a_scale + b_scale, a_offset + b_offset),
            (Multiply, Some(a), None) => a.linear(a_scale * b_offset, a_offset * b_offset),
            (Multiply, None, Some(b)) => b.linear(b_scale * a_offset, a_offset * b_offset),
            (Multiply, Some(a), Some(b)) if (a_offset, b_offset) == (0.0, 0.0) => {
                binary(a, b).linear(a_scale * b_scale, 0.0)
            }
            (Divide, Some(a), None) if b_offset != 0.0 => {
                a.linear(a_scale / b_offset, a_offset / b_offset)
            }
            (Divide | Remainder | Shift | SlopeOver, None, _) if a_offset == 0.0 => Self::ZERO,
            _ => binary(&self, &other),
        };
        formula.if_small()
    }

    /// As those of [`Self::Linear`].
    fn parts(&self) -> (Option<&Self>, f64, f64) {
        match *self {
            Self::Number(number) => (None, 0.0, number),
            Self::Linear(ref inner, scale, offset) => (Some(inner), scale, offset),
            _ => (Some(self), 1.0, 0.0),
        }
    }

    fn linear(&self, scale: f64, offset: f64) -> Self {
        match (scale, offset) {
            (0.0, _) => Self::Number(offset),
            (1.0, 0.0) => self.clone(),
            _ => Self::Linear(Arc::new(self.clone()), scale, offset),
        }
    }

    pub fn times(self, factor: f64) -> Option<Self> {
        self.apply(Operation::Multiply, Self::Number(factor))
    }

    pub fn select(self, then: Self, otherwise: Self) -> Option<Self> {
        match self {
            _ if then == otherwise => Some(then),
            Self::Number(0.0) => Some(otherwise),
            Self::Number(_) => Some(then),
            _ => Self::Select(Arc::new([self, then, otherwise])).if_small(),
        }
    }

    fn if_small(self) -> Option<Self> {
        let mut size = 0;
        self.each_node(&mut |_| size += 1);
        (size <= MAX_SIZE).then_some(self)
    }

    pub fn each_node(&self, visit: &mut dyn FnMut(&Self)) {
        visit(self);
        let operands: &[Self] = match self {
            Self::Linear(inner, ..) => std::slice::from_ref(inner),
            Self::Binary(_, operands) => &**operands,
            Self::Select(operands) => &**operands,
            _ => &[],
        };
        operands.iter().for_each(|it| it.each_node(visit));
    }

    /// `None` if it needs an argument that is not known.
    pub fn evaluate(&self, argument: &impl Fn(u32) -> Option<f64>) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Argument(position) => argument(*position),
            Self::Linear(inner, scale, offset) => Some(inner.evaluate(argument)? * scale + offset),
            Self::Binary(operation, operands) => {
                let [a, b] = &**operands;
                Some(operation.apply(a.evaluate(argument)?, b.evaluate(argument)?))
            }
            Self::Select(operands) => {
                let [test, then, otherwise] = &**operands;
                let holds = test.evaluate(argument)? != 0.0;
                if holds { then } else { otherwise }.evaluate(argument)
            }
        }
    }
}

impl Display for Formula {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Argument(position) => write!(f, "p{position}"),
            Self::Linear(inner, scale, 0.0) => write!(f, "{scale} * {inner}"),
            Self::Linear(inner, scale, offset) => write!(f, "({scale} * {inner} + {offset})"),
            Self::Binary(operation, operands) => {
                let [a, b] = &**operands;
                match operation {
                    Operation::Add => write!(f, "({a} + {b})"),
                    Operation::Multiply => write!(f, "{a} * {b}"),
                    _ => write!(f, "{operation:?}({a}, {b})"),
                }
            }
            Self::Select(operands) => {
                let [test, then, otherwise] = &**operands;
                write!(f, "({test} ? {then} : {otherwise})")
            }
        }
    }
}
