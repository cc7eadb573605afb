//! The one form in which an entry is analysed. For occ's own crates; no part of the stable interface.
//!
//! A [`Kernel`] is an entry with the functions that it calls, as typed operations in SSA form.
//! [`Kernel::lower`] lists the passes that make it, and its `Display` prints it.

mod call;
mod decode;
mod dominators;
mod draft;
mod error;
mod finish;
mod graph;
mod ids;
mod inline;
mod kernel;
mod op;
mod print;
mod promote;
mod reachable;
mod special;
mod ssa;
mod stack;

pub use error::Unreadable;
pub use ids::{BlockId, LoopId, ObjectId, Value};
pub use kernel::{
    Block, EntryParam, Frame, Instruction, Kernel, Loop, Object, Source, SourceFunction, Terminator,
};
pub use op::{
    Access, AccessKind, AtomicOp, Barrier, BinaryOp, Callee, Comparison, FloatFormat, FloatOp, Op,
    Tile, WarpOp,
};
pub use reachable::Reachable;
pub use special::Special;

use crate::ptx::Module;

impl Kernel {
    /// Parses the entry with this symbol, and lowers it.
    pub fn read(module: &Module, entry: &str) -> Result<Self, Unreadable> {
        Self::lower(&Reachable::parse(module, entry)?)
    }

    /// Lowers an entry, in time linear in its size and that of the functions that it can call.
    pub fn lower(reachable: &Reachable<'_>) -> Result<Self, Unreadable> {
        let mut draft = inline::draft(reachable)?;
        let graph = graph::arrange(&mut draft)?;
        if draft.uses_stack {
            let places = stack::locate(&mut draft);
            promote::promote(&mut draft, &places);
        }
        let renamed = ssa::rename(&mut draft, &graph)?;
        Ok(finish::finish(draft, graph, renamed))
    }
}
