//! Whether a checked copy can stand in for a guarded one.

use super::interface::{Region, Site};
use super::sites::{Sites, is_surely_right};
use crate::ir::{AccessKind, Kernel, Terminator, Value};
use crate::ptx::is_literal;
use crate::values::Values;

/// Whether each access is proved, or is tested against all that it may touch. `tested` are those that are not proved.
pub(super) fn tests_all(
    kernel: &Kernel,
    values: &Values,
    sites: &Sites,
    tested: Option<&[Value]>,
) -> bool {
    let mut accesses = kernel.accesses();
    let are_covered = accesses.all(|(value, access)| {
        let Some(address) = values.address(value) else {
            return true;
        };
        let (function, at) = kernel.position(kernel[value].source);
        match sites.operands.get(&(function, at, access.operand)) {
            Some(&(site, _)) => is_as_strict_as_a_guard(&sites.all[site], sites),
            None if access.kind == AccessKind::TensorMap => false,
            None => {
                tested.is_some_and(|it| it.binary_search(&value).is_err())
                    || is_surely_right(kernel, values, access, address)
            }
        }
    });
    let is_indexed = |it: &Terminator| matches!(it, Terminator::Switch(..));
    are_covered
        && !sites.reaches_cluster
        && !kernel.blocks.iter().any(|it| is_indexed(&it.terminator))
}

/// Only a guard tests the whole of a copy whose size is a register, and keeps stores out of string literals.
fn is_as_strict_as_a_guard(site: &Site, sites: &Sites) -> bool {
    let is_literal = |&region: &usize| matches!(&sites.regions[region], Region::Variable { symbol, .. } if is_literal(symbol));
    !(site.is_open
        || site.may_be_local
        || site.copies_part
        || site.writes && site.regions.iter().any(is_literal))
}
