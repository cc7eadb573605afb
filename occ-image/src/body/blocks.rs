//! Finds what an entry assumes about its block and its shared memory.

use std::collections::{BTreeMap, BTreeSet};

use super::code::{Code, MAX_CONDITIONS, origins};
use super::facts::{Answer, BlockEvidence, BuiltInBlock};
use super::indices::{Test, block_index, on_any_axis};
use crate::ir::{Access, BinaryOp, LoopId, Object, Op, Special, Value, WarpOp};
use crate::ptx::Space;
use crate::values::{Base, Expr, Inputs, Node, Origin, Polynomial, Step};

const MAX_THREADS: u32 = 1024;
const WARP: u32 = 32;

pub(super) fn dynamic_smem(code: &Code<'_>) -> Answer {
    let kernel = code.kernel;
    let is_dynamic = |it: &Object| it.space == Space::Shared && it.size.is_none();
    if !kernel.objects.iter().any(is_dynamic) {
        return Answer::of(false, code.runs_unknown);
    }
    let is_in_it = |it: &Origin| matches!(*it, Origin::Object(it) if is_dynamic(&kernel[it]));
    let mut addresses = code.values.addresses().iter();
    let is_used =
        addresses.any(|(value, it)| code.is_sure(*value) && it.origins.iter().all(is_in_it));
    let sizes = Inputs::special(Special::DynamicSmemSize) | Inputs::special(Special::TotalSmemSize);
    Answer::of(is_used && !code.registers.meets(sizes), true)
}

/// How often a polynomial has a register, as a term of its own.
fn coefficient(code: &Code<'_>, of: &Polynomial, register: Special) -> Option<i64> {
    let is_it = |factor: Expr| *code.values.exprs().node(factor) == Node::Special(register);
    let term = of
        .iter()
        .find(|term| matches!(term.0[..], [it] if is_it(it)));
    term.map(|(_, &times)| times)
}

/// The `n` of an expression that is just `n` times a register.
fn multiple(code: &Code<'_>, expr: Expr, register: Special) -> Option<i64> {
    let terms = code.values.exprs().plain(expr).filter(|it| it.len() == 1)?;
    coefficient(code, &terms, register)
}

pub(super) fn built_in(code: &Code<'_>, tests: &[Test]) -> Option<BuiltInBlock> {
    if code.runs_unknown {
        return None;
    }
    let (tid, ctaid) = (Inputs::axes(Special::Tid), on_any_axis(block_index));
    let is_thread = |side: &Inputs| side.meets(tid) && !side.meets(ctaid);
    let first_guard = tests.iter().find(|test| test.inputs.iter().any(is_thread));
    let guarded = first_guard.is_some();

    let factors = [0, 1, 2].map(|axis| factor(code, axis));
    let threads = factors.map(|factor| factor.unwrap_or(1));
    if factors.iter().any(Option::is_some) {
        let is_read = |axis| code.registers.meets(Inputs::special(Special::Tid(axis)));
        let is_whole = (0..)
            .zip(factors)
            .all(|(axis, it)| it.is_some() || !is_read(axis));
        let fits = (WARP..=MAX_THREADS).contains(&threads.iter().product());
        return Some(BuiltInBlock {
            threads,
            evidence: BlockEvidence::Index,
            certain: is_whole && fits && takes_one_item(code) && !has_halo(code, factors),
            guarded,
        });
    }

    let is_unguarded = |value| code.is_sure(value) && first_guard.is_none_or(|it| value < it.value);
    let addresses = code
        .values
        .addresses()
        .iter()
        .filter(|it| is_unguarded(it.0));
    let lengths = addresses.filter_map(|(_, address)| {
        let Base::Object(object) = address.base else {
            return None;
        };
        let array = Some(&code.kernel[object]).filter(|it| it.space == Space::Shared)?;
        let size = array.size?;
        size.checked_div(
            multiple(code, address.offset, Special::Tid(0))?
                .try_into()
                .ok()?,
        )
    });
    let length = u32::try_from(lengths.min()?).ok()?;
    (WARP..MAX_THREADS)
        .contains(&length)
        .then_some(BuiltInBlock {
            threads: [length, 1, 1],
            evidence: BlockEvidence::SharedArray,
            certain: false,
            guarded,
        })
}

