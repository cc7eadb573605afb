//! Tells the formats apart, and names the things that get mistaken for an image.

use std::borrow::Cow;

use memchr::memmem;

use crate::error::Error;
use crate::format::MAX_IMAGE_BYTES;
use crate::{cubin, fatbin, ptx};

/// An image of known format. A binary one has been checked to lie within its bytes.
pub(crate) enum Identified<'a> {
    Ptx(Cow<'a, [u8]>),
    Cubin(cubin::Elf<'a>),
    Fatbin,
}

pub(crate) fn identify(bytes: &[u8]) -> Result<Identified<'_>, Error> {
    if bytes.len() > MAX_IMAGE_BYTES {
        return Err(Error::TooLarge { bytes: bytes.len() });
    }
    if bytes.starts_with(cubin::MAGIC) {
        return cubin::Elf::parse(bytes).map(Identified::Cubin);
    }
    if bytes.starts_with(fatbin::container::MAGIC) {
        return fatbin::members(bytes).map(|_| Identified::Fatbin);
    }
    let text = ptx::decode(bytes);
    match ptx::validate(&text) {
        Ok(()) => Ok(Identified::Ptx(text)),
        Err(error) => Err(diagnose(&text, error)),
    }
}

/// Says what `text` is instead of PTX. `as_ptx` stands if it seems to have been meant as PTX.
fn diagnose(text: &[u8], as_ptx: Error) -> Error {
    // Archives, then PE, COFF and Mach-O files.
    const HOST_MAGICS: [&[u8]; 4] = [b"!<arch>\n", b"MZ", b"\x64\x86", b"\xcf\xfa\xed\xfe"];
    const EXTENSIONS: [&[u8]; 4] = [b".ptx", b".cubin", b".fatbin", b".cu"];

    let text = text.trim_ascii();
    let has = |word: &str| memmem::find(text, word.as_bytes()).is_some();
    if text.is_empty() {
        Error::Empty
    } else if text.starts_with(b"version https://git-lfs.") {
        Error::LfsPointer
    } else if HOST_MAGICS.iter().any(|magic| text.starts_with(magic)) {
        Error::HostObject
    } else if !has("\n") && EXTENSIONS.iter().any(|extension| text.ends_with(extension)) {
        Error::FileName
    } else if !has("\0") && (has("__global__") || has("__device__") || has("#include")) {
        Error::CudaSource
    } else if has(".target ") || has(".entry ") {
        as_ptx
    } else {
        Error::Unrecognized
    }
}
