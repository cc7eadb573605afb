//! Which of the allowed blocks suits this call's work. `docs/shapes.md` gives the reasons and the figures.

use super::{
    Blocks, Items, Ladder, MAX_THREADS, WARP, Work, check_block,
    cover::{Misfit, div_ceil, product},
    ladder::Rung,
    limits::{check_choice, refuse_block},
};
use crate::{Dim3, Origin, Plan, Result};

/// Four warps, one for each of an SM's schedulers. Other sizes load them unevenly.
const STEP: u32 = 4 * WARP;
/// Below this, the cost of starting and ending blocks outweighs spreading the work further.
const SMALL_BLOCK: u32 = 256;
/// With more rows than fit at once, each thread should have about this many of a row's items.
const ROW_ITEMS_PER_THREAD: u64 = 8;

impl Ladder {
    /// The occupancy plan.
    #[inline]
    pub fn plan(&self, work: &Work) -> Result<Plan> {
        let (rung, block) = match (self.blocks, work.extent) {
            (Blocks::Exactly(block), _) => (self.exact(work, block)?, block),
            (_, None) => (&self.best, Dim3::linear(self.best.threads)),
            (_, Some(_)) if work.is_empty() => (&self.best, Dim3::linear(self.best.threads)),
            (_, Some(extent)) => self.choose(work, extent),
        };
        if work.is_empty() {
            return Ok(self.describe(rung, Dim3::new(0, 0, 0), block));
        }
        self.cover(work, rung, block, self.wave(rung, work))
            .or_else(|misfit| self.any_that_fits(work, misfit))
    }

    /// The plan with the caller's block, which passes the same checks as the planner's own.
    pub fn plan_with(&self, work: &Work, block: Dim3) -> Result<Plan> {
        let rung = self.admit(work, block)?;
        let plan = if work.is_empty() {
            self.describe(rung, Dim3::new(0, 0, 0), block)
        } else {
            self.cover(work, rung, block, self.wave(rung, work))
                .map_err(|misfit| self.refuse(work, misfit))?
        };
        Ok(Plan {
            origin: Origin::Caller,
            ..plan
        })
    }

    /// The rung of a block, if it is one that the planner could have chosen itself.
    pub(crate) fn admit(&self, work: &Work, block: Dim3) -> Result<&Rung> {
        let refuse = |reason: String| Err(refuse_block(&self.kernel, block, reason));
        check_block(&self.device, &self.kernel, block)?;
        match self.blocks {
            Blocks::Exactly(needed) if needed != block => {
                return refuse(format!("its binding needs exactly {needed}"));
            }
            Blocks::Exactly(_) => return self.exact(work, block),
            Blocks::UpTo { pow2, .. } => {
                if !block.count().is_multiple_of(WARP.into()) {
                    return refuse(format!(
                        "without a `block` key, a block is whole warps of {WARP} threads"
                    ));
                }
                check_choice(&self.kernel, block, self.keys.max_block, pow2)?;
                // Threads on an axis that the kernel does not read would repeat each other's work.
                let rank = work.block_rank();
                if block.axes()[rank..].iter().any(|&size| size > 1) {
                    return refuse(format!("its threads are laid out in {rank} dimension(s)"));
                }
            }
        }
        self.rung(block.count())
            .ok_or_else(|| self.missing_rung(block))
    }

    /// The only rung, if `max_block` allows the block that the kernel requires.
    #[inline]
    fn exact(&self, work: &Work, block: Dim3) -> Result<&Rung> {
        if let Some(max_block) = work.max_block {
            check_choice(
                &self.kernel,
                block,
                max_block.clamp(WARP.into(), MAX_THREADS.into()) as u32,
                false,
            )?;
        }
        Ok(&self.best)
    }

    #[inline]
    fn choose(&self, work: &Work, extent: [u64; 3]) -> (&Rung, Dim3) {
        let rung = match work.items {
            Items::PerBlock(items) => self.for_rows(
                work,
                product([0, 1, 2].map(|i| div_ceil(extent[i], items[i]))),
            ),
            Items::PerThread(items) if extent[1] == 1 && extent[2] == 1 => {
                self.for_line(work, div_ceil(extent[0], items[0]))
            }
            Items::PerThread(_) => {
                let rung = self.efficient(SMALL_BLOCK);
                return (rung, lay_out(rung.threads, work, WARP));
            }
        };
        (rung, Dim3::linear(rung.threads))
    }

