//! A loaded image, and finding entries in it.

use std::{
    collections::{HashMap, hash_map},
    sync::{Arc, Mutex},
};

use cudarc::driver::CudaContext;
use occ_image::Parts;

use super::{
    handle::{DriverModule, Handle},
    image::{NEEDS_LINKING, ReadImage},
    loaded_function::LoadedFunction,
};
use crate::{
    base::{Attachments, Error, Fault, Result, lock, next_id},
    driver::{CUdeviceptr, ContextId, RawFunction, loads_lazily},
    planner::Device,
};

pub(crate) struct LoadedModule {
    pub id: u64,
    pub context: ContextId,
    pub device: Arc<Device>,
    pub attachments: Attachments,
    /// `None` if cudarc loaded it.
    pub image: Option<Arc<ReadImage>>,
    /// By the name that was asked for.
    functions: Mutex<HashMap<String, Arc<LoadedFunction>>>,
    /// Each variable, likewise.
    variables: Mutex<HashMap<String, Variable>>,
    code: Code,
}

enum Code {
    Whole(Arc<DriverModule>),
    /// A large PTX image, of which only what is called gets compiled. The modules are by part.
    Parts(Mutex<(Parts, HashMap<usize, Arc<DriverModule>>)>),
}

/// A `__constant__` or `__device__` variable.
#[derive(Clone, Copy)]
pub(crate) struct Variable {
    pub address: CUdeviceptr,
    pub size: usize,
    /// Whether it holds one of the compiler's strings.
    pub is_literal: bool,
}

impl LoadedModule {
    /// Loads `bytes` into `context`, which is current. With an `owner` it is unloaded on drop; without, it may
    /// be loaded later, part by part.
    pub fn load(
        context: ContextId,
        device: &Arc<Device>,
        bytes: &[u8],
        label: &str,
        owner: Option<&Arc<CudaContext>>,
    ) -> Result<Self> {
        let mut image = ReadImage::new(bytes, label, device)?;
        let parts = (owner.is_none() && image.is_compiled_as_read() && loads_lazily())
            .then(|| Parts::new(Arc::clone(image.ptx_shared()?)))
            .flatten();
        let code = match parts {
            Some(parts) => Code::Parts(Mutex::new((parts, HashMap::new()))),
            None => {
                let raw = image.load(&image.bytes, label, device)?;
                // SAFETY: it has just been loaded.
                unsafe { image.confirm_source(&raw) };
                let handle = match owner {
                    Some(owner) => Handle::Owned(raw, Arc::clone(owner)),
                    None => Handle::Resident(raw),
                };
                Code::Whole(DriverModule::new(handle, context))
            }
        };
        Ok(Self::new(context, device, Some(Arc::new(image)), code))
    }

    pub fn wrap(context: ContextId, device: &Arc<Device>, handle: Handle) -> Self {
        Self::new(
            context,
            device,
            None,
            Code::Whole(DriverModule::new(handle, context)),
        )
    }

    fn new(
        context: ContextId,
        device: &Arc<Device>,
        image: Option<Arc<ReadImage>>,
        code: Code,
    ) -> Self {
        Self {
            id: next_id(),
            context,
            device: Arc::clone(device),
            attachments: Attachments::default(),
            image,
            functions: Mutex::default(),
            variables: Mutex::default(),
            code,
        }
    }

    /// The driver's module that has the entry or variable `symbol`, if any has. It is loaded now if need be.
    pub fn module_of(&self, symbol: &str, label: &str) -> Result<Option<Arc<DriverModule>>> {
        let (parts, modules) = &mut *match &self.code {
            Code::Whole(module) => return Ok(Some(Arc::clone(module))),
            Code::Parts(parts) => lock(parts),
        };
        let (Some(part), Some(image)) = (parts.part_of(symbol), &self.image) else {
            return Ok(None);
        };
        if let hash_map::Entry::Vacant(place) = modules.entry(part) {
            let load = |code| image.load(&image.with_options(code), label, &self.device);
            // Blank lines take the driver time, and tie its cache to the rest of the file. Only an error needs them.
            let raw = load(parts.image(part)).or_else(|_| load(parts.numbered_image(part)))?;
            place.insert(DriverModule::new(Handle::Resident(raw), self.context));
        }
        Ok(modules.get(&part).cloned())
    }

    fn headers(&self) -> Option<&occ_image::Image> {
        self.image.as_ref()?.headers.as_ref()
    }

    /// The entries' symbols, where the image or the driver lists them.
    pub fn entry_names(&self) -> Option<Vec<String>> {
        match (self.headers(), &self.code) {
            (Some(image), _) => Some(image.symbols().map(str::to_owned).collect()),
            (None, Code::Whole(module)) => module.entry_names(),
            (None, Code::Parts(_)) => None,
        }
    }

    /// The function `raw` of this module, which is `symbol`.
    pub fn adopt(
        &self,
        raw: RawFunction,
        symbol: String,
        module: &Arc<DriverModule>,
    ) -> Result<LoadedFunction, Fault> {
        LoadedFunction::new(
            raw,
            symbol,
            module,
            self.image.clone(),
            Arc::clone(&self.device),
        )
    }

    /// The variable called `name`. `ctx` is the module's context, and is current.
    pub fn variable(&self, name: &str, label: &str, ctx: &Arc<CudaContext>) -> Result<Variable> {
        if let Some(&known) = lock(&self.variables).get(name) {
            return Ok(known);
        }
        let ptx = self.image.as_ref().and_then(|image| image.ptx());
        let globals = ptx.into_iter().flat_map(|ptx| ptx.globals());
        let symbols = globals.map(|(symbol, _)| symbol);
        let symbol = occ_image::resolve(&Vec::from_iter(symbols), name).unwrap_or(name);
        let found = self
            .module_of(symbol, label)?
            .map(|module| module.variable(symbol, ctx));
        let found = found.unwrap_or(Ok(None)).map_err(|fault| fault.of(name))?;
        let (address, size) = found.ok_or_else(|| Error::Entry {
            kernel: name.to_owned(),
            image: label.to_owned(),
            reason: "it has no single `__constant__` or `__device__` variable of that name"
                .to_owned(),
        })?;
        let is_literal = occ_image::guarded::is_literal(symbol);
        let found = Variable {
            address,
            size,
            is_literal,
        };
        lock(&self.variables).insert(name.to_owned(), found);
        Ok(found)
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

        let mut symbol = match self.headers() {
            Some(image) => image
                .find_symbol(name)
                .map_err(|error| missing(error.to_string()))?
                .0
                .to_owned(),
            None => name.to_owned(),
        };
        let module = self.module_of(&symbol, label)?.ok_or_else(absent)?;
        let get = |symbol: &str| module.function(symbol).map_err(|fault| fault.of(name));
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
        let function = Arc::new(
            self.adopt(raw, symbol, &module)
                .map_err(|fault| fault.of(name))?,
        );
        functions.insert(name.to_owned(), Arc::clone(&function));
        Ok(function)
    }
}
