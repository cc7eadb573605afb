//! What the body of an entry shows, with the functions that it calls.

use std::fmt;
use std::sync::Arc;

use super::element::Element;
use crate::ptx::declaration::{Space, Type};
use crate::ptx::module::Module;
use crate::ptx::statement::Loc;
use crate::source::Declarations;

/// An answer that is never a guess.
///
/// `Yes` means that the code is there, not that every launch runs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Answer {
    /// It does.
    Yes,
    /// It does not.
    No,
    /// The body does not show it.
    Unknown,
}

impl Answer {
    pub(super) fn of(surely: bool, possibly: bool) -> Self {
        match (surely, possibly) {
            (true, _) => Self::Yes,
            (false, true) => Self::Unknown,
            (false, false) => Self::No,
        }
    }
}

/// A line of source code. It is shown as `blur.cu:14`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// The name of the file, without its directory.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl Line {
    pub(crate) fn at(module: &Module, Loc { file, line }: Loc) -> Option<Self> {
        let file = module.file(file)?.rsplit(['/', '\\']).next()?.to_owned();
        Some(Self { file, line })
    }

    /// ` (blur.cu:14)`, or nothing.
    pub(super) fn cited(line: Option<&Self>) -> String {
        line.map(|line| format!(" ({line})")).unwrap_or_default()
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// What an entry does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Facts {
    /// Each parameter, in order.
    pub params: Vec<ParamFacts>,
    /// The axes x, y and z.
    pub axes: [Axis; 3],
    /// Whether one block can go on to the work of others, as in a grid-stride loop. It is unknown
    /// for a loop whose step may be an argument, and for a queue of work.
    pub strides: Answer,
    /// A loop that would be one over the grid, if it did not step by `blockDim` alone.
    pub block_loop: Option<BlockLoop>,
    /// Whether it tells threads apart by `%laneid`, `%warpid` or its rank in a cluster.
    pub reads_lane: bool,
    /// Whether it has an instruction that the threads of a warp execute together.
    pub is_warp_wide: bool,
    /// How many lanes every thread combines by shuffles, without asking which of them are there.
    pub shuffle_width: Option<u32>,
    /// Whether a loop adds to a 16-bit float. Such a sum stops growing after some hundreds or thousands of terms.
    pub sums_in_16_bits: bool,
    /// Whether it needs dynamic shared memory. It is unknown if it asks how much there is.
    pub dynamic_smem: Answer,
    /// A block size that its indexing assumes. `.reqntid` is not counted.
    pub block: Option<BuiltInBlock>,
    /// The constant by which its threads step from `threadIdx.x`, where it never reads `blockDim.x`.
    pub block_step: Option<u32>,
    /// The target, such as `sm_90`, if a compiler has left no code in the kernel for it.
    pub empty_for: Option<String>,
    /// The `.global` and `.const` variables that it names.
    pub variables: Vec<VariableFacts>,
    /// Whether it reaches beyond `params` and `variables`.
    pub reaches_further: Answer,
    /// The ways in which it may.
    pub further: Further,
    /// Those of its whole module.
    pub declarations: Arc<Declarations>,
}

impl Facts {
    /// Whether all global memory that it touches is known to lie behind its parameters.
    ///
    /// Any parameter counts whose `read` or `written` is not `No`, even if it is bound as a number.
    pub fn touches_only_params(&self) -> bool {
        // The math library's tables and the compiler's strings are never written.
        let is_table = |variable: &VariableFacts| {
            ["__cudart_", "$str", "__unnamed_"]
                .iter()
                .any(|prefix| variable.name.starts_with(prefix))
        };
        self.reaches_further == Answer::No && self.variables.iter().all(is_table)
    }
}

/// The ways in which an entry may reach beyond its parameters and its module's variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Further {
    /// An access to global memory whose address is loaded, or is not known.
    pub loaded_pointer: bool,
    /// A copy through a tensor map.
    pub tensor_map: bool,
    /// A texture or a surface.
    pub texture: bool,
    /// `printf`, `malloc` or `free`.
    pub runtime_call: bool,
    /// `griddepcontrol`.
    pub grid_dependency: bool,
    /// An instruction or a function that is not known, or a body that cannot be read.
    pub unknown_code: bool,
}

