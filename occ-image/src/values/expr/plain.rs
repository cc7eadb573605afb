//! An expression as its author meant it: with no widths, so that nothing wraps.

use std::collections::BTreeMap;

use super::node::{Expr, Node};
use super::store::Exprs;

const MAX_MONOMIALS: usize = 64;

/// A sum of products, each with its coefficient. The constant is the product of nothing.
///
/// The factors of a product are in order. None is a constant, a sum, a product or a change of width.
pub type Polynomial = BTreeMap<Vec<Expr>, i64>;

impl Exprs {
    /// What an expression equals where none of its arithmetic wraps and no index is negative.
    /// `None` if that has too many terms.
    pub fn plain(&self, expr: Expr) -> Option<Polynomial> {
        let mut all = Polynomial::new();
        match *self.node(expr) {
            Node::Extend(_, inner) | Node::Truncate(inner) => return self.plain(inner),
            Node::Constant(constant) => add(&mut all, Vec::new(), constant),
            Node::Sum(constant, ref terms) => {
                add(&mut all, Vec::new(), constant);
                for &(term, times) in terms {
                    for (factors, coefficient) in self.plain(term)? {
                        add(&mut all, factors, coefficient.wrapping_mul(times));
                    }
                }
            }
            Node::Product(ref factors) => {
                add(&mut all, Vec::new(), 1);
                for &factor in factors {
                    let (so_far, factor) = (std::mem::take(&mut all), self.plain(factor)?);
                    (so_far.len() * factor.len() <= MAX_MONOMIALS).then_some(())?;
                    for (a, p) in &so_far {
                        for (b, q) in &factor {
                            add(&mut all, [&a[..], b].concat(), p.wrapping_mul(*q));
                        }
                    }
                }
            }
            _ => add(&mut all, vec![expr], 1),
        }
        all.retain(|_, coefficient| *coefficient != 0);
        (all.len() <= MAX_MONOMIALS).then_some(all)
    }
}

fn add(all: &mut Polynomial, mut factors: Vec<Expr>, coefficient: i64) {
    factors.sort_unstable();
    let sum = all.entry(factors).or_default();
    *sum = sum.wrapping_add(coefficient);
}
