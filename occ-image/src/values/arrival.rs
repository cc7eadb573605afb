//! The ways into a block.

use super::expr::Expr;
use crate::ir::BlockId;

/// How a thread gets to a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    /// An earlier block that it must pass. `None` for the first block.
    pub after: Option<BlockId>,
    /// The predicate under which it goes on from there to this block; `None` if that is not known.
    ///
    /// It is necessary. It is also sufficient, if the loops between them end, and code that is not
    /// known comes back. Of a loop that does not hold this block, only the last trip counts.
    pub condition: Option<Expr>,
}

/// One edge into a block.
pub(super) struct Way {
    /// Its position among the block's predecessors.
    pub position: usize,
    /// Whether a thread takes it, given that it has passed [`Arrival::after`].
    pub condition: Option<Expr>,
}
