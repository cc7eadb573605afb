//! Drops moves and unused instructions, and numbers the rest in order.

use super::draft::Draft;
use super::graph::Graph;
use super::ids::Value;
use super::kernel::{Block, Instruction, Kernel};
use super::op::Op;

/// A phi of one value may show only once another has gone. Any that outlasts these rounds stays.
const MAX_ROUNDS: usize = 4;

pub(super) fn finish(mut draft: Draft, graph: Graph, mut all: Vec<Instruction>) -> Kernel {
    let all = &mut all[..];
    let mut same = Same((0..all.len() as u32).map(Value).collect());
    let mut used = in_use(&draft, all, &mut same);
    let passes_on = |value: &Value| {
        matches!(
            all[value.index()].op,
            Op::Phi | Op::Convert(_) | Op::Extract(_) | Op::Concat
        )
    };
    let mut candidates: Vec<_> = used.iter().copied().filter(passes_on).collect();
    let count = candidates.len();
    for _ in 0..MAX_ROUNDS {
        let before = candidates.len();
        candidates.retain(|&value| {
            let other = simplify(all, value, &mut same);
            same.0[value.index()] = other.unwrap_or(value);
            other.is_none()
        });
        if candidates.len() == before {
            break;
        }
    }
    if count > 0 {
        used = in_use(&draft, all, &mut same);
    }

    let mut numbers = vec![Value(0); all.len()];
    let mut instructions = Vec::with_capacity(used.len());
    let mut ends = vec![0; draft.blocks.len() + 1];
    for value in used {
        numbers[value.index()] = Value(instructions.len() as u32);
        let instruction = &mut all[value.index()];
        ends[instruction.block.index() + 1] += 1;
        instructions.push(Instruction {
            args: std::mem::take(&mut instruction.args),
            ..*instruction
        });
    }
    for block in 1..ends.len() {
        ends[block] += ends[block - 1];
    }
    let ranges = ends.windows(2).map(|pair| pair[0]..pair[1]);
    let mut renumber = |value: &mut Value| *value = numbers[same.find(*value).index()];
    for instruction in &mut instructions {
        instruction.args.iter_mut().for_each(&mut renumber);
        instruction.guard.iter_mut().for_each(&mut renumber);
    }
    for block in &mut draft.blocks {
        block.terminator.selector_mut().map(&mut renumber);
    }

    let blocks = draft.blocks.into_iter().zip(ranges).zip(graph.predecessors);
    let blocks = blocks
        .enumerate()
        .map(|(position, ((block, range), predecessors))| Block {
            range,
            terminator: block.terminator,
            start: block.start,
            source: block.source,
            predecessors,
            dominator: graph.dominators.parents[position],
            in_loop: graph.in_loop[position],
        });
    Kernel {
        params: draft.params,
        address_size: draft.address_size,
        instructions,
        blocks: blocks.collect(),
        loops: graph.loops,
        is_irreducible: graph.is_irreducible,
        objects: draft.objects,
        frames: draft.frames,
        functions: draft.functions,
        dominators: graph.dominators,
    }
}

/// The instructions that have an effect or lead to one, in the order that they have in a kernel.
fn in_use(draft: &Draft, all: &[Instruction], same: &mut Same) -> Vec<Value> {
    let mut pending: Vec<_> = (draft.blocks.iter())
        .filter_map(|block| block.terminator.selector())
        .collect();
    for (position, instruction) in all.iter().enumerate() {
        if !instruction.op.is_pure() {
            pending.push(Value(position as u32));
        }
    }
    let is_used = &mut vec![false; all.len()][..];
    while let Some(value) = pending.pop() {
        let value = same.find(value).index();
        if !is_used[value] {
            is_used[value] = true;
            pending.extend_from_slice(&all[value].args);
            if let Some(guard) = all[value].guard {
                pending.push(guard);
            }
        }
    }
    let mut used: Vec<_> = (0..all.len() as u32).map(Value).collect();
    used.retain(|value| is_used[value.index()]);
    // They are in order already, but for the phis and the undefined values at the end.
    used.sort_by_key(|value| {
        let Instruction { block, op, .. } = &all[value.index()];
        2 * u64::from(block.0) + u64::from(!matches!(op, Op::Phi | Op::Undefined))
    });
    used
}

/// A union-find forest of values that are equal.
struct Same(Vec<Value>);

impl Same {
    fn find(&mut self, Value(mut value): Value) -> Value {
        let parents = &mut self.0[..];
        while parents[value as usize].0 != value {
            parents[value as usize] = parents[parents[value as usize].0 as usize];
            value = parents[value as usize].0;
        }
        Value(value)
    }
}

/// Gives the value that an instruction only passes on, or else makes the instruction plainer.
fn simplify(all: &mut [Instruction], value: Value, same: &mut Same) -> Option<Value> {
    let Instruction { op, ty, .. } = all[value.index()];
    if !matches!(op, Op::Phi | Op::Convert(_) | Op::Extract(_) | Op::Concat) {
        return None;
    }
    for arg in &mut all[value.index()].args {
        *arg = same.find(*arg);
    }
    let args = &all[value.index()].args;
    let (whole, start) = match op {
        Op::Phi => {
            let mut others = args.iter().filter(|&&arg| arg != value);
            return others
                .next()
                .filter(|first| others.all(|it| it == *first))
                .copied();
        }
        Op::Convert(from) => return (from.size == ty.size).then_some(args[0]),
        Op::Extract(start) => piece_of(all, args[0], start, ty.size)?,
        _ => joined(all, args)?,
    };
    let (op, args) = match all[whole.index()] {
        Instruction { ty: own, .. } if own.size == ty.size && start == 0 => return Some(whole),
        Instruction {
            op: Op::Param { index, offset },
            ..
        } => {
            let offset = offset + u32::from(start);
            (Op::Param { index, offset }, Vec::new())
        }
        _ => (Op::Extract(start), vec![whole]),
    };
    (all[value.index()].op, all[value.index()].args) = (op, args);
    None
}

/// The plainest value that holds `size` bytes of `whole` from `start` on, and where it holds them.
fn piece_of(all: &[Instruction], whole: Value, start: u8, size: u8) -> Option<(Value, u8)> {
    let Instruction { op, args, .. } = &all[whole.index()];
    let mut at = 0;
    for &part in args.iter().filter(|_| *op == Op::Concat) {
        let end = at + all[part.index()].ty.size;
        if at <= start && start + size <= end {
            return Some((part, start - at));
        }
        at = end;
    }
    Some((whole, start))
}

/// The value of which `parts` are neighbouring pieces, and where they start in it.
fn joined(all: &[Instruction], parts: &[Value]) -> Option<(Value, u8)> {
    let first = &all[parts.first()?.index()];
    let mut at = 0;
    for part in parts {
        let part = &all[part.index()];
        let follows = match (first.op, part.op) {
            (Op::Extract(start), Op::Extract(own)) => own == start + at && part.args == first.args,
            (Op::Param { index, offset }, own) => {
                let offset = offset + u32::from(at);
                own == Op::Param { index, offset }
            }
            _ => false,
        };
        at += follows.then_some(part.ty.size)?;
    }
    Some(match first.op {
        Op::Extract(start) => (first.args[0], start),
        _ => (parts[0], 0),
    })
}
