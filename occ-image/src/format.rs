//! The formats of images.

use std::fmt;

/// The size of the largest image that is accepted: 512 MiB.
pub const MAX_IMAGE_BYTES: usize = 512 << 20;

/// The forms in which the driver takes device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Assembly text, which the driver compiles.
    Ptx,
    /// Machine code for one architecture, in an ELF file.
    Cubin,
    /// A container of PTX and cubins, among which the driver chooses.
    Fatbin,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ptx => "PTX",
            Self::Cubin => "cubin",
            Self::Fatbin => "fatbin",
        })
    }
}
