//! The strides and loop counts that a kernel's code leaves open, and their values in one call.

use super::formula::Formula;

/// The most arguments that a workload depends on. What needs further ones stays a guess.
pub const MAX_ARGUMENTS: usize = 8;
/// Each has [`CLASS_BITS`] of a [`Class`].
const MAX_UNKNOWNS: usize = 10;
const CLASS_BITS: usize = 6;
/// Strides are met first, and leave room for the loops around them.
const MAX_STRIDES: usize = 6;
/// The trips of a short loop, which is often unrolled fourfold.
const SHORT_TRIPS: f32 = 2.0;
/// Stands for the elements that a block goes through, if neither the arguments nor the keys tell.
pub(super) const ROW_LENGTH: f32 = 1024.0;

/// What an unknown stands for, which decides how finely calls are told apart by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Measure {
    /// Bytes between two accesses.
    Stride,
    Trips,
    /// The elements that a block's threads share out.
    Length,
}

impl Measure {
    /// The least and the most that is told apart, and the bits that are kept after the first.
    const fn scale(self) -> (f32, f32, u32) {
        match self {
            Self::Stride => (0.875, 8192.0, 2),
            Self::Trips => (0.0625, 1_048_576.0, 1),
            Self::Length => (32.0, 1_048_576.0, 2),
        }
    }

    /// From 1 up. A stride is rounded down and a length up, so that a row that fits a block still does.
    #[inline]
    fn class(self, value: f32) -> u32 {
        let (least, most, bits) = self.scale();
        let dropped = f32::MANTISSA_DIGITS - 1 - bits;
        let rounding = match self {
            Self::Stride => 0,
            Self::Trips => 1 << (dropped - 1),
            Self::Length => (1 << dropped) - 1,
        };
        // Positive floats are ordered like their bits. Unlike `clamp`, `max` turns a NaN into a number.
        ((value.max(least).min(most).to_bits() - least.to_bits() + rounding) >> dropped) + 1
    }

