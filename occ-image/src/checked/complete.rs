//! Whether a checked copy can stand in for a guarded one.

use super::sites::{Sites, is_surely_right};
use crate::ir::{AccessKind, Kernel, Terminator, Value};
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
            Some(&(site, _)) => !sites.all[site].is_open && !sites.all[site].may_be_local,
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
