//! What an offset would be for one thread if its sums and products did not wrap.

use crate::values::{Expr, Exprs, Node, Sign};

/// A greater constant factor is taken to belong to a hash, which is meant to wrap.
const MAX_PITCH: u64 = 1 << 24;

pub(super) type Leaves<'a> = &'a dyn Fn(&Node) -> Option<u64>;

/// Whatever is no sum, product or change of width is read as signed, so an unsigned step back stays one.
pub(super) fn value(exprs: &Exprs, expr: Expr, leaves: Leaves<'_>) -> Option<i128> {
    match *exprs.node(expr) {
        Node::Extend(_, inner) | Node::Truncate(inner) if is_arithmetic(exprs, inner) => {
            value(exprs, inner, leaves)
        }
        Node::Extend(sign, inner) => {
            Some(sign.read(bits(exprs, inner, leaves)?, exprs.bits(inner)))
        }
        Node::Sum(constant, ref terms) => {
            terms
                .iter()
                .try_fold(constant.into(), |sum: i128, &(term, times)| {
                    sum.checked_add(value(exprs, term, leaves)?.checked_mul(times.into())?)
                })
        }
        Node::Product(ref factors) => (factors.iter()).try_fold(1, |all: i128, &it| {
            all.checked_mul(value(exprs, it, leaves)?)
        }),
        _ => Some(Sign::Signed.read(bits(exprs, expr, leaves)?, exprs.bits(expr))),
    }
}

fn bits(exprs: &Exprs, expr: Expr, leaves: Leaves<'_>) -> Option<i64> {
    exprs
        .evaluate(expr, &mut |leaf| leaves(leaf))
        .map(u64::cast_signed)
}

fn is_arithmetic(exprs: &Exprs, expr: Expr) -> bool {
    matches!(exprs.node(expr), Node::Sum(..) | Node::Product(_))
}

/// A term of a 32-bit sum, with its coefficient.
#[derive(Clone, Copy)]
pub(super) struct Product(Expr, i64);

/// A 32-bit product in an index that does not fit the type as which the index is read.
pub(super) fn overflow(exprs: &Exprs, expr: Expr, leaves: Leaves<'_>) -> Option<Product> {
    match *exprs.node(expr) {
        Node::Sum(_, ref terms) => terms.iter().find_map(|it| overflow(exprs, it.0, leaves)),
        Node::Product(ref factors) => factors.iter().find_map(|&it| overflow(exprs, it, leaves)),
        Node::Extend(sign, index) if exprs.bits(index) == 32 => {
            let most = i128::from(if sign == Sign::Signed {
                i32::MAX.cast_unsigned()
            } else {
                u32::MAX
            });
            let terms = match exprs.node(index) {
                Node::Sum(_, terms) => terms,
                _ => &[(index, 1)][..],
            };
            let is_meant = terms.iter().any(|it| it.1.unsigned_abs() > MAX_PITCH);
            (!is_meant && value(exprs, index, leaves)? > most).then_some(())?;
            terms.iter().find_map(|&(term, times)| {
                let is_product = times > 1 || matches!(exprs.node(term), Node::Product(_));
                (is_product && value(exprs, term, leaves)?.checked_mul(times.into())? > most)
                    .then_some(Product(term, times))
            })
        }
        _ => None,
    }
}

impl Product {
    /// Its factors, as in `65536 * 69631`.
    pub fn show(self, exprs: &Exprs, leaves: Leaves<'_>) -> Option<String> {
        let factors = match exprs.node(self.0) {
            Node::Product(factors) => factors,
            _ => &[self.0][..],
        };
        let constant = (self.1 != 1).then_some(Some(self.1.into()));
        let numbers = constant
            .into_iter()
            .chain(factors.iter().map(|&it| value(exprs, it, leaves)));
        let shown: Option<Vec<_>> = numbers.map(|it| Some(it?.to_string())).collect();
        Some(shown?.join(" * "))
    }
}
