//! Replaces each use of a register by the instruction that wrote it.
//!
//! Phis lie on iterated dominance frontiers, as Cytron and others place them. But a register is
//! looked at only when a use needs it, and a phi is made only when a use reaches it.

use super::draft::{Draft, bits};
use super::error::Unreadable;
use super::graph::Graph;
use super::ids::{BlockId, Value};
use super::kernel::Instruction;
use super::op::Op;
use crate::hash::QuickMap;

/// The steps that may be taken for each instruction, and besides.
const STEPS_EACH: usize = 32;
const SPARE_STEPS: usize = 200_000;

/// Takes the instructions out of a draft. A value is then a position in the list, which holds
/// them block by block, and then the phis and the undefined values.
pub(super) fn rename(draft: &mut Draft, graph: &Graph) -> Result<Vec<Instruction>, Unreadable> {
    let count: usize = draft.blocks.iter().map(|block| block.code.len() + 1).sum();
    let mut instructions = Vec::with_capacity(count);
    let mut latest = vec![None::<Value>; draft.sizes.len()];
    let mut earlier = Vec::with_capacity(count);
    // The uses whose register is not written earlier in their block.
    let mut open = Vec::new();
    for (position, block) in draft.blocks.iter_mut().enumerate() {
        let (id, first) = (BlockId(position as u32), instructions.len() as u32);
        let latest = &mut latest[..];
        let mut resolve =
            |used: &mut Value, user: User, latest: &[Option<Value>]| match latest[used.index()] {
                Some(value) if value.0 >= first => *used = value,
                _ => open.push((id, user)),
            };
        for (to, mut instruction) in std::mem::take(&mut block.code) {
            let value = Value(instructions.len() as u32);
            let (mut rest, mut position) = (&mut *instruction.args, 0);
            while let [arg, others @ ..] = rest {
                resolve(arg, User::Argument(value, position), latest);
                (rest, position) = (others, position + 1);
            }
            if let Some(guard) = &mut instruction.guard {
                resolve(guard, User::Guard(value), latest);
            }
            instruction.block = id;
            instructions.push(instruction);
            earlier.push(latest[to.index()]);
            latest[to.index()] = Some(value);
        }
        if let Some(selector) = block.terminator.selector_mut() {
            resolve(selector, User::Terminator, latest);
        }
    }

    let mut renamer = Renamer {
        graph,
        instructions,
        latest,
        earlier,
        steps: STEPS_EACH * count + SPARE_STEPS,
        frontiers: Vec::new(),
        tables: QuickMap::default(),
        undefined: vec![None; draft.sizes.len()],
        phis: QuickMap::default(),
        unfilled: Vec::new(),
        marks: vec![None; draft.blocks.len()],
    };
    for (block, user) in open {
        let register = *user.slot(&mut renamer.instructions, draft, block);
        let value = renamer.at_start(draft, register, block)?;
        *user.slot(&mut renamer.instructions, draft, block) = value;
    }
    while let Some((phi, register)) = renamer.unfilled.pop() {
        let predecessors = &graph.predecessors[renamer.instructions[phi.index()].block.index()];
        renamer.spend(predecessors.len())?;
        for &predecessor in predecessors {
            let value = renamer.at_end(draft, register, predecessor);
            renamer.instructions[phi.index()].args.push(value);
        }
    }
    Ok(renamer.instructions)
}

#[derive(Clone, Copy)]
enum User {
    Argument(Value, usize),
    Guard(Value),
    Terminator,
}

impl User {
    fn slot<'a>(
        self,
        instructions: &'a mut [Instruction],
        draft: &'a mut Draft,
        block: BlockId,
    ) -> &'a mut Value {
        let slot = match self {
            Self::Argument(user, position) => instructions[user.index()].args.get_mut(position),
            Self::Guard(user) => instructions[user.index()].guard.as_mut(),
            Self::Terminator => draft.blocks[block.index()].terminator.selector_mut(),
        };
        slot.expect("the use was found there")
    }
}

/// What a register holds at the end of a block.
#[derive(Clone, Copy)]
enum Reaching {
    Undefined,
    Written(Value),
    Phi(BlockId),
}

/// Where one register is written.
struct Writes {
    /// The blocks that need a phi, in order.
    joins: Vec<BlockId>,
    /// What it holds from each position on, in the preorder of the dominator tree.
    changes: Vec<(u32, Reaching)>,
}

struct Renamer<'g> {
    graph: &'g Graph,
    instructions: Vec<Instruction>,
    /// The last write of each register, and for each write the one before it.
    latest: Vec<Option<Value>>,
    earlier: Vec<Option<Value>>,
    steps: usize,
    frontiers: Vec<Vec<BlockId>>,
    tables: QuickMap<Value, Writes>,
    undefined: Vec<Option<Value>>,
    phis: QuickMap<(Value, BlockId), Option<Value>>,
    unfilled: Vec<(Value, Value)>,
    /// The register for which each block was last found to need a phi.
    marks: Vec<Option<Value>>,
}