impl Further {
    pub(super) fn answer(self) -> Answer {
        Answer::of(
            self.tensor_map || self.texture || self.runtime_call || self.grid_dependency,
            self.loaded_pointer || self.unknown_code,
        )
    }
}

/// Where a loop that steps by `blockDim` ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockLoop {
    /// At the end of the block's own items.
    OwnShare,
    /// At the end of all items, so that blocks repeat each other's work.
    Overlapping,
}

/// What an entry does with one parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParamFacts {
    /// The parameter as a whole. Of a struct or an array, it sums up all its pointers.
    pub usage: Usage,
    /// For a struct or an array, every 8 bytes by their offset. It is empty for a very large one.
    pub fields: Vec<(usize, Usage)>,
}

impl ParamFacts {
    /// The usage of the pointer at `offset`, if it is known apart from the others.
    pub fn at(&self, offset: usize) -> Option<&Usage> {
        let field = self.fields.iter().find(|(at, _)| *at == offset);
        field.map(|(_, usage)| usage)
    }
}

/// What an entry does with a value that may be a pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Whether it is a pointer. It is unknown for 64 bits that are not used.
    pub pointer: Answer,
    /// Whether memory is read through it. An atomic both reads and writes.
    pub read: Answer,
    /// Whether memory is written through it.
    pub written: Answer,
    /// Whether it is one of the pointers that some write chooses among, as by `?:`.
    pub is_written_by_choice: bool,
    /// Whether it is stored in memory, or given to code that is not known.
    pub escapes: Answer,
    /// The types of the accesses that surely go through it, each with its lanes, in ascending order.
    pub accesses: Vec<(Type, u8)>,
    /// The one kind of number that its data is computed with. An integer's sign is not known, and
    /// its size may be only a part of an element.
    pub element: Option<Element>,
    /// The alignment without which every access through it faults; 1 if none is certain.
    pub align: usize,
    /// The line of the first sure access.
    pub access_line: Option<Line>,
    /// The line of the first sure write.
    pub write_line: Option<Line>,
}

impl Usage {
    pub(super) const UNKNOWN: Self = Self {
        pointer: Answer::Unknown,
        read: Answer::Unknown,
        written: Answer::Unknown,
        is_written_by_choice: false,
        escapes: Answer::Unknown,
        accesses: Vec::new(),
        element: None,
        align: 1,
        access_line: None,
        write_line: None,
    };
}

/// Which registers of one axis an entry reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    /// `threadIdx`.
    pub tid: Answer,
    /// `blockIdx`.
    pub ctaid: Answer,
    /// `blockDim`.
    pub ntid: Answer,
    /// `gridDim`.
    pub nctaid: Answer,
    /// Whether a loop goes on to the items of other blocks along it.
    pub strides: Answer,
    /// Whether one block on this axis leaves work undone: its index, unmixed with those of other
    /// axes, is tested against an argument, and no loop strides along it.
    pub needed: Answer,
    /// The line of that test.
    pub line: Option<Line>,
}

impl Axis {
    pub(super) const UNKNOWN: Self = Self {
        tid: Answer::Unknown,
        ctaid: Answer::Unknown,
        ntid: Answer::Unknown,
        nctaid: Answer::Unknown,
        strides: Answer::Unknown,
        needed: Answer::Unknown,
        line: None,
    };
}

/// A block size that is written into a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuiltInBlock {
    /// Threads along each axis; 1 where nothing shows.
    pub threads: [u32; 3],
    /// Where the size shows.
    pub evidence: BlockEvidence,
    /// Whether each thread takes one item, so that no other block covers the items exactly.
    pub certain: bool,
    /// Whether it tests its thread index alone, so that a larger block may be right too.
    pub guarded: bool,
}

/// Where a built-in block size shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockEvidence {
    /// `blockIdx.x * 256 + threadIdx.x`, and `blockDim.x` is never read.
    Index,
    /// Every thread uses `stage[threadIdx.x]` of a static shared array, so no block may be larger.
    SharedArray,
}

/// What an entry does with a variable of its module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariableFacts {
    /// Its symbol.
    pub name: String,
    /// `Global` or `Const`.
    pub space: Space,
    /// Whether it is read.
    pub read: Answer,
    /// Whether it is written.
    pub written: Answer,
}
