//! Why an entry cannot be lowered.

/// Why an entry has no [`Kernel`](super::Kernel). Every answer about it is then unknown.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    /// The module defines no such entry.
    #[error("its body is not in the PTX")]
    NoBody,
    /// The start of a statement after which nothing is certain, such as a branch to no label.
    #[error("occ cannot read `{0}`")]
    Statement(String),
    /// Reading it would take more than linear time.
    #[error("its control flow is too intricate to read")]
    TooIntricate,
}
