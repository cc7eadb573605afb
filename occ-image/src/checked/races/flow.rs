//! What a kernel does with what it reads, and where its threads go after a barrier.

use std::collections::HashSet;

use crate::ir::{AccessKind, AtomicOp, BlockId, Kernel, Op, Value};
use crate::ptx::{Space, Statement};

/// With more blocks that have a barrier, none counts as past them all.
const MAX_BARRIER_BLOCKS: usize = u128::BITS as usize;

/// The accesses whose results reach some kind of use.
pub(super) struct Flow {
    /// A branch or a guard, as a flag's do.
    pub steer: HashSet<Value>,
    /// A store to shared memory, by which one thread hands a flag on to its block.
    pub are_handed_on: HashSet<Value>,
    /// What an `atomicCAS` compares with.
    pub are_compared: HashSet<Value>,
    /// Anything but one side of a `selp`.
    pub are_needed: HashSet<Value>,
}

impl Flow {
    pub fn new(kernel: &Kernel) -> Self {
        let effects = || kernel.instructions.iter().filter(|it| !it.op.is_pure());
        let conditions = || {
            let selectors = kernel.blocks.iter().map(|it| it.terminator.selector());
            selectors.chain(effects().map(|it| it.guard)).flatten()
        };
        let operands = |kind, space: Option<Space>| {
            let all = kernel.accesses();
            all.filter(move |it| it.1.kind == kind && space.is_none_or(|_| it.1.space == space))
                .filter_map(|it| kernel[it.0].args.get(1).copied())
        };
        let compare = AccessKind::Atomic(AtomicOp::CompareAndSwap);
        let all = conditions().chain(effects().flat_map(|it| it.args.iter().copied()));
        Self {
            steer: sources(kernel, conditions(), true),
            are_handed_on: sources(
                kernel,
                operands(AccessKind::Store, Some(Space::Shared)),
                true,
            ),
            are_compared: sources(kernel, operands(compare, None), true),
            are_needed: sources(kernel, all, false),
        }
    }
}

/// All that some values are computed from, as far back as the accesses.
fn sources(kernel: &Kernel, of: impl Iterator<Item = Value>, chooses: bool) -> HashSet<Value> {
    let (mut found, mut open) = (HashSet::new(), Vec::from_iter(of));
    while let Some(value) = open.pop() {
        let args = &kernel[value].args;
        match kernel[value].op {
            _ if !found.insert(value) => {}
            Op::Access(_) => {}
            Op::Select if !chooses => open.push(args[0]),
            _ => open.extend(args),
        }
    }
    found
}

/// Whether the value that a shuffle gives is used at once, whichever lane it came from.
pub(super) fn is_surely_used(kernel: &Kernel, shuffle: Value) -> bool {
    let [(0, result)] = kernel.results(shuffle).collect::<Vec<_>>()[..] else {
        return false;
    };
    let (mut derived, mut is_used) = (HashSet::from([result]), false);
    let later = (kernel[kernel[shuffle].block].values()).skip_while(|&it| it != result);
    for value in later.take(256) {
        let it = &kernel[value];
        if it.args.iter().any(|arg| derived.contains(arg)) {
            match it.op {
                Op::Select => return false,
                Op::Float { .. } | Op::Binary(_) => is_used = true,
                Op::Access(_) => is_used |= it.guard.is_none(),
                _ => {}
            }
            derived.insert(value);
        }
    }
    is_used
}

/// The blocks that lie after each of the `barriers`, and before none of `any`. A thread there has not left early.
pub(super) fn blocks_past(
    kernel: &Kernel,
    barriers: &HashSet<BlockId>,
    any: &HashSet<BlockId>,
) -> HashSet<BlockId> {
    if !(1..=MAX_BARRIER_BLOCKS).contains(&barriers.len()) {
        return HashSet::new();
    }
    let mut before: HashSet<BlockId> = HashSet::new();
    let mut open = Vec::from_iter(any.iter().copied());
    while let Some(block) = open.pop() {
        if before.insert(block) {
            open.extend(&kernel[block].predecessors);
        }
    }
    // For each block, a bit for each barrier that leads to it.
    let mut after = vec![0u128; kernel.blocks.len()];
    let mut open: Vec<_> = (barriers.iter().zip(0..))
        .map(|(&block, bit)| (block, 1u128 << bit))
        .collect();
    let all = open.iter().fold(0, |all, it| all | it.1);
    while let Some((block, bit)) = open.pop() {
        if after[block.index()] & bit == 0 {
            after[block.index()] |= bit;
            open.extend((kernel[block].terminator.successors().iter()).map(|&it| (it, bit)));
        }
    }
    (kernel.block_ids())
        .filter(|it| after[it.index()] == all && !before.contains(it))
        .collect()
}

/// Whether the compiler may have made one store of two, of which one came just before an early return.
pub(super) fn may_be_merged(kernel: &Kernel, block: BlockId, store: &Statement<'_>) -> bool {
    match store.loc {
        Some(_) => store.lacks_line,
        None => kernel[block].values().any(|it| kernel[it].op == Op::Phi),
    }
}
