//! What the passes that look at the contents of memory take from the host, and what they give it. For occ's own crates.

use std::ffi::CStr;

use crate::body::Line;
use crate::ir::FloatFormat;

/// The `.const` array of the copy that holds [`Shadows::table`].
pub const SHADOWS: &str = "occ_shadows";
/// The entry of the copy that finds the unwritten elements of a shadow. It takes the shadow's address, the number of
/// elements and the size of one, each as a `u64`, and needs a thread for each element and one more.
pub const SCAN: &CStr = c"occ_scan";
/// The `.global` variable for what [`SCAN`] finds, as `u64`: the first unwritten element, the number of elements at which
/// a run of those starts or ends, and up to [`MAX_EDGES`] of them in any order. It must start as `u64::MAX` and 0.
pub const EDGES: &str = "occ_edges";
/// See [`EDGES`].
pub const MAX_EDGES: usize = 4096;

/// A shadow has a byte for each byte of memory: this while it is unwritten, and then 0.
pub const UNWRITTEN: u8 = 0xff;
/// The widest access. A shadow is aligned as its memory is up to this, and that of a buffer has as many written bytes on
/// either side.
pub const SHADOW_ALIGN: u64 = 32;
/// The most bytes of a buffer that has a shadow.
pub const MAX_SHADOW_BYTES: u64 = u32::MAX as u64;

/// What is known of a buffer's elements, and what is to be found in them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// The size of an element, if it may have padding.
    pub padded: Option<u32>,
    /// Whether it has a shadow, by which reads of what is unwritten are found.
    pub has_shadow: bool,
    /// The format of its floats, if a NaN among them is to be found.
    pub floats: Option<FloatFormat>,
}

/// What those passes have done to a copy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Watched {
    /// The accesses that a [`Finding`](super::Finding) can name.
    pub sites: Vec<WatchedSite>,
    /// The regions of the shared variables, if each block needs a shadow of its shared memory.
    pub shared: Vec<usize>,
    /// Whether it has the entry [`SCAN`], because some buffer is followed.
    pub has_scan: bool,
    /// The regions in which unwritten memory cannot be told.
    pub unfollowed: Vec<Unfollowed>,
    /// The buffers of floats that get values which are not tested.
    pub untested_floats: Vec<Unfollowed>,
    /// Whether it has more accesses or buffers than a finding can name, so that some are not tested.
    pub is_too_large: bool,
}

/// An access that is tested.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchedSite {
    /// The regions of the shared variables that it may touch.
    pub variables: Vec<usize>,
    /// The width of one of its values.
    pub scalar_bytes: u32,
    /// Whether it is a store or an atomic.
    pub writes: bool,
    /// Its source line.
    pub line: Option<Line>,
}

/// A region with writes that are not followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unfollowed {
    /// Its position.
    pub region: usize,
    /// What makes them, such as "`stmatrix`".
    pub writer: String,
}

/// Where the shadows of one launch are.
#[derive(Clone, Debug, Default)]
pub struct Shadows {
    /// The address of the first block's shadow of shared memory.
    pub shared: u64,
    /// The size of each, which is a multiple of [`SHADOW_ALIGN`].
    pub shared_bytes: u64,
    /// How many blocks have one.
    pub blocks: u64,
    /// For each buffer: its address, its size, and the address of its shadow.
    pub buffers: Vec<[u64; 3]>,
}

impl Shadows {
    /// What [`SHADOWS`] must hold.
    pub fn table(&self) -> Vec<u64> {
        let shared = [self.shared, self.shared_bytes, self.blocks];
        [&shared, self.buffers.as_flattened()].concat()
    }

    pub(super) fn words(buffers: usize) -> usize {
        3 + 3 * buffers
    }

    /// The operands of the three words of a buffer, or with `None` of shared memory.
    pub(super) fn operands(buffer: Option<usize>) -> [String; 3] {
        let first = buffer.map_or(0, Self::words);
        [0, 1, 2].map(|word| format!("[{SHADOWS}+{}]", 8 * (first + word)))
    }
}
