//! The `tune` key: measuring shapes once for each size class, and remembering the best.

mod backup;
mod class;
mod file;
mod results;
mod search;
mod store;
mod trial;
mod tuner;

pub use store::set_tune_file;
pub use tuner::Tuner;
