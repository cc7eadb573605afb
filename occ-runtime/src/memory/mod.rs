//! Buffers and pools, and their order between streams: a wait before the work, and an event after it.

mod arena;
mod blocks;
mod buffer;
mod lender;
mod pool;
mod pooled;
mod proxy;
mod release;
mod streams;
mod tiling;
pub(crate) mod unwritten;
mod upload;

pub(crate) use arena::{Arena, Pending};
pub use blocks::PoolUsage;
pub use buffer::{Buffer, BufferMut, Owner, RawBuffer};
pub(crate) use buffer::{MemoryKind, Tracking, part_of};
pub use lender::Lender;
pub use pool::Pool;
pub use pooled::{Pooled, PooledView, PooledViewMut};
pub(crate) use release::Release;
pub use tiling::Swizzle;
pub(crate) use tiling::dense;
pub(crate) use upload::{Chunk, Lease, MAX_UPLOAD_BYTES, upload};
