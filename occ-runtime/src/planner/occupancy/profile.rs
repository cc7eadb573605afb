//! Devices by name.

use std::{borrow::Cow, error::Error, fmt};

use super::arch::Arch;

/// What the model needs to know about a device.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The device's name, such as `RTX 4090`.
    pub name: Cow<'static, str>,
    /// Its compute capability.
    pub arch: Arch,
    /// Its number of multiprocessors.
    pub sm_count: u32,
}

const BUILT_IN: [(&str, Arch, u32); 14] = [
    ("V100", Arch::new(7, 0), 80),
    ("T4", Arch::new(7, 5), 40),
    ("A100", Arch::new(8, 0), 108),
    ("A10", Arch::new(8, 6), 72),
    ("A10G", Arch::new(8, 6), 80),
    ("RTX 3090", Arch::new(8, 6), 82),
    ("L4", Arch::new(8, 9), 58),
    ("L40S", Arch::new(8, 9), 142),
    ("RTX 4090", Arch::new(8, 9), 128),
    ("H100", Arch::new(9, 0), 132),
    ("H100 PCIe", Arch::new(9, 0), 114),
    ("H200", Arch::new(9, 0), 132),
    ("B200", Arch::new(10, 0), 148),
    ("RTX 5090", Arch::new(12, 0), 170),
];

impl Profile {
    /// A device that is not built in.
    pub fn new(name: impl Into<Cow<'static, str>>, arch: Arch, sm_count: u32) -> Self {
        Self {
            name: name.into(),
            arch,
            sm_count,
        }
    }

    /// The built-in profiles, by ascending architecture. `H100` is the SXM part.
    pub fn all() -> impl Iterator<Item = Profile> {
        BUILT_IN
            .into_iter()
            .map(|(name, arch, sm_count)| Self::new(name, arch, sm_count))
    }

    /// The built-in profile of this name, as people or `nvidia-smi` write it: `rtx-4090`, `4090`,
    /// `NVIDIA GeForce RTX 4090`, `Tesla V100-SXM2-16GB`.
    ///
    /// # Errors
    ///
    /// If there is none. The message suggests the nearest name.
    pub fn named(name: &str) -> Result<Self, UnknownDevice> {
        let wanted = key(name);
        let find = |wanted: &str| Self::all().find(|profile| key(&profile.name) == wanted);
        // A PCIe part has a profile of its own only where its SM count differs.
        find(&wanted)
            .or_else(|| find(wanted.strip_suffix("pcie")?))
            .ok_or_else(|| UnknownDevice(name.to_owned()))
    }
}

/// A name without case, punctuation, brands, and the words for memory and packaging.
fn key(name: &str) -> String {
    let is_packaging = |word: &str| {
        let gigabytes = word
            .strip_suffix("gb")
            .is_some_and(|n| n.parse::<u32>().is_ok());
        gigabytes || word == "nvl" || word.starts_with("sxm") || word.starts_with("hbm")
    };
    let joined: String = (name.to_lowercase().split(|c: char| !c.is_alphanumeric()))
        .filter(|word| !is_packaging(word))
        .collect();
    let brands = ["nvidia", "geforce", "tesla", "rtx"];
    let model = brands.iter().fold(joined.as_str(), |rest, brand| {
        rest.strip_prefix(brand).unwrap_or(rest)
    });
    model.to_owned()
}

/// A name that no built-in [`Profile`] has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownDevice(String);

impl fmt::Display for UnknownDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (wanted, names) = (key(&self.0).into_bytes(), BUILT_IN.map(|(name, ..)| name));
        let nearest = (names.iter())
            .map(|name| {
                (
                    strsim::generic_levenshtein(&wanted, &key(name).into_bytes()),
                    name,
                )
            })
            .min_by_key(|&(distance, _)| distance)
            .filter(|&(distance, _)| distance <= wanted.len() / 2);
        write!(f, "unknown device `{}`", self.0.escape_debug())?;
        if let Some((_, name)) = nearest {
            write!(f, " (did you mean {name}?)")?;
        }
        write!(f, "; the built-in ones are {}", names.join(", "))
    }
}

impl Error for UnknownDevice {}
