//! The condition under which a thread gets to each block.

use super::arrival::{Arrival, Way};
use super::expr::Expr;
use super::solver::Solver;
use crate::ir::{BlockId, Terminator};

/// For a block with more ways in, or longer ones, the condition is not worked out.
const MAX_WAYS: usize = 8;
const MAX_STEPS: usize = 32;
const MAX_SWITCH_TARGETS: usize = 64;

impl Solver<'_> {
    /// The condition under which a thread at the end of `from` goes to `to`, if it is known.
    pub fn edge(&mut self, from: BlockId, to: BlockId) -> Option<Expr> {
        if self.arrivals[from.index()].is_none() {
            return Some(self.exprs.truth(false));
        }
        match self.kernel[from].terminator {
            Terminator::Branch(predicate, [taken, _]) => {
                let holds = self.seen(predicate, from);
                Some(if to == taken {
                    holds
                } else {
                    self.exprs.not(holds)
                })
            }
            Terminator::Switch(index, ref targets) => {
                (targets.len() <= MAX_SWITCH_TARGETS).then_some(())?;
                let (index, mut any) = (self.seen(index, from), self.exprs.truth(false));
                for (position, _) in targets.iter().enumerate().filter(|it| *it.1 == to) {
                    let position = self.exprs.constant(position as i64, 32);
                    let is_chosen = self.exprs.equal(index, position);
                    any = self.exprs.either(any, is_chosen);
                }
                self.exprs.kept(any)
            }
            _ => Some(self.exprs.truth(true)),
        }
    }

    pub fn may_take(&mut self, from: BlockId, to: BlockId) -> bool {
        let condition = self.edge(from, to);
        condition.is_none_or(|it| self.exprs.as_truth(it) != Some(false))
    }

    /// Finds how a thread gets to a block, and gives the ways in that do not come back from a loop.
    /// They are none if there are others, which have not been walked yet.
    pub fn arrive(&mut self, block: BlockId) -> Vec<Way> {
        let kernel = self.kernel;
        let mut arrival = Arrival {
            after: kernel[block].dominator,
            condition: (block.0 == 0).then(|| self.exprs.truth(true)),
        };
        let (mut ways, mut ends) = (Vec::new(), Vec::new());
        for (position, &from) in kernel[block].predecessors.iter().enumerate() {
            if from.0 >= block.0 && !kernel.dominates(block, from) {
                self.arrivals[block.index()] = Some(arrival);
                return Vec::new();
            }
            if from.0 < block.0 && self.may_take(from, block) {
                let (from, condition) = self.past_loops(from, block);
                ways.push(Way {
                    position,
                    condition,
                });
                ends.push(from);
            }
        }
        let is_simple = ways.len() == 1 || ways.len() <= MAX_WAYS && !kernel.is_irreducible;
        match is_simple
            .then(|| self.trace_back(block, &mut ways, &mut ends))
            .flatten()
        {
            Some(after) => {
                let never = self.exprs.truth(false);
                let any = (ways.iter()).try_fold(never, |any, way| {
                    let any = self.exprs.either(any, way.condition?);
                    self.exprs.kept(any)
                });
                (arrival.after, arrival.condition) = (Some(after), any);
                // The last way needs no test.
                ways.sort_by_key(|way| way.condition.map_or(u32::MAX, |it| self.exprs.size(it)));
            }
            None => ways.iter_mut().for_each(|way| way.condition = None),
        }
        self.arrivals[block.index()] = (block.0 == 0 || !ways.is_empty()).then_some(arrival);
        ways
    }

    /// Where an edge starts, and its condition. The only way out of a loop counts as starting at
    /// the header, since every thread that gets there takes it in the end.
    fn past_loops(&mut self, from: BlockId, to: BlockId) -> (BlockId, Option<Expr>) {
        let kernel = self.kernel;
        let left = kernel
            .loops_around(from)
            .take_while(|&it| !kernel[it].contains(to));
        match left
            .filter(|it| self.trips[it.index()].exits.len() == 1)
            .last()
        {
            Some(left) => (kernel[left].header, Some(self.exprs.truth(true))),
            None if self.ends_trip(from, to) => (from, Some(self.exprs.truth(true))),
            None => (
                from,
                self.edge(from, to).map(|it| self.after_loops(it, from, to)),
            ),
        }
    }

    /// Whether an edge leaves a loop from a block that otherwise goes back to the header. A thread
    /// that gets there on its last trip takes it.
    fn ends_trip(&self, from: BlockId, to: BlockId) -> bool {
        let kernel = self.kernel;
        let left = kernel[from]
            .in_loop
            .map(|it| &kernel[it])
            .filter(|it| !it.contains(to));
        left.is_some_and(|left| {
            let goes_back = |other: BlockId| other == left.header || kernel[other].terminator == Terminator::Jump(left.header) && left.contains(other);
            matches!(kernel[from].terminator, Terminator::Branch(_, [a, b]) if goes_back(a) || goes_back(b))
        })
    }

    /// Follows all ways back to the block where they part, and gathers their conditions.
    fn trace_back(
        &mut self,
        block: BlockId,
        ways: &mut [Way],
        ends: &mut [BlockId],
    ) -> Option<BlockId> {
        for _ in 0..MAX_STEPS {
            let latest = *ends.iter().max()?;
            if ends.iter().all(|&end| end == latest) {
                return Some(latest);
            }
            let Arrival { after, condition } = self.arrivals[latest.index()]?;
            let condition = condition.map(|it| self.after_loops(it, latest, block));
            for (way, end) in ways.iter_mut().zip(&mut *ends).filter(|it| *it.1 == latest) {
                let both = condition
                    .zip(way.condition)
                    .map(|(a, b)| self.exprs.both(a, b));
                (way.condition, *end) = (both.and_then(|it| self.exprs.kept(it)), after?);
            }
        }
        None
    }
}
