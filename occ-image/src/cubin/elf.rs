//! The ELF container of a cubin.

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::StringTable;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, SymbolTable};

use crate::error::Error;
use crate::format::Format;

pub(crate) const MAGIC: &[u8] = &elf::ELFMAG;

type ElfHeader = FileHeader64<LE>;
pub(super) type ElfSection = SectionHeader64<LE>;

/// The section types that relocatable code gives to global, local, shared and reserved shared
/// memory. Like `SHT_NOBITS`, they have a size and no contents.
const MEMORY_TYPES: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];

/// A cubin whose headers, sections and segments all lie within its bytes.
pub(crate) struct Elf<'a> {
    bytes: &'a [u8],
    pub(super) header: &'a ElfHeader,
    pub(super) sections: &'a [ElfSection],
    section_names: &'a [u8],
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let (header, _) = object::pod::from_bytes::<ElfHeader>(bytes).map_err(cut_off)?;
        if header.e_machine.get(LE) != elf::EM_CUDA {
            return Err(Error::HostObject);
        }
        if !header.is_class_64() || !header.is_little_endian() {
            return Err(Error::in_cubin("it is not 64-bit and little-endian"));
        }
        for segment in header.program_headers(LE, bytes).map_err(cut_off)? {
            segment.data(LE, bytes).map_err(cut_off)?;
        }
        let mut elf = Self {
            bytes,
            header,
            sections: header.section_headers(LE, bytes).map_err(cut_off)?,
            section_names: &[],
        };
        for section in elf.sections {
            elf.data(section)?;
        }

        let names = (header.shstrndx(LE, bytes).ok())
            .and_then(|index| elf.data(elf.sections.get(index as usize)?).ok());
        let Some(names @ [.., 0]) = names else {
            return Err(Error::in_cubin("a string table is damaged"));
        };
        let is_named = |section: &ElfSection| (section.sh_name.get(LE) as usize) < names.len();
        if !elf.sections.iter().all(is_named) {
            return Err(Error::in_cubin("the name of a section is missing"));
        }
        elf.section_names = names;
        Ok(elf)
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn data(&self, section: &ElfSection) -> Result<&'a [u8], Error> {
        let kind = section.sh_type.get(LE);
        if kind == elf::SHT_NULL || MEMORY_TYPES.contains(&kind.0) {
            return Ok(&[]);
        }
        section.data(LE, self.bytes).map_err(cut_off)
    }

    /// It reads no more than the prefix, since all sections could share one very long name.
    pub(super) fn name_starts_with(&self, section: &ElfSection, prefix: &str) -> bool {
        self.section_names[section.sh_name.get(LE) as usize..].starts_with(prefix.as_bytes())
    }

    pub(super) fn symbols(&self) -> Result<SymbolTable<'a, ElfHeader>, Error> {
        SectionTable::new(self.sections, StringTable::default())
            .symbols(LE, self.bytes, elf::SHT_SYMTAB)
            .ok()
            .filter(|symbols| !symbols.is_empty())
            .ok_or(Error::in_cubin("its symbol table is missing or damaged"))
    }
}

fn cut_off<E>(_: E) -> Error {
    Error::CutOff(Format::Cubin)
}
