//! Where a buffer is passed.

/// Where a buffer's address lies among the entry's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// The parameter's position.
    pub param: usize,
    /// Bytes into it.
    pub offset: usize,
}
