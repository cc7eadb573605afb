//! Calls that `Graph::run` keeps pending, and the graphs that launch them.
//!
//! A call is deferred only if nothing can tell. Its buffers are all held or pooled, so they stay allocated, and every
//! other use of them goes through occ, which first launches what is pending. The stream is captured only for the moment of
//! a library call, so all other work on it runs as it always does.

mod cache;
mod edges;
mod libraries;
mod reach;
mod recorder;
mod report;
mod run;
mod sequence;

pub(crate) use libraries::LibraryCall;
pub(crate) use recorder::{Recording, call_directly, defer, defer_library, directly, is_recording};
pub use report::GraphReport;
pub(crate) use report::Why;
pub(crate) use run::Recorder;
