//! A copy of an image that the driver can read safely.

use std::fmt;

use crate::error::Error;
use crate::fatbin::PtxasOptions;
use crate::identify::{Identified, identify};
use crate::ptx;

const ALIGN: usize = 16;

/// A copy of an image to hand to `cuModuleLoadDataEx`, which takes no length.
///
/// The copy is aligned to 16 bytes and followed by a NUL. Every header, section, segment and member
/// of a cubin or fatbin lies inside it. PTX is freed of what the driver refuses but editors add: a
/// byte-order mark, UTF-16, and non-ASCII text in comments and strings. Its lines keep their numbers.
pub struct Loadable {
    /// Padding up to `start`, the image, and a NUL.
    buffer: Vec<u8>,
    start: usize,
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

    pub(crate) fn of_ptx(decoded: &[u8]) -> Self {
        let mut copy = Self::copy(decoded);
        ptx::make_ascii(&mut copy.buffer[copy.start..]);
        copy
    }

    fn copy(bytes: &[u8]) -> Self {
        // The capacity covers the padding and the NUL, so the address never changes.
        let mut buffer = Vec::<u8>::with_capacity(bytes.len() + ALIGN);
        let start = buffer.as_ptr().addr().wrapping_neg() % ALIGN;
        buffer.resize(start, 0);
        buffer.extend_from_slice(bytes);
        buffer.push(0);
        Self { buffer, start }
    }

    /// The address to give to the driver. It is valid for as long as `self` lives.
    pub fn as_ptr(&self) -> *const u8 {
        self.buffer[self.start..].as_ptr()
    }

    /// The image, without the NUL that follows it.
    pub fn as_bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.buffer.len() - 1]
    }
}

impl fmt::Debug for Loadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loadable")
            .field("len", &self.as_bytes().len())
            .finish_non_exhaustive()
    }
}