    /// The driver's block, unless the work is less than one wave of it. Then the smallest block that deals the
    /// threads out evenly, with no more blocks on an SM than the driver's would need.
    #[inline]
    fn for_line(&self, work: &Work, threads: u64) -> &Rung {
        let best = &self.best;
        let sms = u64::from(self.device.sm_count.min(work.max_sms)).min(work.max_grid);
        if threads >= u64::from(best.threads_per_sm()) * sms {
            return best;
        }
        let per_sm = (threads as u32).div_ceil(sms as u32);
        let blocks = div_ceil(per_sm.into(), best.threads.into()) as u32;
        if u64::from(blocks) * sms > work.max_grid {
            return best;
        }
        let least = (div_ceil(per_sm.into(), blocks.into()) as u32).max(SMALL_BLOCK);
        let mut steps = self
            .steps(least)
            .take_while(|rung| rung.threads < best.threads);
        steps
            .find(|rung| rung.blocks_per_sm >= blocks)
            .unwrap_or(best)
    }

    /// The largest block with which all `blocks` are resident at once, because then only a row's own latency counts.
    /// With more rows than that, smaller blocks hide each other's barriers.
    fn for_rows(&self, work: &Work, blocks: u64) -> &Rung {
        let blocks = blocks.min(work.max_grid);
        let least = (work.max_block.unwrap_or(0) / ROW_ITEMS_PER_THREAD)
            .clamp(SMALL_BLOCK.into(), MAX_THREADS.into());
        let crowded = self.efficient(least as u32);
        let mut larger = self
            .rungs
            .iter()
            .rev()
            .take_while(|rung| rung.threads > crowded.threads);
        larger
            .find(|rung| self.wave(rung, work) >= blocks)
            .unwrap_or(crowded)
    }

    /// The smallest block of `least` threads or more that gives up little of the best occupancy.
    fn efficient(&self, least: u32) -> &Rung {
        let best = &self.best;
        let mut steps = self
            .steps(least)
            .take_while(|rung| rung.threads < best.threads);
        steps
            .find(|rung| rung.threads_per_sm() * 8 >= best.threads_per_sm() * 7)
            .unwrap_or(best)
    }

    #[inline]
    fn steps(&self, least: u32) -> impl Iterator<Item = &Rung> {
        self.rungs
            .iter()
            .filter(move |rung| rung.threads >= least && rung.threads.is_multiple_of(STEP))
    }

    /// Near a limit, another block may fit where the preferred one does not: a taller one under the limit on `y`,
    /// a smaller one when a cooperative grid must be resident.
    #[cold]
    fn any_that_fits(&self, work: &Work, misfit: Misfit) -> Result<Plan> {
        if let Blocks::UpTo { .. } = self.blocks {
            for rung in self.rungs.iter().rev() {
                for width in [WARP, 1] {
                    let block = lay_out(rung.threads, work, width);
                    if let Ok(plan) = self.cover(work, rung, block, self.wave(rung, work)) {
                        return Ok(plan);
                    }
                }
                // Only the limit on `z` calls for a deep block.
                if work.block_rank() == 3 {
                    let depth = 1 << rung.threads.trailing_zeros().min(MAX_DEPTH.ilog2());
                    let block = Dim3::new(1, rung.threads / depth, depth);
                    if let Ok(plan) = self.cover(work, rung, block, self.wave(rung, work)) {
                        return Ok(plan);
                    }
                }
            }
        }
        Err(self.refuse(work, misfit))
    }
}

/// The most threads on `z`, on every CUDA device.
const MAX_DEPTH: u32 = 64;

impl Work {
    /// How many axes a chosen block may use.
    pub(crate) fn block_rank(&self) -> usize {
        match (self.extent, self.items) {
            (Some(_), Items::PerThread(_)) => self.rank,
            _ => 1,
        }
    }
}

/// Arranges `threads` as rows of `width`, a power of two, then layers. No axis gets much more than it has work for;
/// what is left over widens the rows.
pub(crate) fn lay_out(threads: u32, work: &Work, width: u32) -> Dim3 {
    let (Some(extent), Items::PerThread(items)) = (work.extent, work.items) else {
        return Dim3::linear(threads);
    };
    let needed =
        [0, 1, 2].map(|axis| div_ceil(extent[axis], items[axis]).min(MAX_THREADS.into()) as u32);
    let mut twos = threads.trailing_zeros();
    let odd = threads >> twos;
    let mut take = |axis: usize, most: u32| {
        let taken = twos.min(needed[axis].next_power_of_two().min(most).ilog2());
        twos -= taken;
        1 << taken
    };
    let (x, y, z) = (take(0, width), take(1, MAX_THREADS), take(2, MAX_DEPTH));
    if needed[1] > y {
        Dim3::new(x << twos, y * odd, z)
    } else {
        Dim3::new((x << twos) * odd, y, z)
    }
}
