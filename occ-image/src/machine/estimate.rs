//! From a cubin to the workload of one of its kernels.

use super::sketch::ENTRY;
use super::translate::translate;
use super::word::Word;
use crate::cubin::{self, Elf};
use crate::entry::Entry;
use crate::ptx::Module;
use crate::workload::Workload;

/// The architectures whose instructions are known to have the form of a [`Word`].
const ARCHITECTURES: std::ops::RangeInclusive<u32> = 70..=121;
/// A longer kernel would hold up its first call for more than a few tens of milliseconds.
const MAX_INSTRUCTIONS: usize = 8192;

/// `None` if `image` is no cubin of a known architecture, or if the code of `entry` shows nothing.
pub fn workload(image: &[u8], entry: &Entry) -> Option<Workload> {
    let elf = Elf::parse(image).ok()?;
    let (arch, code) = cubin::code(&elf, &entry.name)?;
    let words = code.as_chunks().0;
    (ARCHITECTURES.contains(&arch) && words.len() <= MAX_INSTRUCTIONS).then_some(())?;
    let words = Vec::from_iter(words.iter().map(|&bytes| Word(u128::from_le_bytes(bytes))));
    let text = translate(&words, arch, &entry.params);
    let mut workload = Workload::of(&Module::parse(text.as_bytes())?, ENTRY)?;
    // The sketch's registers have 64 bits, so each of its instructions has been counted as two.
    (workload.sections.iter_mut()).for_each(|section| section.instructions /= 2.0);
    Some(workload)
}
