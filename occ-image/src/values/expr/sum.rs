//! Polynomials, and changes of width.

use super::node::{Expr, Node, Sign, wrap};
use super::range::Range;
use super::store::{Exprs, MAX_TERMS};
use crate::ir::BlockId;

/// A longer product is not multiplied out.
const MAX_FACTORS: usize = 8;

/// A constant, and terms with their coefficients.
pub(in crate::values) type Terms = (i64, Vec<(Expr, i64)>);

impl Exprs {
    /// An expression as a constant, and terms with their coefficients. This is exact.
    pub fn terms(&self, expr: Expr) -> Terms {
        match *self.node(expr) {
            Node::Constant(constant) => (constant, Vec::new()),
            Node::Sum(constant, ref terms) => (constant, terms.clone()),
            _ => (0, vec![(expr, 1)]),
        }
    }

    /// A constant, plus any expressions of this width times their coefficients.
    pub(in crate::values) fn sum(
        &mut self,
        mut constant: i64,
        parts: &[(Expr, i64)],
        bits: u8,
    ) -> Expr {
        let mut terms: Vec<(Expr, i64)> = Vec::with_capacity(parts.len());
        let mut add = |term: Expr, coefficient: i64| {
            let mut at = terms.len();
            while at > 0 && terms[at - 1].0.0 > term.0 {
                at -= 1;
            }
            match at > 0 && terms[at - 1].0.0 == term.0 {
                true => terms[at - 1].1 = wrap(terms[at - 1].1.wrapping_add(coefficient), bits),
                false => terms.insert(at, (term, wrap(coefficient, bits))),
            }
        };
        for &(part, times) in parts {
            let (own, inner) = match *self.node(part) {
                Node::Constant(own) => (own, &[][..]),
                Node::Sum(own, ref inner) => (own, &inner[..]),
                _ => (0, &[(part, 1)][..]),
            };
            constant = constant.wrapping_add(own.wrapping_mul(times));
            for &(term, coefficient) in inner {
                add(term, coefficient.wrapping_mul(times));
            }
        }
        terms.retain(|term| term.1 != 0);
        match (wrap(constant, bits), &terms[..]) {
            (constant, []) => self.constant(constant, bits),
            (0, &[(term, 1)]) => term,
            (constant, _) => self.intern(Node::Sum(constant, terms), bits),
        }
    }

    pub(in crate::values) fn add(&mut self, a: Expr, b: Expr) -> Expr {
        self.sum(0, &[(a, 1), (b, 1)], self.bits(a))
    }

    pub(in crate::values) fn sub(&mut self, a: Expr, b: Expr) -> Expr {
        self.sum(0, &[(a, 1), (b, -1)], self.bits(a))
    }

    pub(in crate::values) fn offset(&mut self, a: Expr, constant: i64) -> Expr {
        if constant == 0 {
            return a;
        }
        self.sum(constant, &[(a, 1)], self.bits(a))
    }

    pub(in crate::values) fn scale(&mut self, a: Expr, times: i64) -> Expr {
        self.sum(0, &[(a, times)], self.bits(a))
    }

    pub(in crate::values) fn mul(&mut self, a: Expr, b: Expr) -> Expr {
        match (self.as_constant(a), self.as_constant(b)) {
            (_, Some(times)) => return self.scale(a, times),
            (Some(times), _) => return self.scale(b, times),
            _ => {}
        }
        let ((a_constant, a_terms), (b_constant, b_terms)) = (self.terms(a), self.terms(b));
        if a_terms.len() * b_terms.len() > MAX_TERMS / 2 {
            return self.product(a, b);
        }
        let mut parts = vec![(a, b_constant), (b, a_constant)];
        for &(x, p) in &a_terms {
            for &(y, q) in &b_terms {
                parts.push((self.product(x, y), p.wrapping_mul(q)));
            }
        }
        let counted_twice = a_constant.wrapping_mul(b_constant);
        self.sum(counted_twice.wrapping_neg(), &parts, self.bits(a))
    }

    fn product(&mut self, a: Expr, b: Expr) -> Expr {
        let mut factors = Vec::new();
        for side in [a, b] {
            match self.node(side) {
                Node::Product(own) if own.len() < MAX_FACTORS => factors.extend_from_slice(own),
                _ => factors.push(side),
            }
        }
        factors.sort_unstable();
        self.intern(Node::Product(factors), self.bits(a))
    }

    /// Cuts an expression to a width, or extends it.
    pub(in crate::values) fn resize(&mut self, sign: Sign, expr: Expr, bits: u8) -> Expr {
        let own = self.bits(expr);
        if own == bits {
            return expr;
        }
        if let Some(number) = self.as_constant(expr) {
            return self.constant(sign.read(number, own) as i64, bits);
        }
        let each = |exprs: &mut Self, arm| exprs.resize(sign, arm, bits);
        if let Some(chosen) = self.over_choice(expr, each) {
            return chosen;
        }
        let range = self.range(expr);
        let keeps_number = sign == Sign::Signed || range.min >= 0;
        let distributes = bits < own || keeps_number && range != Range::full(own);
        match self.node(expr).clone() {
            Node::Sum(constant, mut terms) if distributes => {
                for (term, _) in &mut terms {
                    *term = self.resize(Sign::Signed, *term, bits);
                }
                self.sum(constant, &terms, bits)
            }
            Node::Product(factors) if distributes => {
                let one = self.constant(1, bits);
                factors.into_iter().fold(one, |all, factor| {
                    let factor = self.resize(Sign::Signed, factor, bits);
                    self.mul(all, factor)
                })
            }
            Node::Extend(inner, narrower) if bits < own || keeps_number => {
                self.resize(inner, narrower, bits)
            }
            Node::Truncate(wider) if bits < own || keeps_number && self.range(wider).fits(own) => {
                self.resize(Sign::Signed, wider, bits)
            }
            Node::Param { index, offset, .. } if bits < own => self.param(index, offset, bits / 8),
            _ if bits < own => self.intern(Node::Truncate(expr), bits),
            _ if range.min >= 0 => self.intern(Node::Extend(Sign::Unsigned, expr), bits),
            _ => self.intern(Node::Extend(sign, expr), bits),
        }
    }

    pub(in crate::values) fn param(&mut self, index: u32, offset: u32, size: u8) -> Expr {
        let node = Node::Param {
            index,
            offset,
            size,
        };
        self.leaf(node, 8 * size, Range::full(8 * size), 0, BlockId(0))
    }
}
