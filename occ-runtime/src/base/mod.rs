//! The words that every other module uses: errors, dimensions and a kernel's resources.

mod checks;
mod dim;
mod error;
mod resources;
mod shape;
mod sync;

pub(crate) use checks::Checks;
pub use dim::Dim3;
pub(crate) use dim::{AXIS_NAMES, MAX_THREADS, WARP};
pub use error::{Error, Result, Rival, Stray, StrayKind};
pub(crate) use error::{Fault, RUNNING, check, describe, is_kernel_fault};
pub use resources::Resources;
pub use shape::{Axes, Integer, Shape};
pub(crate) use sync::{Attachments, lock, next_id, thread_id, warn};
