//! Reads the kernels of a cubin.
//!
//! A kernel is a function symbol with a flag. Its code has a section, to which the sections of its
//! attributes and its memory point. Its registers and stack are among the file's own attributes.

mod elf;
mod info;
mod origin;

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{ET_REL, STT_FUNC};

use self::elf::ElfSection;
pub(crate) use self::elf::{Elf, MAGIC};
pub(crate) use self::origin::Origin;
use crate::contents::Contents;
use crate::entry::{Entry, ResourceUsage};
use crate::error::Error;
use crate::signature::{Kind, Param};

/// The bit of `st_other` that tells a kernel from a device function.
const STO_CUDA_ENTRY: u8 = 0x10;
/// The type of the `.nv.info` sections.
const SHT_CUDA_INFO: u32 = 0x7000_0000;
/// The type of the `.nv.compat` section.
const SHT_CUDA_COMPAT: u32 = 0x7000_0086;
/// From sm_90 on, linked code counts the system's shared memory as its own; the driver does not.
const RESERVED_SMEM: usize = 1024;

pub(crate) fn read(elf: &Elf<'_>) -> Result<Contents, Error> {
    let (arch, accelerated) = architecture(elf)?;
    let linked = elf.header.e_type.get(LE) != ET_REL;
    let reserved_smem = if arch >= 90 && linked {
        RESERVED_SMEM
    } else {
        0
    };

    let mut budget = Budget(elf.len());
    let mut kernels = Kernels::find(elf, &mut budget)?;
    for section in elf.sections {
        let owner = kernels.by_code.get(&(section.sh_info.get(LE) as usize));
        let kernel = owner.map(|&position| &mut kernels.all[position]);
        let size = usize::try_from(section.sh_size.get(LE)).unwrap_or(usize::MAX);
        if section.sh_type.get(LE).0 == SHT_CUDA_INFO {
            let records = elf.data(section)?;
            budget.spend(records.len())?;
            match kernel {
                Some(kernel) => {
                    if let Err(error) = kernel.read_attributes(records) {
                        kernel.error = Some(error);
                    }
                }
                None => kernels.read_attributes(records)?,
            }
        } else if let Some(kernel) = kernel {
            if elf.name_starts_with(section, ".nv.shared.") {
                kernel.resources.static_smem = size.saturating_sub(reserved_smem);
            } else if elf.name_starts_with(section, ".nv.local.") {
                kernel.need_local(size);
            }
        }
    }
    let mut contents = Contents {
        target: Some(format!("sm_{arch}{}", if accelerated { "a" } else { "" })),
        relocatable: !linked,
        ..Contents::default()
    };
    for kernel in kernels.all {
        kernel.add_to(&mut contents);
    }
    Ok(contents)
}

/// The number of the architecture, and the machine code of the kernel with this symbol.
pub(crate) fn code<'a>(elf: &Elf<'a>, symbol: &str) -> Option<(u32, &'a [u8])> {
    let name = format!(".text.{symbol}\0");
    let section = (elf.sections.iter()).find(|section| elf.name_starts_with(section, &name))?;
    Some((architecture(elf).ok()?.0, elf.data(section).ok()?))
}

/// The number of the architecture, and whether the code needs its `a` variant.
fn architecture(elf: &Elf<'_>) -> Result<(u32, bool), Error> {
    let flags = elf.header.e_flags.get(LE).0;
    if elf.header.e_ident.abi_version < 8 {
        return Ok((flags & 0xff, flags & 0x800 != 0));
    }
    // CUDA 13 moved this flag into an attribute.
    let mut accelerated = flags & 0x8 != 0;
    if let Some(section) = elf
        .sections
        .iter()
        .find(|section| section.sh_type.get(LE).0 == SHT_CUDA_COMPAT)
    {
        let mut records = elf.data(section)?;
        while let Some(record) = info::next(&mut records)? {
            accelerated |= record.attribute == info::ACCELERATOR_TARGET && record.byte()? != 0;
        }
    }
    Ok((flags >> 8 & 0xff, accelerated))
}

/// The bytes that may still be read. Names and sections that overlap would take quadratic time.
struct Budget(usize);

impl Budget {
    fn spend(&mut self, bytes: usize) -> Result<(), Error> {
        self.0 = self
            .0
            .checked_sub(bytes)
            .ok_or(Error::in_cubin("its parts overlap"))?;
        Ok(())
    }
}

#[derive(Default)]
struct Kernels {
    all: Vec<KernelSections>,
    /// Positions in `all`, by the index of the symbol.
    by_symbol: HashMap<usize, usize>,
    /// Positions in `all`, by the index of the code section.
    by_code: HashMap<usize, usize>,
}

