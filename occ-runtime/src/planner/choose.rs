//! The plan of one call.

use super::{
    choices::Choice,
    cover::Misfit,
    limits::Blocks,
    plan::{Origin, Plan},
    reason::Reason,
    size::BlockSize,
    table::Planner,
    work::{Mapping, Unit, Work},
};
use crate::base::{Dim3, Result};

/// A block's shortfall and its cycles.
type Score = (u32, f64);

impl Planner {
    /// The untuned plan. It depends on nothing but the planner and `work`.
    pub fn plan(&self, work: &Work) -> Result<Plan> {
        match (work.extent, work.rank, work.mapping.items, work.mapping.per) {
            // The commonest work, spelt out so that the compiler drops the arithmetic of the other axes.
            (Some([x, 1, 1]), 1, [1, 1, 1], Unit::Thread) if self.cluster.is_none() => self
                .plan_any(&Work {
                    extent: Some([x, 1, 1]),
                    rank: 1,
                    mapping: Mapping::THREAD_PER_ITEM,
                    ..*work
                }),
            _ => self.plan_any(work),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn plan_any(&self, work: &Work) -> Result<Plan> {
        if let Blocks::Exactly(block) = self.blocks {
            self.exact(&{ *work }, block)?;
        }
        if work.is_empty() || work.batch_invariant {
            return self.plan_apart_from_extent(&{ *work });
        }
        let Some((size, block, cap, reason)) = self.choose(work) else {
            return Err(self.no_block());
        };
        match self.grid(work, size, block, cap) {
            Ok(grid) => Ok(Plan {
                reason: reason.unwrap_or_else(|| self.reason(work, size, grid)),
                ..self.describe(size, grid, block)
            }),
            Err(misfit) => self.any_that_fits(&{ *work }, misfit),
        }
    }

    /// The preferred block for work that is not empty, the cap on its grid, and why unless the grid tells that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn choose(&self, work: &Work) -> Option<(&BlockSize, Dim3, u64, Option<Reason>)> {
        if self.uses_model(work) {
            let bucket = self.bucket_of(work);
            if let Some(choice) = self
                .choices
                .get([bucket.key, bucket.arguments.0])
                .or_else(|| self.rank_and_keep(&{ *work }))
            {
                let size = &self.sizes[choice.size];
                return Some((
                    size,
                    choice.block,
                    self.cap(choice.cap, size, work),
                    choice.reason,
                ));
            }
        }
        let ((size, block), reason) = match self.blocks {
            Blocks::Exactly(block) => ((&self.best, block), Reason::FixedBlock),
            _ if self.takes_drivers_block(work) => (
                (&self.best, Dim3::linear(self.best.threads)),
                Reason::Occupancy,
            ),
            _ => (self.largest_block(&{ *work })?, Reason::Limit),
        };
        Some((size, block, self.wave(size, work), Some(reason)))
    }

    #[cold]
    fn rank_and_keep(&self, work: &Work) -> Option<Choice> {
        let bucket = self.bucket_of(work);
        self.rank(&bucket).inspect(|&choice| {
            self.choices
                .insert([bucket.key, bucket.arguments.0], choice)
        })
    }

    #[cold]
    fn largest_block(&self, work: &Work) -> Option<(&BlockSize, Dim3)> {
        self.allowed_blocks(work, false).last()
    }

    /// The model does not know what a persistent kernel does.
    #[inline]
    fn takes_drivers_block(&self, work: &Work) -> bool {
        work.extent.is_none() && !self.keys.partial.is_given()
    }

    #[inline]
    fn uses_model(&self, work: &Work) -> bool {
        match self.blocks {
            // Only the grid is left to choose.
            Blocks::Exactly(_) => {
                work.grid_stride
                    && work.extent.is_some()
                    && self.kernel.workload.is_some()
                    && self.cluster.is_none()
            }
            Blocks::UpTo { .. } => !self.takes_drivers_block(work),
        }
    }

    /// The plan of work that is empty or `batch_invariant`, whose block is that of a typical extent.
    #[inline(never)]
    fn plan_apart_from_extent(&self, work: &Work) -> Result<Plan> {
        let (size, block, cap, _) = match self.blocks {
            Blocks::UpTo { .. }
                if !work.batch_invariant
                    && !self.keys.partial.is_given()
                    && work.mapping.per != Unit::Warp =>
            {
                (&self.best, Dim3::linear(self.best.threads), 0, None)
            }
            _ => self
                .choose(&work.typical(self.device.sm_count))
                .ok_or_else(|| self.no_block())?,
        };
        if work.is_empty() {
            return Ok(self.describe(size, Dim3::new(0, 0, 0), block));
        }
        let cap = if work.max_sms < self.device.sm_count {
            cap.min(self.wave(size, work))
        } else {
            cap
        };
        let plan = self
            .cover(work, size, block, cap)
            .map_err(|misfit| self.refuse(work, misfit))?;
        Ok(Plan {
            reason: Reason::BatchInvariant,
            ..plan
        })
    }

    /// The plan with the caller's block, which passes the same checks as the planner's own.
    pub fn plan_with(&self, work: &Work, block: Dim3) -> Result<Plan> {
        let size = self.admit(work, block)?;
        let plan = if work.is_empty() {
            self.describe(size, Dim3::new(0, 0, 0), block)
        } else {
            self.cover(work, size, block, self.wave(size, work))
                .map_err(|misfit| self.refuse(work, misfit))?
        };
        Ok(Plan {
            origin: Origin::Caller,
            ..plan
        })
    }

    /// The best plan that `passes`, given that the `usual` one does not. It allocates nothing.
    pub fn steer(
        &self,
        work: &Work,
        usual: &Plan,
        passes: &mut dyn FnMut(&Plan) -> bool,
    ) -> Option<Plan> {
        let sms = self.device.sm_count;
        let typical = work.typical(sms);
        let bucket = self.bucket_of(if work.batch_invariant || work.is_empty() {
            &typical
        } else {
            work
        });
        let model = self.model(&bucket);
        let mut best: Option<(Score, Plan)> = None;
        let mut consider =
            |size: &BlockSize, block: Dim3, cap: u64, best: &mut Option<(Score, Plan)>| {
                let plan = match work.is_empty() {
                    true => Some(self.describe(size, usual.grid, block)),
                    false => self.cover(work, size, block, cap).ok(),
                };
                if let Some(plan) = plan.filter(|plan| passes(plan)) {
                    // The bucket's grid, so that `batch_invariant` keeps the extent out of the choice.
                    let ranked_cap = if work.batch_invariant {
                        size.resident.into()
                    } else {
                        cap
                    };
                    let grid = self
                        .cover(&bucket.work, size, block, ranked_cap)
                        .unwrap_or(plan)
                        .grid;
                    let cycles = model.of_block(size, block).1(grid.count().max(1));
                    let score = (self.shortfall(size, work), cycles);
                    if best.is_none_or(|(least, _)| score < least) {
                        *best = Some((
                            score,
                            Plan {
                                reason: Reason::Requires,
                                ..plan
                            },
                        ));
                    }
                }
            };

        // Most conditions are about the block, so the grid first keeps the usual plan's number of waves.
        let waves = usual.grid.count() as f64 / f64::from(usual.resident_blocks);
        let is_likely =
            |(size, _): &(&BlockSize, Dim3)| work.block_rank() == 1 || self.is_usual(size, work);
        for (size, block) in self.allowed_blocks(work, false).filter(is_likely) {
            let (like_usual, wave) = (
                ((waves * f64::from(size.resident)).ceil() as u64).min(self.most_untuned(size)),
                self.wave(size, work),
            );
            let keeps_waves =
                work.grid_stride && work.max_sms >= sms && self.kernel.workload.is_some();
            consider(
                size,
                block,
                if keeps_waves { like_usual } else { wave },
                &mut best,
            );
        }
        if best.is_none() {
            for (size, block) in self.allowed_blocks(work, true) {
                for cap in self.caps(work) {
                    consider(size, block, self.cap(cap, size, work), &mut best);
                }
            }
        }
        best.map(|(_, plan)| plan)
    }

    /// Plans that the keys allow, as unlike each other as can be, and always in the same order. The first is the usual one.
    #[cold]
    pub fn allowed_plans(&self, work: &Work) -> Vec<Plan> {
        let mut plans = Vec::from_iter(self.plan(work));
        if plans.is_empty() || work.is_empty() || work.batch_invariant {
            return plans;
        }
        let sizes = self.sizes.len();
        // The smallest, the largest, odd numbers of warps, and some in between.
        let picks = [0, sizes - 1, 2, sizes / 2, 6, 3, 1, sizes.saturating_sub(2)];
        for (turn, size) in picks
            .into_iter()
            .filter_map(|pick| self.sizes.get(pick))
            .enumerate()
        {
            let blocks: Vec<_> = self.arrangements(work, size, false).collect();
            let caps: Vec<_> = self.caps(work).collect();
            let (Some(block), cap) = (
                blocks.get(turn * 3 % blocks.len().max(1)),
                caps[turn * 7 % caps.len()],
            ) else {
                continue;
            };
            let plan = self
                .cover(work, size, *block, self.cap(cap, size, work))
                .ok();
            plans.extend(plan.filter(|new| {
                plans
                    .iter()
                    .all(|old| (old.grid, old.block) != (new.grid, new.block))
            }));
        }
        plans
    }

    /// Near a limit, another shape may fit where the preferred one does not: a taller block under the limit on `y`, a
    /// smaller one when a cooperative grid must be resident, a single wave when an index would overflow.
    #[cold]
    fn any_that_fits(&self, work: &Work, misfit: Misfit) -> Result<Plan> {
        let fits =
            |size: &BlockSize, block| self.cover(work, size, block, self.wave(size, work)).ok();
        let found = self.sizes.iter().rev().find_map(|size| {
            // Rows of one warp come first, and then the widest rows.
            let mut blocks = self.arrangements(work, size, false);
            let mut preferred = self
                .arrangements(work, size, false)
                .filter(|block| block.x == 32);
            preferred
                .find_map(|block| fits(size, block))
                .or_else(|| blocks.find_map(|block| fits(size, block)))
        });
        found
            .map(|plan| Plan {
                reason: Reason::Limit,
                ..plan
            })
            .ok_or_else(|| self.refuse(work, misfit))
    }
}
