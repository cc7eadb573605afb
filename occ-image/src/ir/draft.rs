//! The IR before it is in SSA form. Here a [`Value`] names a register, which may be written often.

use super::ids::{BlockId, Value};
use super::kernel::{EntryParam, Frame, Instruction, Object, Source, SourceFunction, Terminator};
use super::op::Op;
use crate::ptx::{Class, Type};

pub(super) const PREDICATE: Type = Type {
    class: Class::Predicate,
    size: 0,
};

pub(super) const fn bits(size: u8) -> Type {
    let class = if size == 0 {
        Class::Predicate
    } else {
        Class::Bits
    };
    Type { class, size }
}

#[derive(Default)]
pub(super) struct Draft {
    pub params: Vec<EntryParam>,
    pub address_size: u8,
    /// Whether it takes the address of anything on the stack.
    pub uses_stack: bool,
    /// The size of each register.
    pub sizes: Vec<u8>,
    pub blocks: Vec<DraftBlock>,
    pub objects: Vec<Object>,
    pub frames: Vec<Frame>,
    pub functions: Vec<SourceFunction>,
}

pub(super) struct DraftBlock {
    /// Each instruction, after the register that it writes.
    pub code: Vec<(Value, Instruction)>,
    pub terminator: Terminator,
    pub start: Source,
    pub source: Source,
}

impl Draft {
    pub fn register(&mut self, size: u8) -> Value {
        self.sizes.push(size);
        Value(self.sizes.len() as u32 - 1)
    }

    pub fn block(&mut self, source: Source) -> BlockId {
        self.blocks.push(DraftBlock {
            code: Vec::new(),
            terminator: Terminator::Exit,
            start: source,
            source,
        });
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// Appends an instruction that writes `to`.
    pub fn write(&mut self, at: Cursor, to: Value, op: Op, ty: Type, args: Vec<Value>) {
        let instruction = Instruction {
            op,
            ty,
            args,
            guard: if op.is_pure() { None } else { at.guard },
            block: at.block,
            source: at.source,
        };
        self.blocks[at.block.index()].code.push((to, instruction));
    }

    /// Appends an instruction that writes a register of its own.
    pub fn emit(&mut self, at: Cursor, op: Op, ty: Type, args: Vec<Value>) -> Value {
        let to = self.register(ty.size);
        self.write(at, to, op, ty, args);
        to
    }

    /// Copies a register to another of its size, if the cursor's guard holds.
    pub fn copy(&mut self, at: Cursor, to: Value, from: Value) {
        let ty = bits(self.sizes[to.index()]);
        match at.guard {
            Some(guard) => self.write(at, to, Op::Select, ty, vec![guard, from, to]),
            None => self.write(at, to, Op::Convert(ty), ty, vec![from]),
        }
    }
}

/// Where instructions are appended, and what they have in common.
#[derive(Clone, Copy)]
pub(super) struct Cursor {
    pub block: BlockId,
    pub source: Source,
    pub guard: Option<Value>,
}
