//! Polynomials over the integers, in which nothing wraps.

use std::ops::{Add, Mul, Neg, Sub};

const MAX_TERMS: usize = 48;
/// The product of two coefficients that are kept may overflow, but their sum cannot.
const MAX_COEFFICIENT: u128 = 1 << 100;

/// An unknown of a polynomial: a position, from 1, in [`Atoms`](super::atoms::Atoms).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Atom(pub u16);

/// A product of up to 8 atoms, with the greatest in the top bits. So the order is lexicographic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Monomial(u128);

impl Monomial {
    pub const ONE: Self = Self(0);

    pub fn of(atom: Atom) -> Self {
        Self(u128::from(atom.0) << 112)
    }

    /// Its greatest atom, and the product of the others.
    #[inline(always)]
    pub fn split(self) -> Option<(Atom, Self)> {
        match self.0 {
            0 => None,
            all => Some((Atom((all >> 112) as u16), Self(all << 16))),
        }
    }

    pub fn atoms(mut self) -> impl Iterator<Item = Atom> {
        std::iter::from_fn(move || {
            let (atom, rest) = self.split()?;
            self = rest;
            Some(atom)
        })
    }

    fn times(mut self, mut other: Self) -> Option<Self> {
        let (mut product, mut room) = (0, 128_u32);
        while self.0 != 0 || other.0 != 0 {
            let greater = if self.0 > other.0 {
                &mut self
            } else {
                &mut other
            };
            room = room.checked_sub(16)?;
            product |= greater.0 >> 112 << room;
            greater.0 <<= 16;
        }
        Some(Self(product))
    }

    pub fn over(mut self, mut divisor: Self) -> Option<Self> {
        let (mut quotient, mut room) = (0, 128);
        while self.0 != 0 {
            if self.0 >> 112 == divisor.0 >> 112 {
                divisor.0 <<= 16;
            } else {
                room -= 16;
                quotient |= self.0 >> 112 << room;
            }
            self.0 <<= 16;
        }
        (divisor.0 == 0).then_some(Self(quotient))
    }
}

/// A polynomial. One that has grown too large is *lost*: so is all that is made of it, and nothing is proved of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Poly {
    /// In order, so the constant comes first. No coefficient is 0.
    terms: Vec<(Monomial, i128)>,
    pub is_lost: bool,
}

impl Poly {
    pub const LOST: Self = Self {
        terms: Vec::new(),
        is_lost: true,
    };

    pub fn new(mut terms: Vec<(Monomial, i128)>) -> Self {
        if terms.iter().any(|it| it.1.unsigned_abs() > MAX_COEFFICIENT) {
            return Self::LOST;
        }
        terms.sort_unstable_by_key(|it| it.0.0);
        terms.dedup_by(|next, kept| {
            let is_like = next.0.0 == kept.0.0;
            kept.1 += if is_like { next.1 } else { 0 };
            is_like
        });
        terms.retain(|it| it.1 != 0);
        match terms.len() {
            ..=MAX_TERMS => Self {
                terms,
                is_lost: false,
            },
            _ => Self::LOST,
        }
    }

    pub fn number(number: i128) -> Self {
        Self::new(vec![(Monomial::ONE, number)])
    }

