//! What a checked launch looks for.

use std::ops::BitOr;

/// A set of checks. It is one byte, because every call carries it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Checks(u8);

impl Checks {
    pub const NONE: Self = Self(0);
    /// Stray accesses. Each of the others includes it.
    pub const BOUNDS: Self = Self(1);
    pub const RACES: Self = Self(1 | 2);
    pub const INIT: Self = Self(1 | 4);
    pub const NAN: Self = Self(1 | 8);

    /// Whether the launch is a checked one.
    #[inline]
    pub fn any(self) -> bool {
        self != Self::NONE
    }

    #[inline]
    pub fn has(self, checks: Self) -> bool {
        self | checks == self
    }
}

impl BitOr for Checks {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
