//! The words with which a call is refused.

use std::fmt::Display;

use crate::base::Error;

/// How the reason of [`unbounded`] starts.
pub(crate) const UNBOUNDED: &str = "cannot be `bounded`";
pub(super) const NO_PTX: &str = "its image has no PTX that occ can read";

/// For a kernel that occ cannot keep in bounds, whatever its call.
#[cold]
pub(super) fn unbounded(kernel: &str, why: impl Display) -> Error {
    Error::Unsupported {
        kernel: kernel.to_owned(),
        reason: format!("{UNBOUNDED}: {why}"),
    }
}