impl Renamer<'_> {
    fn spend(&mut self, steps: usize) -> Result<(), Unreadable> {
        self.steps = (self.steps.checked_sub(steps)).ok_or(Unreadable::TooIntricate)?;
        Ok(())
    }

    fn at_start(
        &mut self,
        draft: &Draft,
        register: Value,
        block: BlockId,
    ) -> Result<Value, Unreadable> {
        let dominators = &self.graph.dominators;
        let Some(dominator) = dominators.parents[block.index()] else {
            return Ok(self.make(draft, register, block));
        };
        if let Some(only) = self.latest[register.index()]
            && self.earlier[only.index()].is_none()
            && dominators.dominates(self.instructions[only.index()].block, dominator)
        {
            return Ok(only);
        }
        if !self.tables.contains_key(&register) {
            let table = self.table(register)?;
            self.tables.insert(register, table);
        }
        Ok(match self.tables[&register].joins.binary_search(&block) {
            Ok(_) => self.make(draft, register, block),
            Err(_) => self.at_end(draft, register, dominator),
        })
    }

    fn at_end(&mut self, draft: &Draft, register: Value, block: BlockId) -> Value {
        let changes = &self.tables[&register].changes;
        let (position, _) = self.graph.dominators.spans[block.index()];
        match changes[changes.partition_point(|change| change.0 <= position) - 1].1 {
            Reaching::Undefined => self.make(draft, register, BlockId(0)),
            Reaching::Written(value) => value,
            Reaching::Phi(block) => self.make(draft, register, block),
        }
    }

    /// The phi of a register in a block; in the first block, its undefined value.
    fn make(&mut self, draft: &Draft, register: Value, block: BlockId) -> Value {
        let (slot, op) = match block.0 {
            0 => (&mut self.undefined[register.index()], Op::Undefined),
            _ => (self.phis.entry((register, block)).or_default(), Op::Phi),
        };
        *slot.get_or_insert_with(|| {
            let value = Value(self.instructions.len() as u32);
            self.instructions.push(Instruction {
                op,
                ty: bits(draft.sizes[register.index()]),
                args: Vec::new(),
                guard: None,
                block,
                source: draft.blocks[block.index()].start,
            });
            if block.0 != 0 {
                self.unfilled.push((value, register));
            }
            value
        })
    }

    fn table(&mut self, register: Value) -> Result<Writes, Unreadable> {
        if self.frontiers.is_empty() {
            self.find_frontiers()?;
        }
        let writes = std::iter::successors(self.latest[register.index()], |write| {
            self.earlier[write.index()]
        });
        let mut ends: Vec<_> = writes
            .map(|write| {
                (
                    self.instructions[write.index()].block,
                    Reaching::Written(write),
                )
            })
            .collect();
        ends.dedup_by_key(|end| end.0);
        let (mut joins, mut next) = (Vec::new(), 0);
        while let Some(&(block, _)) = ends.get(next) {
            self.spend(1 + self.frontiers[block.index()].len())?;
            for &join in &self.frontiers[block.index()] {
                if self.marks[join.index()].replace(register) != Some(register) {
                    joins.push(join);
                    ends.push((join, Reaching::Phi(join)));
                }
            }
            next += 1;
        }
        joins.sort_unstable();
        // The sort is stable, so a block's own write hides its phi.
        let spans = &self.graph.dominators.spans;
        ends.sort_by_key(|end| spans[end.0.index()].0);
        ends.dedup_by_key(|end| end.0);

        let mut changes = vec![(0, Reaching::Undefined)];
        let mut open = vec![(u32::MAX, Reaching::Undefined)];
        let spanned = ends
            .iter()
            .map(|&(block, held)| (spans[block.index()], held));
        for ((start, end), held) in spanned.chain([((u32::MAX - 1, 0), Reaching::Undefined)]) {
            while let [.., (_, outer), (closes, _)] = open[..]
                && closes <= start
            {
                changes.push((closes, outer));
                open.pop();
            }
            changes.push((start, held));
            open.push((end, held));
        }
        Ok(Writes { joins, changes })
    }

    fn find_frontiers(&mut self) -> Result<(), Unreadable> {
        let graph = self.graph;
        let parents = &graph.dominators.parents;
        self.frontiers = vec![Vec::new(); parents.len()];
        for (join, predecessors) in graph.predecessors.iter().enumerate() {
            let id = BlockId(join as u32);
            for &predecessor in predecessors {
                let mut runner = Some(predecessor);
                while let Some(block) = runner.filter(|_| runner != parents[join])
                    && self.frontiers[block.index()].last() != Some(&id)
                {
                    self.spend(1)?;
                    self.frontiers[block.index()].push(id);
                    runner = parents[block.index()];
                }
            }
        }
        Ok(())
    }
}
