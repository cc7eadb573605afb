//! The specialized copy of an entry, loaded beside the original.

use occ_image::specialized::Assumptions;

use super::{copy::Original, draft::Draft, loaded_function::LoadedFunction};
use crate::driver::RawFunction;

/// It stays loaded just as long as its original.
pub(crate) struct SpecializedCopy {
    /// An identity like a [`LoadedFunction`]'s.
    pub id: u64,
    pub raw: RawFunction,
    pub assumptions: Assumptions,
}

impl<'f> Draft<'f> {
    /// `Err` says why there can be none.
    ///
    /// # Safety
    /// While the result lives, `function` stays loaded and its context is current.
    pub unsafe fn specialized(
        function: &'f LoadedFunction,
        assumptions: &Assumptions,
    ) -> Result<Self, String> {
        // SAFETY: the caller vouches for it.
        let original = unsafe { Original::of(function) }?;
        let copy = (original
            .reading
            .specialized(assumptions, &|name| original.size(name)))
        .map_err(|reason| reason.0)?;
        Self::load(&original, &copy.ptx, &copy.table)
    }
}
