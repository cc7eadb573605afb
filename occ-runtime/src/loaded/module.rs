//! A loaded image, and finding entries in it.

use std::{
    collections::HashMap,
    ffi::CString,
    sync::{Arc, Mutex},
};

use cudarc::driver::{CudaContext, CudaFunction, CudaModule};
use occ_image::{Format, Image, Loadable};

use super::{LoadedFunction, next_id};
use crate::{
    Error, Result,
    context::{Context, lock},
    driver::{self, ContextId, LoadFailure, RawFunction, RawModule},
    error::Fault,
    memo::PlanTable,
    planner::Device,
};

/// What keeps a module loaded.
pub(crate) enum Handle {
    /// Its context, to the end. It is reached only through a live `CudaContext` that is that context.
    Resident(RawModule),
    /// This value.
    Owned(RawModule, Arc<CudaContext>),
    CudarcModule(Arc<CudaModule>),
    CudarcFunction(#[expect(dead_code, reason = "held for its module")] CudaFunction),
}

pub(crate) struct LoadedModule {
    pub id: u64,
    pub context: ContextId,
    pub device: Arc<Device>,
    /// What errors call it.
    pub label: String,
    /// The headers, if occ saw the image and can read its entries.
    image: Option<Image>,
    /// What the tuning file knows the image by, if occ saw it.
    #[cfg(feature = "tune")]
    hash: Option<u64>,
    /// By the name that was asked for.
    functions: Mutex<HashMap<String, Arc<LoadedFunction>>>,
    pub plans: PlanTable,
    handle: Handle,
}

impl LoadedModule {
    /// Loads `bytes` into `context`, which is current. With an `owner` it is unloaded on drop.
    pub fn load(
        context: &Context,
        bytes: &[u8],
        label: String,
        owner: Option<&Arc<CudaContext>>,
    ) -> Result<Self> {
        let loadable = match Loadable::new(bytes) {
            Ok(loadable) => loadable,
            Err(error) => {
                return Err(Error::Image {
                    image: label,
                    reason: error.to_string(),
                });
            }
        };
        // A header that occ cannot read is still the driver's to judge, and its log says more.
        let image = Image::parse(loadable.as_bytes())
            .ok()
            .filter(|image| image.format() != Format::Fatbin);
        let raw = match RawModule::load(&loadable) {
            Ok(raw) => raw,
            Err(failure) => return Err(explain(failure, label, image.as_ref(), &context.device)),
        };
        let handle = match owner {
            Some(owner) => Handle::Owned(raw, Arc::clone(owner)),
            None => Handle::Resident(raw),
        };
        let mut module = Self::new(context, label, handle);
        module.image = image;
        #[cfg(feature = "tune")]
        module.hash.replace(crate::tune::image_hash(&loadable));
        Ok(module)
    }

    pub fn new(context: &Context, label: String, handle: Handle) -> Self {
        Self {
            id: next_id(),
            context: context.id,
            device: Arc::clone(&context.device),
            label,
            image: None,
            #[cfg(feature = "tune")]
            hash: None,
            functions: Mutex::default(),
            plans: PlanTable::default(),
            handle,
        }
    }

    /// The entries' symbols, where the image or the driver lists them.
    pub fn entry_names(&self) -> Option<Vec<String>> {
        match (&self.image, &self.handle) {
            (Some(image), _) => Some(
                image
                    .entries()
                    .iter()
                    .map(|entry| entry.name.clone())
                    .collect(),
            ),
            // SAFETY: the context is alive, by the rule of either handle.
            (None, Handle::Resident(raw) | Handle::Owned(raw, _)) => unsafe { raw.entry_names() },
            (None, _) => None,
        }
    }

