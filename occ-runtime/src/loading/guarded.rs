//! The guarded copy of an entry, loaded beside the original.

use std::{collections::HashMap, sync::Arc};

use occ_image::guarded::{Region, Setting, Site};

use super::{copy::Original, draft::Draft, loaded_function::LoadedFunction};
use crate::driver::{CUdeviceptr, RawFunction};

/// It stays loaded just as long as its original.
pub(crate) struct GuardedCopy {
    /// An identity like a [`LoadedFunction`]'s.
    pub id: u64,
    pub raw: RawFunction,
    pub notes: Arc<GuardedNotes>,
}

/// What it takes to explain a copy's report, which may be after its module is gone.
pub(crate) struct GuardedNotes {
    pub regions: Vec<Region>,
    pub sites: Vec<Site>,
    /// The address of each variable of the original that the copy uses.
    pub variables: HashMap<String, CUdeviceptr>,
}

impl<'f> Draft<'f> {
    /// `Err` says why there can be none.
    ///
    /// # Safety
    /// While the result lives, `function` stays loaded and its context is current.
    pub unsafe fn guarded(
        function: &'f LoadedFunction,
        setting: &Setting,
    ) -> Result<(Self, Arc<GuardedNotes>), String> {
        // SAFETY: the caller vouches for it.
        let original = unsafe { Original::of(function) }?;
        let copy = (original
            .reading
            .guarded(setting, &|name| original.size(name)))
        .map_err(|reason| reason.0)?;
        let draft = Self::load(&original, &copy.ptx, &copy.table)?;
        let variables = copy.regions.iter().filter_map(|region| match region {
            Region::Variable { symbol, .. } => {
                let (address, _) = original.variable(&original.module, symbol).ok()?;
                Some((symbol.clone(), address))
            }
            Region::Buffer(_) => None,
        });
        let notes = GuardedNotes {
            variables: variables.collect(),
            regions: copy.regions,
            sites: copy.sites,
        };
        Ok((draft, Arc::new(notes)))
    }
}
