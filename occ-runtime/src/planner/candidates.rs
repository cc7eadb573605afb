//! The shapes that are worth measuring.

use std::collections::{HashMap, HashSet};

use super::{
    plan::Plan,
    rank::{NO_CAP, Ranked},
    size::BlockSize,
    table::Planner,
    work::Work,
};
use crate::base::{Dim3, WARP};

const MAX_CANDIDATES: usize = 120;
/// A shape that the model expects to be this many times slower would take most of the time to lose.
const HOPELESS: f64 = 3.0;

/// A shape that carries over to other extents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Candidate {
    pub block: Dim3,
    /// The most blocks of a kernel that loops; `None` lets the grid cover the extent.
    pub max_blocks: Option<u32>,
}

impl Candidate {
    #[inline]
    fn cap(self, work: &Work, size: &BlockSize) -> u64 {
        match work.extent {
            Some(_) => self.max_blocks.map_or(u64::MAX, u64::from),
            None => size.resident.into(),
        }
    }
}

/// The threads that a block's warps have on `x` and on `y`.
fn warp_of(block: Dim3) -> (u32, u32) {
    (block.x.min(WARP), block.y.min(WARP.div_ceil(block.x)))
}

impl Planner {
    /// The plan of `candidate`, if it passes every check that the planner's own choice does.
    pub(crate) fn plan_candidate(&self, work: &Work, candidate: Candidate) -> Option<Plan> {
        let size = self.admit(work, candidate.block).ok()?;
        self.cover(work, size, candidate.block, candidate.cap(work, size))
            .ok()
    }

    /// Distinct plans of `work` other than `usual`, the most promising first, because measuring stops when its time is up.
    pub(crate) fn candidates(&self, work: &Work, usual: &Plan) -> Vec<(Candidate, Plan)> {
        let bucket = self.bucket_of(work);
        let model = self.model(&bucket);
        let mut shapes: Vec<Ranked> = Vec::new();
        for block in self
            .allowed_blocks(work, false)
            .filter(|(size, _)| self.is_worth_timing(size, work))
            .filter(|(_, block)| {
                !self.prefers_largest(work) || block.count() >= usual.block.count()
            })
        {
            self.rank_grids(&model, work, block, (self.caps(work), u64::MAX), |ranked| {
                shapes.push(ranked)
            });
        }
        shapes.sort_by(|a, b| a.cycles.total_cmp(&b.cycles));

        let least = shapes.first().map_or(0.0, |best| best.cycles);
        let in_flight =
            |plan: &Plan| plan.grid.count().min(plan.resident_blocks.into()) * plan.block.count();
        let mut seen = HashSet::from([(usual.grid, usual.block)]);
        // The model may be wrong about which axis is contiguous, so it rules out no kind of warp altogether.
        let mut warps = HashSet::new();
        shapes.retain(|Ranked { plan, cycles, .. }| {
            let is_first_of_kind = warps.insert(warp_of(plan.block));
            let has_a_chance = match self.kernel.workload {
                Some(_) => *cycles <= HOPELESS * least,
                None => in_flight(plan) * 8 >= in_flight(usual),
            };
            (has_a_chance || is_first_of_kind) && seen.insert((plan.grid, plan.block))
        });

        // The model may be wrong, so the best of each size and the best of each kind of warp and grid come first, then
        // the second best of each, and so on.
        let (mut sizes, mut kinds) = (HashMap::new(), HashMap::new());
        let mut rounds: Vec<(usize, Ranked)> = shapes
            .into_iter()
            .map(|shape| {
                let block = shape.plan.block;
                let of_size = sizes
                    .entry(block.count())
                    .and_modify(|earlier| *earlier += 1)
                    .or_insert(0);
                let of_kind = kinds
                    .entry((warp_of(block), shape.cap))
                    .and_modify(|earlier| *earlier += 1)
                    .or_insert(0);
                (usize::min(*of_size, *of_kind), shape)
            })
            .collect();
        rounds.sort_by_key(|&(round, _)| round);

        let candidate = |(_, Ranked { plan, cap, .. })| {
            let size = self.size(plan.block.count())?;
            let blocks = u32::try_from(self.tuned_cap(cap, size, work)).ok();
            let max_blocks = blocks.filter(|_| work.grid_stride && cap != NO_CAP);
            Some((
                Candidate {
                    block: plan.block,
                    max_blocks,
                },
                plan,
            ))
        };
        rounds
            .into_iter()
            .filter_map(candidate)
            .take(MAX_CANDIDATES)
            .collect()
    }

    /// More sizes than the model compares, and all where there is only the size to choose.
    fn is_worth_timing(&self, size: &BlockSize, work: &Work) -> bool {
        self.is_usual(size, work)
            || matches!(size.threads, 96 | 192 | 384 | 768)
            || work.block_rank() == 1
                && (!work.grid_stride || size.threads.is_multiple_of(4 * WARP))
    }
}
