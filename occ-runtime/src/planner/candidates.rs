//! The shapes that are worth measuring.

use super::{
    limits::Blocks,
    size::BlockSize,
    table::Planner,
    work::{Unit, Work},
};
use crate::{
    dim::{Dim3, WARP},
    plan::Plan,
};

/// Most promising first, because measuring stops when its time is up.
const SIZES: [u32; 9] = [1024, 512, 256, 128, 768, 384, 192, 64, 32];
const WIDTHS: [u32; 7] = [32, 64, 8, 16, 128, 256, 4];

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

impl Planner {
    /// The plan of `candidate`, if it passes every check that the planner's own choice does.
    pub(crate) fn plan_candidate(&self, work: &Work, candidate: Candidate) -> Option<Plan> {
        let size = self.admit(work, candidate.block).ok()?;
        self.cover(work, size, candidate.block, candidate.cap(work, size))
            .ok()
    }

    /// Distinct plans of `work` other than `usual`.
    pub(crate) fn candidates(&self, work: &Work, usual: &Plan) -> Vec<(Candidate, Plan)> {
        let mut found: Vec<(Candidate, Plan)> = Vec::new();
        let in_flight =
            |plan: &Plan| plan.grid.count().min(plan.resident_blocks.into()) * plan.block.count();
        for (size, block) in self.block_candidates(work) {
            for max_blocks in self.caps(work, size) {
                let candidate = Candidate { block, max_blocks };
                let Some(plan) = self.plan_candidate(work, candidate) else {
                    continue;
                };
                let same = |other: &Plan| (other.grid, other.block) == (plan.grid, plan.block);
                // A shape with a small part of the usual threads in flight would take most of the time to lose.
                if !same(usual)
                    && !found.iter().any(|(_, other)| same(other))
                    && in_flight(&plan) * 8 >= in_flight(usual)
                {
                    found.push((candidate, plan));
                }
            }
        }
        found
    }

    fn block_candidates(&self, work: &Work) -> Vec<(&BlockSize, Dim3)> {
        if let Blocks::Exactly(block) = self.blocks {
            return vec![(&self.best, block)];
        }
        let listed = SIZES
            .iter()
            .filter_map(|&threads| self.size(threads.into()));
        let sizes = [&self.best]
            .into_iter()
            .chain(self.sizes.last())
            .chain(listed);
        let (Some([_, height, depth]), Unit::Thread) = (work.extent, work.mapping.per) else {
            return sizes
                .map(|size| (size, Dim3::linear(size.threads)))
                .collect();
        };

        let mut blocks = Vec::new();
        let is_line = height == 1 && depth == 1;
        for size in sizes.filter(|size| {
            is_line || size.threads.is_power_of_two() || size.threads == self.best.threads
        }) {
            blocks.extend(WIDTHS.map(|width| (size, self.lay_out(size.threads, work, width))));
            // `lay_out` fills `y` first, and a stencil may prefer some depth.
            let rows = size.threads / WARP;
            let layers = [2, 4]
                .into_iter()
                .filter(|&layers| depth >= layers.into() && rows.is_multiple_of(layers));
            blocks.extend(layers.map(|layers| (size, Dim3::new(WARP, rows / layers, layers))));
        }
        blocks
    }

    /// Many waves balance uneven loops; few blocks save on what each block costs.
    fn caps(&self, work: &Work, size: &BlockSize) -> Vec<Option<u32>> {
        let (wave, sms) = (size.resident, self.device.sm_count);
        match work.rank {
            _ if !work.grid_stride => vec![None],
            1 => vec![
                None,
                Some(wave),
                Some(sms),
                Some(wave * 2),
                Some(wave * 4),
                Some(wave * 16),
                Some(wave / 2),
                Some(sms / 2),
            ],
            _ => vec![None, Some(wave)],
        }
    }
}
