//! What a specialized copy is made from.

use crate::rewrite::Place;

/// The alignment that a copy may know of a buffer: that of the widest load.
pub const ALIGNMENT: u64 = 16;

/// What holds for every launch of a copy. Besides, nothing but the kernel writes its buffers while it runs, and none
/// that it may write overlaps one that it may not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assumptions {
    /// Threads along each axis.
    pub block: [u32; 3],
    /// Blocks along each axis.
    pub grid: Option<[u32; 3]>,
    /// The positions of integer parameters, with their bits.
    pub integers: Vec<(usize, u64)>,
    /// The buffers whose addresses the kernel gets.
    pub buffers: Vec<Buffer>,
    /// How many registers the compiler may use.
    pub registers: Registers,
}

impl Assumptions {
    /// Whether the copy must round just as the original does.
    pub fn keeps_bits(&self) -> bool {
        self.integers.is_empty()
    }
}

/// One buffer of the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// Where its address is passed.
    pub place: Place,
    /// Whether the kernel may write it.
    pub is_mutable: bool,
    /// Whether its address is 0.
    pub is_null: bool,
    /// Whether its address is a multiple of [`ALIGNMENT`].
    pub is_aligned: bool,
}

/// How many registers a thread of a copy may have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Registers {
    /// The compiler chooses.
    #[default]
    Any,
    /// As many as let one multiprocessor hold this many blocks. The compiler tends to use them all.
    ForBlocks(u32),
    /// At most this many.
    AtMost(u32),
}
