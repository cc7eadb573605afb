//! Recognises the ways in which compilers divide.
//!
//! A multiplication by a reciprocal is accepted only if it is exact for every dividend, by the bounds in Granlund and
//! Montgomery's "Division by invariant integers using multiplication".

use super::node::{Expr, Node, Operator, Sign};
use super::store::Exprs;

const UNSIGNED: Operator = Operator::Div(Sign::Unsigned);

/// The `d` for which `x * multiplier >> shift` is `x / d`, for every `x` from 0 to `most`.
fn divisor(multiplier: i128, shift: u32, most: i128) -> Option<i128> {
    let (multiplier, power) = (u128::try_from(multiplier).ok()?, 1_u128.checked_shl(shift)?);
    let divisor = (multiplier > 0).then(|| power.div_ceil(multiplier))?;
    let excess = multiplier.checked_mul(divisor)? - power;
    (excess.checked_mul(most.try_into().ok()?)? < power).then(|| divisor.try_into().ok())?
}

impl Exprs {
    /// The operands of an expression that is `operator` applied to a constant.
    fn applied(&self, operator: Operator, expr: Expr) -> Option<(Expr, i128)> {
        match *self.node(expr) {
            Node::Binary(own, a, b) if own == operator => {
                Some((a, Sign::Unsigned.read(self.as_constant(b)?, self.bits(b))))
            }
            _ => None,
        }
    }

    fn divide(&mut self, x: Expr, divisor: i128) -> Expr {
        match divisor >> self.bits(x) {
            0 => self.binary_with(UNSIGNED, x, divisor as i64),
            _ => self.constant(0, self.bits(x)),
        }
    }

    /// `x * multiplier >> shift` without wrapping, if that is a quotient.
    pub(super) fn by_reciprocal(&mut self, x: Expr, multiplier: i128, shift: u32) -> Option<Expr> {
        let divisor = divisor(multiplier, shift, self.read_as(Sign::Unsigned, x).1)?;
        Some(self.divide(x, divisor))
    }

    /// A plainer form of the unsigned `a / by`.
    pub(super) fn quotient(&mut self, a: Expr, by: i128) -> Option<Expr> {
        if let Some((x, first)) = self.applied(UNSIGNED, a).filter(|it| it.1 != 0) {
            return Some(self.divide(x, first.saturating_mul(by)));
        }
        let (bits, shift) = (self.bits(a), by.trailing_zeros());
        (by.count_ones() == 1).then_some(())?;
        let high_half = |exprs: &Self, expr| exprs.applied(Operator::MulHi(Sign::Unsigned), expr);
        if let Some((x, multiplier)) = high_half(self, a) {
            return self.by_reciprocal(x, multiplier, u32::from(bits) + shift);
        }
        match self.terms(a) {
            // A product in a register twice as wide.
            (0, terms) if terms.len() == 1 => {
                let (x, multiplier) = (terms[0].0, Sign::Unsigned.read(terms[0].1, bits));
                let Node::Extend(Sign::Unsigned, narrow) = *self.node(x) else {
                    return None;
                };
                let most = self
                    .read_as(Sign::Unsigned, narrow)
                    .1
                    .checked_mul(multiplier)?;
                (most >> bits == 0).then_some(())?;
                let quotient = self.by_reciprocal(narrow, multiplier, shift)?;
                Some(self.resize(Sign::Unsigned, quotient, bits))
            }
            // `(t + (x - t) / 2) >> shift`, where the multiplier has one bit too many.
            (0, terms) if terms.len() == 2 => {
                let [(t, 1), (half, 1)] = terms[..] else {
                    return None;
                };
                let ((x, low), (difference, 2)) =
                    (high_half(self, t)?, self.applied(UNSIGNED, half)?)
                else {
                    return None;
                };
                (self.sub(x, t) == difference).then_some(())?;
                self.by_reciprocal(x, low + (1 << bits), u32::from(bits) + 1 + shift)
            }
            _ => None,
        }
    }

    /// `a + b`, which may be the last step of a signed division: `(t >> shift) + (t < 0)`.
    pub(in crate::values) fn add_or_divide(&mut self, a: Expr, b: Expr) -> Expr {
        (self
            .signed_quotient(a, b)
            .or_else(|| self.signed_quotient(b, a)))
        .unwrap_or_else(|| self.add(a, b))
    }

