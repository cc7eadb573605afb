//! Estimates what a kernel asks of a GPU, so that launch shapes can be compared without running it.
//! For occ's own crates; no part of the stable interface.
//!
//! One pass follows the body in the order of its text. Arguments are unknown, so each stands for a
//! middling number, and every branch is counted as taken by someone. The result guides a choice
//! among shapes that are all correct, so it may be wrong where a finding may not.

mod flow;
mod loops;
mod section;
mod value;
mod walk;

pub use section::{Access, AccessKind, Actors, Deal, Section};
pub use walk::Workload;
