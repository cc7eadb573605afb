//! A copy of an image that the driver can read safely.

use std::fmt;
use std::sync::Arc;

use crate::error::Error;
use crate::fatbin::PtxasOptions;
use crate::identify::{Identified, identify};
use crate::ptx::{self, Module};

const ALIGN: usize = 16;

/// A copy of an image to hand to `cuModuleLoadDataEx`, which takes no length.
///
/// The copy is aligned to 16 bytes and followed by a NUL. Every header, section, segment and member
/// of a cubin or fatbin lies inside it. PTX is freed of what the driver refuses but editors add: a
/// byte-order mark, UTF-16, and non-ASCII text in comments and strings. Its lines keep their numbers.
pub struct Loadable {
    /// Padding up to `start`, the image, and a NUL.
    buffer: Buffer,
    start: usize,
}

enum Buffer {
    Bytes(Vec<u8>),
    /// PTX, which its outline shares, since a copy of a large file takes milliseconds.
    Text(Arc<String>),
}

impl Loadable {
    /// Checks and copies an image. Of PTX it checks only that it is PTX, with no NUL inside.
    pub fn new(bytes: &[u8]) -> Result<Self, Error> {
        Ok(match identify(bytes)? {
            Identified::Ptx(text) => Self::of_ptx(&text),
            Identified::Cubin(_) | Identified::Fatbin => Self::copy(bytes),
        })
    }

    /// This PTX, in a form that has the driver compile it with `options`.
    #[doc(hidden)]
    #[must_use]
    pub fn compiled_with(self, options: &PtxasOptions) -> Self {
        (options.apply_to(self.as_bytes())).map_or(self, |fatbin| Self::copy(&fatbin))
    }

    /// Its outline, if it is PTX.
    #[doc(hidden)]
    pub fn outline(&self) -> Option<Module> {
        match &self.buffer {
            Buffer::Text(text) => Some(Module::of_text(
                Arc::clone(text),
                self.start..text.len() - 1,
            )),
            Buffer::Bytes(_) => Module::parse(self.as_bytes()),
        }
    }

    pub(crate) fn of_ptx(decoded: &[u8]) -> Self {
        let (mut bytes, start) = padded(decoded);
        ptx::make_ascii(&mut bytes[start..]);
        // Neither conversion moves the bytes.
        let buffer = match String::from_utf8(bytes) {
            Ok(text) => Buffer::Text(Arc::new(text)),
            Err(error) => Buffer::Bytes(error.into_bytes()),
        };
        Self { buffer, start }
    }

    fn copy(image: &[u8]) -> Self {
        let (bytes, start) = padded(image);
        let buffer = Buffer::Bytes(bytes);
        Self { buffer, start }
    }

    fn terminated(&self) -> &[u8] {
        match &self.buffer {
            Buffer::Bytes(bytes) => &bytes[self.start..],
            Buffer::Text(text) => &text.as_bytes()[self.start..],
        }
    }

    /// The address to give to the driver. It is valid for as long as `self` lives.
    pub fn as_ptr(&self) -> *const u8 {
        self.terminated().as_ptr()
    }

    /// The image, without the NUL that follows it.
    pub fn as_bytes(&self) -> &[u8] {
        let bytes = self.terminated();
        &bytes[..bytes.len() - 1]
    }
}

/// An aligned copy with a NUL after it, and where it starts.
fn padded(image: &[u8]) -> (Vec<u8>, usize) {
    // The capacity covers the padding and the NUL, so the address never changes.
    let mut bytes = Vec::<u8>::with_capacity(image.len() + ALIGN);
    let start = bytes.as_ptr().addr().wrapping_neg() % ALIGN;
    bytes.resize(start, 0);
    bytes.extend_from_slice(image);
    bytes.push(0);
    (bytes, start)
}

impl fmt::Debug for Loadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loadable")
            .field("len", &self.as_bytes().len())
            .finish_non_exhaustive()
    }
}
