//! Proves from one call's numbers that its accesses stay in bounds. For occ's own crates; no part of the stable interface.

mod interface;
mod proof;

pub use crate::rewrite::Place;
pub use interface::{Buffer, Call, Fault, Memory, Need, Number, Span, Undecided, Verdict, Witness};
pub use proof::Proof;
