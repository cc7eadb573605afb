//! What one copy's detector watches.

use crate::body::Line;

/// The `.const` variable of the copy that holds [`Layout::plan`](super::layout::Layout::plan).
pub const PLAN: &str = "occ_race_plan";

/// The detector, without a module's header.
pub(crate) const FUNCTIONS: &str = include_str!("device/detector.ptx");

/// The bits by which a site describes itself to the detector, as in `device/state.cuh`.
pub(crate) mod code {
    pub const WRITES: u32 = 1;
    pub const ATOMIC: u32 = 2;
    pub const OF_BLOCK: u32 = 4;
    pub const SHARED: u32 = 8;
    pub const PENDING: u32 = 16;
    /// Above these is the site's position, plus one.
    pub const SITE_SHIFT: u32 = 8;
}

/// The size of the detector's `Thread`.
pub(crate) fn thread_bytes(makes_copies: bool) -> usize {
    56 + if makes_copies { 8 * 64 } else { 0 }
}

/// What a copy that finds races needs of the host. Regions are positions among those of the checked copy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Detector {
    /// The statements that a finding may name.
    pub sites: Vec<Site>,
    /// The regions of global memory in which a race is possible.
    pub watched: Vec<(usize, Cells)>,
    /// The cells of shared memory, if a race is possible there.
    pub shared: Option<Cells>,
    /// The regions of shared memory.
    pub shared_regions: Vec<usize>,
    /// The width of the widest flag, if order passes through flags.
    pub flag_bytes: Option<u32>,
    /// The most barriers that a thread passes, unless one is in a loop.
    pub epochs: Option<u32>,
    /// Likewise its other synchronizations.
    pub steps: Option<u32>,
    /// Whether it leaves out atomics that may be meant for a part of their word.
    pub skips_atomics: bool,
}

/// How some memory is shadowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cells {
    /// The width of its narrowest access, for which one cell stands.
    pub bytes: u32,
    /// Whether it gets loads or atomics, and not only plain stores.
    pub has_others: bool,
}

/// An access, a barrier or an operation of a warp.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The width of one of the values that it moves.
    pub scalar_bytes: u32,
    /// Its source line.
    pub line: Option<Line>,
}
