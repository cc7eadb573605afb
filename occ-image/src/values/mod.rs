//! What each value of a [`Kernel`](crate::ir::Kernel) is. For occ's own crates; no part of the stable interface.
//!
//! [`Values`] gives each address as a base plus an [`Expr`] over indices, parameters and the
//! iterations of loops, with the conditions that guard it. All of that is exact, also where
//! arithmetic wraps. What cannot be said stays [opaque](Node::Opaque), and for that there are still
//! its [`Inputs`] and its [`Origin`]s.

mod address;
mod analysis;
mod arrival;
mod counters;
mod expr;
mod flow;
mod given;
mod inputs;
mod origins;
mod paths;
mod print;
mod solver;
mod trips;

pub use address::{Address, Base};
pub use analysis::Values;
pub use arrival::Arrival;
pub use expr::{Count, Expr, Exprs, Node, Operator, Polynomial, Range, Sign};
pub use given::Given;
pub use inputs::Inputs;
pub use origins::Origin;
pub use trips::{Counter, Exit, Step, Trips};
