//! What occupancy is computed for: an architecture, a built-in device or a GPU of this machine.

use std::fmt;

use anyhow::Result;
use occ_runtime::cudarc::driver::result::device;
use occ_runtime::cudarc::driver::sys::CUdevice_attribute as Attribute;
use occ_runtime::model::{Arch, Limits, Profile};
use serde::{Serialize, Serializer};

#[derive(Clone, PartialEq, Serialize)]
pub struct Target {
    pub device: Option<String>,
    #[serde(serialize_with = "as_text")]
    pub arch: Arch,
    pub sm_count: Option<u32>,
    #[serde(skip)]
    pub limits: Limits,
}

impl Target {
    pub fn of_arch(arch: Arch) -> Result<Self> {
        Ok(Self {
            device: None,
            arch,
            sm_count: None,
            limits: arch.limits()?,
        })
    }

    pub fn of_profile(profile: &Profile) -> Result<Self> {
        Ok(Self {
            device: Some(profile.name.to_string()),
            sm_count: Some(profile.sm_count),
            ..Self::of_arch(profile.arch)?
        })
    }

    /// Reads the value of `--arch` or `--device`. Either takes both, since no name means two things.
    pub fn parse(text: &str) -> Result<Self> {
        let arch = text.parse();
        if arch.is_ok() || text.to_lowercase().starts_with("sm") || text.contains('.') {
            return Self::of_arch(arch?);
        }
        let profile = Profile::named(text).or_else(|unknown| {
            let mut present = gpus().unwrap_or_default().into_iter();
            present
                .find(|gpu| gpu.name.eq_ignore_ascii_case(text.trim()))
                .ok_or(unknown)
        })?;
        Self::of_profile(&profile)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.device.as_ref().zip(self.sm_count) {
            Some((device, sms)) => write!(f, "{device} ({}, {sms} SMs)", self.arch),
            None => self.arch.fmt(f),
        }
    }
}

/// The GPUs of this machine, by ordinal. It makes no context, which would cost time and device memory.
pub fn gpus() -> Result<Vec<Profile>> {
    let gpu = |ordinal: usize| {
        let device = device::get(ordinal.try_into()?)?;
        // SAFETY: `device` comes from `device::get`.
        let read =
            |attribute| unsafe { device::get_attribute(device, attribute) }.map(i32::unsigned_abs);
        let arch = Arch::new(
            read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        );
        let sm_count = read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        Ok(Profile::new(device::get_name(device)?, arch, sm_count))
    };
    (0..occ_runtime::device_count()?).map(gpu).collect()
}

/// Serializes a value as it displays.
pub fn as_text<S: Serializer>(value: &impl fmt::Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}
