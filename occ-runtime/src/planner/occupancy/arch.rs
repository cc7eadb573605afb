//! Compute capabilities, and their names.

use std::{fmt, str::FromStr};

use super::limits::{KNOWN, Limits};

/// A compute capability, such as `sm_86`.
///
/// It parses from the usual spellings: `8.6`, `86`, `sm86`, `sm_90a`, `compute_100f`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arch {
    major: u32,
    minor: u32,
}

impl Arch {
    /// Compute capability `major.minor`, whether or not the model knows it.
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// The 8 of `sm_86`.
    pub const fn major(self) -> u32 {
        self.major
    }

    /// The 6 of `sm_86`.
    pub const fn minor(self) -> u32 {
        self.minor
    }

    /// What one multiprocessor of this architecture holds.
    ///
    /// # Errors
    ///
    /// If it is not among [`Arch::known`]. The model never guesses from a neighbour.
    pub fn limits(self) -> Result<Limits, UnknownArch> {
        let row = KNOWN
            .iter()
            .find(|(arch, _)| *arch == (self.major, self.minor));
        row.map(|&(_, limits)| limits).ok_or(UnknownArch(self))
    }

    /// The architectures that have [`limits`](Arch::limits), in ascending order.
    pub fn known() -> impl Iterator<Item = Arch> {
        KNOWN
            .iter()
            .map(|&((major, minor), _)| Self::new(major, minor))
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("sm_{}{}", self.major, self.minor))
    }
}

impl FromStr for Arch {
    type Err = ParseArchError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse(&text.trim().to_ascii_lowercase()).ok_or_else(|| ParseArchError(text.to_owned()))
    }
}

fn parse(text: &str) -> Option<Arch> {
    let number = ["sm", "compute", "cc"]
        .iter()
        .find_map(|prefix| text.strip_prefix(prefix))
        .map_or(text, |rest| rest.trim_start_matches(['_', '-', ' ']));
    // These suffixes select instructions; the multiprocessor is the same.
    let number = number.strip_suffix(['a', 'f']).unwrap_or(number);
    let (major, minor) = number
        .split_once(['.', '_'])
        .or_else(|| number.split_at_checked(number.len().checked_sub(1)?))?;
    let digits = |text: &str, most: usize| {
        let plain = text.len() <= most && text.bytes().all(|byte| byte.is_ascii_digit());
        text.parse().ok().filter(|_| plain)
    };
    Some(Arch::new(digits(major, 2)?, digits(minor, 1)?))
}

/// A text that does not spell an [`Arch`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{}` is not an architecture; write one like sm_86 or 8.6", .0.escape_debug())]
pub struct ParseArchError(String);

/// An architecture whose [`Limits`] the model does not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the occupancy model does not know {0}; it knows {known}", known = known_names())]
pub struct UnknownArch(Arch);

fn known_names() -> String {
    Vec::from_iter(Arch::known().map(|arch| arch.to_string())).join(", ")
}
