//! Bounds that hold in every call.

use crate::values::Sign;

/// The least and the greatest value of an integer. `None` is no bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Interval {
    pub low: Option<i128>,
    pub high: Option<i128>,
}

fn both(a: Option<i128>, b: Option<i128>, join: fn(i128, i128) -> Option<i128>) -> Option<i128> {
    join(a?, b?)
}

impl Interval {
    pub fn new(low: i128, high: i128) -> Self {
        Self {
            low: Some(low),
            high: Some(high),
        }
    }

    pub fn is_natural(self) -> bool {
        self.low >= Some(0)
    }

    pub fn is_negative(self) -> bool {
        self.high.is_some_and(|high| high < 0)
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            low: both(self.low, other.low, i128::checked_add),
            high: both(self.high, other.high, i128::checked_add),
        }
    }

    pub fn scaled(self, by: i128) -> Self {
        let [low, high] = [self.low, self.high].map(|it| it?.checked_mul(by));
        match by < 0 {
            true => Self {
                low: high,
                high: low,
            },
            false => Self { low, high },
        }
    }

    pub fn times(self, other: Self) -> Self {
        if self.is_natural() && other.is_natural() {
            return Self {
                low: both(self.low, other.low, i128::checked_mul).or(Some(0)),
                high: both(self.high, other.high, i128::checked_mul),
            };
        }
        match (other.low, other.high) {
            (Some(low), Some(high)) => self.scaled(low).hull(self.scaled(high)),
            _ => Self::default(),
        }
    }

    pub fn hull(self, other: Self) -> Self {
        Self {
            low: self.least(other).low,
            high: self.greatest(other).high,
        }
    }

    pub fn least(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: [self.high, other.high].into_iter().flatten().min(),
        }
    }

    pub fn greatest(self, other: Self) -> Self {
        Self {
            low: self.low.max(other.low),
            high: self.high.zip(other.high).map(|(a, b)| a.max(b)),
        }
    }

    /// Rounded down. A divisor below 1 counts as 1.
    pub fn over(self, divisor: Self) -> Self {
        let by = |divisor: i128| Self {
            low: self.low.map(|it| it.div_euclid(divisor.max(1))),
            high: self.high.map(|it| it.div_euclid(divisor.max(1))),
        };
        by(divisor.low.unwrap_or(1)).hull(by(divisor.high.unwrap_or(i128::MAX)))
    }
}

/// The least and the greatest number of a type.
pub(super) fn ends(sign: Sign, bits: u8) -> (i128, i128) {
    match sign {
        Sign::Signed => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
        Sign::Unsigned => (0, (1 << bits) - 1),
    }
}
