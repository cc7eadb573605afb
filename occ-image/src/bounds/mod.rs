//! Proves from one call's numbers that its accesses stay in bounds. For occ's own crates; no part of the stable interface.
//!
//! Once for an entry, each address and each condition becomes a polynomial (`lift`, `conditions`, `loops`), and a search
//! (`search`) reduces each bound to a claim about the call's numbers alone (`claims`). Each call then evaluates those
//! (`program`), and looks for a stray thread where one fails (`witness`).

mod accesses;
mod assemble;
mod atoms;
mod claims;
mod conditions;
mod counts;
mod definitions;
mod formula;
mod interface;
mod interval;
mod leaves;
mod lift;
mod loops;
mod needs;
mod poly;
mod program;
mod proof;
mod prover;
mod search;
mod suspects;
mod unwrapped;
mod witness;

pub use crate::rewrite::Place;
pub use interface::{Buffer, Call, Fault, Memory, Need, Number, Span, Undecided, Verdict, Witness};
pub use proof::Proof;
