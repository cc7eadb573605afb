//! Accepts or refuses an image as the driver does, and lists its entries.

use std::ffi::CStr;
use std::ops::Range;

use occ_image::{Image, fatbin};

use crate::abi::{Dim, Error, Result, require, volume};
use crate::release::RELEASE;
use crate::world::Device;

const ELF_MAGIC: &[u8] = b"\x7fELF";
const FATBIN_MAGIC: &[u8] = &[0x50, 0xed, 0x55, 0xba];

/// A compiled entry.
#[derive(Clone)]
pub(crate) struct Entry {
    pub name: String,
    /// Where each parameter lies in the parameter block.
    pub params: Vec<Range<usize>>,
    pub max_threads: Option<u32>,
    pub required_block: Option<Dim>,
    pub cluster: Option<Dim>,
    pub explicit_cluster: bool,
    pub blocks_are_clusters: bool,
    pub max_cluster_blocks: Option<u32>,
    /// The virtual architecture.
    pub target: u32,
    pub registers: u32,
    /// `-maxrregcount`, from the options in a fatbin.
    pub register_limit: Option<u32>,
    pub static_smem: usize,
    pub barriers: u32,
    pub local_bytes: usize,
}

/// A little-endian field of a header.
fn field(header: &[u8], at: Range<usize>) -> usize {
    header[at]
        .iter()
        .rfold(0, |high, &byte| high << 8 | usize::from(byte))
}

/// The driver is given no length: it believes a binary's header, and reads text up to a NUL.
///
/// # Safety
/// `image` points at a whole cubin, a whole fatbin, or text that ends in a NUL.
pub(crate) unsafe fn bytes_at<'a>(image: *const u8) -> &'a [u8] {
    // SAFETY: `all` stops at the first difference, which a NUL is; the rest is the caller's promise.
    unsafe {
        let starts_with = |magic: &[u8]| {
            magic
                .iter()
                .enumerate()
                .all(|(n, &byte)| *image.add(n) == byte)
        };
        let first = |len| std::slice::from_raw_parts(image, len);
        if starts_with(ELF_MAGIC) {
            let header = first(64);
            let segments_end =
                field(header, 32..40) + field(header, 54..56) * field(header, 56..58);
            let sections_end =
                field(header, 40..48) + field(header, 58..60) * field(header, 60..62);
            first(segments_end.max(sections_end))
        } else if starts_with(FATBIN_MAGIC) {
            first(field(first(16), 6..8) + field(first(16), 8..16))
        } else {
            CStr::from_ptr(image.cast()).to_bytes()
        }
    }
}

/// On failure, `log` gets what the driver puts in its error log.
pub(crate) fn compile(bytes: &[u8], device: &Device, log: &mut String) -> Result<Vec<Entry>> {
    if bytes.starts_with(FATBIN_MAGIC) {
        from_fatbin(bytes, device)
    } else if bytes.starts_with(ELF_MAGIC) {
        from_cubin(bytes, device)
    } else {
        from_ptx(bytes, device, log)
    }
}

/// Takes the newest machine code that the device can run, or else the newest PTX.
fn from_fatbin(bytes: &[u8], device: &Device) -> Result<Vec<Entry>> {
    let members = fatbin::members(bytes).map_err(|_| Error::InvalidImage)?;
    let forces_jit = std::env::var_os("CUDA_FORCE_PTX_JIT").is_some();
    let mut loadable = Vec::new();
    for member in members.iter().filter(|it| it.is_ptx() || !forces_jit) {
        let contents = member.contents().map_err(|_| Error::InvalidImage)?;
        let Ok(mut entries) = compile(&contents, device, &mut String::new()) else {
            continue;
        };
        let mut options = member.options().unwrap_or_default().split_whitespace();
        let limit = options.find_map(|it| it.strip_prefix("-maxrregcount=")?.parse().ok());
        for entry in entries.iter_mut().filter(|_| member.is_ptx()) {
            entry.register_limit = limit;
        }
        let image = Image::parse_lenient(&contents).map_err(|_| Error::InvalidImage)?;
        loadable.push(((member.is_cubin(), target_number(&image)), entries));
    }
    // Of equals, the first.
    let best = loadable.into_iter().rev().max_by_key(|&(rank, _)| rank);
    best.map(|(_, entries)| entries)
        .ok_or(Error::NoBinaryForGpu)
}

