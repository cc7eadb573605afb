//! What differs between the kinds of copy that test accesses: how they get bounds, and how they report.

use super::interface::Site;
use super::sites::Sites;
use crate::rewrite::{Table, emit};

/// Some bytes of a site, which are to be tested against one region.
pub(crate) struct Reach<'s> {
    /// The position of the site's function.
    pub function: usize,
    pub site: &'s Site,
    pub region: usize,
    pub bytes: u64,
    pub writes: bool,
}

/// How a copy speaks with the host.
pub(crate) trait Channel {
    /// Sets `%occ_start`, and `%occ_starts` to the number of addresses from there on at which the access may start.
    /// False if the region is a variable whose declaration says all.
    fn bounds(&self, reach: &Reach<'_>, sites: &Sites, table: &mut Table, out: &mut String)
    -> bool;

    /// Statements that report `%occ_site` and `%occ_stray` if `%occ_any` holds.
    fn report(&self, function: usize) -> String;

    /// Whether a load may be made twice, which would mislead a pass that watches loads.
    fn may_load_again(&self) -> bool;

    /// A `.global` variable of 16 bytes or more, aligned as much, from which a `cp.async` may copy nothing.
    fn variable(&self) -> &'static str;
}

/// Turns the length in `%occ_starts64` into the number of addresses at which `bytes` may start, in this width.
pub(crate) fn count_starts(bytes: &str, bits: u32, out: &mut String) {
    emit!(
        out,
        "sub.s64 %occ_starts64, %occ_starts64, {bytes}; add.s64 %occ_starts64, %occ_starts64, 1;
max.s64 %occ_starts64, %occ_starts64, 0;"
    );
    if bits == 32 {
        emit!(out, "cvt.u32.u64 %occ_starts32, %occ_starts64;");
    }
}
