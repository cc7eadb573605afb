//! What is known of a loop: its counters and its ways out.

use super::expr::{Expr, Operator, Sign};
use crate::ir::{BlockId, Value};

/// What is known of the trips of one loop.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trips {
    /// The phis of its header that change alike on each trip.
    pub counters: Vec<Counter>,
    /// The ways out that a thread may take.
    pub exits: Vec<Exit>,
    /// Its [`Iteration`](super::Node::Iteration) on the last trip, which is one less than their number.
    pub last: Option<Expr>,
}

/// A phi that changes alike on each trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The phi.
    pub phi: Value,
    /// Its value on the first trip.
    pub start: Expr,
    /// How it changes.
    pub step: Step,
}

/// What one trip does to a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// It adds this, which the loop does not change. If that is narrower than the counter, the sum
    /// is that narrow too, and is extended again.
    Add(Expr),
    /// It shifts by so many bits, as a tree of sums does.
    Shift(Operator, u32),
}

/// A way out of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    /// The block of the loop where it starts.
    pub from: BlockId,
    /// The predicate under which a thread that gets there does not take it.
    pub stays: Option<Expr>,
    /// Whether every trip that goes back to the header passes it.
    pub is_on_every_trip: bool,
    /// The iteration at which a thread takes it, unless it has left by another.
    pub last: Option<Expr>,
}

/// What a walk has shown of a phi.
#[derive(Clone, Copy)]
pub(super) enum Recurrence {
    /// The sign is that by which a narrow sum is extended.
    Steps(Step, Sign),
    /// It is what this was on the trip before.
    Follows(Expr),
}
