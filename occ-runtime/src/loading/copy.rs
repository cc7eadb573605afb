//! What every kind of copy needs of the entry that it is made from. An `Err` says why there can be no copy.

use std::ffi::CString;

use occ_image::reading::Reading;

use super::{image::ReadImage, loaded_function::LoadedFunction};
use crate::{
    base::{Fault, describe},
    driver::{CUdeviceptr, RawFunction, RawModule},
};

/// An entry whose module is loaded in the current context.
pub(crate) struct Original<'f> {
    pub(super) function: &'f LoadedFunction,
    image: &'f ReadImage,
    pub reading: &'f Reading,
    pub module: RawModule,
}

pub(super) fn failed(fault: Fault) -> String {
    format!("{} failed: {}", fault.action, describe(fault.source))
}

impl<'f> Original<'f> {
    /// # Safety
    /// While the result lives, `function` stays loaded and its context is current.
    pub unsafe fn of(function: &'f LoadedFunction) -> Result<Self, String> {
        let Some(image) = &function.image else {
            return Err("cudarc loaded it, so occ does not have its PTX".to_owned());
        };
        Ok(Self {
            function,
            image,
            reading: function.reading.as_ref().ok_or("its image is not PTX")?,
            module: RawModule::of(function.raw).map_err(failed)?,
        })
    }

    /// The address and size of a variable in `module`, which is the original's or a copy's.
    pub fn variable(&self, module: &RawModule, name: &str) -> Result<(CUdeviceptr, usize), String> {
        // SAFETY: the module is loaded in the current context.
        let find = |name: CString| unsafe { module.variable(&name) }.ok();
        let found = CString::new(name).ok().and_then(find);
        found.ok_or_else(|| format!("the driver hides the variable `{name}`"))
    }

    /// The size of one of its variables.
    pub fn size(&self, name: &str) -> Option<usize> {
        Some(self.variable(&self.module, name).ok()?.1)
    }

    /// Compiles a copy, and finds its entry. The caller unloads the module.
    pub fn load(&self, ptx: &str) -> Result<(RawModule, RawFunction), String> {
        let symbol = CString::new(&*self.function.symbol).map_err(|error| error.to_string())?;
        let text = (self.image.loadable(ptx.as_bytes())).map_err(|error| error.to_string())?;
        let module = RawModule::load(&text).map_err(|failure| {
            let said = failure.log.lines().next().unwrap_or_default();
            format!(
                "the driver refused its copy: {} {said}",
                describe(failure.source)
            )
        })?;
        // SAFETY: the context is alive. The module goes to the caller with its function, or else is not used again.
        unsafe {
            let raw = module
                .function(&symbol)
                .inspect_err(|_| _ = module.unload());
            Ok((module, raw.map_err(failed)?))
        }
    }
}
