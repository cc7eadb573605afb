//! Computes an expression, given numbers for its leaves.

use super::node::{Count, Expr, Node, Operator, Sign, wrap};
use super::store::Exprs;
use crate::ir::Comparison;

/// A number, and its width.
type Number = (i64, u8);

impl Exprs {
    /// The bits of an expression. `leaves` gives those of a leaf, of which it may give too many.
    ///
    /// `None` if a leaf that is needed has no value, or for a division by 0 or a [`Count`] that wraps.
    pub fn evaluate(
        &self,
        expr: Expr,
        leaves: &mut dyn FnMut(&Node) -> Option<u64>,
    ) -> Option<u64> {
        let number = self.number(expr, leaves)?;
        Some(Sign::Unsigned.read(number, self.bits(expr)) as u64)
    }

    fn number(&self, expr: Expr, leaves: &mut dyn FnMut(&Node) -> Option<u64>) -> Option<i64> {
        let mut of = |operand| self.number(operand, leaves);
        let number = match *self.node(expr) {
            Node::Constant(number) => number,
            Node::Sum(constant, ref terms) => {
                terms.iter().try_fold(constant, |sum, &(term, times)| {
                    Some(sum.wrapping_add(of(term)?.wrapping_mul(times)))
                })?
            }
            Node::Product(ref factors) => (factors.iter())
                .try_fold(1_i64, |product, &factor| {
                    Some(product.wrapping_mul(of(factor)?))
                })?,
            Node::Extend(sign, a) => sign.read(of(a)?, self.bits(a)) as i64,
            Node::Truncate(a) => of(a)?,
            Node::Binary(operator, a, b) => {
                apply(operator, (of(a)?, self.bits(a)), (of(b)?, self.bits(b)))?
            }
            Node::Equal(a, b) => (of(a)? == of(b)?).into(),
            Node::Less(sign, a, b) => {
                (sign.read(of(a)?, self.bits(a)) < sign.read(of(b)?, self.bits(b))).into()
            }
            Node::Not(a) => !of(a)?,
            Node::Both(a, b) => match (of(a), of(b)) {
                (Some(0), _) | (_, Some(0)) => 0,
                (a, b) => a? & b?,
            },
            Node::Select(predicate, a, b) => {
                let chosen = if of(predicate)? != 0 { a } else { b };
                of(chosen)?
            }
            Node::Count(count) => {
                let start = (of(count.start)?, self.bits(count.start));
                let bound = (of(count.bound)?, self.bits(count.bound));
                passes(&count, start, of(count.step)?.into(), bound)?
                    .try_into()
                    .ok()?
            }
            ref leaf => leaves(leaf)?.cast_signed(),
        };
        Some(wrap(number, self.bits(expr)))
    }
}

pub(super) fn apply(operator: Operator, (a, bits): Number, (b, b_bits): Number) -> Option<i64> {
    let read = |sign: Sign| (sign.read(a, bits), sign.read(b, b_bits));
    let amount = Sign::Unsigned.read(b, b_bits).min(64);
    Some(match operator {
        Operator::MulHi(sign) => read(sign).0.wrapping_mul(read(sign).1) >> bits,
        Operator::Div(sign) => read(sign).0.checked_div(read(sign).1)?,
        Operator::Rem(sign) => read(sign).0.checked_rem(read(sign).1)?,
        Operator::Min(sign) => read(sign).0.min(read(sign).1),
        Operator::Max(sign) => read(sign).0.max(read(sign).1),
        Operator::And => (a & b).into(),
        Operator::Or => (a | b).into(),
        Operator::Xor => (a ^ b).into(),
        Operator::Shl => i128::from(a) << amount,
        Operator::Shr(sign) => read(sign).0 >> amount,
    } as i64)
}

fn passes(
    count: &Count,
    (start, bits): Number,
    step: i128,
    (bound, bound_bits): Number,
) -> Option<i128> {
    let own = count.extension.unwrap_or(count.sign);
    let (start, bound) = (own.read(start, bits), count.sign.read(bound, bound_bits));
    // The values for which the test sees the counter as the number that it is.
    let is_plain = |number: i128| {
        own.read(number as i64, bits) == number && (count.sign == Sign::Signed || number >= 0)
    };
    is_plain(start).then_some(())?;
    let (distance, speed) = match count.test {
        Comparison::Lt => (bound - start, step),
        Comparison::Le => (bound - start + 1, step),
        Comparison::Gt => (start - bound, -step),
        Comparison::Ge => (start - bound + 1, -step),
        Comparison::Eq => return (start != bound).then_some(0).or((step != 0).then_some(1)),
        Comparison::Ne if start == bound => return Some(0),
        Comparison::Ne => {
            let distance = Sign::Unsigned.read(((bound - start) * step.signum()) as i64, bits);
            let is_met = is_plain(bound) && distance.checked_rem(step)? == 0;
            return is_met.then(|| distance / step.abs());
        }
    };
    if distance <= 0 {
        return Some(0);
    }
    let passes = (speed > 0).then(|| (distance + speed - 1) / speed)?;
    is_plain(start + passes * step).then_some(passes)
}
