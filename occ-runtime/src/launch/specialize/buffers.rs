//! What a copy may assume of a call's buffers.

use occ_image::specialized::ALIGNMENT;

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

    /// It is inlined into a wrapper, where the loops unroll. [`any_overlap`] would do for all buffers, but it makes a warm
    /// call 3% slower.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of<const N: usize>(args: &[Arg; N], memory: MemoryKind) -> Self {
        let (mut null, mut unaligned, mut has_nested) = (0, 0, false);
        // What each parameter lets the kernel write, and what it lets it only read.
        let (mut written, mut read) = ([NOWHERE; N], [NOWHERE; N]);
        for position in 0..N {
            match args[position] {
                Arg::Buffer(buffer) => {
                    if position < Self::PARAMS {
                        let is_aligned = buffer.address.is_multiple_of(ALIGNMENT);
                        null |= u64::from(buffer.address == 0) << position;
                        unaligned |= u64::from(!is_aligned) << position;
                    }
                    match buffer.access {
                        Access::Write => written[position] = span(&buffer),
                        _ => read[position] = span(&buffer),
                    }
                }
                Arg::Packed(..) => has_nested = true,
                Arg::Value(_) => {}
            }
        }
        let mut overlap = has_nested && any_overlap(&{ *args });
        for &written in &written {
            for &read in &read {
                overlap |= meet(written, read);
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

/// The address of a buffer's first byte, and that after its last.
type Span = (u64, u64);

const NOWHERE: Span = (0, 0);

#[inline]
fn span(buffer: &BufferArg) -> Span {
    (buffer.address, buffer.end())
}

#[inline]
fn meet(a: Span, b: Span) -> bool {
    a.0.max(b.0) < a.1.min(b.1)
}

/// [`Buffers::overlap`], with the buffers inside structs and arrays.
fn any_overlap(args: &[Arg]) -> bool {
    let spans = |is_written: bool| {
        let buffers = args.iter().flat_map(Arg::buffers);
        (buffers.filter(move |it| (it.access == Access::Write) == is_written)).map(span)
    };
    spans(true).any(|written| spans(false).any(|read| meet(written, read)))
}
