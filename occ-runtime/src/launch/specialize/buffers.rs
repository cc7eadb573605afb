//! What a copy may assume of a call's buffers.

use crate::{
    launch::call::{Access, Arg, BufferArg},
    memory::MemoryKind,
};

/// What is true of one call's buffers. Bit `i` of a set stands for the buffer that is the kernel's parameter `i`.
#[derive(Clone, Copy)]
pub(crate) struct Buffers {
    pub(super) memory: MemoryKind,
    /// Whether one that may be written overlaps one that may not.
    pub(super) overlap: bool,
    pub(super) null: u64,
    pub(super) unaligned: u64,
}

impl Buffers {
    /// The parameters that a set has room for. A copy knows nothing of the addresses in later ones, or in structs.
    pub(super) const PARAMS: usize = u64::BITS as usize;

    /// It is inlined into a wrapper, where the loops unroll.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of<const N: usize>(args: &[Arg; N], memory: MemoryKind) -> Self {
        let (mut overlap, mut null, mut unaligned) = (false, 0, 0);
        for (position, arg) in args.iter().enumerate() {
            if let (Arg::Buffer(buffer), 0..Self::PARAMS) = (arg, position) {
                null |= u64::from(buffer.address == 0) << position;
                let is_aligned = buffer
                    .address
                    .is_multiple_of(occ_image::specialized::ALIGNMENT);
                unaligned |= u64::from(!is_aligned) << position;
            }
            for written in arg.buffers() {
                if written.access == Access::Write {
                    for other in args {
                        for read in other.buffers() {
                            overlap |= read.access != Access::Write && meet(written, read);
                        }
                    }
                }
            }
        }
        Self {
            memory,
            overlap,
            null,
            unaligned,
        }
    }
}

#[inline]
fn meet(a: &BufferArg, b: &BufferArg) -> bool {
    a.address.max(b.address) < a.end().min(b.end())
}
