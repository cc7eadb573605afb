//! A parsed image.

use crate::format::{Identified, identify};
use crate::names::Index;
use crate::{Entry, Error, Format, LookupError, cubin, ptx};

/// The kernels of a PTX file or a cubin, or the bare fact of a fatbin.
#[derive(Clone, Debug)]
pub struct Image {
    format: Format,
    contents: Contents,
    index: Index,
}

/// What a reader finds.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub version: Option<(u32, u32)>,
    pub target: Option<String>,
    pub entries: Vec<Entry>,
}

impl Image {
    /// Reads an image, in time linear in its size.
    ///
    /// Of PTX only the headers are read, so a mistake in a body is left for the driver to report.
    /// A fatbin is only checked to be whole, and has no entries: the driver chooses its member.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let (format, contents) = match identify(bytes)? {
            Identified::Ptx(text) => (Format::Ptx, ptx::read(&text)?),
            Identified::Cubin(elf) => (Format::Cubin, cubin::read(&elf)?),
            Identified::Fatbin => (Format::Fatbin, Contents::default()),
        };
        Ok(Self {
            format,
            contents,
            index: Index::default(),
        })
    }

    /// The format of the image.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The major and minor version of the PTX ISA; `None` for other formats.
    pub fn version(&self) -> Option<(u32, u32)> {
        self.contents.version
    }

    /// The architecture that it was compiled for, such as `sm_90a`; `None` for a fatbin.
    pub fn target(&self) -> Option<&str> {
        self.contents.target.as_deref()
    }

    /// The kernels that it defines, in the order of the file.
    pub fn entries(&self) -> &[Entry] {
        &self.contents.entries
    }

    /// Finds a kernel by its symbol, or else by its C++ name.
    ///
    /// A C++ name such as `img::scale<float, 2>` may have its return type and any spacing. It needs
    /// its parameter types, as in `fill(int*, int)`, only where it is overloaded.
    pub fn find(&self, name: &str) -> Result<&Entry, LookupError> {
        let entries = self.entries();
        let symbols = entries.iter().map(|entry| entry.name.as_str());
        match self.index.find(symbols, name) {
            Ok(position) => Ok(&entries[position]),
            Err(error) => Err(error.with_target(self.target())),
        }
    }
}
