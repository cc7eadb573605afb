//! The copy of an entry that cannot reach outside its call's memory. For occ's own crates; no part of the stable
//! interface.

mod interface;
mod mailbox;

pub use interface::{Buffer, Guarded, Map, Setting, Untestable};
pub use mailbox::{Report, bounds_words, mailbox_words};

pub use crate::checked::{Region, Site};
pub use crate::rewrite::{Cell, Place, TABLE, Unsupported, VariableSize};
