//! Buffers, and their order between streams: a wait before the work, and an event after it.

mod buffer;
mod lender;
mod proxy;
mod release;
mod streams;

pub use buffer::{Buffer, BufferMut, Owner, RawBuffer};
pub(crate) use buffer::{Tracking, part_of};
pub use lender::Lender;
pub(crate) use release::Release;
