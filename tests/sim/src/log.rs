//! What a device was asked to do.

use crate::abi::{Dim, volume};

/// One accepted call that orders or runs work. Streams and events are their raw handles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Op {
    /// A kernel ran, launched directly or by a graph. Capturing it logs nothing.
    Launch(Launch),
    /// A stream waited for an event.
    Wait {
        /// The stream that waits.
        stream: usize,
        /// What it waits for.
        event: usize,
    },
    /// An event was recorded.
    Record {
        /// The stream whose work it marks.
        stream: usize,
        /// The event.
        event: usize,
    },
}

/// One kernel of a graph that ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GraphNode {
    /// What the node held.
    pub launch: Launch,
    /// The positions of the nodes that it waits for.
    pub parents: Vec<usize>,
}

/// A kernel launch, as the driver received it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The entry's name in its image.
    pub entry: String,
    /// The raw `CUfunction`.
    pub function: usize,
    /// The raw `CUstream`.
    pub stream: usize,
    /// Blocks in the grid.
    pub grid: Dim,
    /// Threads in a block.
    pub block: Dim,
    /// Bytes of dynamic shared memory.
    pub smem: usize,
    /// The cluster attribute; a shape compiled into the kernel does not show here.
    pub cluster: Option<Dim>,
    /// Whether the launch was cooperative.
    pub cooperative: bool,
    /// Whether programmatic stream serialization was allowed.
    pub dependent: bool,
    /// The bytes of each parameter, as many as the image says it has.
    pub args: Vec<Vec<u8>>,
}

impl Launch {
    /// Blocks in the whole grid.
    pub fn blocks(&self) -> u64 {
        volume(self.grid)
    }

    /// Threads in one block.
    pub fn threads(&self) -> u64 {
        volume(self.block)
    }

    /// Parameter `index` as an unsigned integer or an address. Panics if it is over eight bytes.
    pub fn integer(&self, index: usize) -> u64 {
        let arg = &self.args[index];
        let mut bytes = [0; 8];
        bytes[..arg.len()].copy_from_slice(arg);
        u64::from_le_bytes(bytes)
    }
}
