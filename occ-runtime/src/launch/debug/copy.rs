//! The checked copy of an entry, loaded beside the original.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use cudarc::driver::CudaContext;
use occ_image::{
    checked::{
        Checked, FOUND, REPORT, Region, Setting, TABLE,
        watched::{EDGES, SCAN, SHADOWS},
    },
    ptx::Space,
    race,
};

use super::shadow::Scan;
use crate::{
    base::Error,
    driver::{self, CUdeviceptr, ContextId, RawFunction, RawModule},
    loading::{LoadedFunction, Original},
};

pub(super) struct LoadedCopy {
    /// Without its PTX.
    pub checked: Checked,
    pub raw: RawFunction,
    /// `None` if it has no cells.
    pub table: Option<CUdeviceptr>,
    pub report: CUdeviceptr,
    /// 0 unless it looks for races.
    pub race_plan: CUdeviceptr,
    /// The address of each variable that the original module has.
    pub variables: HashMap<String, CUdeviceptr>,
    /// For each `.const` variable: its address here, its address in the original, and its size.
    pub constants: Vec<(CUdeviceptr, CUdeviceptr, usize)>,
    /// If it looks at the contents of memory.
    pub watching: Option<WatchPlaces>,
    _module: CopyModule,
}

pub(super) struct WatchPlaces {
    pub shadows: CUdeviceptr,
    pub found: CUdeviceptr,
    pub scan: Option<Scan>,
}

/// It keeps no context alive, since a thread may keep a kernel for long after its last use.
struct CopyModule {
    raw: RawModule,
    context: (Weak<CudaContext>, ContextId),
}

impl LoadedCopy {
    /// `Err` says why there can be none.
    ///
    /// # Safety
    /// `function` is loaded in `ctx`, which is current, and the result is used only while that holds.
    pub unsafe fn load(
        function: &LoadedFunction,
        setting: &Setting,
        ctx: &Arc<CudaContext>,
    ) -> Result<Self, String> {
        // SAFETY: the caller vouches for it.
        let original = unsafe { Original::of(function) }?;
        let mut checked = (original
            .reading
            .checked(setting, &|name| original.size(name)))
        .map_err(|reason| reason.0)?;
        let context = (
            Arc::downgrade(ctx),
            driver::enter(ctx).map_err(|error| error.to_string())?,
        );
        let (module, raw) = original.load(&std::mem::take(&mut checked.ptx))?;
        let module = CopyModule {
            raw: module,
            context,
        };

        let address = |module, name: &str| original.variable(module, name).map(|it| it.0);
        let variables = checked.regions.iter().filter_map(|region| match region {
            Region::Variable {
                symbol,
                space: Space::Global,
                ..
            } => Some((symbol.clone(), address(&original.module, symbol).ok()?)),
            _ => None,
        });
        let constants = (checked.constants.iter()).map(|(name, size)| {
            Ok((
                address(&module.raw, name)?,
                address(&original.module, name)?,
                *size,
            ))
        });
        let scan = || {
            // SAFETY: the module is loaded, and the entry is kept no longer than it.
            let raw =
                unsafe { module.raw.function(SCAN) }.map_err(|it| Error::from(it).to_string())?;
            address(&module.raw, EDGES).map(|edges| Scan { raw, edges })
        };
        let watching = checked.watched.as_ref().map(|watched| {
            Ok::<_, String>(WatchPlaces {
                shadows: address(&module.raw, SHADOWS)?,
                found: address(&module.raw, FOUND)?,
                scan: watched.has_scan.then(scan).transpose()?,
            })
        });
        Ok(Self {
            watching: watching.transpose()?,
            raw,
            table: (!checked.table.is_empty())
                .then(|| address(&module.raw, TABLE))
                .transpose()?,
            report: address(&module.raw, REPORT)?,
            race_plan: (checked.detector.as_ref())
                .map_or(Ok(0), |_| address(&module.raw, race::PLAN))?,
            variables: variables.collect(),
            constants: constants.collect::<Result<_, String>>()?,
            checked,
            _module: module,
        })
    }
}

impl Drop for CopyModule {
    fn drop(&mut self) {
        // Otherwise it ends, or has ended, with its context.
        if let Some(ctx) = self.context.0.upgrade()
            && driver::enter(&ctx).is_ok_and(|id| id == self.context.1)
        {
            // SAFETY: the context is alive, and every launch of the copy was waited for.
            let _ = unsafe { self.raw.unload() };
        }
    }
}
