//! `tune(name = values)`: choosing among a binding's variants.
//!
//! A wrapper hands over its keys as a closure, which evaluates them for any one variant. [`chooser`] finds the variant
//! that a call gets from the [`standings`] of its size class. While some variant is untried, it first holds a [`contest`],
//! and then the wrapper starts again.

mod chooser;
mod code;
mod contest;
mod family;
mod heats;
mod keys;
mod ledger;
mod lists;
mod outputs;
mod standings;

pub use chooser::Chooser;
pub use family::Family;
pub use lists::{Lists, Variant};
