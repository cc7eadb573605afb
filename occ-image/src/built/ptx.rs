//! Finds the PTX in a fatbin that `occ-build` made.

use crate::fatbin::Source;

/// The PTX of the code that a device of this compute capability runs, with its declarations. With no device,
/// that of the newest architecture.
///
/// `None` unless `image` is a fatbin from `occ-build`, and where the driver has a choice between the code of two
/// architectures.
pub fn ptx_of(image: &[u8], device: Option<(u32, u32)>) -> Option<Vec<u8>> {
    let source = Source::of(image, device).ok()?;
    source.is_built.then_some(source.ptx)
}