    fn signed_quotient(&mut self, shifted: Expr, sign_bit: Expr) -> Option<Expr> {
        let bits = self.bits(shifted);
        let (t, _) = (self.applied(UNSIGNED, sign_bit)).filter(|it| it.1 == 1 << (bits - 1))?;
        let shift = match self.applied(Operator::Shr(Sign::Signed), shifted) {
            Some((own, shift)) if own == t && shift < bits.into() => shift as u32,
            _ => (shifted == t).then_some(0)?,
        };
        let high_half = |&(term, _): &(Expr, i64)| {
            Some((term, self.applied(Operator::MulHi(Sign::Signed), term)?))
        };
        let (high, (x, multiplier)) = self.terms(t).1.iter().rev().find_map(high_half)?;
        // A multiplier with its top bit set was taken as negative, and adding `x` makes up for that.
        let top_bit = (multiplier >> (bits - 1)) as i64;
        (self.sum(0, &[(high, 1), (x, top_bit)], bits) == t && multiplier.count_ones() > 1)
            .then_some(())?;
        let divisor = divisor(multiplier, u32::from(bits) + shift, (1 << (bits - 1)) - 1)?;
        let excess = (multiplier.cast_unsigned() * divisor.cast_unsigned())
            - (1 << (u32::from(bits) + shift));
        (excess <= 2 << shift && divisor >> (bits - 1) == 0)
            .then(|| self.binary_with(Operator::Div(Sign::Signed), x, divisor as i64))
    }

    /// `a >> shift` as a signed quotient, if `a` is `x` plus what makes a negative `x` round towards 0.
    pub(super) fn rounded_shift(&mut self, a: Expr, shift: u32) -> Option<Expr> {
        let bits = u32::from(self.bits(a));
        (shift + 1 < bits).then_some(())?;
        for (bias, _) in self.terms(a).1 {
            let Some((signs, _)) =
                (self.applied(UNSIGNED, bias)).filter(|it| it.1 == 1 << (bits - shift))
            else {
                continue;
            };
            let x = self.sub(a, bias);
            let spread = self.applied(Operator::Shr(Sign::Signed), signs);
            if spread == Some((x, (bits - 1).into())) || shift == 1 && signs == x {
                return Some(self.binary_with(Operator::Div(Sign::Signed), x, 1 << shift));
            }
        }
        None
    }

    /// Whether `wide` is a 64-bit quotient or remainder, and `narrow` the same in 32 bits for a
    /// `predicate` which says that both operands fit.
    pub(super) fn is_narrowed_division(
        &mut self,
        predicate: Expr,
        narrow: Expr,
        wide: Expr,
    ) -> bool {
        let Some(tested) = self.tested_to_fit(predicate) else {
            return false;
        };
        let mut candidates = Vec::new();
        for (term, _) in self.terms(wide).1 {
            match self.node(term) {
                Node::Product(factors) => candidates.extend_from_slice(factors),
                _ => candidates.push(term),
            }
        }
        candidates.into_iter().any(|division| {
            let Node::Binary(Operator::Div(sign) | Operator::Rem(sign), a, b) =
                *self.node(division)
            else {
                return false;
            };
            let fits = |it| tested.contains(&it) || self.read_as(Sign::Unsigned, it).1 >> 32 == 0;
            if self.bits(a) != 64 || !fits(a) || !fits(b) {
                return false;
            }
            let [x, y] = [a, b].map(|it| self.resize(Sign::Unsigned, it, 32));
            let narrows = self
                .results(Sign::Unsigned, x, y)
                .map(|it| self.resize(Sign::Unsigned, it, 64));
            let wides = self.results(sign, a, b);
            (narrow, wide) == (narrows[0], wides[0])
                || narrows[1..].contains(&narrow) && wides[1..].contains(&wide)
        })
    }

    /// The values whose upper halves a predicate says are 0.
    fn tested_to_fit(&self, predicate: Expr) -> Option<[Expr; 2]> {
        let Node::Equal(upper, zero) = *self.node(predicate) else {
            return None;
        };
        let upper = match self.node(upper) {
            Node::Sum(0, terms) if matches!(terms[..], [(_, 0x1_0000_0000)]) => terms[0].0,
            _ => upper,
        };
        let (tested, _) = self.applied(UNSIGNED, upper).filter(|it| it.1 == 1 << 32)?;
        (self.as_constant(zero) == Some(0)).then(|| match *self.node(tested) {
            Node::Binary(Operator::Or, a, b) => [a, b],
            _ => [tested; 2],
        })
    }

    /// A quotient, and both ways of writing its remainder.
    fn results(&mut self, sign: Sign, a: Expr, b: Expr) -> [Expr; 3] {
        let quotient = self.binary(Operator::Div(sign), a, b);
        let whole = self.mul(quotient, b);
        [
            quotient,
            self.binary(Operator::Rem(sign), a, b),
            self.sub(a, whole),
        ]
    }
}
