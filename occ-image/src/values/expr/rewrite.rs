//! Puts expressions in the place of leaves.

use super::node::{Count, Expr, Node, Sign};
use super::store::Exprs;
use crate::ir::BlockId;

impl Exprs {
    /// Replaces the leaves for which `with` has an answer, among those that get their values in
    /// the block `from` or later. `None` if the result would be too large.
    pub(in crate::values) fn replace(
        &mut self,
        expr: Expr,
        from: BlockId,
        with: &dyn Fn(&Node) -> Option<Expr>,
    ) -> Option<Expr> {
        if self.is_known_before(expr, from) {
            return Some(expr);
        }
        let bits = self.bits(self.kept(expr)?);
        let new = |exprs: &mut Self, operand| exprs.replace(operand, from, with);
        let pair = |exprs: &mut Self, a, b| Some((new(exprs, a)?, new(exprs, b)?));
        let replaced = match self.node(expr).clone() {
            Node::Sum(constant, mut terms) => {
                for (term, _) in &mut terms {
                    *term = new(self, *term)?;
                }
                self.sum(constant, &terms, bits)
            }
            Node::Product(factors) => {
                let mut product = self.constant(1, bits);
                for factor in factors {
                    let factor = new(self, factor)?;
                    product = self.mul(product, factor);
                }
                product
            }
            Node::Extend(sign, a) => new(self, a).map(|a| self.resize(sign, a, bits))?,
            Node::Truncate(a) => new(self, a).map(|a| self.resize(Sign::Signed, a, bits))?,
            Node::Not(a) => new(self, a).map(|a| self.not(a))?,
            Node::Binary(op, a, b) => pair(self, a, b).map(|(a, b)| self.binary(op, a, b))?,
            Node::Equal(a, b) => pair(self, a, b).map(|(a, b)| self.equal(a, b))?,
            Node::Less(sign, a, b) => pair(self, a, b).map(|(a, b)| self.less(sign, a, b))?,
            Node::Both(a, b) => pair(self, a, b).map(|(a, b)| self.both(a, b))?,
            Node::Select(predicate, a, b) => {
                let (predicate, (a, b)) = (new(self, predicate)?, pair(self, a, b)?);
                self.select(predicate, a, b)
            }
            Node::Count(count) => {
                let (start, step) = pair(self, count.start, count.step)?;
                let bound = new(self, count.bound)?;
                self.count(Count {
                    start,
                    step,
                    bound,
                    ..count
                })
            }
            leaf => with(&leaf).unwrap_or(expr),
        };
        self.kept(replaced)
    }
}
