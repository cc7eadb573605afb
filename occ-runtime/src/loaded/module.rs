//! A loaded image, and finding entries in it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use cudarc::driver::CudaContext;

use super::{
    function::LoadedFunction,
    handle::{DriverModule, Handle},
    image::{NEEDS_LINKING, ReadImage},
};
use crate::{
    driver::{ContextId, RawFunction},
    error::{Error, Fault, Result},
    planner::Device,
    sync::{Attachments, lock, next_id},
};

pub(crate) struct LoadedModule {
    pub id: u64,
    pub context: ContextId,
    pub device: Arc<Device>,
    pub attachments: Attachments,
    /// `None` if cudarc loaded it.
    image: Option<Arc<ReadImage>>,
    /// By the name that was asked for.
    functions: Mutex<HashMap<String, Arc<LoadedFunction>>>,
    module: Arc<DriverModule>,
}

impl LoadedModule {
    /// Loads `bytes` into `context`, which is current. With an `owner` it is unloaded on drop.
    pub fn load(
        context: ContextId,
        device: &Arc<Device>,
        bytes: &[u8],
        label: &str,
        owner: Option<&Arc<CudaContext>>,
    ) -> Result<Self> {
        let image = ReadImage::new(bytes, label)?;
        let raw = image.load(label, device)?;
        let handle = match owner {
            Some(owner) => Handle::Owned(raw, Arc::clone(owner)),
            None => Handle::Resident(raw),
        };
        Ok(Self {
            image: Some(Arc::new(image)),
            ..Self::wrap(context, device, handle)
        })
    }

    pub fn wrap(context: ContextId, device: &Arc<Device>, handle: Handle) -> Self {
        Self {
            id: next_id(),
            context,
            device: Arc::clone(device),
            attachments: Attachments::default(),
            image: None,
            functions: Mutex::default(),
            module: DriverModule::new(handle, context),
        }
    }

    fn headers(&self) -> Option<&occ_image::Image> {
        self.image.as_ref()?.headers.as_ref()
    }

    /// The entries' symbols, where the image or the driver lists them.
    pub fn entry_names(&self) -> Option<Vec<String>> {
        match self.headers() {
            Some(image) => Some(image.symbols().map(str::to_owned).collect()),
            None => self.module.entry_names(),
        }
    }

    /// A function of this module that was found elsewhere.
    pub fn adopt(&self, raw: RawFunction, symbol: String) -> Result<LoadedFunction, Fault> {
        LoadedFunction::new(
            raw,
            symbol,
            &self.module,
            self.image.clone(),
            Arc::clone(&self.device),
        )
    }

    /// The entry of this plain, mangled or demangled name. The module's context is current.
    pub fn function(&self, name: &str, label: &str) -> Result<Arc<LoadedFunction>> {
        let mut functions = lock(&self.functions);
        if let Some(function) = functions.get(name) {
            return Ok(Arc::clone(function));
        }
        let missing = |reason: String| Error::Entry {
            kernel: name.to_owned(),
            image: label.to_owned(),
            reason,
        };
        let arch = self.device.arch;
        let absent = || match self.headers() {
            Some(image) if image.needs_linking() => missing(NEEDS_LINKING.to_owned()),
            _ => missing(format!(
                "the driver finds no entry of that symbol for {arch}"
            )),
        };
        let get = |symbol: &str| self.module.function(symbol).map_err(|fault| fault.of(name));

        let mut symbol = match self.headers() {
            Some(image) => image
                .find_symbol(name)
                .map_err(|error| missing(error.to_string()))?
                .0
                .to_owned(),
            None => name.to_owned(),
        };
        let raw = match get(&symbol)? {
            Some(raw) => raw,
            None => {
                let names = self.entry_names().ok_or_else(absent)?;
                let names: Vec<&str> = names.iter().map(String::as_str).collect();
                symbol = occ_image::resolve(&names, name)
                    .map_err(|error| missing(format!("in the code for {arch}, {error}")))?
                    .to_owned();
                get(&symbol)?.ok_or_else(absent)?
            }
        };
        let function = Arc::new(self.adopt(raw, symbol).map_err(|fault| fault.of(name))?);
        functions.insert(name.to_owned(), Arc::clone(&function));
        Ok(function)
    }
}
