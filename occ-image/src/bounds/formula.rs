//! Polynomials in a call's numbers that may say how much memory it needs.

use std::collections::BTreeMap;

use super::atoms::{Atoms, Lent, Meaning};
use super::interface::{Buffer, Number};
use super::poly::Poly;

const MAX_CANDIDATES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Factor {
    Number(Number),
    GridSize(u8),
    BlockSize(u8),
}

/// Products with their coefficients, in elements of a buffer or in bytes of shared memory. It has no constant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Formula(BTreeMap<Vec<Factor>, i128>);

impl Formula {
    /// What the tests of a proof compare sizes with, the plainest first.
    pub fn candidates(naturals: &[Poly], atoms: &Atoms, buffers: &[Buffer]) -> Vec<(Lent, Self)> {
        let mut all = Vec::new();
        for candidate in naturals
            .iter()
            .filter_map(|it| Self::of(it, atoms, buffers))
        {
            if all.len() < MAX_CANDIDATES && !all.contains(&candidate) {
                all.push(candidate);
            }
        }
        all.sort_by_key(|it| {
            (
                it.1.0
                    .keys()
                    .flatten()
                    .any(|it| !matches!(it, Factor::Number(_))),
                it.1.0.len(),
            )
        });
        all
    }

    fn of(natural: &Poly, atoms: &Atoms, buffers: &[Buffer]) -> Option<(Lent, Self)> {
        let (capacity, lent, align) = natural.atoms().find_map(|it| match *atoms.meaning(it) {
            Meaning::Capacity { of, align, .. } => Some((it, of, align)),
            _ => None,
        })?;
        let unit = match lent {
            Lent::Buffer(buffer) => buffers[buffer].element_bytes as i128,
            Lent::DynamicShared => 1,
        };
        let mut bytes = &natural.with(capacity, &Poly::default()) * -i128::from(align);
        // What an unrolled loop and its remainder reach between them is the whole of what was divided.
        for atom in natural.atoms() {
            if let Meaning::Quotient(dividend, divisor) = atoms.meaning(atom) {
                let times = bytes.cofactor(atom).over(divisor)?;
                bytes = &bytes.with(atom, &Poly::default()) + &(&times * dividend);
            }
        }
        let needed = bytes
            .without_constant()
            .over(&(&natural.cofactor(capacity) * unit))?;
        let factor = |atom| match *atoms.meaning(atom) {
            Meaning::Number(number, _) => Some(Factor::Number(number)),
            Meaning::GridSize(axis) => Some(Factor::GridSize(axis)),
            Meaning::BlockSize(axis) => Some(Factor::BlockSize(axis)),
            _ => None,
        };
        let mut formula = Self::default();
        for &(monomial, times) in needed.without_constant().terms() {
            let mut factors: Vec<_> = monomial.atoms().map(factor).collect::<Option<_>>()?;
            factors.sort_unstable();
            formula.0.insert(factors, times);
        }
        Some((lent, formula))
    }

    pub fn value(&self, of: impl Fn(Factor) -> Option<i128>) -> Option<i128> {
        self.0.iter().try_fold(0, |sum: i128, (factors, &times)| {
            sum.checked_add(
                factors
                    .iter()
                    .try_fold(times, |all, &it| all.checked_mul(of(it)?))?,
            )
        })
    }

    /// As text, with a constant. `None` if a number has no name.
    pub fn show(&self, constant: i128, name: &dyn Fn(Number) -> Option<String>) -> Option<String> {
        let mut terms = Vec::from_iter(self.0.iter().map(|it| (&it.0[..], *it.1)));
        terms.sort_by_key(|it| (it.1 < 0, usize::MAX - it.0.len()));
        terms.extend((constant != 0 || terms.is_empty()).then_some((&[][..], constant)));
        let mut text = String::new();
        for (factors, times) in terms {
            text += match (text.is_empty(), times < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            let number =
                (times.abs() != 1 || factors.is_empty()).then(|| Some(times.abs().to_string()));
            let names = factors.iter().map(|factor| match *factor {
                Factor::Number(number) => name(number),
                Factor::GridSize(axis) => Some(format!("gridDim.{}", char::from(b'x' + axis))),
                Factor::BlockSize(axis) => Some(format!("blockDim.{}", char::from(b'x' + axis))),
            });
            text += &number
                .into_iter()
                .chain(names)
                .collect::<Option<Vec<_>>>()?
                .join(" * ");
        }
        Some(text)
    }
}
