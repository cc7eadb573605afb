//! The `bounded` key: judges each call from its numbers, and guards what that leaves undecided.

mod case;
mod copies;
mod inbox;
mod judge;
mod memo;
mod refusal;
#[cfg(feature = "tune")]
mod trials;
mod wait;

pub(crate) use case::{Case, is_repeated};
pub(crate) use judge::preview;
pub use wait::synchronize;
#[cfg(feature = "tune")]
pub(crate) use {
    refusal::UNBOUNDED,
    trials::{Trial, may_write_variables, trials},
};
