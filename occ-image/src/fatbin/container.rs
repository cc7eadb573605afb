//! The layout of a fatbin.
//!
//! A fatbin is a header and then members, each a header and a payload. Both kinds of header state
//! their own size and the size of what follows them. NVIDIA does not document the other fields, so
//! they are read as `fatbinary` 12.4 to 13.0 writes them.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::unpack::{Compression, unpack};
use crate::cubin;
use crate::error::Error;
use crate::format::Format;

pub(crate) const MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();

const MIN_HEADER: usize = 16;
const MIN_MEMBER_HEADER: usize = 48;

// The fields of a member's header.
const KIND: Range<usize> = 0..2;
const HEADER_VERSION: Range<usize> = 2..4;
const HEADER_SIZE: Range<usize> = 4..8;
const PAYLOAD_SIZE: Range<usize> = 8..16;
const COMPRESSED_SIZE: Range<usize> = 16..20;
/// Where the offset and the size of the options are, or 0.
const OPTIONS_PLACE: Range<usize> = 20..24;
const ISA_MINOR: Range<usize> = 24..26;
const ISA_MAJOR: Range<usize> = 26..28;
const ARCH: Range<usize> = 28..32;
const NAME_OFFSET: Range<usize> = 32..36;
const NAME_SIZE: Range<usize> = 36..40;
const FLAGS: Range<usize> = 40..44;
const UNPACKED_SIZE: Range<usize> = 56..64;

const KIND_PTX: usize = 1;
const KIND_CUBIN: usize = 2;

const FLAG_64_BIT: usize = 0x1;
const FLAG_LINUX: usize = 0x10;
const FLAG_LZ4: usize = 0x2000;
const FLAG_ZSTD: usize = 0x8000;
const FLAG_SPECIFIC: usize = 0x10_0000;
const FLAG_FAMILY: usize = 0x20_0000;

/// An architecture such as `sm_90a`. The newer and then the more specific is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Target {
    pub number: u32,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Portable,
    /// The suffix `f`.
    Family,
    /// The suffix `a`.
    Specific,
}

impl Target {
    pub fn parse(name: &str) -> Option<Self> {
        let (_, name) = name.split_once('_')?;
        let (number, scope) = match name.as_bytes().last()? {
            b'a' => (&name[..name.len() - 1], Scope::Specific),
            b'f' => (&name[..name.len() - 1], Scope::Family),
            _ => (name, Scope::Portable),
        };
        let number = number.parse().ok()?;
        Some(Self { number, scope })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.scope {
            Scope::Portable => "",
            Scope::Family => "f",
            Scope::Specific => "a",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}

/// One image in a fatbin.
pub struct Member<'a> {
    /// At least `MIN_MEMBER_HEADER` bytes.
    header: &'a [u8],
    payload: &'a [u8],
}

impl<'a> Member<'a> {
    /// Whether it is PTX.
    pub fn is_ptx(&self) -> bool {
        self.field(KIND) == KIND_PTX
    }

    /// Whether it is machine code. A member may be neither this nor PTX, as the IR for `-dlto` is.
    pub fn is_cubin(&self) -> bool {
        self.field(KIND) == KIND_CUBIN
    }

    /// Its image, decompressed if need be. There may be NULs after it.
    pub fn contents(&self) -> Result<Cow<'a, [u8]>, Error> {
        let compression = match self.field(FLAGS) & (FLAG_LZ4 | FLAG_ZSTD) {
            0 if self.field(COMPRESSED_SIZE) == 0 => return Ok(Cow::Borrowed(self.payload)),
            FLAG_LZ4 => Compression::Lz4,
            FLAG_ZSTD => Compression::Zstd,
            _ => return Err(Error::in_fatbin("a member has an unknown compression")),
        };
        let packed = &self.payload[..self.field(COMPRESSED_SIZE)];
        unpack(compression, packed, self.field(UNPACKED_SIZE)).map(Cow::Owned)
    }

    /// What the driver passes to ptxas when it compiles this PTX. `None` if that is not text inside the header.
    pub fn options(&self) -> Option<&'a str> {
        let place = match self.field(OPTIONS_PLACE) {
            0 => return Some(""),
            offset => range(self.header, offset, 8)?,
        };
        let text = range(self.header, field(&place[..4]), field(&place[4..]))?;
        Some(str::from_utf8(text).ok()?.trim_end_matches('\0'))
    }

    pub(super) fn target(&self) -> Target {
        let scope = match self.field(FLAGS) {
            flags if flags & FLAG_SPECIFIC != 0 => Scope::Specific,
            flags if flags & FLAG_FAMILY != 0 => Scope::Family,
            _ => Scope::Portable,
        };
        let number = self.field(ARCH) as u32;
        Target { number, scope }
    }

    pub(super) fn isa(&self) -> (usize, usize) {
        (self.field(ISA_MAJOR), self.field(ISA_MINOR))
    }

    /// 0 if the header is too short to have it.
    fn field(&self, at: Range<usize>) -> usize {
        self.header.get(at).map_or(0, field)
    }
}

