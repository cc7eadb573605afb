//! Arithmetic that is no polynomial. Where it can, it becomes a sum, a quotient or a remainder.

use super::evaluate::apply;
use super::node::{Expr, Node, Operator, Sign};
use super::store::Exprs;

impl Exprs {
    pub(in crate::values) fn binary(&mut self, operator: Operator, a: Expr, b: Expr) -> Expr {
        use Operator::{And, Max, Min, MulHi, Or, Xor};
        let bits = self.bits(a);
        let (x, y) = (self.as_constant(a), self.as_constant(b));
        if let (Some(x), Some(y)) = (x, y)
            && let Some(number) = apply(operator, (x, bits), (y, self.bits(b)))
        {
            return self.constant(number, bits);
        }
        let commutes = matches!(operator, And | Or | Xor | Min(_) | Max(_) | MulHi(_));
        if commutes && y.is_none() && (x.is_some() || b < a) {
            return self.binary(operator, b, a);
        }
        if y.is_some()
            && let Some(chosen) = self.over_choice(a, |exprs, arm| exprs.binary(operator, arm, b))
        {
            return chosen;
        }
        let operator = self.without_sign(operator, a, b);
        let plainer = match (operator, y) {
            (_, Some(number)) => self.with_constant(operator, a, number, self.bits(b)),
            _ => None,
        };
        (plainer.or_else(|| self.by_ranges(operator, a, b)))
            .unwrap_or_else(|| self.intern(Node::Binary(operator, a, b), bits))
    }

    /// The unsigned form of an operator, where no operand is negative.
    fn without_sign(&self, operator: Operator, a: Expr, b: Expr) -> Operator {
        match (operator, self.range(a).min >= 0, self.range(b).min >= 0) {
            (Operator::Shr(_), true, _) => Operator::Shr(Sign::Unsigned),
            (Operator::Div(_), true, true) => Operator::Div(Sign::Unsigned),
            (Operator::Rem(_), true, true) => Operator::Rem(Sign::Unsigned),
            (Operator::MulHi(_), true, true) => Operator::MulHi(Sign::Unsigned),
            _ => operator,
        }
    }

    pub(super) fn binary_with(&mut self, operator: Operator, a: Expr, number: i64) -> Expr {
        let b = self.constant(number, self.bits(a));
        self.binary(operator, a, b)
    }

    fn with_constant(&mut self, operator: Operator, a: Expr, number: i64, own: u8) -> Option<Expr> {
        let (bits, unsigned) = (self.bits(a), Sign::Unsigned.read(number, own));
        Some(match operator {
            Operator::Or | Operator::Xor | Operator::Shl | Operator::Shr(_) if number == 0 => a,
            Operator::Shl | Operator::Shr(Sign::Unsigned) if unsigned >= bits.into() => {
                self.constant(0, bits)
            }
            Operator::Shl => self.scale(a, 1 << unsigned),
            Operator::Shr(Sign::Unsigned) => {
                self.binary_with(Operator::Div(Sign::Unsigned), a, 1 << unsigned)
            }
            Operator::Shr(Sign::Signed) if unsigned < bits.into() => {
                let amount = unsigned as u32;
                (self.extended_in_place(a, amount)).or_else(|| self.rounded_shift(a, amount))?
            }
            Operator::Xor if number == -1 => self.sum(-1, &[(a, -1)], bits),
            Operator::And => self.field(a, unsigned as u64)?,
            Operator::Div(_) if number == 1 => a,
            Operator::Div(Sign::Unsigned) if number != 0 => self.quotient(a, unsigned)?,
            Operator::MulHi(Sign::Unsigned) => self.by_reciprocal(a, unsigned, bits.into())?,
            Operator::Rem(Sign::Unsigned) if unsigned.count_ones() == 1 => {
                self.low_bits(a, unsigned.trailing_zeros())?
            }
            _ => return None,
        })
    }

    /// `a & mask`, if the mask is one run of ones.
    fn field(&mut self, a: Expr, mask: u64) -> Option<Expr> {
        let bits = self.bits(a);
        if mask == 0 {
            return Some(self.constant(0, bits));
        }
        let (start, len) = (mask.trailing_zeros(), mask.count_ones());
        let reaches_top = start + len == bits.into();
        if (mask >> start).trailing_ones() != len {
            return None;
        }
        if u32::from(self.trailing_zeros(a)) >= start {
            return Some(match reaches_top {
                true => a,
                false => self.binary_with(Operator::Rem(Sign::Unsigned), a, 1 << (start + len)),
            });
        }
        let mut field = self.binary_with(Operator::Div(Sign::Unsigned), a, 1 << start);
        if !reaches_top {
            field = self.binary_with(Operator::Rem(Sign::Unsigned), field, 1 << len);
        }
        Some(self.scale(field, 1 << start))
    }

    /// A plainer form of the low `len` bits of `a`.
    fn low_bits(&mut self, a: Expr, len: u32) -> Option<Expr> {
        let bits = self.bits(a);
        if len == 32 {
            let low = self.resize(Sign::Unsigned, a, 32);
            return Some(self.resize(Sign::Unsigned, low, bits));
        }
        let (constant, mut terms) = self.terms(a);
        let count = terms.len();
        terms.retain(|&(term, times)| {
            u32::from(self.trailing_zeros(term)) + times.trailing_zeros() < len
        });
        let rest = (terms.len() < count).then(|| self.sum(constant, &terms, bits))?;
        Some(self.binary_with(Operator::Rem(Sign::Unsigned), rest, 1 << len))
    }

    /// `(x << 32) >> amount`, by which compilers extend the low half of a register.
    fn extended_in_place(&mut self, a: Expr, amount: u32) -> Option<Expr> {
        let (constant, mut terms) = self.terms(a);
        let is_high = |number: i64| number.trailing_zeros() >= 32;
        let fits = self.bits(a) == 64 && amount <= 32 && is_high(constant);
        (fits && terms.iter().all(|term| is_high(term.1))).then_some(())?;
        terms.iter_mut().for_each(|term| term.1 >>= 32);
        let whole = self.sum(constant >> 32, &terms, 64);
        let low = self.resize(Sign::Signed, whole, 32);
        let extended = self.resize(Sign::Signed, low, 64);
        Some(self.scale(extended, 1 << (32 - amount)))
    }

    fn by_ranges(&mut self, operator: Operator, a: Expr, b: Expr) -> Option<Expr> {
        let lies_below = |low: Expr, high: Expr| {
            self.read_as(Sign::Unsigned, low).1 >> self.trailing_zeros(high) == 0
        };
        match operator {
            Operator::And | Operator::Or | Operator::Min(_) | Operator::Max(_) if a == b => Some(a),
            Operator::Xor if a == b => Some(self.constant(0, self.bits(a))),
            Operator::Or | Operator::Xor if lies_below(a, b) || lies_below(b, a) => {
                Some(self.add(a, b))
            }
            Operator::Min(sign) | Operator::Max(sign) => {
                let (x, y) = (self.read_as(sign, a), self.read_as(sign, b));
                let a_is_least = (x.1 <= y.0 || y.1 <= x.0).then_some(x.1 <= y.0)?;
                Some([b, a][usize::from(a_is_least == matches!(operator, Operator::Min(_)))])
            }
            Operator::Rem(sign @ Sign::Unsigned) => {
                (self.read_as(sign, a).1 < self.read_as(sign, b).0).then_some(a)
            }
            _ => None,
        }
    }
}
