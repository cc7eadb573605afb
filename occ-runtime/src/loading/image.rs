//! An image that occ has seen.

use std::{
    ffi::CString,
    sync::{Arc, OnceLock},
};

use occ_image::{
    Format, Image, Loadable, body,
    fatbin::{self, Source},
    machine,
    reading::Reading,
    workload::Workload,
};

use super::bodies::Bodies;
use crate::{
    base::{Error, Result, describe, is_kernel_fault},
    driver::{self, LoadFailure, RawModule},
    planner::Device,
};

pub(super) const NEEDS_LINKING: &str =
    "it is relocatable (`-rdc=true`) and needs linking, as by `nvcc -dlink -cubin`";

#[derive(Debug)]
pub(crate) struct ReadImage {
    pub bytes: Loadable,
    /// `None` for a fatbin whose PTX may not be what runs. What occ cannot read is still the driver's to judge, and its log says more.
    pub headers: Option<Image>,
    /// Of a fatbin, the PTX of the code that the device runs.
    source: Option<Source>,
    ptx: OnceLock<Option<Arc<Bodies>>>,
    /// Of a fatbin with no such PTX, the cubin that the device runs, and its headers.
    cubin: OnceLock<Option<(Vec<u8>, Image)>>,
}

impl ReadImage {
    pub fn new(bytes: &[u8], label: &str, device: &Device) -> Result<Self> {
        let bytes = Loadable::new(bytes).map_err(|error| Error::Image {
            image: label.to_owned(),
            reason: error.to_string(),
        })?;
        let arch = (device.arch.major(), device.arch.minor());
        let source = Source::of(bytes.as_bytes(), Some(arch)).ok();
        let headers = Image::parse_lenient(source.as_ref().map_or(bytes.as_bytes(), |it| &it.ptx))
            .ok()
            .filter(|image| image.format() != Format::Fatbin);
        Ok(Self {
            source: source.filter(|_| headers.is_some()),
            bytes,
            headers,
            ptx: OnceLock::new(),
            cubin: OnceLock::new(),
        })
    }

    /// Whether the driver would compile the text that occ reads, and has no machine code to take in its place.
    pub fn is_compiled_as_read(&self) -> bool {
        self.headers.is_some() && self.source.as_ref().is_none_or(|it| it.is_compiled_at_load)
    }

    /// Whether its PTX comes from a fatbin that `occ-build` did not make. The first releases ran such an image unread,
    /// so what only that PTX shows is no more than a warning.
    pub fn only_warns(&self) -> bool {
        self.source.as_ref().is_some_and(|it| !it.is_built)
    }

    /// Forgets a fatbin's PTX unless the driver, which has loaded this image as `module`, names the same architecture.
    ///
    /// # Safety
    /// `module` is loaded in the current context.
    pub unsafe fn confirm_source(&mut self, module: &RawModule) {
        let first = self.headers.as_ref().and_then(|it| it.symbols().next());
        let (Some(source), Some(symbol)) = (&self.source, first) else {
            return;
        };
        let loaded = CString::new(symbol).ok().and_then(|symbol| {
            // SAFETY: the caller keeps the module loaded, and the handle is not kept.
            unsafe { module.function(&symbol) }
                .ok()?
                .virtual_arch()
                .ok()
        });
        if loaded != Some(source.arch) {
            (self.source, self.headers, self.ptx) = (None, None, OnceLock::new());
        }
    }

    /// A part or a copy of its PTX, in a form that the driver compiles with the same options as the original.
    pub fn loadable(&self, ptx: &[u8]) -> Result<Loadable, occ_image::Error> {
        Loadable::new(ptx).map(|code| self.with_options(code))
    }

    pub(super) fn with_options(&self, code: Loadable) -> Loadable {
        match &self.source {
            Some(source) => code.compiled_with(&source.options),
            None => code,
        }
    }

    /// Its PTX, outlined when it is first needed.
    pub fn ptx(&self) -> Option<&body::Module> {
        self.ptx_shared().map(|ptx| &**ptx)
    }

    pub fn ptx_shared(&self) -> Option<&Arc<body::Module>> {
        self.bodies().map(|bodies| &bodies.module)
    }

    /// The reading of the entry `symbol`, if it has PTX.
    pub fn reading(&self, symbol: &str) -> Option<Reading> {
        self.bodies().map(|bodies| bodies.get(symbol))
    }

    /// What the machine code of the entry `symbol` shows of its workload.
    pub fn machine_workload(&self, symbol: &str, device: &Device) -> Option<Workload> {
        let bytes = self.bytes.as_bytes();
        let unpack = || {
            let cubin =
                fatbin::machine_code(bytes, Some((device.arch.major(), device.arch.minor())))?;
            let headers = Image::parse_lenient(&cubin).ok()?;
            Some((cubin.into_owned(), headers))
        };
        let (cubin, headers) = match self.cubin.get_or_init(unpack) {
            Some((cubin, headers)) => (&cubin[..], headers),
            None => (bytes, self.headers.as_ref()?),
        };
        machine::workload(cubin, headers.find(symbol).ok()?)
    }

    fn bodies(&self) -> Option<&Arc<Bodies>> {
        let outline = || match &self.source {
            Some(source) => body::Module::parse(&source.ptx),
            None => self.bytes.outline(),
        };
        self.ptx.get_or_init(|| outline().map(Bodies::new)).as_ref()
    }

    /// Loads `code`, which is this image or a part of it, into the current context.
    pub fn load(&self, code: &Loadable, label: &str, device: &Device) -> Result<RawModule> {
        RawModule::load(code)
            .map_err(|failure| explain(failure, label.to_owned(), self.headers.as_ref(), device))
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
        .filter(|_| !is_kernel_fault(failure.source))
        .map(|target| format!(", built for {target},"))
        .unwrap_or_default();
    let mut cause = describe(failure.source);
    if image.is_some_and(Image::needs_linking) {
        cause = format!("{NEEDS_LINKING}: {cause}");
    }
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
