//! An image that occ has seen.

use std::sync::{Arc, OnceLock};

use occ_image::{Format, Image, Loadable, body, built};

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
    /// Of a fatbin from occ-build, the PTX of the code that the device runs.
    member: Option<Vec<u8>>,
    ptx: OnceLock<Option<Arc<body::Module>>>,
}

impl ReadImage {
    pub fn new(bytes: &[u8], label: &str, device: &Device) -> Result<Self> {
        let bytes = Loadable::new(bytes).map_err(|error| Error::Image {
            image: label.to_owned(),
            reason: error.to_string(),
        })?;
        let member = built::ptx_of(
            bytes.as_bytes(),
            Some((device.arch.major(), device.arch.minor())),
        );
        let headers = Image::parse_lenient(member.as_deref().unwrap_or(bytes.as_bytes()))
            .ok()
            .filter(|image| image.format() != Format::Fatbin);
        Ok(Self {
            bytes,
            headers,
            member,
            ptx: OnceLock::new(),
        })
    }

    /// Whether the driver is given the text that occ reads, and no machine code beside it.
    pub fn is_read_as_loaded(&self) -> bool {
        self.headers.is_some() && self.member.is_none()
    }

    /// Its PTX, outlined when it is first needed.
    pub fn ptx(&self) -> Option<&body::Module> {
        self.ptx_shared().map(|ptx| &**ptx)
    }

    pub fn ptx_shared(&self) -> Option<&Arc<body::Module>> {
        let text = self.member.as_deref().unwrap_or(self.bytes.as_bytes());
        self.ptx
            .get_or_init(|| body::Module::parse(text).map(Arc::new))
            .as_ref()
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
