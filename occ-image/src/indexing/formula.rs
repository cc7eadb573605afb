//! Numbers that the host can work out from a kernel's arguments.

use crate::values::{Expr, Exprs, Node, Operator, Polynomial};

/// A number that never falls when an argument grows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Formula {
    /// A positive number.
    Number(i64),
    /// An integer in a parameter.
    Param {
        /// The parameter's position.
        index: usize,
        /// Bytes into it.
        offset: usize,
    },
    /// Two terms or more.
    Sum(Vec<Formula>),
    /// Two factors or more.
    Product(Vec<Formula>),
    /// A quotient, rounded down.
    Quotient(Box<Formula>, i64),
}

impl Formula {
    /// `None` for 0, and if it subtracts or is made of anything but parameters.
    pub(super) fn of(exprs: &Exprs, terms: &Polynomial) -> Option<Self> {
        let term = |(factors, &times): (&Vec<Expr>, &i64)| {
            (times > 0).then_some(())?;
            let factors = factors.iter().map(|&it| Self::factor(exprs, it));
            let mut factors: Vec<_> = factors.collect::<Option<_>>()?;
            factors.sort_by_key(Self::position);
            if times > 1 || factors.is_empty() {
                factors.push(Self::Number(times));
            }
            Self::joined(factors, Self::Product)
        };
        let mut terms: Vec<_> = terms.iter().map(term).collect::<Option<_>>()?;
        terms.sort_by_key(Self::position);
        Self::joined(terms, Self::Sum)
    }

    fn factor(exprs: &Exprs, expr: Expr) -> Option<Self> {
        let (dividend, divisor) = match *exprs.node(expr) {
            Node::Param { index, offset, .. } => {
                let (index, offset) = (index as usize, offset as usize);
                return Some(Self::Param { index, offset });
            }
            Node::Binary(Operator::Div(_), a, b) => (a, exprs.as_constant(b)?),
            Node::Binary(Operator::Shr(_), a, b) => (
                a,
                1 << exprs.as_constant(b).filter(|it| (0..31).contains(it))?,
            ),
            _ => return None,
        };
        let dividend = Self::of(exprs, &exprs.plain(dividend)?)?;
        (divisor > 0).then(|| Self::Quotient(Box::new(dividend), divisor))
    }

    fn joined(mut parts: Vec<Self>, join: fn(Vec<Self>) -> Self) -> Option<Self> {
        match parts.len() {
            0 | 1 => parts.pop(),
            _ => Some(join(parts)),
        }
    }

    /// Puts parts in the order of the parameters, and numbers last.
    fn position(&self) -> (usize, usize) {
        self.params().first().copied().unwrap_or((usize::MAX, 0))
    }

    /// The position and the offset of each parameter in it.
    pub fn params(&self) -> Vec<(usize, usize)> {
        match self {
            Self::Number(_) => Vec::new(),
            &Self::Param { index, offset } => vec![(index, offset)],
            Self::Sum(parts) | Self::Product(parts) => {
                parts.iter().flat_map(Self::params).collect()
            }
            Self::Quotient(dividend, _) => dividend.params(),
        }
    }
}

/// A predicate `index < bound + constant`, on the first trip of each loop.
pub(super) struct Test {
    /// The terms that have a special register.
    pub index: Polynomial,
    /// Those that have none.
    pub bound: Polynomial,
    pub constant: i64,
    /// Whether it compares 64 bits.
    pub is_wide: bool,
}

impl Test {
    pub fn of(exprs: &Exprs, predicate: Expr) -> Option<Self> {
        let (constant, less, more) = match *exprs.node(predicate) {
            Node::Less(_, less, more) => (0, less, more),
            Node::Not(opposite) => match *exprs.node(opposite) {
                Node::Less(_, more, less) => (1, less, more),
                _ => return None,
            },
            _ => return None,
        };
        let mut slack = exprs.plain(more)?;
        for (factors, times) in exprs.plain(less)? {
            let sum = slack.entry(factors).or_default();
            *sum = sum.checked_sub(times)?;
        }
        let mut test = Self {
            index: Polynomial::new(),
            bound: Polynomial::new(),
            constant: slack.remove(&[][..]).unwrap_or(0).checked_add(constant)?,
            is_wide: exprs.bits(less) > 32,
        };
        let is_trip = |&it: &Expr| matches!(exprs.node(it), Node::Iteration(_));
        let has_register = |&it: &Expr| exprs.mentions(it, |it| matches!(it, Node::Special(_)));
        for (factors, times) in slack {
            if times == 0 || factors.iter().any(is_trip) {
                continue;
            }
            match factors.iter().any(has_register) {
                true => test.index.insert(factors, times.checked_neg()?),
                false => test.bound.insert(factors, times),
            };
        }
        Some(test)
    }
}
