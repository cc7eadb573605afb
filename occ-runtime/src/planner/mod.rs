//! Chooses launch shapes: pure functions on plain data.
//!
//! [`Planner::new`] runs once for a kernel and its keys, and asks what every allowed block size costs.
//! [`Planner::plan`] runs on every call, and is arithmetic on that.

#[cfg(feature = "tune")]
mod candidates;
mod choose;
mod cover;
mod device;
mod kernel;
mod limits;
mod modelled;
mod shortlists;
mod size;
mod smem;
mod table;
#[cfg(test)]
mod tests;
mod work;

#[cfg(feature = "tune")]
pub(crate) use candidates::Candidate;
pub(crate) use device::Device;
pub(crate) use kernel::Compiled;
pub(crate) use limits::{
    BlockKeys, Blocks, MAX_CLUSTER, check_block, check_choice, check_cluster_size,
};
pub(crate) use modelled::Modelled;
pub(crate) use size::OccupancyQueries;
pub(crate) use smem::{SmemRule, SmemTable};
pub(crate) use table::Planner;
pub use work::IndexType;
pub(crate) use work::{Mapping, Unit, Work};
