//! The checked copy of an entry, loaded beside the original.

use std::{
    collections::HashMap,
    ffi::CString,
    sync::{Arc, Weak},
};

use cudarc::driver::CudaContext;
use occ_image::{
    Loadable,
    checked::{Checked, REPORT, Region, Setting, TABLE},
    ptx::Space,
};

use crate::{
    base::{Fault, describe},
    driver::{self, CUdeviceptr, ContextId, RawFunction, RawModule},
    loading::LoadedFunction,
};

pub(super) struct LoadedCopy {
    /// Without its PTX.
    pub checked: Checked,
    pub raw: RawFunction,
    pub table: CUdeviceptr,
    pub report: CUdeviceptr,
    /// The address of each variable that the original module has.
    pub variables: HashMap<String, CUdeviceptr>,
    /// For each `.const` variable: its address here, its address in the original, and its size.
    pub constants: Vec<(CUdeviceptr, CUdeviceptr, usize)>,
    _module: CopyModule,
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
        if function.image.is_none() {
            return Err("cudarc loaded it, so occ does not have its PTX".to_owned());
        }
        let reading = function.reading.as_ref().ok_or("its image is not PTX")?;
        let failed = |fault: Fault| format!("{} failed: {}", fault.action, describe(fault.source));
        let find = |module: &RawModule, name: &str| {
            // SAFETY: both modules are loaded in the current context.
            unsafe { module.variable(&CString::new(name).ok()?) }.ok()
        };

        let original = RawModule::of(function.raw).map_err(failed)?;
        let size = |name: &str| Some(find(&original, name)?.1);
        let mut checked = reading.checked(setting, &size).map_err(|reason| reason.0)?;
        let text = std::mem::take(&mut checked.ptx);
        let text = Loadable::new(text.as_bytes()).map_err(|error| error.to_string())?;
        let context = (
            Arc::downgrade(ctx),
            driver::enter(ctx).map_err(|error| error.to_string())?,
        );
        let raw = RawModule::load(&text).map_err(|failure| {
            let said = failure.log.lines().next().unwrap_or_default();
            format!(
                "the driver refused the checked copy: {} {said}",
                describe(failure.source)
            )
        })?;
        let module = CopyModule { raw, context };

        let address = |module: &RawModule, name: &str| match find(module, name) {
            Some((address, _)) => Ok(address),
            None => Err(format!("the driver hides the variable `{name}`")),
        };
        let variables = checked.regions.iter().filter_map(|region| match region {
            Region::Variable {
                symbol,
                space: Space::Global,
                ..
            } => Some((symbol.clone(), find(&original, symbol)?.0)),
            _ => None,
        });
        let constants = (checked.constants.iter()).map(|(name, size)| {
            Ok((
                address(&module.raw, name)?,
                address(&original, name)?,
                *size,
            ))
        });
        let symbol = CString::new(&*function.symbol).map_err(|error| error.to_string())?;
        Ok(Self {
            // SAFETY: the context is alive, and this value keeps the module loaded.
            raw: unsafe { module.raw.function(&symbol) }.map_err(failed)?,
            table: address(&module.raw, TABLE)?,
            report: address(&module.raw, REPORT)?,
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