/// Whether a kernel tells threads apart along an axis, and never asks how many there are.
fn is_blind_to_size(code: &Code<'_>, axis: u8) -> bool {
    let reads = |register| code.registers.meets(Inputs::special(register));
    reads(Special::Tid(axis)) && !reads(Special::Ntid(axis)) && !code.runs_unknown
}

/// The `n` of `blockIdx * n + threadIdx`, if there is just one and `blockDim` is never read.
fn factor(code: &Code<'_>, axis: u8) -> Option<u32> {
    is_blind_to_size(code, axis).then_some(())?;
    let (values, mut found) = (code.values, None);
    // In an address, the factor may be the size of a struct.
    let times = |value: Value, register| {
        let is_index =
            values.inputs(value) == Inputs::special(register) && values.origins(value).is_empty();
        is_index.then(|| multiple(code, values.of(value), register))?
    };
    for &value in code.live.iter().filter(|&&it| code.is_sure(it)) {
        let instruction = &code.kernel[value];
        if let (Op::Binary(BinaryOp::Add | BinaryOp::Or), &[a, b]) =
            (instruction.op, &instruction.args[..])
        {
            for (block, thread) in [(a, b), (b, a)] {
                if let Some(factor) = times(block, Special::Ctaid(axis))
                    && times(thread, Special::Tid(axis)) == Some(1)
                    && *found.get_or_insert(factor) != factor
                {
                    return None;
                }
            }
        }
    }
    (u32::try_from(found?).ok()).filter(|factor| (2..=MAX_THREADS).contains(factor))
}

/// Whether a thread reads and writes each buffer at most once at a place of its own.
fn takes_one_item(code: &Code<'_>) -> bool {
    let (kernel, mut seen) = (code.kernel, BTreeSet::new());
    kernel.accesses().all(|(value, access)| {
        let inputs = code.values.inputs(kernel[value].args[0]);
        let address =
            (code.values.address(value)).filter(|_| inputs.meets(Inputs::axes(Special::Tid)));
        let mut origins =
            (address.into_iter()).flat_map(|it| origins(kernel, code.values, access.space, it));
        origins.all(|origin| match origin {
            Origin::Object(_) => true,
            Origin::Param { .. } => {
                !kernel.may_repeat(kernel[value].block) && seen.insert((origin, access.writes))
            }
            Origin::Loaded | Origin::Unknown => false,
        })
    })
}

/// Whether threads past the end of a tile fill shared memory, and are kept from other work. The block then exceeds the tile.
fn has_halo(code: &Code<'_>, tile: [Option<u32>; 3]) -> bool {
    let Code { kernel, values, .. } = *code;
    (0..).zip(tile).any(|(axis, side)| {
        let Some(side) = side else { return false };
        let admits = |access: Value, thread: u32| {
            let mut leaf = |leaf: &Node| match *leaf {
                Node::Special(Special::Tid(own)) => {
                    Some(if own == axis { thread.into() } else { 0 })
                }
                _ => None,
            };
            let mut guards = values.guards(kernel, access).take(MAX_CONDITIONS);
            guards.all(|it| values.exprs().evaluate(it, &mut leaf) != Some(0))
        };
        let fills_halo = |(value, access): (Value, &Access)| {
            let inputs = values.inputs(kernel[value].args[0]);
            access.writes
                && access.space == Some(Space::Shared)
                && inputs.meets(Inputs::special(Special::Tid(axis)))
                && admits(value, side)
        };
        let ends_with_tile = |(value, _)| admits(value, side - 1) && !admits(value, side);
        kernel.accesses().any(fills_halo) && kernel.accesses().any(ends_with_tile)
    })
}

