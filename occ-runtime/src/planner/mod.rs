//! Chooses launch shapes: pure functions on plain data.
//!
//! [`Planner::new`] runs once for a kernel and its keys, and asks what every allowed block size costs.
//! [`Planner::plan`] runs on every call. A cost model ranks the shapes once for each bucket, by what the kernel's
//! code shows, or by a cautious stand-in for it.

mod allowed;
mod arguments;
mod assumed;
mod bucket;
#[cfg(feature = "tune")]
mod candidates;
mod choices;
mod choose;
mod cost;
mod counts;
mod cover;
mod device;
mod fitting;
mod kernel;
mod limits;
mod modelled;
mod occupancy;
mod plan;
mod rank;
mod reason;
mod size;
mod smem;
mod table;
#[cfg(test)]
mod tests;
mod work;

pub(crate) use arguments::Arguments;
pub use arguments::NO_INTEGER;
#[cfg(feature = "tune")]
pub(crate) use candidates::Candidate;
pub(crate) use device::Device;
pub(crate) use kernel::Compiled;
pub(crate) use limits::{
    BlockKeys, Blocks, MAX_CLUSTER, PartialBlock, check_block, check_choice, check_cluster_size,
};
pub(crate) use modelled::Modelled;
pub(crate) use occupancy::register_bound;
pub use occupancy::{
    Arch, Limiter, Limits, Occupancy, ParseArchError, Profile, StepUp, UnknownArch, UnknownDevice,
};
pub use plan::{Origin, Plan};
pub use reason::reason_of;
pub(crate) use size::OccupancyQueries;
pub(crate) use smem::{SmemRule, SmemTable};
pub(crate) use table::Planner;
pub use work::IndexType;
pub(crate) use work::{Mapping, Unit, Work};
