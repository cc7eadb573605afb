//! Estimates what a kernel asks of a GPU, so that launch shapes can be compared without running it.
//! For occ's own crates; no part of the stable interface.
//!
//! Strides and loop counts that come from arguments are kept as formulas, which each call fills in. What no call
//! tells stands for a middling number, and every branch that may be taken is counted as taken by someone. The result
//! guides a choice among shapes that are all correct, so it may be wrong where a finding may not.

mod derive;
mod estimate;
mod formula;
mod guess;
mod loops;
mod pace;
mod print;
mod section;
mod tally;
mod unknowns;

pub use estimate::Workload;
pub use section::{Actors, Deal, Section, Traffic, TrafficKind};
pub use section::{Traffic as Access, TrafficKind as AccessKind};
pub use unknowns::{Amount, Class, MAX_ARGUMENTS, Sizes, Unknowns};
