//! Occupancy arithmetic and device profiles, with no driver. Users reach them through [`model`](crate::model).

mod arch;
mod limits;
#[expect(clippy::module_inception, reason = "it holds the type of this name")]
mod occupancy;
mod profile;
mod step_up;

pub use arch::{Arch, ParseArchError, UnknownArch};
pub use limits::Limits;
pub(crate) use limits::register_bound;
pub use occupancy::{Limiter, Occupancy};
pub use profile::{Profile, UnknownDevice};
pub use step_up::StepUp;
