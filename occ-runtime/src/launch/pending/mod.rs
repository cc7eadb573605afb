//! Calls that `Graph::run` keeps pending, and the graphs that launch them.
//!
//! A call is deferred only if nothing can tell. Its buffers are all held, so they stay allocated, and every other use
//! of them goes through occ, which first launches what is pending. The stream is never captured, so all other work on
//! it runs as it always does.

mod cache;
mod edges;
mod reach;
mod recorder;
mod sequence;

pub(crate) use recorder::{Recorder, Recording, defer, directly, is_recording};