/// The number of the virtual architecture that a cubin records.
fn virtual_arch(cubin: &[u8]) -> u32 {
    const NOTE: &[u8] = b"\xe8\x03\0\0NVIDIA Corp\0";
    match cubin.windows(NOTE.len()).position(|it| it == NOTE) {
        Some(note) => cubin[note + NOTE.len() + 2].into(),
        None => cubin[50].into(),
    }
}

fn from_cubin(bytes: &[u8], device: &Device) -> Result<Vec<Entry>> {
    let image = Image::parse(bytes).map_err(|_| Error::InvalidImage)?;
    let (target, arch) = (target_number(&image), device.profile.arch());
    require(
        target / 10 == arch / 10 && target <= arch,
        Error::NoBinaryForGpu,
    )?;
    // The driver loads an unlinked cubin, but gives no function for an entry that needs the linker.
    Ok(if image.needs_linking() {
        Vec::new()
    } else {
        let target = virtual_arch(bytes);
        Vec::from_iter(
            entries(&image)
                .into_iter()
                .map(|entry| Entry { target, ..entry }),
        )
    })
}

fn from_ptx(bytes: &[u8], device: &Device, log: &mut String) -> Result<Vec<Entry>> {
    let text = String::from_utf8_lossy(bytes);
    require(
        !text.starts_with('\u{feff}') && text.contains(".version"),
        Error::InvalidImage,
    )?;

    let mut fail = |error, wrong: &dyn Fn(&str) -> bool, problem: String| {
        let line = 1 + text.lines().position(wrong).unwrap_or(0);
        *log = format!("ptxas application ptx input, line {line}; fatal   : {problem}");
        Err(error)
    };
    if !text.is_ascii() {
        let problem = "Unexpected non-ASCII character encountered".into();
        return fail(Error::InvalidPtx, &|line| !line.is_ascii(), problem);
    }
    let Ok(image) = Image::parse_lenient(bytes) else {
        return fail(
            Error::InvalidPtx,
            &|_| true,
            "Parsing error: syntax error".into(),
        );
    };
    let (version, newest) = (image.version().unwrap_or_default(), RELEASE.newest_ptx());
    if version > newest {
        let [version, newest] = [version, newest].map(|(major, minor)| format!("{major}.{minor}"));
        let problem = format!("Unsupported .version {version}; current version is '{newest}'");
        return fail(
            Error::UnsupportedPtxVersion,
            &|line| line.contains(".version"),
            problem,
        );
    }
    let (target, arch) = (target_number(&image), device.profile.arch());
    let one_arch_only = image.target().is_some_and(|target| target.ends_with('a'));
    if target > arch || (one_arch_only && target != arch) {
        let problem =
            "SM version specified by .target is higher than default SM version assumed".into();
        return fail(Error::InvalidPtx, &|line| line.contains(".target"), problem);
    }
    if let Some(typo) = device.typos.iter().find(|typo| text.contains(*typo)) {
        let problem = format!("Not a name of any known instruction: '{typo}'");
        return fail(Error::InvalidPtx, &|line| line.contains(typo), problem);
    }
    Ok(entries(&image))
}

/// 90 for `sm_90a`.
fn target_number(image: &Image) -> u32 {
    let target = image.target().unwrap_or_default();
    target
        .trim_matches(|c: char| !c.is_ascii_digit())
        .parse()
        .unwrap_or(0)
}

fn entries(image: &Image) -> Vec<Entry> {
    let entries = image.entries().iter().map(|entry| Entry {
        name: entry.name.clone(),
        params: entry
            .params
            .iter()
            .map(|param| param.offset..param.offset + param.size)
            .collect(),
        max_threads: entry
            .max_threads
            .map(|block| volume(block).min(1024) as u32),
        required_block: entry.required_threads,
        cluster: entry.cluster,
        explicit_cluster: entry.explicit_cluster,
        blocks_are_clusters: entry.blocks_are_clusters,
        max_cluster_blocks: entry.max_cluster_blocks,
        target: target_number(image),
        registers: entry.resources.map_or(16, |resources| resources.registers),
        register_limit: None,
        static_smem: entry.resources.map_or(0, |resources| resources.static_smem),
        barriers: entry.resources.map_or(1, |resources| resources.barriers),
        local_bytes: entry.resources.map_or(0, |resources| resources.local_bytes),
    });
    entries.collect()
}
