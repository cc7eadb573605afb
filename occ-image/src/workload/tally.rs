//! Adds up what the instructions of a kernel cost, loop by loop.

use std::mem::take;

use super::derive::{Along, Deriver};
use super::guess::{Guesses, LANE};
use super::loops::Totals;
use super::section::{Actors, Traffic, TrafficKind};
use super::unknowns::{Amount, Measure, Unknowns};
use crate::ir::{
    Access, AccessKind, AtomicOp, BinaryOp, BlockId, FloatFormat, FloatOp, Instruction, Op,
    Special, Terminator, Value, WarpOp,
};
use crate::ptx::{Class, Space};
use crate::values::{Address, Base, Expr, Inputs, Origin};

struct Tallier<'a> {
    guesses: &'a Guesses<'a>,
    /// The innermost loop, or else the whole kernel.
    current: Totals,
    /// For each of its own accesses, how they were told from others.
    patterns: Vec<Pattern>,
    unknowns: Unknowns,
    /// The threads that get to each block, if any are taken to.
    actors: Vec<Option<Actors>>,
    /// How many loads, one after the other, each value has waited for.
    chains: Vec<u32>,
    /// The longest chain so far, and the part of it that a further load cannot overlap.
    longest: u32,
    settled: u32,
}

/// Accesses that move alike, before their strides are worked out.
struct Pattern {
    /// With guessed strides.
    guessed: Traffic,
    /// The least and the most that is added to the first one's address, in those that differ from it only by a constant.
    offsets: (i64, i64),
}

/// What the whole kernel does, and what that leaves open.
pub(super) fn tally(guesses: &Guesses<'_>) -> (Totals, Unknowns) {
    let kernel = guesses.kernel;
    let mut tally = Tallier {
        guesses,
        current: Totals::default(),
        patterns: Vec::new(),
        unknowns: Unknowns::default(),
        actors: vec![None; kernel.blocks.len()],
        chains: vec![0; kernel.instructions.len()],
        longest: 0,
        settled: 0,
    };
    let mut outer = Vec::new();
    for block in kernel.block_ids() {
        if let Some(entered) = kernel.loop_at(block) {
            let around = (take(&mut tally.current), take(&mut tally.patterns));
            outer.push((entered, around));
            tally.settled = tally.longest;
        }
        tally.block(block);
        while let Some((left, around)) = outer.pop_if(|(it, _)| kernel[*it].end.0 == block.0 + 1) {
            let body = take(&mut tally.current);
            (tally.current, tally.patterns) = around;
            if tally.actors[kernel[left].header.index()].is_some() {
                body.close(guesses, left, &mut tally.current, &mut tally.unknowns);
            }
            tally.settled = tally.longest;
        }
    }
    (tally.current, tally.unknowns)
}

