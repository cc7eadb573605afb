//! Turns expressions, which wrap, into polynomials, which do not.

use super::atoms::{Level, MAX_ADDRESS, Meaning};
use super::claims::Claim;
use super::interval::{Interval, ends};
use super::leaves::Argument;
use super::poly::Poly;
use super::prover::{At, Lifted, Mode, Prover};
use crate::ir::Special;
use crate::values::{Expr, Node, Operator, Sign};

/// A 32-bit expression with a greater multiplier is probably a hash, and meant to wrap.
const MAX_MULTIPLIER: u128 = 1 << 24;

impl Prover<'_> {
    /// A polynomial that has the same low bits as an expression.
    pub fn lift(&mut self, at: At, expr: Expr, mode: Mode) -> Lifted {
        let mode = self.mode_for(expr, mode);
        if let Some(known) = self.lifted.get(&(at, expr, mode)) {
            return known.clone();
        }
        let lifted = if self.step() {
            self.follow(at, expr, mode)
        } else {
            None
        };
        let lifted = lifted.filter(|it| it.given != Claim::NEVER && !it.poly.is_lost);
        let lifted = lifted.unwrap_or_else(|| self.bits(expr, self.reading(expr)).into());
        self.lifted.insert((at, expr, mode), lifted.clone());
        lifted
    }

    /// A polynomial that equals an expression, read with a sign.
    pub fn exact(&mut self, at: At, expr: Expr, sign: Sign, mode: Mode) -> Lifted {
        let bits = self.exprs.bits(expr);
        if let Some(number) = self.exprs.as_constant(expr) {
            return Poly::number(sign.read(number, bits)).into();
        }
        let lifted = self.lift(at, expr, mode);
        let is_hash = bits <= 32
            && lifted
                .poly
                .without_constant()
                .terms()
                .iter()
                .any(|it| it.1.unsigned_abs() > MAX_MULTIPLIER);
        let whole = (!is_hash)
            .then_some(lifted)
            .and_then(|it| self.within(at, it, ends(sign, bits), self.mode_for(expr, mode)));
        whole.unwrap_or_else(|| self.anything(at, expr, sign))
    }

    /// An expression that is not looked into. Tests of it read it as signed, so that is preferred.
    fn anything(&mut self, at: At, expr: Expr, sign: Sign) -> Lifted {
        let poly = self.bits(expr, Sign::Signed);
        let given = match sign {
            Sign::Signed => Some(Claim::ALWAYS),
            Sign::Unsigned => self.prove_always(at, &poly),
        };
        given.map_or_else(
            || self.bits(expr, sign).into(),
            |given| Lifted { poly, given },
        )
    }

    fn within(
        &mut self,
        at: At,
        mut lifted: Lifted,
        (low, high): (i128, i128),
        mode: Mode,
    ) -> Option<Lifted> {
        if !matches!(mode, Mode::Hopeful(_)) {
            let below =
                Some(self.prove(at, &(&-&lifted.poly + high))).filter(|&it| it != Claim::NEVER)?;
            let above = self.prove(at, &(&lifted.poly + -low));
            lifted.given = self.claims.all([lifted.given, below, above]);
        }
        (lifted.given != Claim::NEVER).then_some(lifted)
    }

    pub fn mode_for(&self, expr: Expr, mode: Mode) -> Mode {
        match mode {
            Mode::Hopeful(header) if self.exprs.is_known_before(expr, header) => Mode::Precise,
            _ => mode,
        }
    }

    pub fn reading(&self, expr: Expr) -> Sign {
        self.readings.get(&expr).copied().unwrap_or(Sign::Signed)
    }

    /// An expression as an atom of its own, times the power of 2 that surely divides it.
    pub fn bits(&mut self, expr: Expr, sign: Sign) -> Poly {
        let (range, bits) = (self.exprs.range(expr), self.exprs.bits(expr));
        let (sign, (low, high)) = match sign {
            Sign::Unsigned if range.min < 0 => (sign, ends(sign, bits)),
            _ => (Sign::Signed, (range.min.into(), range.max.into())),
        };
        let zeros = self.exprs.trailing_zeros(expr);
        let level = self.arguments.level(self.kernel, self.exprs, expr);
        let range = Interval::new(-(-low >> zeros), high >> zeros);
        &self.atoms.add(Meaning::Bits(expr, sign), level, range) * (1 << zeros)
    }

    fn follow(&mut self, at: At, expr: Expr, mode: Mode) -> Option<Lifted> {
        let (exprs, address) = (self.exprs, Interval::new(0, MAX_ADDRESS.into()));
        let poly = match *exprs.node(expr) {
            Node::Constant(number) => Poly::number(number.into()),
            Node::Special(Special::Tid(axis)) => self.index(Meaning::Thread(axis)),
            Node::Special(Special::Ntid(axis)) => self.index(Meaning::BlockSize(axis)),
            Node::Special(Special::Ctaid(axis)) => self.index(Meaning::Block(axis)),
            Node::Special(Special::Nctaid(axis)) => self.index(Meaning::GridSize(axis)),
            Node::Special(Special::DynamicSmemSize) => self.index(Meaning::SmemSize),
            Node::Iteration(of) => self.index(Meaning::Iteration(of)),
            Node::Param {
                index,
                offset,
                size,
            } => match self.arguments.at(index, offset, size) {
                Argument::Buffer(buffer) => {
                    self.atoms
                        .add(Meaning::Buffer(buffer), Level::Thread, address)
                }
                Argument::Number(number) => {
                    let sign = self.reading(expr);
                    let (low, high) = ends(sign, 8 * size);
                    self.atoms.add(
                        Meaning::Number(number, sign),
                        Level::Call,
                        Interval::new(low, high),
                    )
                }
                Argument::Other => return None,
            },
            Node::Address(object) => {
                let range =
                    Interval::new(exprs.range(expr).min.into(), exprs.range(expr).max.into());
                self.atoms
                    .add(Meaning::Object(object), Level::Thread, range)
            }
            Node::Window(space) => {
                self.atoms
                    .add(Meaning::Window(space), Level::Thread, Interval::default())
            }
            Node::Sum(constant, ref terms) => {
                let (mut sum, mut given) = (Poly::number(constant.into()), Vec::new());
                for &(term, times) in terms {
                    let term = self.lift(at, term, mode);
                    sum = &sum + &(&term.poly * i128::from(times));
                    given.push(term.given);
                }
                let sum = Lifted {
                    poly: sum,
                    given: self.claims.all(given),
                };
                return Some(self.with_remainders(at, sum, exprs.bits(expr), mode));
            }
            Node::Product(ref factors) => {
                let factors = Vec::from_iter(factors.iter().map(|&it| self.lift(at, it, mode)));
                return Some(Lifted {
                    poly: factors
                        .iter()
                        .fold(Poly::number(1), |all, it| &all * &it.poly),
                    given: self.claims.all(factors.iter().map(|it| it.given)),
                });
            }
            Node::Extend(sign, narrow) => return Some(self.exact(at, narrow, sign, mode)),
            Node::Truncate(wide) => return Some(self.lift(at, wide, mode)),
            Node::Binary(operator, a, b) => return self.binary(at, expr, operator, [a, b], mode),
            Node::Select(predicate, a, b) => return self.select(at, expr, predicate, [a, b], mode),
            Node::Count(count) => return self.count(at, &count),
            _ => return None,
        };
        Some(poly.into())
    }

    /// In `h - n * (h / n)` with an `h` that wraps, the first `h` must become the atom that is divided.
    fn with_remainders(&mut self, at: At, mut sum: Lifted, bits: u8, mode: Mode) -> Lifted {
        for quotient in Vec::from_iter(sum.poly.atoms()) {
            if let Meaning::Quotient(dividend, divisor) = self.atoms.meaning(quotient).clone()
                && let Some(&Meaning::Bits(expr, sign)) = self
                    .atoms
                    .latest(&dividend)
                    .map(|it| self.atoms.meaning(it))
                && self.exprs.bits(expr) == bits
                && dividend == self.bits(expr, sign)
                && let Some(times) = sum.poly.cofactor(quotient).over(&divisor)
            {
                let same = self.lift(at, expr, mode);
                let changed = &sum.poly + &(&times * &(&same.poly - &dividend));
                if !changed.is_lost
                    && self
                        .atoms
                        .latest(&same.poly)
                        .is_some_and(|it| !changed.has(it))
                {
                    sum = Lifted {
                        poly: changed,
                        given: self.claims.all([sum.given, same.given]),
                    };
                }
            }
        }
        sum
    }

    /// An operand of a clamp, a mask or a remainder.
    fn limited(&mut self, at: At, expr: Expr, sign: Sign, mode: Mode) -> Lifted {
        let is_kept = matches!(
            self.exprs.node(expr),
            Node::Binary(Operator::Min(_) | Operator::Max(_), ..)
        );
        match mode == Mode::Coarse && !is_kept && !self.arguments.is_uniform(self.exprs, expr) {
            true => self.anything(at, expr, sign),
            false => self.exact(at, expr, sign, mode),
        }
    }

    fn binary(
        &mut self,
        at: At,
        expr: Expr,
        operator: Operator,
        [a, b]: [Expr; 2],
        mode: Mode,
    ) -> Option<Lifted> {
        let (bits, mut given) = (self.exprs.bits(expr), Vec::new());
        let mut take = |lifted: Lifted| {
            given.push(lifted.given);
            lifted.poly
        };
        let poly = match operator {
            Operator::Div(sign) | Operator::Rem(sign) => {
                let dividend = self.limited(at, a, sign, mode);
                let divisor = self.exact(at, b, sign, mode);
                let y = take(self.within(
                    at,
                    divisor,
                    (1, ends(sign, bits).1),
                    self.mode_for(b, mode),
                )?);
                // A signed quotient is rounded towards 0.
                let x = take(self.within(
                    at,
                    dividend,
                    (0, ends(sign, bits).1),
                    self.mode_for(a, mode),
                )?);
                let quotient = self.atoms.quotient(&x, &y);
                if operator == Operator::Div(sign) {
                    quotient
                } else {
                    &x - &(&quotient * &y)
                }
            }
            Operator::MulHi(sign) => {
                let [x, y] = [a, b].map(|it| take(self.exact(at, it, sign, mode)));
                self.atoms.quotient(&(&x * &y), &Poly::number(1 << bits))
            }
            Operator::Shl | Operator::Shr(_) => {
                let amount = take(self.exact_amount(at, b, mode));
                let power = self.atoms.power(&amount);
                match operator {
                    Operator::Shr(sign) => {
                        let whole = take(self.limited(at, a, sign, mode));
                        self.atoms.quotient(&whole, &power)
                    }
                    _ => &take(self.lift(at, a, mode)) * &power,
                }
            }
            Operator::Min(sign) | Operator::Max(sign) => {
                let [x, y] = match self.complements(at, [a, b], sign, mode) {
                    Some(both) => both,
                    None => [a, b].map(|it| self.limited(at, it, sign, mode)),
                }
                .map(&mut take);
                match operator {
                    Operator::Min(_) => self.atoms.least(&x, &y),
                    _ => self.atoms.greatest(&x, &y),
                }
            }
            Operator::And | Operator::Or | Operator::Xor
                if self.arguments.is_uniform(self.exprs, expr) =>
            {
                return None;
            }
            Operator::And | Operator::Or | Operator::Xor => {
                let [x, y] = [a, b].map(|it| take(self.limited(at, it, Sign::Unsigned, mode)));
                self.atoms.bitwise(operator, &x, &y)
            }
        };
        Some(Lifted {
            poly,
            given: self.claims.all(given),
        })
    }

    /// The amount of a shift. One of 64 bits is a multiple of an iteration, which stands for the number itself.
    fn exact_amount(&mut self, at: At, amount: Expr, mode: Mode) -> Lifted {
        let (constant, terms) = self.exprs.terms(amount);
        match terms[..] {
            [(term, 1..)]
                if constant == 0 && matches!(self.exprs.node(term), Node::Iteration(_)) =>
            {
                self.lift(at, amount, mode)
            }
            _ => self.exact(at, amount, Sign::Unsigned, mode),
        }
    }

    /// Compilers write `min(a, b)` as `~max(~a, ~b)`. Negative numbers have the same order when read as unsigned.
    fn complements(
        &mut self,
        at: At,
        operands: [Expr; 2],
        sign: Sign,
        mode: Mode,
    ) -> Option<[Lifted; 2]> {
        (sign == Sign::Unsigned && operands.iter().all(|&it| self.exprs.terms(it).0 < 0))
            .then_some(())?;
        let [a, b] = operands.map(|it| {
            let (lifted, low) = (self.lift(at, it, mode), -1 << self.exprs.bits(it));
            let is_negative = lifted.poly.terms().iter().all(|it| it.1 < 0);
            Some((
                self.within(at, lifted, (low, -1), Mode::Precise)?,
                is_negative,
            ))
        });
        let (a, b) = (a?, b?);
        (a.1 || b.1).then_some([a.0, b.0])
    }

    fn select(
        &mut self,
        at: At,
        expr: Expr,
        predicate: Expr,
        arms: [Expr; 2],
        mode: Mode,
    ) -> Option<Lifted> {
        let places = [true, false].map(|value| self.assume(at, predicate, value));
        let [a, b] = [0, 1].map(|arm| self.lift(places[arm], arms[arm], mode));
        let given = [(0, &a), (1, &b)].map(|(arm, lifted)| match lifted.given {
            Claim::ALWAYS => Claim::ALWAYS,
            given => {
                let unreached = self.unreached(places[arm], Some(at));
                self.claims.any([given, unreached])
            }
        });
        // What a loop leaves in a counter is usually right also where the loop is skipped.
        for (skipped, kept) in [(0, &b), (1, &a)] {
            let gap = &a.poly - &b.poly;
            if self.has_count(arms[1 - skipped])
                && let Some(above) = self.prove_always(places[skipped], &gap)
                && let Some(below) = self.prove_always(places[skipped], &-&gap)
            {
                let (is_same, unreached) = (
                    self.claims.all([above, below]),
                    self.unreached(places[skipped], Some(at)),
                );
                let is_same = self.claims.any([is_same, unreached]);
                return Some(Lifted {
                    poly: kept.poly.clone(),
                    given: self.claims.all([given[0], given[1], is_same]),
                });
            }
        }
        (!self.arguments.is_uniform(self.exprs, expr)).then_some(())?;
        let level = self.arguments.level(self.kernel, self.exprs, predicate);
        Some(Lifted {
            poly: self.atoms.choice(predicate, level, &a.poly, &b.poly),
            given: self.claims.all(given),
        })
    }
}