impl Kernels {
    fn find(elf: &Elf<'_>, budget: &mut Budget) -> Result<Self, Error> {
        let symbols = elf.symbols()?;
        let mut kernels = Self::default();
        for (index, symbol) in symbols.enumerate() {
            if symbol.st_type() != STT_FUNC || symbol.st_other.0 & STO_CUDA_ENTRY == 0 {
                continue;
            }
            let Ok(Some(code_index)) = symbols.symbol_section(LE, symbol, index) else {
                continue;
            };
            let code = elf
                .sections
                .get(code_index.0)
                .ok_or(Error::in_cubin("a kernel has no code"))?;
            let name = (symbols.symbol_name(LE, symbol).ok())
                .and_then(|name| str::from_utf8(name).ok())
                .ok_or(Error::in_cubin("the name of a symbol is damaged"))?;
            budget.spend(name.len())?;
            kernels.by_symbol.insert(index.0, kernels.all.len());
            kernels.by_code.insert(code_index.0, kernels.all.len());
            kernels.all.push(KernelSections::new(name, code));
        }
        Ok(kernels)
    }

    /// Reads the attributes that name their function.
    fn read_attributes(&mut self, mut records: &[u8]) -> Result<(), Error> {
        while let Some(record) = info::next(&mut records)? {
            if !matches!(
                record.attribute,
                info::REGCOUNT | info::FRAME_SIZE | info::MIN_STACK_SIZE
            ) {
                continue;
            }
            let [symbol, value] = record.words()?;
            let Some(&position) = self.by_symbol.get(&(symbol as usize)) else {
                continue;
            };
            let kernel = &mut self.all[position];
            match (record.attribute, value) {
                (info::REGCOUNT, _) => kernel.resources.registers = value,
                // Recursion makes the stack size unknown.
                (_, u32::MAX) => {}
                _ => kernel.need_local(value as usize),
            }
        }
        Ok(())
    }
}

struct KernelSections {
    entry: Entry,
    resources: ResourceUsage,
    /// Parameters with their ordinals, in the order of the file.
    params: Vec<(usize, Param)>,
    /// Why its attributes could not be read.
    error: Option<Error>,
}

impl KernelSections {
    fn new(name: &str, code: &ElfSection) -> Self {
        Self {
            entry: Entry::named(name.to_owned()),
            // Older toolkits keep these in the section header; attributes override them.
            resources: ResourceUsage {
                registers: code.sh_info.get(LE) >> 24,
                barriers: (code.sh_flags.get(LE).0 >> 20 & 0x1f) as u32,
                ..ResourceUsage::default()
            },
            params: Vec::new(),
            error: None,
        }
    }

    fn need_local(&mut self, bytes: usize) {
        self.resources.local_bytes = self.resources.local_bytes.max(bytes);
    }

    fn read_attributes(&mut self, mut records: &[u8]) -> Result<(), Error> {
        while let Some(record) = info::next(&mut records)? {
            match record.attribute {
                info::MAX_THREADS => self.entry.max_threads = Some(record.words()?),
                info::REQNTID => self.entry.required_threads = Some(record.words()?),
                info::CTA_PER_CLUSTER => self.entry.cluster = Some(record.words()?),
                info::EXPLICIT_CLUSTER => self.entry.explicit_cluster = true,
                info::BLOCKS_ARE_CLUSTERS => self.entry.blocks_are_clusters = true,
                info::MAX_CLUSTER_RANK => {
                    self.entry.max_cluster_blocks = Some(record.words::<1>()?[0])
                }
                info::NUM_BARRIERS => self.resources.barriers = record.byte()?.into(),
                info::KPARAM_INFO | info::KPARAM_INFO_V2 => {
                    let [_, place, shape] = record.words()?.map(|word| word as usize);
                    let (ordinal, offset) = (place & 0xffff, place >> 16);
                    // The second form is for kernels with more than 4 KiB of parameters.
                    let size = if record.attribute == info::KPARAM_INFO {
                        shape >> 18
                    } else {
                        shape & 0xffff
                    };
                    self.params
                        .push((ordinal, Param::new(offset, size, None, Kind::Untyped)));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_to(mut self, contents: &mut Contents) {
        self.params.sort_unstable_by_key(|&(ordinal, _)| ordinal);
        let (ordinals, params): (Vec<_>, Vec<_>) = self.params.into_iter().unzip();
        let misnumbered = ordinals.into_iter().ne(0..params.len());
        let problem = "the parameters of a kernel are misnumbered";
        match self.error.or(misnumbered.then(|| Error::in_cubin(problem))) {
            Some(error) => contents.skip(Some(&self.entry.name), || error),
            None => contents.entries.push(Entry {
                params,
                resources: Some(self.resources),
                ..self.entry
            }),
        }
    }
}