impl Tallier<'_> {
    fn block(&mut self, block: BlockId) {
        let Guesses { kernel, values, .. } = *self.guesses;
        let Some(arrival) = values.arrival(block) else {
            return;
        };
        let before = arrival
            .after
            .map_or(Some(Actors::ALL), |it| self.actors[it.index()]);
        let is_left_over = |it| Deriver::new(self.guesses).is_left_over(it);
        let Some(before) = before.filter(|_| !arrival.condition.is_some_and(is_left_over)) else {
            return;
        };
        let passing = arrival
            .condition
            .map_or(Actors::ALL, |it| self.guesses.actors(it)[1]);
        self.actors[block.index()] = Some(before.and(passing));

        let range = &kernel[block].range;
        let instructions = &kernel.instructions[range.start as usize..range.end as usize];
        let statements = instructions.chunk_by(|a, b| a.source == b.source);
        self.current.own.instructions += statements.map(issue_slots).sum::<f32>();
        let falls_through = kernel[block].terminator == Terminator::Jump(BlockId(block.0 + 1));
        self.current.own.instructions += f32::from(!falls_through);
        kernel[block]
            .values()
            .for_each(|value| self.instruction(value));
    }

    fn instruction(&mut self, value: Value) {
        let instruction = &self.guesses.kernel[value];
        let chain = instruction
            .args
            .iter()
            .map(|arg| self.chains[arg.index()])
            .max();
        self.chains[value.index()] = chain.unwrap_or(0);
        match instruction.op {
            Op::Barrier(_)
            | Op::Warp {
                op: WarpOp::Sync, ..
            } => {
                self.current.own.barriers += f32::from(matches!(instruction.op, Op::Barrier(_)));
                self.settled = self.longest;
            }
            Op::Warp {
                op: WarpOp::Shuffle,
                ..
            } => self.current.own.exchanges += 1.0,
            Op::Access(access) => {
                if let Some(address) = self.guesses.values.address(value) {
                    self.access(value, &access, address);
                }
            }
            _ => {}
        }
    }

    fn access(&mut self, value: Value, access: &Access, address: &Address) {
        let Guesses { kernel, values, .. } = *self.guesses;
        let (instruction, guess) = (&kernel[value], self.guesses.of(address.whole));
        let guard = instruction
            .guard
            .map(|it| self.guesses.actors(values.of(it))[1]);
        let arrive = self.actors[instruction.block.index()].unwrap_or_default();
        let mut actors = arrive.and(guard.unwrap_or_default());
        // The compiler makes one of a warp's integer atomics, if they are on one address.
        let (kind, is_combined) = match access.kind {
            AccessKind::Load => (TrafficKind::Load, false),
            AccessKind::Store => (TrafficKind::Store, false),
            AccessKind::Atomic(AtomicOp::Exchange | AtomicOp::CompareAndSwap) => {
                (TrafficKind::Atomic, false)
            }
            AccessKind::Atomic(_) => (TrafficKind::Atomic, instruction.ty.class != Class::Float),
            _ => return,
        };
        let space = match address.base {
            Base::Object(object) => Some(kernel[object].space),
            _ => None,
        };
        match access.space.or(space) {
            Some(Space::Shared | Space::Local) => {
                let is_crowded = guess.slopes == [0.0; 3] && !actors.one_lane;
                self.current.own.exchanges += 1.0;
                self.current.own.collisions +=
                    f32::from(kind == TrafficKind::Atomic && is_crowded && !is_combined);
                return;
            }
            Some(Space::Param | Space::Const) => return,
            // A table of the module that all threads read alike, such as the one for `sinf` of a huge angle.
            _ if kind == TrafficKind::Load && guess.inputs == Inputs::NONE => return,
            _ => {}
        }
        actors.one_lane |= is_combined && !guess.inputs.meets(Inputs::axes(Special::Tid) | LANE);
        let strides = guess.slopes.map(|slope| Amount::fixed(slope.abs().ceil()));
        let guessed = Traffic {
            follows_block: guess
                .inputs
                .meets(Inputs::axes(Special::Ctaid) | Inputs::MEMORY),
            follows_data: guess.inputs.meets(Inputs::MEMORY),
            actors,
            buffer: (address.origins.first().copied())
                .filter(|it| matches!(it, Origin::Param { .. })),
            ..Traffic::new(kind, access.bytes.unwrap_or(4).max(1), strides)
        };
        self.record(guessed, address.whole);
        let chain = &mut self.chains[value.index()];
        match kind {
            TrafficKind::Load => {
                *chain = self.settled.max(*chain) + 1;
                self.current.own.waits += f32::from(*chain > self.longest);
                self.longest = self.longest.max(*chain);
            }
            // A later load may be of the same address.
            TrafficKind::Store => self.settled = self.settled.max(*chain),
            TrafficKind::Atomic => {}
        }
    }

    fn record(&mut self, guessed: Traffic, address: Expr) {
        let (own, exprs) = (&mut self.current.own, self.guesses.values.exprs());
        let mut known = own.accesses.iter_mut().zip(&mut self.patterns);
        if let Some((known, pattern)) = known.find(|(_, it)| it.guessed.is_like(&guessed)) {
            known.count += 1.0;
            let (first, new) = (
                exprs.terms(known.address.unwrap_or(address)),
                exprs.terms(address),
            );
            let (offset, (least, most)) = (new.0.wrapping_sub(first.0), &mut pattern.offsets);
            if first.1 == new.1 && !(*least..=*most).contains(&offset) {
                (*least, *most) = (offset.min(*least), offset.max(*most));
                known.step = Amount::fixed(most.abs_diff(*least) as f32 / known.fresh.factor);
                known.fresh.factor += 1.0;
            }
        } else if !own.is_full() {
            let mut buffer = guessed.buffer;
            let strides = [0, 1, 2].map(|axis| {
                let deriver = Deriver::new(self.guesses);
                let slope = deriver.slope(address, Along::Axis(axis));
                // Threads that use a part of their index mostly share the data, so no loop is a pass over their own.
                buffer = buffer.filter(|_| !deriver.splits_index.get());
                self.unknowns
                    .add(Measure::Stride, slope, guessed.strides[axis].factor)
            });
            own.accesses.push(Traffic {
                strides,
                buffer,
                address: Some(address),
                ..guessed
            });
            self.patterns.push(Pattern {
                guessed,
                offsets: (0, 0),
            });
        }
    }
}

/// About how long the machine code of one statement keeps a scheduler busy.
fn issue_slots(statement: &[Instruction]) -> f32 {
    let (mut slots, mut size) = (0.0_f32, 0);
    for Instruction { op, ty, .. } in statement {
        let (own_slots, own_size) = match *op {
            Op::Constant(_)
            | Op::Undefined
            | Op::Special(_)
            | Op::Param { .. }
            | Op::Address(_)
            | Op::Phi
            | Op::Extract(_)
            | Op::Concat
            | Op::ToGeneric(_)
            | Op::FromGeneric(_)
            | Op::Result(_) => continue,
            Op::Call(_) => (40.0, 4),
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) => (20.0, ty.size),
            Op::Float { op, takes, .. } => {
                let slots = match op {
                    FloatOp::Divide => 10.0,
                    FloatOp::Approximate => 4.0,
                    _ => 1.0,
                };
                (
                    slots,
                    if takes == Some(FloatFormat::F64) {
                        8
                    } else {
                        4
                    },
                )
            }
            Op::Compare(_, from) | Op::Convert(from) => (1.0, from.size),
            _ => (1.0, ty.size),
        };
        slots = slots.max(own_slots);
        size = if size == 0 { own_size } else { size };
    }
    if size == 8 { 2.0 * slots } else { slots }
}
