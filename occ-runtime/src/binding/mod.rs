//! What a binding declares: its parameters, its entry's name and the keys that are the same for every call.

mod any_bits;
mod constant;
mod elements;
mod fit;
mod kernel_type;
mod name;
mod nested;
mod order;
mod param;
mod signature;
mod value;

pub(crate) use any_bits::is_number;
pub use any_bits::{AnyBits, assert_any_bits};
pub use constant::Binding;
pub(crate) use constant::quietly;
pub(crate) use elements::{Float, Holds};
pub use fit::{Fit, Probe};
pub use kernel_type::KernelType;
pub use name::{Part, Plain, Shown, Word};
pub(crate) use order::reordered_fields;
pub use param::{ByValue, Param, Unprobed, laid_out};
pub use signature::{assert_size, deny_unless};
pub(crate) use signature::{assert_truthful, check, check_one, size_mismatch};
