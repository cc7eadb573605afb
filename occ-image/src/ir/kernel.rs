//! The data of the IR.

use std::ops::{Index, Range};

use super::dominators::Dominators;
use super::ids::{BlockId, LoopId, ObjectId, Value};
use super::op::{Access, Op};
use crate::ptx::{Loc, Space, Type};

macro_rules! index {
    ($name:ident, $list:ident: $item:ty) => {
        impl Index<$name> for Kernel {
            type Output = $item;

            #[inline(always)]
            fn index(&self, id: $name) -> &$item {
                &self.$list[id.0 as usize]
            }
        }
    };
}

index!(Value, instructions: Instruction);
index!(BlockId, blocks: Block);
index!(LoopId, loops: Loop);
index!(ObjectId, objects: Object);

/// An entry, with the functions that it calls inlined.
///
/// Code that no path reaches is left out. So are moves, pure instructions whose results are not
/// used, and accesses to the stack slots that have become values.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The entry's parameters.
    pub params: Vec<EntryParam>,
    /// The size of a generic address in bytes.
    pub address_size: u8,
    /// Block by block. Only a [`Phi`](Op::Phi) can come before one of its arguments.
    pub instructions: Vec<Instruction>,
    /// The first is where a thread starts. Only an edge that closes a cycle goes to an earlier block,
    /// and the blocks of a loop lie together.
    pub blocks: Vec<Block>,
    /// The natural loops, in the order of their headers.
    pub loops: Vec<Loop>,
    /// Whether some cycle has two ways in, and so is not among the loops.
    pub is_irreducible: bool,
    /// The variables that the code names.
    pub objects: Vec<Object>,
    /// The entry, and then each copy of a function.
    pub frames: Vec<Frame>,
    /// As in [`Reachable::functions`](super::Reachable::functions).
    pub functions: Vec<SourceFunction>,
    pub(super) dominators: Dominators,
}

/// A parameter of the entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryParam {
    /// Its type, or that of one element.
    pub element: Option<Type>,
    /// Its size in bytes.
    pub size: usize,
    /// Whether it is an array, as a struct is.
    pub is_array: bool,
    /// Whether it is marked `.ptr`.
    pub is_pointer: bool,
}

/// One operation on values. A statement may become several.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instruction {
    /// What it does.
    pub op: Op,
    /// The type of its value; for one that is not pure, the statement's type.
    pub ty: Type,
    /// Its arguments.
    pub args: Vec<Value>,
    /// The predicate without which it does nothing. A pure instruction has none.
    pub guard: Option<Value>,
    /// Its block.
    pub block: BlockId,
    /// Its statement. For a phi, that is the start of its block.
    pub source: Source,
}

/// A statement, in one copy of its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Source {
    /// The position in [`Kernel::frames`].
    pub frame: u32,
    /// The position in [`Function::statements`](crate::ptx::Function::statements). The end of the
    /// body counts as one more.
    pub statement: u32,
}

/// One copy of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The position in [`Kernel::functions`].
    pub function: usize,
    /// The call in whose place it stands. The entry and a shared copy have none.
    pub call: Option<Source>,
    /// Whether it stands for many calls, or lies in a copy that does. Such a call is a branch that
    /// never comes back, so recursion shows as a cycle.
    pub is_shared: bool,
    /// The line of the outermost call that has one.
    pub loc: Option<Loc>,
}

/// Where a function lies in the module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFunction {
    /// Its item.
    pub item: usize,
    /// The text and the line of each statement.
    pub statements: Vec<(Range<usize>, Option<Loc>)>,
}

/// A variable. One on the stack is a different object in each copy of its function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// Its name.
    pub name: String,
    /// Its state space.
    pub space: Space,
    /// Its size in bytes. `None` for dynamic shared memory, and for `alloca`.
    pub size: Option<usize>,
    /// Its alignment in bytes.
    pub align: usize,
    /// Its item in the module, or else that of the function that declares it.
    pub item: usize,
    /// Its position among that function's variables.
    pub local: Option<usize>,
    /// Which parameter of the entry it is.
    pub param: Option<u32>,
    /// Whether it is on the stack, and its address goes where it cannot be followed.
    pub escapes: bool,
}

impl Object {
    /// Whether it is private to a thread: a local variable or a parameter.
    pub fn is_on_stack(&self) -> bool {
        matches!(self.space, Space::Local | Space::Param)
    }
}

/// Instructions that run one after the other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// The numbers of its values. Its phis come first.
    pub range: Range<u32>,
    /// Where a thread goes next.
    pub terminator: Terminator,
    /// The statement at which it starts. An empty block may share that with the next.
    pub start: Source,
    /// The statement that ends it.
    pub source: Source,
    /// The blocks that lead to it, each once and in order.
    pub predecessors: Vec<BlockId>,
    /// Its immediate dominator; `None` for the first block.
    pub dominator: Option<BlockId>,
    /// The innermost loop that holds it.
    pub in_loop: Option<LoopId>,
}

