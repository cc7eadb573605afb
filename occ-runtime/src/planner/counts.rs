//! Arithmetic on counts of items and blocks.

/// `ceil(a / b)`. A division is the dearest step of a warm call, and most divisors here are powers of two.
#[inline]
pub(super) fn div_ceil(a: u64, b: u64) -> u64 {
    if a == 1 {
        1
    } else if b.is_power_of_two() {
        (a >> b.trailing_zeros()) + u64::from(a & (b - 1) != 0)
    } else {
        a.div_ceil(b)
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn div_each(a: [u64; 3], b: [u64; 3]) -> [u64; 3] {
    [
        div_ceil(a[0], b[0]),
        div_ceil(a[1], b[1]),
        div_ceil(a[2], b[2]),
    ]
}

#[inline]
pub(super) fn product([x, y, z]: [u64; 3]) -> u64 {
    x.saturating_mul(y).saturating_mul(z)
}
