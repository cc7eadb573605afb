//! Finds the loads of memory that nothing writes while the kernel runs.

use std::collections::BTreeMap;

use super::assumptions::Buffer;
use crate::ir::{Access, AccessKind, Kernel, Op, Reachable};
use crate::ptx::{Space, Statement};
use crate::rewrite::{Place, Unsupported, refuse};
use crate::values::{Origin, Values};

/// Refuses a kernel that may be made to see what others write while it runs.
pub(crate) fn admit(kernel: &Kernel, values: &Values) -> Result<(), Unsupported> {
    let is_private = |origin: &Origin| match *origin {
        Origin::Object(object) => kernel[object].space != Space::Global,
        _ => false,
    };
    for value in kernel.values().filter(|&it| values.may_run(kernel, it)) {
        match (kernel[value].op, values.address(value)) {
            (Op::GridDependency { .. }, _) => return refuse("it has `griddepcontrol`"),
            (Op::Access(access), Some(address))
                if access.is_ordered
                    && matches!(access.space, None | Some(Space::Global))
                    && !address.origins.iter().all(is_private) =>
            {
                return refuse("it has a volatile or acquiring load of global memory");
            }
            _ => {}
        }
    }
    Ok(())
}

/// The positions of the function and the statement of each plain load that can become `ld.global.nc`.
pub(super) fn read_only(
    reachable: &Reachable<'_>,
    kernel: &Kernel,
    values: &Values,
    buffers: &[Buffer],
) -> Vec<(usize, usize)> {
    let is_mutable = |origin: &Origin| match *origin {
        Origin::Param {
            index,
            offset: Some(offset),
        } => {
            let (param, offset) = (index as usize, offset as usize);
            let buffer = buffers
                .iter()
                .find(|it| it.place == Place { param, offset });
            buffer.map(|buffer| buffer.is_mutable)
        }
        _ => None,
    };
    let is_writable =
        |origin: &Origin| matches!(origin, Origin::Object(_)) || is_mutable(origin) == Some(true);

    // A statement of a function that is called twice must be such a load both times.
    let mut loads = BTreeMap::new();
    for value in kernel.values().filter(|&it| values.may_run(kernel, it)) {
        match (kernel[value].op, values.address(value)) {
            // An atomic and then a fence are how a kernel acquires what another has written.
            (op, _) if op == Op::Fence || op.runs_unknown_code() => return Vec::new(),
            (Op::Texture { writes: true }, _) => return Vec::new(),
            (Op::Access(access), Some(address)) if access.writes => {
                let is_global = matches!(access.space, None | Some(Space::Global));
                if access.kind == AccessKind::TensorMap
                    || is_global && !address.origins.iter().all(is_writable)
                {
                    return Vec::new();
                }
            }
            (Op::Access(access), Some(address)) => {
                let place = kernel.position(kernel[value].source);
                *loads.entry(place).or_insert(true) &=
                    is_plain(&access, statement(reachable, place))
                        && (address.origins.iter()).all(|origin| is_mutable(origin) == Some(false));
            }
            _ => {}
        }
    }
    loads.retain(|_, is_read_only| *is_read_only);
    loads.into_keys().collect()
}

/// Whether it is `ld.global` with only a width and a type. Any other says itself how it is to be cached.
fn is_plain(access: &Access, statement: &Statement<'_>) -> bool {
    access.kind == AccessKind::Load
        && access.space == Some(Space::Global)
        && statement.opcode == "ld"
        && statement.modifiers.len() == 2 + usize::from(access.lanes > 1)
}

pub(super) fn statement<'r>(
    reachable: &'r Reachable<'_>,
    (function, at): (usize, usize),
) -> &'r Statement<'r> {
    &reachable.functions[function].1.statements[at]
}
