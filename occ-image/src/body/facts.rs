//! What the body of an entry shows, with the functions that it calls.

use std::fmt;
use std::sync::Arc;

use super::element::Element;
use crate::built::Declarations;
use crate::ptx::declaration::{Space, Type};
use crate::ptx::module::Module;
use crate::ptx::statement::Loc;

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
    /// Whether it tells threads apart by `%laneid`, `%warpid` or its rank in a cluster.
    pub reads_lane: bool,
    /// Whether it needs dynamic shared memory. It is unknown if it asks how much there is.
    pub dynamic_smem: Answer,
    /// A block size that its indexing assumes. `.reqntid` is not counted.
    pub block: Option<BuiltInBlock>,
    /// The `.global` and `.const` variables that it names.
    pub variables: Vec<VariableFacts>,
    /// Whether it reaches beyond `params` and `variables`: by a pointer that it loads, a texture,
    /// `printf`, `malloc`, `griddepcontrol` or code that is not known.
    pub reaches_further: Answer,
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
    /// Whether one block on this axis leaves work undone: its index, unmixed with those of other
    /// axes, is tested against an argument, and no loop strides along it.
    pub needed: Answer,
    /// The line of that test.
    pub line: Option<Line>,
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
