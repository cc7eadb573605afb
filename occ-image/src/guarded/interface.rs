//! What the guarded copy is made from, and what comes with it.

use std::fmt;

use crate::body::Line;
use crate::checked::{Region, Site};
use crate::ir::Value;
use crate::rewrite::{Cell, Place};
use crate::specialized::Assumptions;

/// All that a copy depends on, apart from the image. Calls that agree in it share a copy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setting {
    /// The call's buffers, which are all the global memory that it may touch besides the module's variables.
    pub buffers: Vec<Buffer>,
    /// The accesses to test, in order. The caller has proved all the others. `None` tests all.
    pub tested: Option<Vec<Value>>,
    /// The most registers that a thread may have.
    pub max_registers: Option<u32>,
    /// What the copy also knows, if the call is a specialized one.
    pub assumptions: Option<Assumptions>,
}

/// One buffer of the call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Buffer {
    /// Where its address is passed. `None` if the kernel reaches it only through a table of pointers or a tensor map.
    pub place: Option<Place>,
    /// Whether the kernel may write it.
    pub is_mutable: bool,
    /// The tensor map that describes it.
    pub map: Option<Map>,
}

/// A tensor map among the parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Map {
    /// Where it is passed.
    pub place: Place,
    /// Its number of dimensions, or 0 before there is a call.
    pub rank: u8,
    /// The shared memory that a box takes. Under a swizzle, each row takes the swizzle's whole span.
    pub box_bytes: u32,
}

/// The guarded copy of an entry. It has the entry's name and parameters, and then one more.
///
/// That parameter is [`bounds_words`](super::mailbox::bounds_words) of `u64`: the device addresses of a mailbox and of a
/// bell, and then the address and the length in bytes of each buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guarded {
    /// A whole module.
    pub ptx: String,
    /// What the host must put into [`TABLE`](crate::rewrite::TABLE), once: only the addresses of variables.
    pub table: Vec<Cell>,
    /// The call's buffers, in their order, and then the variables.
    pub regions: Vec<Region>,
    /// The accesses that are tested.
    pub sites: Vec<Site>,
    /// Whether a block may wait for another, so that as many must be resident as of the original.
    pub may_wait: bool,
}

/// An instruction that no copy can keep within bounds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Untestable {
    /// Its name, such as `wgmma` or `printf`.
    pub instruction: String,
    /// Its source line.
    pub line: Option<Line>,
    /// Why it cannot be tested.
    pub reason: String,
    /// The access, if a call may run whose proof covers that. `None` if no call may run.
    pub unless_proved: Option<Value>,
}

impl fmt::Display for Untestable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "occ cannot test `{}`", self.instruction)?;
        if let Some(Line { file, line }) = &self.line {
            write!(f, " ({file}:{line})")?;
        }
        write!(f, ", because {}", self.reason)
    }
}
