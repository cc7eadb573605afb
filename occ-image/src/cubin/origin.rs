//! What a cubin records of how it was made.

use object::LittleEndian as LE;

use super::elf::Elf;

/// A note's own header, and its owner's name "NVIDIA Corp".
const NOTE_HEADER: usize = 24;

pub(crate) struct Origin<'a> {
    /// The number in the `.target` of its PTX.
    pub virtual_arch: Option<u32>,
    /// The arguments of the tool that wrote it. The older ELF ABI does not record them.
    pub command: &'a str,
    pub is_from_linker: bool,
}

impl<'a> Origin<'a> {
    pub fn read(elf: &Elf<'a>) -> Self {
        let note = |name: &str| {
            let section = (elf.sections.iter()).find(|it| elf.name_starts_with(it, name))?;
            elf.data(section).ok()?.get(NOTE_HEADER..)
        };
        let virtual_arch = match elf.header.e_ident.abi_version {
            ..8 => Some(elf.header.e_flags.get(LE).0 >> 16 & 0xff),
            // CUDA 13 renamed the note.
            _ => (note(".note.nv.cuinfo").or_else(|| note(".note.nv.cuver")))
                .and_then(|note| Some(u16::from_le_bytes(*note.get(2..)?.first_chunk()?).into())),
        };
        // Six words, of which all but the first are the offsets of texts that follow them.
        let text = |word: usize| {
            let (words, texts) = note(".note.nv.tkinfo")?.split_first_chunk::<24>()?;
            let text = texts.get(u32::from_le_bytes(words.as_chunks().0[word]) as usize..)?;
            str::from_utf8(text.split(|&byte| byte == 0).next()?).ok()
        };
        Self {
            virtual_arch,
            command: text(5).unwrap_or_default(),
            is_from_linker: text(2) == Some("nvlink"),
        }
    }
}
