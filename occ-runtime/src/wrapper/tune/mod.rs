//! The `tune` key: measuring shapes and variants once for each size class, and remembering the best.

mod backup;
mod best;
mod class;
mod file;
mod plans;
mod race;
mod record;
mod results;
mod search;
mod store;
mod trial;
mod tuner;
mod variants;

pub use class::Size;
pub use store::set_tune_file;
pub use tuner::Tuner;
pub use variants::{Chooser, Family, Lists, Variant};
