//! The race detector, and what the host needs to run it. For occ's own crates; no part of the stable interface.
//!
//! `device` holds the detector, as functions that a checked copy calls at each access and each synchronization. Before a
//! launch the host clears the shadow memory of a [`Layout`] and writes its [`PLAN`]. The start of that memory then holds the
//! [`Finding`].

mod detector;
mod finding;
mod layout;

pub use detector::{Cells, Detector, PLAN, Site};
pub(crate) use detector::{FUNCTIONS, code, thread_bytes};
pub use finding::{Fault, Finding, Gap, Place, Side};
pub use layout::{Launch, Layout};
