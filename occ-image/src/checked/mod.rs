//! Rewrites an entry so that it tests each access. For occ's own crates; no part of the stable interface.
//!
//! `rewrite` gives a module that holds the entry and what it needs. Before a launch the host fills the module's
//! [`TABLE`] with the bounds of the call's buffers and clears its [`REPORT`], which afterwards names the first stray
//! access of the first thread that made one.
//!
//! A stray access is skipped by a predicate. No thread leaves early or takes another way to a barrier.

mod code;
mod copy;
mod function;
mod groups;
mod reach;
mod report;
mod rewrite;
mod sites;
mod stretch;
mod values;

pub use copy::{Cell, Checked, Place, REPORT, Region, Setting, Site, TABLE, Unsupported};
pub use report::{Report, Stray};
pub use rewrite::rewrite;
