//! Turns the accesses to constant memory into loads from the global memory that lies behind it.

use super::body::Body;
use super::needs::{Unsupported, refuse};
use crate::ir::Kernel;
use crate::ptx::Space;
use crate::values::{Origin, Values};

pub(super) fn make_global(
    bodies: &mut [Body<'_>],
    kernel: &Kernel,
    values: &Values,
) -> Result<(), Unsupported> {
    let is_constant =
        |origin: &Origin| matches!(*origin, Origin::Object(it) if kernel[it].space == Space::Const);
    let reads = kernel
        .accesses()
        .filter(|it| it.1.space == Some(Space::Const));
    if (reads.filter_map(|(value, _)| values.address(value)))
        .any(|address| !address.origins.iter().all(is_constant))
    {
        return refuse("it reads constant memory at an address that it is given");
    }
    for body in bodies {
        for (at, statement) in body.function.statements.iter().enumerate() {
            let space = match (statement.space, statement.opcode) {
                (Some(Space::Const), "ld") => ".global.nc",
                (Some(Space::Const), "cvta") => ".global",
                (Some(Space::Const), opcode) => return refuse(format!("it has `{opcode}.const`")),
                _ => continue,
            };
            body.edits.at(at).replacement = Some(body.unguarded(at).replacen(".const", space, 1));
        }
    }
    Ok(())
}
