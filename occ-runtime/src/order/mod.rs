//! A buffer's part in cudarc's ordering between streams: a wait before the work, and an event after it.

mod lender;
mod proxy;
mod release;

pub use lender::Lender;
pub(crate) use release::Release;
