//! The ELF container of a cubin.

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64, Sym64};
use object::pod::{self, Pod};

use super::malformed;
use crate::{Error, Format};

pub(crate) const MAGIC: &[u8] = &elf::ELFMAG;

pub(super) type Section = SectionHeader64<LE>;
pub(super) type Symbol = Sym64<LE>;

/// The section types that relocatable code gives to global, local, shared and reserved shared
/// memory. Like `SHT_NOBITS`, they have a size and no contents.
const MEMORY_TYPES: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];

/// A cubin whose headers, sections and segments all lie within its bytes.
pub(crate) struct Elf<'a> {
    bytes: &'a [u8],
    pub(super) header: &'a FileHeader64<LE>,
    pub(super) sections: &'a [Section],
    section_names: &'a [u8],
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let header = &table::<FileHeader64<LE>>(bytes, 0, 1)?[0];
        if header.e_machine.get(LE) != elf::EM_CUDA {
            return Err(Error::HostObject);
        }
        if header.e_ident.class != elf::ELFCLASS64 || header.e_ident.data != elf::ELFDATA2LSB {
            return Err(malformed("it is not 64-bit and little-endian"));
        }
        let segment_count = header.e_phnum.get(LE);
        if usize::from(header.e_shentsize.get(LE)) != size_of::<Section>()
            || segment_count > 0
                && usize::from(header.e_phentsize.get(LE)) != size_of::<ProgramHeader64<LE>>()
        {
            return Err(malformed("its headers have the wrong size"));
        }

        // Numbers too large for the file header are kept in the first section header.
        let first = &table::<Section>(bytes, header.e_shoff.get(LE), 1)?[0];
        let section_count = match header.e_shnum.get(LE) {
            0 => first.sh_size.get(LE),
            count => count.into(),
        };
        let names_index = match header.e_shstrndx.get(LE) {
            elf::SHN_XINDEX => first.sh_link.get(LE),
            index => index.0.into(),
        };
        let sections = table::<Section>(bytes, header.e_shoff.get(LE), section_count)?;
        for segment in
            table::<ProgramHeader64<LE>>(bytes, header.e_phoff.get(LE), segment_count.into())?
        {
            table::<u8>(bytes, segment.p_offset.get(LE), segment.p_filesz.get(LE))?;
        }

        let mut elf = Self {
            bytes,
            header,
            sections,
            section_names: &[],
        };
        for section in sections {
            elf.data(section)?;
        }
        elf.section_names = elf.strings(names_index)?;
        if sections
            .iter()
            .any(|section| section.sh_name.get(LE) as usize >= elf.section_names.len())
        {
            return Err(malformed("the name of a section is missing"));
        }
        Ok(elf)
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn data(&self, section: &Section) -> Result<&'a [u8], Error> {
        let kind = section.sh_type.get(LE);
        if kind == elf::SHT_NULL || kind == elf::SHT_NOBITS || MEMORY_TYPES.contains(&kind.0) {
            return Ok(&[]);
        }
        table(
            self.bytes,
            section.sh_offset.get(LE),
            section.sh_size.get(LE),
        )
    }

    pub(super) fn name_starts_with(&self, section: &Section, prefix: &str) -> bool {
        self.section_names[section.sh_name.get(LE) as usize..].starts_with(prefix.as_bytes())
    }

    /// The contents of a string table, which end in a NUL.
    fn strings(&self, index: u32) -> Result<&'a [u8], Error> {
        let section = self.sections.get(index as usize);
        match section.map(|section| self.data(section)).transpose()? {
            Some(strings @ [.., 0]) => Ok(strings),
            _ => Err(malformed("a string table is damaged")),
        }
    }

    pub(super) fn symbols(&self) -> Result<Symbols<'a>, Error> {
        let of_type = |kind| {
            self.sections
                .iter()
                .find(|section| section.sh_type.get(LE) == kind)
        };
        let damaged = |()| malformed("its symbol table is damaged");
        let section = of_type(elf::SHT_SYMTAB).ok_or(malformed("it has no symbol table"))?;
        let wide_sections = match of_type(elf::SHT_SYMTAB_SHNDX) {
            Some(section) => self.data(section)?.as_chunks().0,
            None => &[],
        };
        Ok(Symbols {
            all: pod::slice_from_all_bytes(self.data(section)?).map_err(damaged)?,
            names: self.strings(section.sh_link.get(LE))?,
            wide_sections,
        })
    }
}

/// The symbol table.
pub(super) struct Symbols<'a> {
    pub all: &'a [Symbol],
    names: &'a [u8],
    /// For each symbol, its section, if that needs more than 16 bits.
    wide_sections: &'a [[u8; 4]],
}

impl<'a> Symbols<'a> {
    pub fn name(&self, symbol: &Symbol) -> Result<&'a str, Error> {
        self.names
            .get(symbol.st_name.get(LE) as usize..)
            .and_then(|bytes| {
                std::ffi::CStr::from_bytes_until_nul(bytes)
                    .ok()?
                    .to_str()
                    .ok()
            })
            .ok_or(malformed("the name of a symbol is damaged"))
    }

    /// The index of the section that defines the symbol at `index`, if one does.
    pub fn section(&self, index: usize) -> Option<u32> {
        match self.all[index].st_shndx.get(LE) {
            elf::SHN_UNDEF => None,
            elf::SHN_XINDEX => self
                .wide_sections
                .get(index)
                .copied()
                .map(u32::from_le_bytes),
            section => Some(section.0.into()),
        }
    }
}

fn table<T: Pod>(bytes: &[u8], offset: u64, count: u64) -> Result<&[T], Error> {
    let read = || {
        let rest = bytes.get(usize::try_from(offset).ok()?..)?;
        Some(
            pod::slice_from_bytes(rest, usize::try_from(count).ok()?)
                .ok()?
                .0,
        )
    };
    read().ok_or(Error::CutOff(Format::Cubin))
}
