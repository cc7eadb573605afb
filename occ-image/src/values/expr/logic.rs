//! Predicates, and choices by them.

use super::node::{Count, Expr, Node, Sign};
use super::store::Exprs;
use crate::ir::Comparison;

/// The truth table of each of the first six tests that a predicate is made of.
const COLUMNS: [u64; 6] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];

impl Exprs {
    pub(in crate::values) fn truth(&mut self, holds: bool) -> Expr {
        self.constant(holds.into(), 1)
    }

    /// The value of a predicate that is a constant.
    pub fn as_truth(&self, predicate: Expr) -> Option<bool> {
        self.as_constant(predicate).map(|number| number != 0)
    }

    pub(in crate::values) fn not(&mut self, a: Expr) -> Expr {
        match *self.node(a) {
            Node::Constant(number) => self.truth(number == 0),
            Node::Not(opposite) => opposite,
            _ => self.intern(Node::Not(a), 1),
        }
    }

    pub(in crate::values) fn both(&mut self, a: Expr, b: Expr) -> Expr {
        let mut tests = Vec::new();
        match (self.as_truth(a), self.as_truth(b)) {
            (Some(true), _) | (_, Some(false)) => return b,
            (_, Some(true)) | (Some(false), _) => return a,
            _ => {}
        }
        match (self.table(a, &mut tests), self.table(b, &mut tests)) {
            (Some(x), Some(y)) if x & y == 0 => self.truth(false),
            (Some(x), Some(y)) if x & y == x => a,
            (Some(x), Some(y)) if x & y == y => b,
            _ => self.intern(Node::Both(a, b), 1),
        }
    }

    pub(in crate::values) fn either(&mut self, a: Expr, b: Expr) -> Expr {
        let (a, b) = (self.not(a), self.not(b));
        let neither = self.both(a, b);
        self.not(neither)
    }

    /// The truth table of a predicate over `tests`, which it extends. `None` if they are too many.
    fn table(&self, predicate: Expr, tests: &mut Vec<Expr>) -> Option<u64> {
        match *self.node(self.kept(predicate)?) {
            Node::Not(a) => Some(!self.table(a, tests)?),
            Node::Both(a, b) => Some(self.table(a, tests)? & self.table(b, tests)?),
            _ => {
                let position = tests.iter().position(|&test| test == predicate);
                tests.extend(position.is_none().then_some(predicate));
                COLUMNS.get(position.unwrap_or(tests.len() - 1)).copied()
            }
        }
    }

    /// The predicates of which this one says that they all hold.
    pub fn conjuncts(&self, predicate: Expr) -> Vec<Expr> {
        let (mut all, mut pending) = (Vec::new(), vec![predicate]);
        while let Some(predicate) = pending.pop() {
            match *self.node(predicate) {
                Node::Both(a, b) => pending.extend([b, a]),
                Node::Constant(-1) => {}
                _ => all.push(predicate),
            }
        }
        all
    }

    /// A predicate as one comparison, if it is one or the opposite of one.
    pub fn as_comparison(&self, predicate: Expr) -> Option<(Comparison, Sign, Expr, Expr)> {
        let (is_opposite, test) = match *self.node(predicate) {
            Node::Not(test) => (true, test),
            _ => (false, predicate),
        };
        match (self.node(test), is_opposite) {
            (&Node::Equal(a, b), false) => Some((Comparison::Eq, Sign::Signed, a, b)),
            (&Node::Equal(a, b), true) => Some((Comparison::Ne, Sign::Signed, a, b)),
            (&Node::Less(sign, a, b), false) => Some((Comparison::Lt, sign, a, b)),
            (&Node::Less(sign, a, b), true) => Some((Comparison::Le, sign, b, a)),
            _ => None,
        }
    }

    pub(in crate::values) fn compare(
        &mut self,
        test: Comparison,
        sign: Sign,
        a: Expr,
        b: Expr,
    ) -> Expr {
        let (holds, is_opposite) = match test {
            Comparison::Eq | Comparison::Ne => (self.equal(a, b), test == Comparison::Ne),
            Comparison::Lt | Comparison::Ge => (self.less(sign, a, b), test == Comparison::Ge),
            Comparison::Gt | Comparison::Le => (self.less(sign, b, a), test == Comparison::Le),
        };
        if is_opposite { self.not(holds) } else { holds }
    }

    pub(in crate::values) fn equal(&mut self, a: Expr, b: Expr) -> Expr {
        let (x, y) = (self.range(a), self.range(b));
        if a == b || x.max < y.min || y.max < x.min {
            return self.truth(a == b);
        }
        if self.as_constant(a).is_some() {
            return self.equal(b, a);
        }
        if self.as_constant(b).is_some()
            && let Some(chosen) = self.over_choice(a, |exprs, arm| exprs.equal(arm, b))
        {
            return chosen;
        }
        self.intern(Node::Equal(a, b), 1)
    }

    pub(super) fn less(&mut self, sign: Sign, a: Expr, b: Expr) -> Expr {
        let (x, y) = (self.read_as(sign, a), self.read_as(sign, b));
        if a == b || x.1 < y.0 || y.1 <= x.0 {
            return self.truth(x.1 < y.0);
        }
        self.intern(Node::Less(sign, a, b), 1)
    }

    pub(in crate::values) fn select(&mut self, predicate: Expr, a: Expr, b: Expr) -> Expr {
        let bits = self.bits(a);
        match *self.node(predicate) {
            _ if a == b => return a,
            Node::Constant(number) => return if number != 0 { a } else { b },
            Node::Not(opposite) => return self.select(opposite, b, a),
            _ if bits == 1 => {
                let opposite = self.not(predicate);
                let (a, b) = (self.both(predicate, a), self.both(opposite, b));
                return self.either(a, b);
            }
            _ => {}
        }
        if self.is_narrowed_division(predicate, a, b) {
            return b;
        }
        // What both sides have stays outside, so that a base or a counter shows.
        let (mut common, others) = (self.terms(a).1, self.terms(b).1);
        common.retain(|term| others.contains(term));
        if common.is_empty() {
            return self.intern(Node::Select(predicate, a, b), bits);
        }
        let common = self.sum(0, &common, bits);
        let (a, b) = (self.sub(a, common), self.sub(b, common));
        let rest = self.select(predicate, a, b);
        self.add(common, rest)
    }

    /// Applies a function to both sides of a choice between constants, as a `bool` in a register is.
    pub(super) fn over_choice(
        &mut self,
        expr: Expr,
        mut function: impl FnMut(&mut Self, Expr) -> Expr,
    ) -> Option<Expr> {
        let Node::Select(predicate, a, b) = *self.node(expr) else {
            return None;
        };
        self.as_constant(a).and(self.as_constant(b))?;
        let (a, b) = (function(self, a), function(self, b));
        Some(self.select(predicate, a, b))
    }

    pub(in crate::values) fn count(&mut self, count: Count) -> Expr {
        let expr = self.intern(Node::Count(count), 64);
        let sides = [count.start, count.step, count.bound];
        let is_known = sides.iter().all(|&side| self.as_constant(side).is_some());
        match is_known
            .then(|| self.evaluate(expr, &mut |_| None))
            .flatten()
        {
            Some(number) => self.constant(number.cast_signed(), 64),
            None => expr,
        }
    }
}