impl Block {
    /// Its instructions.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        self.range.clone().map(Value)
    }
}

/// The end of a block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Terminator {
    /// It goes on to a block.
    Jump(BlockId),
    /// It goes to the first block if the predicate is true, and otherwise to the second.
    Branch(Value, [BlockId; 2]),
    /// It goes to the block at a position.
    Switch(Value, Vec<BlockId>),
    /// The thread ends, or a shared copy of a function returns.
    Exit,
    /// The launch fails.
    Trap,
}

impl Terminator {
    /// The blocks that it may go to.
    pub fn successors(&self) -> &[BlockId] {
        match self {
            Self::Jump(block) => std::slice::from_ref(block),
            Self::Branch(_, blocks) => blocks,
            Self::Switch(_, blocks) => blocks,
            Self::Exit | Self::Trap => &[],
        }
    }

    /// The value that chooses among them.
    pub fn selector(&self) -> Option<Value> {
        match *self {
            Self::Branch(value, _) | Self::Switch(value, _) => Some(value),
            _ => None,
        }
    }

    pub(super) fn successors_mut(&mut self) -> &mut [BlockId] {
        match self {
            Self::Jump(block) => std::slice::from_mut(block),
            Self::Branch(_, blocks) => blocks,
            Self::Switch(_, blocks) => blocks,
            Self::Exit | Self::Trap => &mut [],
        }
    }

    pub(super) fn selector_mut(&mut self) -> Option<&mut Value> {
        match self {
            Self::Branch(value, _) | Self::Switch(value, _) => Some(value),
            _ => None,
        }
    }
}

/// A natural loop: a header, and the blocks that reach an edge back to it without passing it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    /// Its only way in, and its first block.
    pub header: BlockId,
    /// The block after its last.
    pub end: BlockId,
    /// The loop around it.
    pub parent: Option<LoopId>,
    /// The blocks that go back to the header.
    pub latches: Vec<BlockId>,
    /// The edges that leave it.
    pub exits: Vec<(BlockId, BlockId)>,
}

impl Loop {
    /// Whether a block lies in it, or in a loop within it.
    pub fn contains(&self, block: BlockId) -> bool {
        self.header.0 <= block.0 && block.0 < self.end.0
    }
}

impl Kernel {
    /// Every instruction, in order.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.instructions.len() as u32).map(Value)
    }

    /// Every block, in order.
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// Every access to memory, in order.
    pub fn accesses(&self) -> impl Iterator<Item = (Value, &Access)> {
        self.values().filter_map(|value| match &self[value].op {
            Op::Access(access) => Some((value, access)),
            _ => None,
        })
    }

    /// The results of an instruction that are used, each with its position.
    pub fn results(&self, of: Value) -> impl Iterator<Item = (u16, Value)> {
        let after = (of.0 + 1..self[self[of].block].range.end).map(Value);
        after.map_while(move |value| match self[value].op {
            Op::Result(position) if self[value].args[0] == of => Some((position, value)),
            _ => None,
        })
    }

    /// Whether every path to `block` goes through `by`. A block dominates itself.
    pub fn dominates(&self, by: BlockId, block: BlockId) -> bool {
        self.dominators.dominates(by, block)
    }

    /// The loops that hold a block, from the innermost.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self[block].in_loop, |&inner| self[inner].parent)
    }

    /// The loop whose header this is.
    pub fn loop_at(&self, header: BlockId) -> Option<LoopId> {
        self[header].in_loop.filter(|&it| self[it].header == header)
    }

    /// Whether a thread may run a block more than once.
    pub fn may_repeat(&self, block: BlockId) -> bool {
        let in_shared_frame = self.frames[self[block].source.frame as usize].is_shared;
        self[block].in_loop.is_some() || self.is_irreducible || in_shared_frame
    }

    /// The positions of a statement's function and of itself.
    pub fn position(&self, source: Source) -> (usize, usize) {
        (
            self.frames[source.frame as usize].function,
            source.statement as usize,
        )
    }

    /// The function of a statement.
    pub fn function(&self, source: Source) -> &SourceFunction {
        &self.functions[self.position(source).0]
    }

    /// The bytes of the module's text that a statement takes up.
    pub fn text(&self, source: Source) -> Option<Range<usize>> {
        let statements = &self.function(source).statements;
        Some(statements.get(source.statement as usize)?.0.clone())
    }

    /// The line of a statement. In a called function, that is the line of the outermost call.
    pub fn loc(&self, source: Source) -> Option<Loc> {
        let statements = &self.function(source).statements;
        (self.frames[source.frame as usize].loc)
            .or_else(|| statements.get(source.statement as usize)?.1)
    }
}
