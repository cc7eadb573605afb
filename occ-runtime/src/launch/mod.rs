//! What becomes of a call: it is launched at once, kept pending for a graph, or watched under `OCC_DEBUG`.

mod attempts;
pub(crate) mod bounded;
mod call;
pub(crate) mod debug;
mod global;
mod graph;
mod hold;
mod inputs;
mod library;
mod now;
mod pending;
mod queue;
pub(crate) mod specialize;
mod turns;

pub use bounded::synchronize;
pub(crate) use call::{Access, Arg, BufferArg, Call};
pub use global::{Global, global};
pub use graph::Graph;
pub use hold::{Held, HeldView, Holdable, hold, try_hold};
pub(crate) use hold::{Lend, NO_MEMORY, Scope, TakenRead, TakenWrite};
pub use library::library_call;
pub(crate) use now::launch_inline;
pub use pending::GraphReport;
pub(crate) use pending::is_recording;
pub(crate) use queue::launch;
#[cfg(feature = "tune")]
pub(crate) use {
    now::release,
    pending::{Why, call_directly, directly},
};
