//! The `specialize` key: finds the copy whose assumptions hold for a call, and compiles it the first time.

mod buffers;
mod compile;
mod copies;
mod fit;

pub(crate) use buffers::Buffers;
pub(crate) use copies::choose;
