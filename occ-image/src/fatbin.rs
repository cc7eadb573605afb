//! Checks that a fatbin lies within its bytes, and reads the members that are not compressed.
//!
//! A fatbin is a header and then members, each a header and a payload. Both kinds of header state
//! their own size and the size of what follows them.

use std::collections::HashSet;

use crate::contents::Contents;
use crate::error::Error;
use crate::format::Format;
use crate::{cubin, ptx};

pub(crate) const MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();

const MIN_HEADER: usize = 16;
const MIN_MEMBER_HEADER: usize = 48;

/// The kind of a member that is PTX.
const KIND_PTX: usize = 1;
/// The first architecture with clusters, and the first major ISA version with `.blocksareclusters`.
const FIRST_CLUSTER_ARCH: usize = 90;
const FIRST_ISA_WITH_DIRECTIVE: usize = 9;

pub(crate) struct Member<'a> {
    header: &'a [u8; MIN_MEMBER_HEADER],
    pub payload: &'a [u8],
}

impl Member<'_> {
    pub fn is_ptx(&self) -> bool {
        field(&self.header[..2]) == KIND_PTX
    }

    pub fn arch(&self) -> usize {
        field(&self.header[28..32])
    }

    fn may_have_blocks_as_clusters(&self) -> bool {
        let major_version = field(&self.header[26..28]);
        self.arch() >= FIRST_CLUSTER_ARCH
            && (!self.is_ptx() || major_version >= FIRST_ISA_WITH_DIRECTIVE)
    }

    /// `None` if it is compressed, or cannot be read in full.
    fn contents(&self) -> Option<Contents> {
        let contents = match cubin::Elf::parse(self.payload) {
            Ok(elf) => cubin::read(&elf),
            Err(_) => ptx::read(&ptx::decode(self.payload)),
        };
        contents.ok().filter(|read| read.first_error.is_none())
    }
}

/// What the members of a fatbin show about `.blocksareclusters`, which the driver does not report.
#[derive(Clone, Debug, Default)]
pub(crate) struct ClusterMembers {
    /// The symbols that have it in some member, and those that lack it in some member.
    with: HashSet<String>,
    without: HashSet<String>,
    /// Whether there is an architecture of which no member can be read.
    hidden: bool,
}

impl ClusterMembers {
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let mut found = Self::default();
        let (mut all, mut read) = (HashSet::new(), HashSet::new());
        let members = members(bytes)?.into_iter();
        for member in members.filter(Member::may_have_blocks_as_clusters) {
            all.insert(member.arch());
            let Some(contents) = member.contents() else {
                continue;
            };
            // By default nvcc compresses the PTX, but not the cubin that it makes of that PTX.
            read.insert(member.arch());
            for entry in contents.entries {
                match entry.blocks_are_clusters {
                    true => found.with.insert(entry.name),
                    false => found.without.insert(entry.name),
                };
            }
        }
        found.hidden = all != read;
        Ok(found)
    }

    pub fn blocks_are_clusters(&self, symbol: &str) -> Option<bool> {
        let has = self.with.contains(symbol);
        let members_differ = has && self.without.contains(symbol);
        (!self.hidden && !members_differ).then_some(has)
    }
}

pub(crate) fn validate(bytes: &[u8]) -> Result<(), Error> {
    members(bytes).map(drop)
}

/// The members of a whole fatbin, and the bytes that follow it.
pub(crate) fn split(bytes: &[u8]) -> Option<(Vec<Member<'_>>, &[u8])> {
    let members = members(bytes).ok().filter(|_| bytes.starts_with(MAGIC))?;
    Some((
        members,
        &bytes[field(&bytes[6..8]) + field(&bytes[8..16])..],
    ))
}

fn members(bytes: &[u8]) -> Result<Vec<Member<'_>>, Error> {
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
    Ok(members)
}

/// Checks the member at the start of `rest`, and steps over it.
fn take_member<'a>(rest: &mut &'a [u8]) -> Result<Member<'a>, Error> {
    let bytes = *rest;
    let outside = || Error::in_fatbin("a member reaches past the end");
    let header = bytes
        .first_chunk::<MIN_MEMBER_HEADER>()
        .ok_or_else(outside)?;
    let (header_size, payload_size) = (field(&header[4..8]), field(&header[8..16]));
    let compressed_size = field(&header[16..20]);
    let (name_offset, name_size) = (field(&header[32..36]), field(&header[36..40]));

    if header_size < MIN_MEMBER_HEADER {
        return Err(Error::in_fatbin("the header of a member is too short"));
    }
    let payload = range(bytes, header_size, payload_size).ok_or_else(outside)?;
    if compressed_size > payload_size || range(bytes, name_offset, name_size).is_none() {
        return Err(outside());
    }
    if payload.starts_with(cubin::MAGIC) && cubin::Elf::parse(payload).is_err() {
        return Err(Error::in_fatbin("a cubin in it is damaged"));
    }
    *rest = &bytes[header_size + payload_size..];
    Ok(Member { header, payload })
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
