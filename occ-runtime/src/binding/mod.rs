//! What a binding declares: its parameters, its entry's name and the keys that are the same for every call.

mod constant;
mod name;
mod param;
mod signature;
mod value;

pub use constant::Binding;
pub(crate) use constant::quietly;
pub use name::{Part, Plain, Shown, Word};
pub use param::{Param, Probe, Unprobed};
pub(crate) use signature::check;
pub use signature::deny_unless;