/// The members of a fatbin, once it is checked to lie within its bytes.
pub fn members(bytes: &[u8]) -> Result<Vec<Member<'_>>, Error> {
    split(bytes).map(|(members, _)| members)
}

/// The members of a fatbin, and the bytes that follow it.
pub(super) fn split(bytes: &[u8]) -> Result<(Vec<Member<'_>>, &[u8]), Error> {
    if !bytes.starts_with(MAGIC) {
        return Err(Error::Unrecognized);
    }
    let cut_off = || Error::CutOff(Format::Fatbin);
    let header = bytes.first_chunk::<MIN_HEADER>().ok_or_else(cut_off)?;
    let (header_size, size) = (field(&header[6..8]), field(&header[8..16]));
    if header_size < MIN_HEADER {
        return Err(Error::in_fatbin("its header is too short"));
    }
    let mut rest = range(bytes, header_size, size).ok_or_else(cut_off)?;
    if rest.is_empty() {
        return Err(Error::in_fatbin("it has no members"));
    }
    let mut members = Vec::new();
    while !rest.is_empty() {
        members.push(take_member(&mut rest)?);
    }
    Ok((members, &bytes[header_size + size..]))
}

/// Checks the member at the start of `rest`, and steps over it.
fn take_member<'a>(rest: &mut &'a [u8]) -> Result<Member<'a>, Error> {
    let bytes = *rest;
    let outside = || Error::in_fatbin("a member reaches past the end");
    let fixed = bytes.get(..MIN_MEMBER_HEADER).ok_or_else(outside)?;
    let field = |at: Range<usize>| field(&fixed[at]);
    let (header_size, payload_size) = (field(HEADER_SIZE), field(PAYLOAD_SIZE));

    if header_size < MIN_MEMBER_HEADER {
        return Err(Error::in_fatbin("the header of a member is too short"));
    }
    let payload = range(bytes, header_size, payload_size).ok_or_else(outside)?;
    let name = range(bytes, field(NAME_OFFSET), field(NAME_SIZE));
    if field(COMPRESSED_SIZE) > payload_size || name.is_none() {
        return Err(outside());
    }
    if payload.starts_with(cubin::MAGIC) && cubin::Elf::parse(payload).is_err() {
        return Err(Error::in_fatbin("a cubin in it is damaged"));
    }
    *rest = &bytes[header_size + payload_size..];
    let header = &bytes[..header_size];
    Ok(Member { header, payload })
}

/// A fatbin whose one member is `ptx`, of this target and ISA version, to be compiled with `options`.
pub(super) fn pack(ptx: &[u8], target: Target, isa: (u32, u32), options: &str) -> Vec<u8> {
    const PLACE: usize = UNPACKED_SIZE.end;
    const TEXT: usize = PLACE + 8;
    // Each text ends in a NUL, and is padded to a multiple of 8 bytes.
    let header_size = TEXT + (options.len() + 1).next_multiple_of(8);
    let payload_size = (ptx.len() + 1).next_multiple_of(8);
    let scope = match target.scope {
        Scope::Portable => 0,
        Scope::Family => FLAG_FAMILY,
        Scope::Specific => FLAG_SPECIFIC,
    };

    let mut bytes = [MAGIC, &[1, 0, MIN_HEADER as u8, 0]].concat();
    bytes.extend(((header_size + payload_size) as u64).to_le_bytes());
    bytes.resize(MIN_HEADER + header_size + payload_size, 0);
    let member = &mut bytes[MIN_HEADER..];
    for (at, value) in [
        (KIND, KIND_PTX),
        (HEADER_VERSION, 0x101),
        (HEADER_SIZE, header_size),
        (PAYLOAD_SIZE, payload_size),
        (OPTIONS_PLACE, PLACE),
        (ISA_MINOR, isa.1 as usize),
        (ISA_MAJOR, isa.0 as usize),
        (ARCH, target.number as usize),
        (FLAGS, FLAG_64_BIT | FLAG_LINUX | scope),
        (PLACE..PLACE + 4, TEXT),
        (PLACE + 4..TEXT, options.len()),
    ] {
        let size = at.len();
        member[at].copy_from_slice(&(value as u64).to_le_bytes()[..size]);
    }
    member[TEXT..][..options.len()].copy_from_slice(options.as_bytes());
    member[header_size..][..ptx.len()].copy_from_slice(ptx);
    bytes
}

/// A little-endian size. It saturates, so that one too large for the host is out of bounds.
fn field(bytes: &[u8]) -> usize {
    bytes.iter().rfold(0, |high: usize, &byte| {
        high.saturating_mul(256).saturating_add(byte.into())
    })
}

fn range(bytes: &[u8], offset: usize, size: usize) -> Option<&[u8]> {
    bytes.get(offset..)?.get(..size)
}
