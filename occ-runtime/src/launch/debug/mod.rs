//! `OCC_DEBUG` and checked launches.

mod checked;
mod copy;
mod describe;
mod explain;
mod launch;
mod proofs;
mod races;
mod say;
mod scalar;
mod shadow;
mod stopwatch;
mod vary;
mod wait;
mod watch;
mod witness;
mod words;

pub(crate) use describe::log_original;
pub(crate) use explain::{Lent, Scene, explain};
#[cfg(feature = "tune")]
pub(crate) use launch::rehearse;
pub(crate) use launch::{launch, may_watch};
pub(crate) use vary::vary;
pub(crate) use witness::out_of_bounds;
pub(crate) use words::words;
