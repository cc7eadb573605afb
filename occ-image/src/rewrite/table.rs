//! The numbers that the host gives a copy before each launch.

use std::collections::HashMap;
use std::fmt;

/// The `.const` array of the copy that holds a `u64` for each [`Cell`].
pub const TABLE: &str = "occ_table";

/// One value of the table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    /// The address of a variable in the original module.
    Variable(String),
    /// The address of a buffer.
    Start {
        /// Its position among the buffers.
        buffer: usize,
        /// See [`Site::whole_words`](crate::checked::Site::whole_words).
        whole_words: bool,
    },
    /// At how many of a buffer's addresses an access may start: 0 if it is too short, or may not be written.
    Starts {
        /// Its position among the buffers.
        buffer: usize,
        /// See [`Site::whole_words`](crate::checked::Site::whole_words).
        whole_words: bool,
        /// The width of the access.
        bytes: u64,
        /// Whether the access writes.
        writes: bool,
    },
}

/// Each cell once. Its `Display` is its declaration.
#[derive(Default)]
pub(crate) struct Table {
    pub cells: Vec<Cell>,
    positions: HashMap<Cell, usize>,
}

impl Table {
    /// The memory operand from which `ld.const.u64` reads a cell.
    pub fn operand(&mut self, cell: Cell) -> String {
        let position = *self.positions.entry(cell).or_insert_with_key(|cell| {
            self.cells.push(cell.clone());
            self.cells.len() - 1
        });
        format!("[{TABLE}+{}]", position * 8)
    }

    pub fn has(&self, cell: &Cell) -> bool {
        self.positions.contains_key(cell)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cells.len() {
            // Every launch of a module that has constants takes a little longer.
            0 => Ok(()),
            len => write!(f, ".visible .const .align 8 .b64 {TABLE}[{len}];"),
        }
    }
}
