//! Follows a thread through the IR, to learn what each of its values really was.
//!
//! Pure instructions are computed here. The way that each branch goes, and all that memory gives, come from the
//! interpreter's steps, so a wrong IR shows as a branch or an address that differs from theirs.

use occ_image::ir::{BinaryOp, BlockId, Comparison, Kernel, Op, Source, Special, Value};
use occ_image::ptx::{Class, Space, Type};
use occ_image::values::Node;

use crate::machine::{Run, Step, Thread, window};

pub struct Replay<'a> {
    pub kernel: &'a Kernel,
    pub thread: &'a Thread,
    pub run: &'a Run<'a>,
    /// The frame of each call. One that goes to a shared copy of its function has none.
    pub frames: Vec<Option<u32>>,
    /// The first step that has not been matched.
    pub next: usize,
    /// The latest number of each value.
    pub numbers: Vec<Option<u64>>,
    pub iterations: Vec<Option<u64>>,
    addresses: Vec<Option<u64>>,
}

fn bits(ty: Type) -> u32 {
    (8 * u32::from(ty.size)).max(1)
}

fn read(ty: Type, number: u64) -> i128 {
    let unused = 64 - bits(ty).min(64);
    match ty.class {
        Class::Signed => ((number << unused) as i64 >> unused).into(),
        _ => (number << unused >> unused).into(),
    }
}

fn window_of(space: Space) -> u64 {
    window(&format!("{space:?}").to_lowercase())
}

impl<'a> Replay<'a> {
    pub fn new(kernel: &'a Kernel, thread: &'a Thread, run: &'a Run<'a>) -> Self {
        let mut replay = Self {
            kernel,
            thread,
            run,
            frames: vec![Some(0)],
            next: 0,
            numbers: vec![None; kernel.instructions.len()],
            iterations: vec![None; kernel.loops.len()],
            addresses: vec![None; kernel.objects.len()],
        };
        for caller in run.calls.iter().filter_map(|call| call.caller) {
            let is_made_there = |call| replay.is_at(&run.steps[caller], call);
            let frame = kernel
                .frames
                .iter()
                .position(|it| it.call.is_some_and(is_made_there));
            replay.frames.push(frame.map(|it| it as u32));
        }
        replay
    }

    fn is_at(&self, step: &Step<'_>, source: Source) -> bool {
        self.frames[step.call] == Some(source.frame)
            && self
                .kernel
                .text(source)
                .is_some_and(|it| it.start == step.at)
    }

    /// The position of the next step that runs a statement.
    pub fn find(&self, source: Source) -> Option<usize> {
        (self.next..self.run.steps.len()).find(|&it| self.is_at(&self.run.steps[it], source))
    }

    /// Gives the phis of a block their numbers, all at once, and counts the trip if it is a header.
    pub fn enter(&mut self, from: BlockId, block: BlockId) {
        let kernel = self.kernel;
        let way = kernel[block]
            .predecessors
            .iter()
            .position(|&it| it == from)
            .expect("an edge");
        let phis = kernel[block]
            .values()
            .take_while(|&it| kernel[it].op == Op::Phi);
        for (phi, number) in
            Vec::from_iter(phis.map(|it| (it, self.numbers[kernel[it].args[way].index()])))
        {
            self.set(phi, number.map(i128::from));
        }
        if let Some(it) = kernel.loop_at(block) {
            let before = self.iterations[it.index()].filter(|_| kernel[it].contains(from));
            self.iterations[it.index()] = Some(before.map_or(0, |count| count + 1));
        }
    }

    pub fn set(&mut self, value: Value, number: Option<i128>) {
        let unused = 64_u32.checked_sub(bits(self.kernel[value].ty));
        self.numbers[value.index()] = number
            .zip(unused)
            .map(|(number, unused)| (number as u64) << unused >> unused);
    }

