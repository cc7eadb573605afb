//! What the checked copy is made from, and what comes with it.

use std::sync::Arc;

use super::watched::{Contents, Watched};
use crate::body::Line;
use crate::ir::Value;
use crate::ptx::Space;
use crate::race::Detector;
use crate::rewrite::{Cell, Place};
use crate::specialized::Assumptions;

/// The `.global` variable of the copy that holds a [`Report`](super::report::Report).
pub const REPORT: &str = "occ_report";

/// All that a copy depends on, apart from the image. Calls that agree in it share a copy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setting {
    /// The call's buffers. `None` is one that the kernel reaches only through a table of pointers or a tensor map.
    pub buffers: Vec<Option<Place>>,
    /// Whether the buffers are all that the call may reach. An access that lies in no region is then stray.
    pub is_closed: bool,
    /// The positions of the parameters whose values are too small to be addresses.
    pub numbers: Vec<usize>,
    /// The accesses to test, in order. The caller has proved all the others. `None` tests all.
    pub tested: Option<Vec<Value>>,
    /// The most registers that a thread may have.
    pub max_registers: Option<u32>,
    /// What the copy also knows, if the call is a specialized one.
    pub assumptions: Option<Assumptions>,
    /// Whether the copy also looks for races.
    pub races: bool,
    /// Whether it must expect those between two buffers, as when one is passed twice.
    pub buffers_overlap: bool,
    /// Whether it finds reads of shared memory that the block has not written.
    pub follows_shared: bool,
    /// What it finds in each of the buffers. It is empty if neither unwritten memory nor a NaN is looked for.
    pub contents: Vec<Contents>,
    /// Whether it stands in for a guarded copy, and so is refused if it would leave an access untested.
    pub must_test_all: bool,
}

/// The checked copy of an entry. It has the entry's name and parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checked {
    /// A whole module.
    pub ptx: String,
    /// What the host must put into [`TABLE`](super::TABLE).
    pub table: Vec<Cell>,
    /// The `.const` variables, with their sizes, that the host must fill from the original module.
    pub constants: Vec<(String, usize)>,
    /// The call's buffers, in their order, and then the variables.
    pub regions: Vec<Region>,
    /// The accesses that are tested.
    pub sites: Vec<Site>,
    /// The instructions that touch memory and are not tested, such as `cp.async.bulk`, each once.
    pub untested: Vec<String>,
    /// What it needs to look for races, if it does.
    pub detector: Option<Detector>,
    /// Whether it has what a block needs to wait for another: an atomic, a fence, or a load that sees other blocks' writes.
    pub may_wait: bool,
    /// What it looks for in the contents of memory, if anything.
    pub watched: Option<Watched>,
}

/// Memory whose bounds are known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Region {
    /// The buffer at this position.
    Buffer(usize),
    /// A variable of the module or of a function.
    Variable {
        /// Its name in the PTX.
        symbol: String,
        /// Its state space.
        space: Space,
        /// Its size in bytes; `None` for dynamic shared memory.
        size: Option<usize>,
    },
}

impl Region {
    /// Its state space.
    pub fn space(&self) -> Space {
        match self {
            Self::Buffer(_) => Space::Global,
            Self::Variable { space, .. } => *space,
        }
    }
}

/// One memory operand that is tested.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The positions of the regions that it may touch.
    pub regions: Arc<[usize]>,
    /// Whether its address is traced to those. Otherwise they are all that its state space has.
    pub is_traced: bool,
    /// Whether it may also touch memory that occ does not know, as through a pointer that it loads.
    pub is_open: bool,
    /// Whether it may also touch the thread's local memory.
    pub may_be_local: bool,
    /// `None` if the address is generic.
    pub space: Option<Space>,
    /// Its width, and the alignment that it needs.
    pub bytes: u32,
    /// How many of those bytes are tested. A compiler may widen a load, and leave its last bytes unused.
    pub used_bytes: u32,
    /// The width of one of its values.
    pub scalar_bytes: u32,
    /// Whether it reads.
    pub reads: bool,
    /// Whether it writes.
    pub writes: bool,
    /// An atomic on one or two bytes is made of accesses to the word around them. Where this site may be one of those,
    /// a variable or a buffer of such elements counts as reaching to the word boundaries on either side.
    pub whole_words: bool,
    /// Whether it is a `cp.async` that is told how many bytes to read. It is then tested by the last of them.
    pub copies_part: bool,
    /// Its source line.
    pub line: Option<Line>,
}

impl Site {
    /// The width of its addresses.
    pub(crate) fn bits(&self) -> u32 {
        match self.space {
            None | Some(Space::Global) => 64,
            _ => 32,
        }
    }

    /// The variable, if it can touch just one. The site then reports an offset into that, and otherwise an address.
    pub fn only_variable<'r>(&self, regions: &'r [Region]) -> Option<&'r Region> {
        match self.regions[..] {
            [only] if !self.is_open && !self.may_be_local => {
                Some(&regions[only]).filter(|region| matches!(region, Region::Variable { .. }))
            }
            _ => None,
        }
    }
}
