//! The one form in which an entry is analysed. For occ's own crates; no part of the stable interface.
//!
//! A [`Kernel`] is an entry with the functions that it calls, as typed operations in SSA form.
//! [`Kernel::lower`] lists the passes that make it, and its `Display` prints it.

mod decode;
mod dominators;
mod draft;
mod finish;
mod graph;
mod inline;
mod kernel;
mod op;
mod print;
mod promote;
mod reachable;
mod special;
mod ssa;
mod stack;

pub use kernel::{
    Block, BlockId, EntryParam, Frame, Instruction, Kernel, Loop, LoopId, Object, ObjectId, Source,
    SourceFunction, Terminator, Value,
};
pub use op::{
    Access, AccessKind, AtomicOp, Barrier, BinaryOp, Callee, Comparison, FloatFormat, FloatOp, Op,
    WarpOp,
};
pub use reachable::Reachable;
pub use special::Special;

use crate::ptx::Module;

/// Why an entry has no [`Kernel`]. Every answer about it is then unknown.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// The module defines no such entry.
    #[error("its body is not in the PTX")]
    NoBody,
    /// The start of a statement after which nothing is certain, such as a branch to no label.
    #[error("occ cannot read `{0}`")]
    Statement(String),
    /// Reading it would take more than linear time.
    #[error("its control flow is too intricate to read")]
    TooIntricate,
}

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
