//! The options that a fatbin's PTX is compiled with, which bare PTX cannot carry.

use super::container::{Target, pack};
use crate::ptx;

/// Arguments of ptxas, such as `--fmad false -maxrregcount=40`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PtxasOptions(String);

impl PtxasOptions {
    /// Those of a member.
    pub(super) fn new(text: &str) -> Self {
        Self(text.trim().to_owned())
    }

    /// Those of a command line, without the ones that the driver chooses or that leave the code as it is.
    pub fn of_command(command: &str) -> Self {
        let (mut words, mut kept) = (command.split_whitespace(), Vec::new());
        while let Some(word) = words.next() {
            match word {
                "-arch" | "-m" => _ = words.next(),
                "-lineinfo" | "--generate-line-info" | "-c" | "--compile-only" => {}
                // A copy may spill where its original does not, which must not become an error.
                "-v" | "--verbose" | "-w" | "--disable-warnings" | "-Werror" => {}
                _ if word.starts_with("-warn-") || word.starts_with("--warn") => {}
                _ => kept.push(word),
            }
        }
        Self(kept.join(" "))
    }

    /// Each argument.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.split_whitespace()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has_any(&self, names: &[&str]) -> bool {
        let mut given = self.words().filter_map(|word| word.split('=').next());
        given.any(|name| names.contains(&name))
    }

    /// A fatbin that has the driver compile `text` with these options. `None` if there are none, or if `text` names
    /// no architecture, for which the driver refuses it.
    pub(crate) fn apply_to(&self, text: &[u8]) -> Option<Vec<u8>> {
        if self.is_empty() {
            return None;
        }
        let (isa, target) = ptx::version_and_target(text).ok()?;
        Some(pack(text, Target::parse(&target?)?, isa, &self.0))
    }
}
