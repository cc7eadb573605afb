//! Turns the slots of the stack into registers, so that unoptimised code reads like optimised code.
//!
//! An object is cut wherever a load or a store starts or ends, and each piece becomes a register.

use std::collections::BTreeMap;

use super::draft::{Cursor, Draft, bits};
use super::ids::{BlockId, ObjectId, Value};
use super::kernel::Instruction;
use super::op::Op;
use super::stack::{Exposure, Places};
use crate::hash::QuickMap;

/// A load or a store of a fixed place that can be followed.
#[derive(Clone, Copy)]
struct Slots {
    object: ObjectId,
    start: i64,
    /// The size of a lane.
    size: i64,
    lanes: i64,
    is_store: bool,
}

/// For each cut, the register of the piece that starts there, once it has one.
type Cuts = BTreeMap<(ObjectId, i64), Option<Value>>;

pub(super) fn promote(draft: &mut Draft, places: &Places) {
    let mut cuts = Cuts::new();

    for (_, instruction) in draft.blocks.iter().flat_map(|block| &block.code) {
        if let Some(slots) = slots(draft, places, instruction) {
            for lane in 0..=slots.lanes {
                cuts.insert((slots.object, slots.start + lane * slots.size), None);
            }
        }
    }

    for block in 0..draft.blocks.len() {
        let mut loads = QuickMap::default();
        for (to, instruction) in std::mem::take(&mut draft.blocks[block].code) {
            let at = Cursor {
                block: BlockId(block as u32),
                source: instruction.source,
                guard: instruction.guard,
            };
            if let Op::Result(lane) = instruction.op
                && let Some(slots) = loads.get(&instruction.args[0])
            {
                let (op, args) = load(draft, &mut cuts, slots, lane.into());
                draft.write(at, to, op, instruction.ty, args);
                continue;
            }
            match slots(draft, places, &instruction) {
                Some(slots) if slots.is_store => {
                    store(draft, &mut cuts, at, &slots, &instruction.args[1..]);
                    if places.uses[slots.object.index()] == Exposure::ReadAnywhere {
                        draft.blocks[block].code.push((to, instruction));
                    }
                }
                Some(slots) => _ = loads.insert(to, slots),
                None => draft.blocks[block].code.push((to, instruction)),
            }
        }
    }
}

fn slots(draft: &Draft, places: &Places, instruction: &Instruction) -> Option<Slots> {
    let Op::Access(access) = &instruction.op else {
        return None;
    };
    let (object, start) = places.fixed(access, instruction.args[0], &draft.objects)?;
    // The entry's parameters cannot be written.
    let is_followed = match draft.objects[object.index()].param {
        Some(_) => access.reads,
        None => places.uses[object.index()] <= Exposure::ReadAnywhere,
    };
    is_followed.then_some(Slots {
        object,
        start,
        size: access.ty?.size.into(),
        lanes: access.lanes.into(),
        is_store: access.writes,
    })
}

/// The pieces of one lane, each with its offset in the lane.
fn pieces(draft: &mut Draft, cuts: &mut Cuts, slots: &Slots, lane: i64) -> Vec<(u8, Value)> {
    let start = slots.start + lane * slots.size;
    let within = (slots.object, start)..=(slots.object, start + slots.size);
    let mut cuts = cuts.range_mut(within).peekable();
    let mut pieces = Vec::new();
    while let (Some((&(_, from), register)), Some((end, _))) = (cuts.next(), cuts.peek()) {
        let register = *register.get_or_insert_with(|| draft.register((end.1 - from) as u8));
        pieces.push(((from - start) as u8, register));
    }
    pieces
}

fn load(draft: &mut Draft, cuts: &mut Cuts, slots: &Slots, lane: i64) -> (Op, Vec<Value>) {
    if let Some(index) = draft.objects[slots.object.index()].param {
        let offset = (slots.start + lane * slots.size) as u32;
        return (Op::Param { index, offset }, Vec::new());
    }
    let pieces = pieces(draft, cuts, slots, lane);
    let op = match pieces.len() {
        1 => Op::Convert(bits(slots.size as u8)),
        _ => Op::Concat,
    };
    (op, pieces.into_iter().map(|(_, piece)| piece).collect())
}

fn store(draft: &mut Draft, cuts: &mut Cuts, at: Cursor, slots: &Slots, lanes: &[Value]) {
    for (lane, &value) in lanes.iter().enumerate() {
        for (offset, piece) in pieces(draft, cuts, slots, lane as i64) {
            let size = draft.sizes[piece.index()];
            let part = match i64::from(size) == slots.size {
                true => value,
                false => draft.emit(at, Op::Extract(offset), bits(size), vec![value]),
            };
            draft.copy(at, piece, part);
        }
    }
}
