//! Checks that a fatbin lies within its bytes.
//!
//! A fatbin is a header and then members, each a header and a payload. Both kinds of header state
//! their own size and the size of what follows them.

use crate::{Error, Format, cubin};

pub(crate) const MAGIC: &[u8] = &0xba55_ed50_u32.to_le_bytes();

const MIN_HEADER: usize = 16;
const MIN_MEMBER_HEADER: usize = 48;

pub(crate) fn validate(bytes: &[u8]) -> Result<(), Error> {
    let cut_off = || Error::CutOff(Format::Fatbin);
    let header = bytes.first_chunk::<MIN_HEADER>().ok_or_else(cut_off)?;
    let (header_size, size) = (field(&header[6..8]), field(&header[8..16]));
    if header_size < MIN_HEADER {
        return Err(malformed("its header is too short"));
    }
    let mut members = range(bytes, header_size, size).ok_or_else(cut_off)?;
    if members.is_empty() {
        return Err(malformed("it has no members"));
    }
    while !members.is_empty() {
        members = &members[validate_member(members)?..];
    }
    Ok(())
}

/// Checks the member at the start of `bytes`, and returns its size.
fn validate_member(bytes: &[u8]) -> Result<usize, Error> {
    let outside = || malformed("a member reaches past the end");
    let header = bytes
        .first_chunk::<MIN_MEMBER_HEADER>()
        .ok_or_else(outside)?;
    let (header_size, payload_size) = (field(&header[4..8]), field(&header[8..16]));
    let compressed_size = field(&header[16..20]);
    let (name_offset, name_size) = (field(&header[32..36]), field(&header[36..40]));

    if header_size < MIN_MEMBER_HEADER {
        return Err(malformed("the header of a member is too short"));
    }
    let payload = range(bytes, header_size, payload_size).ok_or_else(outside)?;
    if compressed_size > payload_size || range(bytes, name_offset, name_size).is_none() {
        return Err(outside());
    }
    if payload.starts_with(cubin::MAGIC) && cubin::Elf::parse(payload).is_err() {
        return Err(malformed("a cubin in it is damaged"));
    }
    Ok(header_size + payload_size)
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

fn malformed(problem: &'static str) -> Error {
    Error::Malformed {
        format: Format::Fatbin,
        problem,
    }
}