    fn value(self, class: u32) -> f32 {
        let (least, _, bits) = self.scale();
        match (self, class) {
            (Self::Stride | Self::Trips, 1) => 0.0,
            _ => {
                f32::from_bits(least.to_bits() + ((class - 1) << (f32::MANTISSA_DIGITS - 1 - bits)))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Unknown {
    pub measure: Measure,
    /// `None` if data decides.
    pub formula: Option<Formula>,
    /// Stands in where the formula gives nothing.
    pub guess: f32,
}

/// A number times some unknowns. [`Sizes::of`] gives its value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Amount {
    pub(super) factor: f32,
    /// Their positions from 1, descending, and then zeros.
    pub(super) unknowns: [u8; 4],
}

impl Amount {
    /// One that is the same in every call.
    pub const fn fixed(factor: f32) -> Self {
        Self {
            factor,
            unknowns: [0; 4],
        }
    }

    pub(super) fn is_fixed(self) -> bool {
        self.unknowns[0] == 0
    }

    pub(super) fn scaled(self, by: f32) -> Self {
        Self {
            factor: (self.factor * by).min(1e9),
            ..self
        }
    }

    /// Loops past the fourth of a nest count as one trip.
    pub(super) fn times(self, other: Self) -> Self {
        let mut product = self.scaled(other.factor);
        let free = product.unknowns.iter_mut().filter(|it| **it == 0);
        free.zip(other.unknowns).for_each(|(place, it)| *place = it);
        product.unknowns.sort_unstable_by(|a, b| b.cmp(a));
        product
    }
}

/// What the calls have in common whose arguments give a workload about the same strides and loop counts.
///
/// The default is that of a call whose arguments are not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Class(pub u64);

/// The values of a workload's unknowns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sizes([f32; 1 + MAX_UNKNOWNS]);

impl Sizes {
    /// The value of an amount of the same workload.
    #[inline]
    pub fn of(&self, amount: Amount) -> f64 {
        let values = amount.unknowns.iter().take_while(|&&at| at != 0);
        values.fold(amount.factor.into(), |all: f64, &at| {
            all * f64::from(self.0[usize::from(at)])
        })
    }
}

/// All that a workload leaves open.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unknowns {
    pub(super) all: Vec<Unknown>,
    arguments: Vec<u32>,
}

impl Unknowns {
    /// The positions of the parameters that they depend on. There are at most [`MAX_ARGUMENTS`].
    #[inline]
    pub fn arguments(&self) -> &[u32] {
        &self.arguments
    }

    /// The class of a call, given the value of each of [`Self::arguments`] that it knows. It allocates nothing.
    pub fn class(&self, value: impl Fn(usize) -> Option<i64>) -> Class {
        let argument = |position| {
            let at = self.arguments.iter().position(|&it| it == position)?;
            Some(value(at)? as f64)
        };
        let class = |unknown: &Unknown| {
            let value = unknown.formula.as_ref()?.evaluate(&argument)? as f32;
            // A loop that starts past its bound makes no trip, whereas strides and lengths count either way.
            let is_signed = unknown.measure == Measure::Trips;
            Some(
                unknown
                    .measure
                    .class(if is_signed { value } else { value.abs() }),
            )
        };
        let classes = self.all.iter().rev().map(|it| class(it).unwrap_or(0));
        Class(classes.fold(0, |all, class| all << CLASS_BITS | u64::from(class)))
    }

    /// Their values in a class: with the loops that it leaves open taken as long, and if there are any, as short.
    /// `row_length` stands in for a length that it leaves open.
    pub fn sizes(&self, class: Class, row_length: Option<u64>) -> (Sizes, Option<Sizes>) {
        let [mut long, mut short] = [Sizes([1.0; 1 + MAX_UNKNOWNS]); 2];
        for (at, &Unknown { measure, guess, .. }) in self.all.iter().enumerate() {
            let class = (class.0 >> (CLASS_BITS * at)) as u32 % (1 << CLASS_BITS);
            (long.0[at + 1], short.0[at + 1]) = match (measure, class) {
                (_, 1..) => [measure.value(class); 2].into(),
                (Measure::Stride, _) => (guess, guess),
                (Measure::Trips, _) => (guess, guess.min(SHORT_TRIPS)),
                (Measure::Length, _) => [row_length.map_or(guess, |len| len as f32); 2].into(),
            };
        }
        (long, (short != long).then_some(short))
    }

    /// A length that only the keys can tell.
    pub fn row_length(&mut self) -> Amount {
        self.add(Measure::Length, None, ROW_LENGTH)
    }

    /// The amount that a formula gives. If there is no room for it, that is the guess.
    pub(super) fn add(&mut self, measure: Measure, formula: Option<Formula>, guess: f32) -> Amount {
        let formula = match (measure, formula) {
            (Measure::Stride, Some(Formula::Number(bytes))) => {
                return Amount::fixed(bytes.abs().ceil().min(1e9) as f32);
            }
            (Measure::Stride, None) => return Amount::fixed(guess),
            (_, Some(Formula::Number(_))) => None,
            (_, formula) => formula,
        };
        let is_same = |it: &Unknown| {
            (it.measure, &it.formula) == (measure, &formula)
                && (formula.is_some() || it.guess == guess)
        };
        let known = self.all.iter().position(is_same);
        let at = known.or_else(|| {
            self.push(Unknown {
                measure,
                formula,
                guess,
            })
        });
        at.map_or(Amount::fixed(guess), |at| Amount {
            factor: 1.0,
            unknowns: [at as u8 + 1, 0, 0, 0],
        })
    }

    fn push(&mut self, unknown: Unknown) -> Option<usize> {
        let mut arguments = self.arguments.clone();
        if let Some(formula) = &unknown.formula {
            formula.each_node(&mut |node| match node {
                Formula::Argument(position) if !arguments.contains(position) => {
                    arguments.push(*position)
                }
                _ => {}
            });
        }
        let strides = self.all.iter().filter(|it| it.measure == Measure::Stride);
        let has_room = self.all.len() < MAX_UNKNOWNS
            && arguments.len() <= MAX_ARGUMENTS
            && (unknown.measure != Measure::Stride || strides.count() < MAX_STRIDES);
        has_room.then(|| {
            self.arguments = arguments;
            self.all.push(unknown);
            self.all.len() - 1
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_has_a_class_that_fits_and_lies_near_it() {
        for measure in [Measure::Stride, Measure::Trips, Measure::Length] {
            let (least, most, _) = measure.scale();
            for value in [0.0, f32::NAN, f32::INFINITY] {
                assert!((1..1 << CLASS_BITS).contains(&measure.class(value)));
            }
            let values = std::iter::successors(Some(least.ceil()), |it| Some(it * 1.07));
            for value in values.take_while(|&it| it <= most) {
                let ratio = measure.value(measure.class(value)) / value;
                assert!((0.79..1.26).contains(&ratio), "{measure:?} {value}");
            }
        }
    }
}
