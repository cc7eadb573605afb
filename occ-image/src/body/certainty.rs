//! Finds whether one call is certain to make an access through a pointer.

use std::collections::BTreeSet;

use super::code::MAX_CONDITIONS;
use crate::ir::{AccessKind, Kernel, LoopId, Special};
use crate::values::{Base, Expr, Exprs, Node, Values};

/// Of the places that use a pointer, only so many are tried.
const MAX_WAYS: usize = 64;

/// The conditions under which a kernel uses the pointer in one parameter.
#[derive(Debug)]
pub struct Uses {
    exprs: Exprs,
    /// Each is enough for an access on the first trip of its loops.
    ways: BTreeSet<(Vec<Expr>, Vec<LoopId>)>,
    /// The bytes of the parameters that they read, as the position, the offset and the size.
    pub numbers: Vec<(u32, u32, u8)>,
}

impl Uses {
    /// The uses of the pointer at `offset` in the parameter `index`.
    pub fn of(kernel: &Kernel, values: &Values, index: u32, offset: u32) -> Self {
        let (exprs, base) = (values.exprs(), Base::Param { index, offset });
        let ways = kernel.accesses().filter_map(|(value, access)| {
            let instruction = &kernel[value];
            // A copy may be told to read no bytes.
            let may_skip = access.kind == AccessKind::AsyncCopy && instruction.args.len() > 1;
            let is_shared = kernel.frames[instruction.source.frame as usize].is_shared;
            (values.address(value)?.base == base && !may_skip && !is_shared).then_some(())?;
            let guard = instruction.guard.map(|it| Some(values.of(it)));
            let conditions = values
                .conditions(instruction.block)
                .map(|it| it.1)
                .chain(guard);
            let conditions: Vec<_> = conditions.take(MAX_CONDITIONS + 1).collect::<Option<_>>()?;
            let loops = kernel.loops_around(instruction.block).collect();
            (conditions.len() <= MAX_CONDITIONS).then_some((conditions, loops))
        });
        let (mut all, mut numbers) = (BTreeSet::new(), BTreeSet::new());
        for way in ways {
            if all.len() < MAX_WAYS {
                all.insert(way);
            }
        }
        for &condition in all.iter().flat_map(|way: &(Vec<_>, _)| &way.0) {
            exprs.each_leaf(condition, &mut |leaf| {
                if let Node::Param {
                    index,
                    offset,
                    size,
                } = *leaf
                {
                    numbers.insert((index, offset, size));
                }
            });
        }
        Self {
            exprs: exprs.clone(),
            ways: all,
            numbers: numbers.into_iter().collect(),
        }
    }

    /// Whether some thread of this launch surely makes an access. `given` has what is known of each of [`numbers`](Self::numbers).
    pub fn is_certain(&self, given: &[Option<u64>], grid: [u32; 3], block: [u32; 3]) -> bool {
        // A test of an index nearly always lets the first threads through, or those just after them, or the last.
        let among = |sizes: [u32; 3]| {
            [0, 1, u32::MAX].map(|wanted| sizes.map(|size| wanted.min(size.saturating_sub(1))))
        };
        let mut threads = among(grid)
            .into_iter()
            .flat_map(|ctaid| among(block).map(|tid| (ctaid, tid)));
        threads.any(|(ctaid, tid)| {
            self.ways.iter().any(|(conditions, loops)| {
                let mut leaves = |leaf: &Node| match *leaf {
                    Node::Special(Special::Tid(axis)) => Some(tid[usize::from(axis)].into()),
                    Node::Special(Special::Ntid(axis)) => Some(block[usize::from(axis)].into()),
                    Node::Special(Special::Ctaid(axis)) => Some(ctaid[usize::from(axis)].into()),
                    Node::Special(Special::Nctaid(axis)) => Some(grid[usize::from(axis)].into()),
                    Node::Param {
                        index,
                        offset,
                        size,
                    } => given[self.numbers.binary_search(&(index, offset, size)).ok()?],
                    Node::Iteration(of) => loops.contains(&of).then_some(0),
                    _ => None,
                };
                conditions
                    .iter()
                    .all(|&it| self.exprs.evaluate(it, &mut leaves) == Some(1))
            })
        })
    }
}