    /// The number of a leaf of an expression.
    pub fn leaf(&self, leaf: &Node) -> Option<u64> {
        match *leaf {
            Node::Special(special) => self.special(special),
            Node::Param {
                index,
                offset,
                size,
            } => self.thread.param(index, offset, size),
            Node::Address(object) => self.addresses[object.index()],
            Node::Window(space) => Some(window_of(space)),
            Node::Iteration(of) => self.iterations[of.index()],
            Node::Opaque(value) => self.numbers[value.index()],
            _ => panic!("{leaf:?} is no leaf"),
        }
    }

    fn special(&self, special: Special) -> Option<u64> {
        let (values, axis) = match special {
            Special::Tid(axis) => (self.thread.tid, axis),
            Special::Ntid(axis) => (self.thread.ntid, axis),
            Special::Ctaid(axis) => (self.thread.ctaid, axis),
            Special::Nctaid(axis) => (self.thread.nctaid, axis),
            Special::LaneId => return self.thread.special("%laneid"),
            _ => return None,
        };
        Some(values[usize::from(axis)].into())
    }

    /// Runs a pure instruction other than a phi. `loaded` are the lanes of the latest access.
    pub fn compute(&mut self, value: Value, loaded: &[Option<u64>]) {
        let instruction = &self.kernel[value];
        if let Op::Address(object) = instruction.op {
            let object = (object.index(), &self.kernel[object]);
            let call = self
                .find(instruction.source)
                .map(|it| &self.run.calls[self.run.steps[it].call]);
            // A parameter of an inlined function may be the same object as the caller's argument.
            let call = call.filter(|_| object.1.space != Space::Param);
            self.addresses[object.0] =
                call.and_then(|it| it.addresses.get(&*object.1.name).copied());
        }
        self.set(value, self.result(value, loaded));
    }

    fn result(&self, value: Value, loaded: &[Option<u64>]) -> Option<i128> {
        let (instruction, ty) = (&self.kernel[value], self.kernel[value].ty);
        let arg = |position: usize| self.numbers[instruction.args[position].index()];
        let number = match instruction.op {
            Op::Constant(number) => number as u64,
            Op::Special(special) => self.special(special)?,
            Op::Param { index, offset } => self.thread.param(index, offset, ty.size)?,
            Op::Address(object) => self.addresses[object.index()]?,
            Op::Result(lane) => (*loaded.get(usize::from(lane))?)?,
            Op::Select => arg(if arg(0)? == 1 { 1 } else { 2 })?,
            Op::Convert(from) => read(from, arg(0)?) as u64,
            Op::Extract(byte) => arg(0)?.checked_shr(8 * u32::from(byte))?,
            Op::Concat => instruction
                .args
                .iter()
                .rev()
                .try_fold(0_u64, |high, &part| {
                    Some(
                        high.unbounded_shl(bits(self.kernel[part].ty))
                            | self.numbers[part.index()]?,
                    )
                })?,
            Op::ToGeneric(space) => arg(0)?.wrapping_add(window_of(space)),
            Op::FromGeneric(space) => arg(0)?.wrapping_sub(window_of(space)),
            Op::Compare(comparison, ty) => {
                compare(comparison, read(ty, arg(0)?), read(ty, arg(1)?)).into()
            }
            Op::Binary(op) => return binary(op, ty, arg(0)?, arg(1)?),
            _ => return None,
        };
        Some(number.into())
    }
}

fn compare(comparison: Comparison, a: i128, b: i128) -> bool {
    match comparison {
        Comparison::Eq => a == b,
        Comparison::Ne => a != b,
        Comparison::Lt => a < b,
        Comparison::Le => a <= b,
        Comparison::Gt => a > b,
        Comparison::Ge => a >= b,
    }
}

fn binary(op: BinaryOp, ty: Type, a: u64, b: u64) -> Option<i128> {
    let (a, b, count) = (read(ty, a), read(ty, b), b.min(64));
    Some(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::MulHi => a.wrapping_mul(b) >> bits(ty),
        BinaryOp::Div => a.checked_div(b)?,
        BinaryOp::Rem => a.checked_rem(b)?,
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::Shl => a << count,
        BinaryOp::Shr => a >> count,
    })
}
