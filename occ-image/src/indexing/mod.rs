//! How a kernel seems to deal out its work, for the drafts of `occ bind`. No part of the stable interface.
//!
//! Much of this is a guess, so no launch may rely on it.

mod axes;
mod cuts;
mod formula;
mod habits;
mod probe;

pub use axes::{GridAxis, Limit, grid_axes};
pub use formula::Formula;
pub use habits::{Habits, tested_for_null};
pub use probe::Share;