    /// The entry of this plain, mangled or demangled name. The module's context is current.
    pub fn function(&self, name: &str) -> Result<Arc<LoadedFunction>> {
        let mut functions = lock(&self.functions);
        if let Some(function) = functions.get(name) {
            return Ok(Arc::clone(function));
        }
        let missing = |reason: String| Error::Entry {
            kernel: name.to_owned(),
            image: self.label.clone(),
            reason,
        };
        let entry = self
            .image
            .as_ref()
            .map(|image| image.find(name))
            .transpose()
            .map_err(|e| missing(e.to_string()))?;
        let symbol = entry.map_or(name, |entry| &entry.name);

        let (symbol, raw) = match self.raw_function(symbol).map_err(|fault| fault.of(name))? {
            Some(raw) => (symbol.to_owned(), raw),
            None => {
                let absent = || {
                    missing(format!(
                        "the driver finds no entry of that symbol for {}",
                        self.device.arch
                    ))
                };
                let names = self.entry_names().ok_or_else(absent)?;
                let names: Vec<&str> = names.iter().map(String::as_str).collect();
                let symbol = occ_image::resolve(&names, name).map_err(|error| {
                    missing(format!("in the code for {}, {error}", self.device.arch))
                })?;
                (
                    symbol.to_owned(),
                    self.raw_function(symbol)
                        .map_err(|fault| fault.of(name))?
                        .ok_or_else(absent)?,
                )
            }
        };
        let function = LoadedFunction::new(raw, symbol, entry, Arc::clone(&self.device));
        let function = function.map_err(|fault| fault.of(name))?;
        #[cfg(feature = "tune")]
        let function = LoadedFunction {
            tuning: crate::tune::Results::new(self.hash),
            ..function
        };
        let function = Arc::new(function);
        functions.insert(name.to_owned(), Arc::clone(&function));
        Ok(function)
    }

    fn raw_function(&self, symbol: &str) -> Result<Option<RawFunction>, Fault> {
        let Ok(c_symbol) = CString::new(symbol) else {
            return Ok(None);
        };
        // A `LoadedFunction` is used only by a holder of this module, or through a memo entry whose key has the
        // identity of this module or, for a resident one, of its context. So no handle outlives the module in use.
        let found = match &self.handle {
            // SAFETY: the context is alive, by the rule of either handle; the result is used as said above.
            Handle::Resident(raw) | Handle::Owned(raw, _) => unsafe { raw.function(&c_symbol) },
            Handle::CudarcModule(module) => module
                .load_function(symbol)
                .map_err(|source| Fault {
                    action: "cuModuleGetFunction",
                    source,
                })
                // SAFETY: the result is used as said above.
                .and_then(|function| unsafe { RawFunction::from_cudarc(&function, self.context) }),
            Handle::CudarcFunction(_) => return Ok(None),
        };
        match found {
            Err(fault) if driver::is_not_found(fault.source) => Ok(None),
            found => found.map(Some),
        }
    }
}

impl Drop for LoadedModule {
    fn drop(&mut self) {
        // After a device reset the module is gone already, and its handle may be another's.
        if let Handle::Owned(raw, ctx) = &self.handle
            && driver::enter(ctx).is_ok_and(|id| id == self.context)
        {
            // SAFETY: the context is alive, and the last `Module` and `Kernel` that could use the module are gone.
            ctx.record_err(unsafe { raw.unload() });
        }
    }
}

fn explain(failure: LoadFailure, label: String, image: Option<&Image>, device: &Device) -> Error {
    if failure.is_ptx_version()
        && let (Some(version), Ok(driver)) = (image.and_then(Image::version), driver::version())
    {
        return Error::PtxVersion {
            image: label,
            version,
            driver,
            log: failure.log,
        };
    }
    let target = image
        .and_then(Image::target)
        .map(|target| format!(", built for {target},"))
        .unwrap_or_default();
    let cause = driver::describe(failure.source);
    let reason = format!(
        "{target} on {} ({}): {cause}\n{}",
        device.name, device.arch, failure.log
    );
    Error::Load {
        image: label,
        reason: reason.trim_end().to_owned(),
        source: failure.source,
    }
}
