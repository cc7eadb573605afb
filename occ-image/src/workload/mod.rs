//! Estimates what a kernel asks of a GPU, so that launch shapes can be compared without running it.
//! For occ's own crates; no part of the stable interface.
//!
//! An argument that the analysis was not given stands for a middling number, and every branch that
//! may be taken is counted as taken by someone. The result guides a choice among shapes that are all
//! correct, so it may be wrong where a finding may not.

mod estimate;
mod guess;
mod loops;
mod print;
mod section;
mod tally;

pub use estimate::Workload;
pub use section::{Actors, Deal, Section, Traffic, TrafficKind};
pub use section::{Traffic as Access, TrafficKind as AccessKind};
