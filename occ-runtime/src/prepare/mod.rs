//! From a call's keys to its kernel: loaded, compared with its binding, and ready to be planned.
//!
//! Each module has a bounded table of prepared kernels. Each thread also keeps those that it has used, so a warm call
//! takes no lock and writes no shared memory. A thread may keep a kernel whose module is gone, but can never match it
//! again, because the identities in a key are not reused.

mod alignment;
mod find;
mod options;
mod prepared;
mod preview;
mod recent;
mod request;
mod review;

pub(crate) use find::{find, repeated};
pub use options::LaunchOptions;
pub(crate) use options::Target;
pub(crate) use prepared::Prepared;
pub use preview::Preview;
pub(crate) use preview::Previewed;
pub(crate) use recent::Local;
pub use request::Request;
