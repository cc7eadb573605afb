//! The values that an expression may have.

use super::node::wrap;

/// The least and the greatest value of an expression that is read as signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// It is no less.
    pub min: i64,
    /// It is no greater.
    pub max: i64,
}

impl Range {
    /// All values of a width.
    pub fn full(bits: u8) -> Self {
        let min = wrap(1 << (bits - 1), bits);
        Self { min, max: !min }
    }

    pub(in crate::values) fn exactly(number: i64) -> Self {
        Self {
            min: number,
            max: number,
        }
    }

    pub(super) fn fits(self, bits: u8) -> bool {
        wrap(self.min, bits) == self.min && wrap(self.max, bits) == self.max
    }
}
