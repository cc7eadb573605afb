//! The memo: from a request to its loaded kernel and [`Planner`].
//!
//! Each module has a bounded table. Each thread also keeps what it used last, so a warm call takes no lock and writes
//! no shared memory. A thread may keep a kernel whose module is gone, but can never match it again, because the
//! identities in a key are not reused.

mod find;
mod prepared;
mod recent;

pub(crate) use find::{find, repeated};
pub(crate) use prepared::Prepared;
pub(crate) use recent::Local;
