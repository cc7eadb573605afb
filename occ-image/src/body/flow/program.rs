//! An entry as a graph, with the places where its values matter.

use super::computed::Computed;
use super::graph::{Graph, Node};
use super::origins::Origins;
use super::value::{Inputs, Set};
use crate::ptx::declaration::{Space, Type};
use crate::ptx::statement::Loc;

pub struct Program {
    pub graph: Graph,
    pub origins: Origins,
    /// The origins within each parameter of the entry.
    pub params: Vec<Set>,
    /// In the order of the text, with a called function in the place of its call.
    pub sites: Vec<Site>,
    pub comparisons: Vec<Comparison>,
    /// Values of 64 bits that are divided, or shifted to the right.
    pub dividends: Vec<Node>,
    /// Values that are given to code that is not known.
    pub given_away: Vec<Node>,
    /// Values that `printf` gets.
    pub printed: Vec<Node>,
    /// The special registers that are read.
    pub inputs: Inputs,
    /// It runs an instruction or a function that is not known.
    pub runs_unknown: bool,
    /// A statement could not be read at all, so nothing is known.
    pub unreadable: bool,
    /// It reads or writes memory at no address: a texture, or a tensor map's.
    pub hidden_reads: bool,
    pub hidden_writes: bool,
    /// It prints, allocates, or waits for another kernel.
    pub has_side_effects: bool,
}

/// One memory operand, in one copy of its function.
pub struct Site {
    /// The function's item, the instruction's position and the operand's.
    pub place: (usize, usize, usize),
    pub address: Node,
    pub offset: i64,
    pub space: Option<Space>,
    pub reads: bool,
    pub writes: bool,
    /// The values that it writes.
    pub stored: Vec<Node>,
    pub bytes: Option<u32>,
    pub ty: Option<Type>,
    pub computed: Computed,
    pub in_loop: bool,
    /// How many comparisons come before it.
    pub comparisons_before: usize,
    pub loc: Option<Loc>,
}

/// A comparison of two integers.
pub struct Comparison {
    pub sides: [Node; 2],
    /// Whether it asks which is less, and not only whether they are equal.
    pub ordered: bool,
    pub in_loop: bool,
    pub loc: Option<Loc>,
}
