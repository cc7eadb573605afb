//! Which architectures an image can run on.

use std::fmt;

use anyhow::{Context, Result};
use occ_image::{Format, Image};
use occ_runtime::model::Arch;

/// The target of a cubin or of PTX, such as `sm_90a`.
#[derive(Clone, Copy)]
pub struct BuiltFor {
    format: Format,
    pub arch: Arch,
    /// `a` for this architecture alone, `f` for its family, or nothing.
    pub suffix: &'static str,
}

impl BuiltFor {
    /// `None` for a fatbin, whose members the driver chooses among.
    pub fn of(image: &Image) -> Result<Option<Self>> {
        let read = |target: &str| {
            Ok(Self {
                format: image.format(),
                arch: target.parse().context("cannot read the file's target")?,
                suffix: ["a", "f"]
                    .into_iter()
                    .find(|suffix| target.ends_with(suffix))
                    .unwrap_or(""),
            })
        };
        image.target().map(read).transpose()
    }

    pub fn runs_on(self, arch: Arch) -> bool {
        match (self.suffix, self.format) {
            ("a", _) => arch == self.arch,
            ("", Format::Ptx) => arch >= self.arch,
            _ => arch >= self.arch && arch.major() == self.arch.major(),
        }
    }
}

impl fmt::Display for BuiltFor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.arch, self.suffix)
    }
}
