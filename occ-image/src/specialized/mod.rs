//! The copy of an entry that is compiled for one kind of call. For occ's own crates; no part of the stable interface.
//!
//! The copy only tells the compiler what the call knows, and leaves the rest to it. Whoever launches the copy must
//! first test its [`Assumptions`].

mod assumptions;
mod limits;
mod loads;
mod numbers;
mod prospects;
mod rounding;

pub use assumptions::{ALIGNMENT, Assumptions, Buffer, Registers};
pub(crate) use limits::state_limits;
pub(crate) use loads::admit;
pub use prospects::Prospects;

use crate::ir::{Kernel, Reachable};
use crate::rewrite::Rewriter;
pub use crate::rewrite::{Cell, Place, TABLE, Unsupported, VariableSize};
use crate::values::Values;

/// The specialized copy of an entry. It has the entry's name and parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Specialized {
    /// A whole module.
    pub ptx: String,
    /// What the host must put into [`TABLE`], once: only the addresses of variables.
    pub table: Vec<Cell>,
}

/// The specialized copy of an entry.
pub fn copy(
    reachable: &Reachable<'_>,
    kernel: &Kernel,
    values: &Values,
    assumptions: &Assumptions,
    variable_size: VariableSize<'_>,
) -> Result<Specialized, Unsupported> {
    admit(kernel, values)?;
    let mut rewriter = Rewriter::new(reachable, kernel, values, variable_size)?;
    rewriter.share_constants(kernel, values)?;
    edit(&mut rewriter, reachable, kernel, values, assumptions);
    state_limits(&mut rewriter, assumptions);
    let rewritten = rewriter.finish();
    Ok(Specialized {
        ptx: rewritten.ptx,
        table: rewritten.table,
    })
}

/// The edits to the statements, which another kind of copy may have too.
pub(crate) fn edit(
    rewriter: &mut Rewriter<'_>,
    reachable: &Reachable<'_>,
    kernel: &Kernel,
    values: &Values,
    assumptions: &Assumptions,
) {
    for (function, at) in loads::read_only(reachable, kernel, values, &assumptions.buffers) {
        let body = &mut rewriter.bodies[function];
        let load = body.unguarded(at).replacen(".global", ".global.nc", 1);
        body.edits.at(at).replacement = Some(load);
    }
    numbers::tell_alignment(&mut rewriter.bodies[0], kernel, assumptions);
    if !assumptions.keeps_bits() || !rounding::may_change(reachable, kernel, values) {
        numbers::tell_params(&mut rewriter.bodies[0], kernel, assumptions);
        (rewriter.bodies.iter_mut()).for_each(|body| numbers::tell_shape(body, assumptions));
    }
}