    pub fn terms(&self) -> &[(Monomial, i128)] {
        &self.terms
    }

    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.terms.iter().flat_map(|it| it.0.atoms())
    }

    pub fn has(&self, atom: Atom) -> bool {
        self.atoms().any(|it| it == atom)
    }

    pub fn constant(&self) -> i128 {
        match self.terms[..] {
            [(Monomial::ONE, constant), ..] => constant,
            _ => 0,
        }
    }

    pub fn as_number(&self) -> Option<i128> {
        let is_number = !self.is_lost && matches!(self.terms[..], [] | [(Monomial::ONE, _)]);
        is_number.then(|| self.constant())
    }

    pub fn is_zero(&self) -> bool {
        self.as_number() == Some(0)
    }

    /// The terms that pass a test.
    pub fn part(&self, mut keep: impl FnMut(Monomial, i128) -> bool) -> Self {
        let terms = self.terms.iter().copied().filter(|it| keep(it.0, it.1));
        Self {
            terms: terms.collect(),
            is_lost: self.is_lost,
        }
    }

    pub fn without_constant(&self) -> Self {
        self.part(|monomial, _| monomial != Monomial::ONE)
    }

    /// The greatest number that divides all its coefficients but the constant, or 0 if it has none.
    pub fn content(&self) -> i128 {
        let terms = self.terms.iter().filter(|it| it.0 != Monomial::ONE);
        terms.fold(0, |all, it| gcd(all, it.1))
    }

    /// Divides each coefficient, and rounds down.
    pub fn floored(&self, divisor: i128) -> Self {
        let terms = self.terms.iter().map(|it| (it.0, it.1.div_euclid(divisor)));
        Self {
            terms: terms.filter(|it| it.1 != 0).collect(),
            is_lost: self.is_lost,
        }
    }

    /// The plainest polynomial that is negative for the same integers.
    pub fn reduced(&self) -> Self {
        match self.content() {
            0 | 1 => self.clone(),
            content => self.floored(content),
        }
    }

    /// What an atom is multiplied by.
    pub fn cofactor(&self, atom: Atom) -> Self {
        let over = |it: &(Monomial, i128)| Some((it.0.over(Monomial::of(atom))?, it.1));
        Self {
            terms: self.terms.iter().filter_map(over).collect(),
            is_lost: self.is_lost,
        }
    }

    /// Puts something in the place of an atom, once in each term that has it.
    pub fn with(&self, atom: Atom, value: &Self) -> Self {
        self + &(&self.cofactor(atom) * &(value - &atom.into()))
    }

    /// The quotient of a long division, and what is left.
    pub fn divided(&self, divisor: &Self) -> (Self, Self) {
        let (mut quotient, mut rest) = (Self::default(), self.clone());
        let Some(&(top, times)) = divisor.terms.last() else {
            return (quotient, rest);
        };
        for _ in 0..MAX_TERMS {
            let divides = |it: &(Monomial, i128)| {
                Some((it.0.over(top)?, (it.1 % times == 0).then(|| it.1 / times)?))
            };
            let step = Self::new(rest.terms.iter().filter_map(divides).collect());
            if step.terms.is_empty() {
                break;
            }
            (quotient, rest) = (&quotient + &step, &rest - &(&step * divisor));
        }
        (quotient, rest)
    }

    pub fn over(&self, divisor: &Self) -> Option<Self> {
        let (quotient, rest) = self.divided(divisor);
        (rest.is_zero() && !quotient.is_lost && !divisor.is_lost).then_some(quotient)
    }

    /// The sign that it has when all its atoms are large, if its terms agree on that.
    pub fn sign(&self) -> Option<i128> {
        let sign = self.terms.last()?.1.signum();
        let agrees = |it: &(Monomial, i128)| it.0 == Monomial::ONE || it.1.signum() == sign;
        self.terms.iter().all(agrees).then_some(sign)
    }
}

pub(super) fn gcd(a: i128, b: i128) -> i128 {
    match (a.abs(), b.abs()) {
        (1, _) | (_, 1) => 1,
        (a, 0) => a,
        (a, b) => gcd(b, a % b),
    }
}

impl From<Atom> for Poly {
    fn from(atom: Atom) -> Self {
        Self {
            terms: vec![(Monomial::of(atom), 1)],
            is_lost: false,
        }
    }
}

impl Add for &Poly {
    type Output = Poly;

    fn add(self, other: Self) -> Poly {
        match self.is_lost || other.is_lost {
            true => Poly::LOST,
            false => Poly::new([&self.terms[..], &other.terms].concat()),
        }
    }
}

impl Add<i128> for &Poly {
    type Output = Poly;

    fn add(self, number: i128) -> Poly {
        self + &Poly::number(number)
    }
}

impl Neg for &Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        let terms = self.terms.iter().map(|it| (it.0, -it.1)).collect();
        Poly {
            terms,
            is_lost: self.is_lost,
        }
    }
}

impl Sub for &Poly {
    type Output = Poly;

    fn sub(self, other: Self) -> Poly {
        self + &-other
    }
}

impl Mul for &Poly {
    type Output = Poly;

    fn mul(self, other: Self) -> Poly {
        let pairs = (self.terms.iter()).flat_map(|a| other.terms.iter().map(move |b| (a, b)));
        let terms = pairs.map(|(a, b)| Some((a.0.times(b.0)?, a.1.checked_mul(b.1)?)));
        match terms.collect::<Option<_>>() {
            Some(terms) if !self.is_lost && !other.is_lost => Poly::new(terms),
            _ => Poly::LOST,
        }
    }
}

impl Mul<i128> for &Poly {
    type Output = Poly;

    fn mul(self, number: i128) -> Poly {
        self * &Poly::number(number)
    }
}
