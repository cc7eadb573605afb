//! A parsed image.

use crate::contents::Contents;
use crate::entry::Entry;
use crate::error::Error;
use crate::format::Format;
use crate::identify::{Identified, identify};
use crate::names::{LookupError, NameTable};
use crate::{cubin, ptx, target};

/// The kernels of a PTX file or a cubin, or the bare fact of a fatbin.
#[derive(Clone, Debug)]
pub struct Image {
    format: Format,
    contents: Contents,
    names: NameTable,
}

impl Image {
    /// Reads an image, in time linear in its size.
    ///
    /// Of PTX only the headers are read, so a mistake in a body is left for the driver to report.
    /// A fatbin is only checked to be whole, and has no entries, since they depend on the device.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let mut image = Self::read(bytes)?;
        image.contents.first_error.take().map_or(Ok(image), Err)
    }

    fn read(bytes: &[u8]) -> Result<Self, Error> {
        let (format, contents) = match identify(bytes)? {
            Identified::Ptx(text) => (Format::Ptx, ptx::read(&text)?),
            Identified::Cubin(elf) => (Format::Cubin, cubin::read(&elf)?),
            Identified::Fatbin => (Format::Fatbin, Contents::default()),
        };
        Ok(Self {
            format,
            contents,
            names: NameTable::default(),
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
        let (_, entry) = self.find_symbol(name)?;
        entry.ok_or_else(|| LookupError::unreadable(name))
    }
}

/// For occ's own crates; no part of the stable interface.
#[doc(hidden)]
impl Image {
    /// Like `parse`, but an entry whose header cannot be read is only left out of `entries`.
    pub fn parse_lenient(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(bytes)
    }

    /// The symbols of `entries`, and then those of the entries whose headers could not be read.
    pub fn symbols(&self) -> impl Iterator<Item = &str> + Clone {
        let read = self.entries().iter().map(|entry| &entry.name);
        read.chain(&self.contents.unreadable).map(String::as_str)
    }

    /// Like `find`, among all `symbols`. There is no `Entry` for a header that could not be read.
    pub fn find_symbol(&self, name: &str) -> Result<(&str, Option<&Entry>), LookupError> {
        let found = self.names.find(self.symbols(), name);
        let position = found.map_err(|error| error.with_target(self.target()))?;
        let entries = self.entries();
        Ok(match entries.get(position) {
            Some(entry) => (&entry.name, Some(entry)),
            None => (&self.contents.unreadable[position - entries.len()], None),
        })
    }

    /// Whether it is a cubin from `nvcc -rdc=true` that has not been linked.
    pub fn needs_linking(&self) -> bool {
        self.contents.relocatable
    }

    /// Whether it can run on compute capability `major.minor`. One with no known target may.
    pub fn runs_on(&self, major: u32, minor: u32) -> bool {
        self.target()
            .and_then(|name| target::runs_on(name, self.format, (major, minor)))
            .unwrap_or(true)
    }
}
