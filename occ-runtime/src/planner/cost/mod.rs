//! The cost model: about how many cycles a launch takes. `docs/internals.md` explains it.

mod block;
mod constants;
mod estimate;
mod grid;
mod runs;

pub(super) use block::BlockCost;
pub(super) use estimate::Estimate;
pub(super) use runs::SECTOR;
