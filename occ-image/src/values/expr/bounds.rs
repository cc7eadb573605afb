//! Bounds on expressions, and their trailing zeros.

use super::node::{Expr, Node, Operator, Sign};
use super::range::Range;
use super::store::Exprs;

/// Bounds on a number that does not wrap.
type Interval = (i128, i128);

impl Range {
    fn wide(self) -> Interval {
        (self.min.into(), self.max.into())
    }
}

fn product((a, b): Interval, (c, d): Interval) -> Interval {
    let (p, q) = (a.saturating_mul(c), a.saturating_mul(d));
    let (r, s) = (b.saturating_mul(c), b.saturating_mul(d));
    (p.min(q).min(r.min(s)), p.max(q).max(r.max(s)))
}

/// The bounds as a range, if they fit a width.
fn narrow((min, max): Interval, bits: u8) -> Option<Range> {
    let (min, max) = (min.try_into().ok()?, max.try_into().ok()?);
    Some(Range { min, max }).filter(|range| range.fits(bits))
}

impl Exprs {
    /// A sum or a product that may wrap has the full range, and so one with less does not wrap.
    pub(super) fn range_of(&self, node: &Node, bits: u8) -> Range {
        let bounds = self.bounds(node, bits);
        (bounds.and_then(|bounds| narrow(bounds, bits))).unwrap_or(Range::full(bits))
    }

    /// Bounds on an expression that is read with this sign.
    pub(super) fn read_as(&self, sign: Sign, expr: Expr) -> Interval {
        let (range, bits) = (self.range(expr), self.bits(expr));
        match sign {
            Sign::Unsigned if range.min < 0 && range.max >= 0 => (0, sign.read(-1, bits)),
            _ => (sign.read(range.min, bits), sign.read(range.max, bits)),
        }
    }

    fn bounds(&self, node: &Node, bits: u8) -> Option<Interval> {
        let of = |expr| self.range(expr).wide();
        Some(match *node {
            Node::Sum(constant, ref terms) => {
                let mut sum = Range::exactly(constant).wide();
                for &(term, coefficient) in terms {
                    let (min, max) = product(of(term), Range::exactly(coefficient).wide());
                    sum = (sum.0.checked_add(min)?, sum.1.checked_add(max)?);
                }
                sum
            }
            Node::Product(ref factors) => {
                (factors.iter()).fold((1, 1), |all, &factor| product(all, of(factor)))
            }
            Node::Extend(sign, narrower) => self.read_as(sign, narrower),
            Node::Truncate(wider) => of(wider),
            Node::Select(_, a, b) => (of(a).0.min(of(b).0), of(a).1.max(of(b).1)),
            Node::Count(count) => (0, i128::from(i64::MAX).min(1 << self.bits(count.start))),
            Node::Binary(operator, a, b) => {
                let read = |sign| (self.read_as(sign, a), self.read_as(sign, b));
                match operator {
                    Operator::Min(sign) => {
                        let (a, b) = read(sign);
                        (a.0.min(b.0), a.1.min(b.1))
                    }
                    Operator::Max(sign) => {
                        let (a, b) = read(sign);
                        (a.0.max(b.0), a.1.max(b.1))
                    }
                    Operator::MulHi(sign) => {
                        let (a, b) = read(sign);
                        let (min, max) = product(a, b);
                        (min >> bits, (max < i128::MAX).then_some(max >> bits)?)
                    }
                    // What a division by zero gives is not specified.
                    Operator::Div(sign) => {
                        let (a, b) = Some(read(sign)).filter(|(_, b)| b.0 > 0)?;
                        ((a.0 / b.0).min(a.0 / b.1), (a.1 / b.0).max(a.1 / b.1))
                    }
                    Operator::Rem(sign) => {
                        let (a, b) = Some(read(sign)).filter(|(_, b)| b.0 > 0)?;
                        (a.0.clamp(1 - b.1, 0), a.1.clamp(0, b.1 - 1))
                    }
                    Operator::Shr(sign) => {
                        let (a, least) = (read(sign).0, self.read_as(Sign::Unsigned, b).0.min(64));
                        ((a.0 >> least).min(0), (a.1 >> least).max(-1))
                    }
                    Operator::And => {
                        let (a, b) = read(Sign::Unsigned);
                        (0, a.1.min(b.1))
                    }
                    Operator::Or | Operator::Xor => {
                        let (a, b) = read(Sign::Unsigned);
                        (0, (1 << (128 - a.1.max(b.1).leading_zeros())) - 1)
                    }
                    Operator::Shl => {
                        let most = self.read_as(Sign::Unsigned, b).1;
                        product(of(a), (1, 1 << Some(most).filter(|&it| it < bits.into())?))
                    }
                }
            }
            _ => return None,
        })
    }

    pub(super) fn zeros_of(&self, node: &Node) -> u32 {
        let of = |expr| u32::from(self.trailing_zeros(expr));
        match *node {
            Node::Sum(constant, ref terms) => (terms.iter())
                .map(|&(term, coefficient)| of(term) + coefficient.trailing_zeros())
                .fold(constant.trailing_zeros(), u32::min),
            Node::Product(ref factors) => factors.iter().map(|&factor| of(factor)).sum(),
            Node::Extend(_, a) | Node::Truncate(a) | Node::Binary(Operator::Shl, a, _) => of(a),
            Node::Binary(Operator::And, a, b) => of(a).max(of(b)),
            Node::Binary(Operator::Rem(_), a, b) if self.range(b).min > 0 => of(a).min(of(b)),
            Node::Select(_, a, b)
            | Node::Binary(
                Operator::Or | Operator::Xor | Operator::Min(_) | Operator::Max(_),
                a,
                b,
            ) => of(a).min(of(b)),
            _ => 0,
        }
    }
}