/// The `256` of `for (i = threadIdx.x; i < n; i += 256)`, where every thread enters such a loop.
pub(super) fn step(code: &Code<'_>) -> Option<u32> {
    let Code { kernel, values, .. } = *code;
    let [x, y, z] = [0, 1, 2].map(|axis| Inputs::special(Special::Tid(axis)));
    (is_blind_to_size(code, 0) && !code.registers.meets(y | z)).then_some(())?;
    let mut steps = BTreeMap::new();
    for id in (0..kernel.loops.len() as u32).map(LoopId) {
        let trips = values.trips(id);
        let mut ends = trips.exits.iter().filter_map(|exit| exit.stays);
        if ends
            .any(|it| values.inputs_of(it).meets(x) && !values.inputs_of(it).meets(Inputs::MEMORY))
        {
            let threads = trips.counters.iter().filter_map(|counter| {
                let Step::Add(step) = counter.step else {
                    return None;
                };
                let each =
                    coefficient(code, &values.exprs().plain(counter.start)?, Special::Tid(0))?;
                let step = values.exprs().as_constant(step)?;
                u32::try_from(step.checked_div(each).filter(|it| it * each == step)?).ok()
            });
            steps.extend(
                threads
                    .min()
                    .filter(|_| code.is_sure(trips.counters[0].phi))
                    .map(|it| (id, it)),
            );
        }
    }
    let (&first, &threads) = steps.iter().min_by_key(|it| it.1)?;
    let is_block = (WARP..=MAX_THREADS).contains(&threads) && threads.is_multiple_of(WARP);
    let agrees =
        |(&id, step): (&LoopId, &u32)| step.is_multiple_of(threads) && takes_all_threads(code, id);
    (is_block && steps.iter().all(agrees) && !is_unrolled(code, first, threads)).then_some(threads)
}

/// Whether no test on the way to a loop picks some warps for it, as `threadIdx.x < 32` does.
fn takes_all_threads(code: &Code<'_>, of: LoopId) -> bool {
    let Code { kernel, values, .. } = *code;
    let tid = Inputs::special(Special::Tid(0));
    let conditions = values.conditions(kernel[of].header).take(MAX_CONDITIONS);
    conditions.map(|it| it.1).all(|condition| {
        let tests = condition.map(|it| values.exprs().conjuncts(it));
        tests.is_some_and(|it| it.iter().all(|&test| values.inputs_of(test) != tid))
    })
}

/// Whether one trip may do the work of several, so that the loop's step is a multiple of the block.
fn is_unrolled(code: &Code<'_>, of: LoopId, threads: u32) -> bool {
    let (kernel, mut places) = (code.kernel, BTreeMap::new());
    let addresses = code.values.addresses().iter();
    addresses
        .filter(|it| kernel[of].contains(kernel[it.0].block))
        .any(|(_, address)| {
            let Some(mut terms) = code.values.exprs().plain(address.whole) else {
                return true;
            };
            let place = terms.remove(&[][..]).unwrap_or(0);
            let each = coefficient(code, &terms, Special::Tid(0)).unwrap_or(0);
            let apart = place.wrapping_sub(*places.entry(terms).or_insert(place));
            let items = apart.checked_div(each).map_or(0, i64::unsigned_abs);
            items.is_multiple_of(WARP.into()) && !items.is_multiple_of(threads.into())
        })
}

/// The lanes of the widest tree of shuffles that every thread runs with a full mask, and whose results it uses untested.
pub(super) fn shuffle_width(code: &Code<'_>) -> Option<u32> {
    let Code { kernel, values, .. } = *code;
    let constant = |value: Value| values.exprs().as_constant(values.of(value));
    let width = |&value: &Value| {
        let (
            Op::Warp {
                op: WarpOp::Shuffle,
                has_mask: true,
            },
            &[_, distance, segments, mask],
        ) = (kernel[value].op, &kernel[value].args[..])
        else {
            return None;
        };
        // A shuffle up has no clamp, and reads only lanes that are there.
        let segments = constant(segments).filter(|it| it & 31 != 0)?;
        let width = i64::from(WARP) - (segments >> 8 & 31);
        let block = Inputs::axes(Special::Tid)
            | Inputs::axes(Special::Ntid)
            | Inputs::special(Special::LaneId);
        let is_tree = constant(mask)? == -1
            && constant(distance)? == width / 2
            && kernel[value].guard.is_none();
        (is_tree
            && code.is_sure(value)
            && !code.tested_before(kernel[value].block).meets(block)
            && is_used_untested(code, value))
        .then_some(width as u32)
    };
    code.live.iter().filter_map(width).max()
}

/// Whether arithmetic takes the result of a shuffle at once, and nothing chooses whether to keep it.
fn is_used_untested(code: &Code<'_>, shuffle: Value) -> bool {
    const NEAR: usize = 16;
    let kernel = code.kernel;
    let after = (shuffle.0 + 1..kernel[kernel[shuffle].block].range.end).map(Value);
    let ops = after.take(NEAR).map(|it| kernel[it].op);
    let mut until_next = ops.take_while(Op::is_pure);
    until_next
        .clone()
        .any(|op| matches!(op, Op::Float { .. } | Op::Binary(_)))
        && until_next.all(|op| op != Op::Select)
}
