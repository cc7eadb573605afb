//! The attribute records of the `.nv.info` and `.nv.compat` sections.
//!
//! NVIDIA does not document them. The constants bear the names that `cuobjdump -elf` prints.

use crate::error::Error;

pub(super) const MAX_THREADS: u8 = 0x05;
pub(super) const REQNTID: u8 = 0x10;
pub(super) const FRAME_SIZE: u8 = 0x11;
pub(super) const MIN_STACK_SIZE: u8 = 0x12;
pub(super) const KPARAM_INFO: u8 = 0x17;
pub(super) const REGCOUNT: u8 = 0x2f;
pub(super) const CTA_PER_CLUSTER: u8 = 0x3d;
pub(super) const EXPLICIT_CLUSTER: u8 = 0x3e;
pub(super) const MAX_CLUSTER_RANK: u8 = 0x3f;
pub(super) const KPARAM_INFO_V2: u8 = 0x45;
pub(super) const NUM_BARRIERS: u8 = 0x4c;
pub(super) const BLOCKS_ARE_CLUSTERS: u8 = 0x5b;

/// In `.nv.compat`: the code needs the `a` variant of its architecture.
pub(super) const ACCELERATOR_TARGET: u8 = 0x09;

/// The format of a record whose value is a length and that many bytes.
const SIZED: u8 = 4;

pub(super) struct InfoRecord<'a> {
    pub attribute: u8,
    value: &'a [u8],
}

impl InfoRecord<'_> {
    /// The first byte of the value.
    pub fn byte(&self) -> Result<u8, Error> {
        self.value.first().copied().ok_or_else(damaged)
    }

    /// The first `N` words of the value.
    pub fn words<const N: usize>(&self) -> Result<[u32; N], Error> {
        let words = self.value.as_chunks().0.first_chunk().ok_or_else(damaged)?;
        Ok(words.map(u32::from_le_bytes))
    }
}

/// Takes the next record from the rest of a section.
pub(super) fn next<'a>(rest: &mut &'a [u8]) -> Result<Option<InfoRecord<'a>>, Error> {
    if rest.is_empty() {
        return Ok(None);
    }
    let head = rest.split_off(..4).ok_or_else(damaged)?;
    let value = match head[0] {
        SIZED => {
            let len = usize::from(u16::from_le_bytes([head[2], head[3]]));
            rest.split_off(..len).ok_or_else(damaged)?
        }
        _ => &head[2..],
    };
    Ok(Some(InfoRecord {
        attribute: head[1],
        value,
    }))
}

fn damaged() -> Error {
    Error::in_cubin("an attribute is cut short")
}
