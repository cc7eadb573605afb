//! What a pass may do to the statements of a function.

use std::collections::BTreeMap;

/// Appends a line to a `String`.
macro_rules! emit {
    ($text:expr, $($format:tt)*) => {{
        use std::fmt::Write;
        _ = writeln!($text, $($format)*);
    }};
}
pub(crate) use emit;

/// Changes to statements, by their positions.
#[derive(Default)]
pub(crate) struct Edits {
    pub(super) statements: BTreeMap<usize, Edit>,
    /// By the position of their first statement. Their ranges do not overlap.
    pub versions: BTreeMap<usize, Versions>,
}

/// Changes to one statement. A pass appends to these, so those of several passes add up.
#[derive(Default)]
pub(crate) struct Edit {
    /// It runs after any branch to the statement, whatever the statement's guard.
    pub before: String,
    /// Registers that must all be true, like its own guard, for the statement to run.
    pub predicates: Vec<&'static str>,
    /// What stands in its place, after its guard. It has the same effect, so the other edits still hold.
    pub replacement: Option<String>,
    pub after: String,
}

/// Statements that are written several times. They must pass [`Body::repeatable`](super::Body::repeatable).
pub(crate) struct Versions {
    /// The position after the last.
    pub end: usize,
    pub each: Vec<Version>,
}

/// One writing of some statements. The edits of all that lies around it apply in it too.
#[derive(Default)]
pub(crate) struct Version {
    pub head: String,
    pub edits: Edits,
    pub tail: String,
}

impl Edits {
    pub fn at(&mut self, statement: usize) -> &mut Edit {
        self.statements.entry(statement).or_default()
    }
}
