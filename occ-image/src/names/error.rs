//! Why a name picks no single entry.

use std::fmt;

/// The most names that a message lists.
const LISTED: usize = 8;

/// A name that matches no entry, or several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LookupError {
    name: String,
    target: Option<String>,
    cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// Nothing matches, but these names are close.
    Near(Vec<String>),
    /// Nothing is even close. These are the first few names, out of `total`.
    Far { first: Vec<String>, total: usize },
    /// All of these match.
    Ambiguous(Vec<String>),
    /// One matches, but its header could not be read.
    Unreadable,
}

impl Cause {
    pub fn far(names: impl ExactSizeIterator<Item = String>) -> Self {
        Self::Far {
            total: names.len(),
            first: names.take(LISTED).collect(),
        }
    }
}

impl LookupError {
    pub(super) fn new(name: &str, cause: Cause) -> Self {
        Self {
            name: name.to_owned(),
            target: None,
            cause,
        }
    }

    pub(crate) fn unreadable(name: &str) -> Self {
        Self::new(name, Cause::Unreadable)
    }

    pub(crate) fn with_target(self, target: Option<&str>) -> Self {
        Self {
            target: target.map(str::to_owned),
            ..self
        }
    }

    /// The name that was asked for.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The architecture of the image, if known: the entry may have been compiled out for it.
    pub fn target(&self) -> Option<&str> {
        self.target.as_deref()
    }

    /// Whether the name matches several entries, rather than none.
    pub fn is_ambiguous(&self) -> bool {
        matches!(self.cause, Cause::Ambiguous(_))
    }

    /// The names that may have been meant: the overloads, or else the closest few, best first.
    pub fn near_names(&self) -> &[String] {
        match &self.cause {
            Cause::Near(names) | Cause::Ambiguous(names) => names,
            Cause::Far { .. } | Cause::Unreadable => &[],
        }
    }
}

impl fmt::Display for LookupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how_many = if self.is_ambiguous() {
            "more than one"
        } else {
            "no"
        };
        write!(f, "{how_many} entry `{}`", self.name)?;
        if let Some(target) = &self.target {
            write!(f, " (target {target})")?;
        }
        match &self.cause {
            Cause::Near(names) | Cause::Ambiguous(names) => {
                f.write_str("; did you mean ")?;
                list(f, names, names.len(), "or")?;
                f.write_str("?")
            }
            Cause::Unreadable => f.write_str(" whose header can be read"),
            Cause::Far { total: 0, .. } => f.write_str("; the image has no entries"),
            Cause::Far { first, total } => {
                f.write_str("; the image has ")?;
                list(f, first, *total, "and")
            }
        }
    }
}

impl std::error::Error for LookupError {}

fn list(
    f: &mut fmt::Formatter<'_>,
    names: &[String],
    total: usize,
    conjunction: &str,
) -> fmt::Result {
    for (position, name) in names.iter().take(LISTED).enumerate() {
        match position {
            0 => write!(f, "`{name}`")?,
            _ if position + 1 == total => write!(f, " {conjunction} `{name}`")?,
            _ => write!(f, ", `{name}`")?,
        }
    }
    if total > LISTED {
        write!(f, " {conjunction} {} more", total - LISTED)?;
    }
    Ok(())
}
