//! Which of the allowed blocks suits this call's work. `docs/shapes.md` gives the reasons and the figures.

use super::{
    Blocks, Items, Ladder, MAX_THREADS, WARP, Work, check_block,
    cover::{Misfit, div_ceil, div_each, product},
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

/// A block this small is not given more bytes of shared memory per thread than this, unless the driver's block has too.
/// A kernel usually fills and flushes its shared memory, which is then a cost of each block rather than of each item.
const SMEM_PER_THREAD: u64 = 16;

/// The rungs that each rule below picks from, so that a call scans a handful rather than all.
#[derive(Debug)]
pub(crate) struct Shortlists {
    /// Smaller than the driver's block, ascending.
    smaller: Vec<Rung>,
    /// Likewise, giving up little occupancy.
    efficient: Vec<Rung>,
    /// From the largest block down, each with more blocks resident than the one before.
    roomier: Vec<Rung>,
}

impl Shortlists {
    pub(super) fn new(rungs: &[Rung], best: &Rung) -> Self {
        let steps = rungs.iter().copied().filter(|rung| {
            (SMALL_BLOCK..best.threads).contains(&rung.threads) && rung.threads.is_multiple_of(STEP)
        });
        let smem_per_thread = |rung: &Rung| u64::from(rung.smem / rung.threads);
        let most_smem = (2 * smem_per_thread(best)).max(SMEM_PER_THREAD);
        let mut roomier: Vec<Rung> = Vec::new();
        for rung in rungs.iter().rev() {
            if roomier
                .last()
                .is_none_or(|larger| rung.resident > larger.resident)
            {
                roomier.push(*rung);
            }
        }
        Self {
            smaller: steps
                .clone()
                .filter(|rung| smem_per_thread(rung) < most_smem)
                .collect(),
            efficient: steps
                .filter(|rung| rung.threads_per_sm() * 8 >= best.threads_per_sm() * 7)
                .collect(),
            roomier,
        }
    }
}

impl Ladder {
    /// The occupancy plan.
    pub fn plan(&self, work: &Work) -> Result<Plan> {
        let block = match self.blocks {
            Blocks::Exactly(block) => self.exact(work, block).map(|_| block)?,
            Blocks::UpTo { .. } => Dim3::linear(self.best.threads),
        };
        if work.is_empty() {
            return Ok(self.describe(&self.best, Dim3::new(0, 0, 0), block));
        }
        let (rung, block) = self.choose(work);
        self.cover(work, rung, block, self.wave(rung, work))
            .or_else(|misfit| self.any_that_fits(work, misfit))
    }

    /// The same plan, or `None` where anything unusual is left to [`Self::plan`].
    ///
    /// It is inlined into each wrapper, where most of `work` is constant, and shrinks to a few dozen instructions.
    #[inline(always)]
    pub fn quick_plan(&self, work: &Work) -> Option<Plan> {
        if work.is_empty() {
            return None;
        }
        let (rung, block) = self.choose(work);

        self.quick_cover(work, rung, block, self.wave(rung, work))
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

    /// The preferred block for work that is not empty.
    #[inline(always)]
    fn choose(&self, work: &Work) -> (&Rung, Dim3) {
        let rung = match (self.blocks, work.extent, work.items) {
            (Blocks::Exactly(block), ..) => return (&self.best, block),
            (_, None, _) => &self.best,
            (_, Some(extent), Items::PerBlock(items)) => {
                self.for_rows(work, product(div_each(extent, items)))
            }
            (_, Some([length, 1, 1]), Items::PerThread(items)) => {
                self.for_line(work, div_ceil(length, items[0]))
            }
            (_, Some(_), Items::PerThread(_)) => {
                let rung = self.efficient(SMALL_BLOCK);
                return (rung, lay_out(rung.threads, work, WARP));
            }
        };
        (rung, Dim3::linear(rung.threads))
    }

    /// The driver's block, unless the work is less than one wave of it. Then the smallest block that deals the
    /// threads out evenly, with no more blocks on an SM than the driver's would need.
    #[inline(always)]
    fn for_line(&self, work: &Work, threads: u64) -> &Rung {
        let best = &self.best;
        let sms = u64::from(self.device.sm_count.min(work.max_sms)).min(work.max_grid);
        let layer = u64::from(best.threads) * sms;
        if threads >= layer * u64::from(best.blocks_per_sm) {
            return best;
        }
        let per_sm = if threads <= layer {
            1
        } else {
            threads.div_ceil(layer)
        };
        let blocks = per_sm * sms;
        let suits = |rung: &&Rung| {
            u64::from(rung.threads) * blocks >= threads && u64::from(rung.blocks_per_sm) >= per_sm
        };
        self.shortlists
            .smaller
            .iter()
            .find(suits)
            .filter(|_| blocks <= work.max_grid)
            .unwrap_or(best)
    }

    /// The largest block with which all `blocks` are resident at once, because then only a row's own latency counts.
    /// With more rows than that, smaller blocks hide each other's barriers.
    #[inline(always)]
    fn for_rows(&self, work: &Work, blocks: u64) -> &Rung {
        let blocks = blocks.min(work.max_grid);
        let least = (work.max_block.unwrap_or(0) / ROW_ITEMS_PER_THREAD).min(MAX_THREADS.into());
        let crowded = self.efficient(least as u32);
        // A closure that borrowed `work` would force every wrapper to keep it in memory.
        for rung in &self.shortlists.roomier {
            if rung.threads > crowded.threads && self.wave(rung, work) >= blocks {
                return rung;
            }
        }
        crowded
    }

    /// The smallest block of `least` threads or more that gives up little of the best occupancy.
    #[inline(always)]
    fn efficient(&self, least: u32) -> &Rung {
        self.shortlists
            .efficient
            .iter()
            .find(|rung| rung.threads >= least)
            .unwrap_or(&self.best)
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

/// Arranges `threads` as rows of `width`, a power of two, then layers. No axis gets much more than it has work for;
/// what is left over widens the rows.
#[inline(always)]
pub(crate) fn lay_out(threads: u32, work: &Work, width: u32) -> Dim3 {
    let (Some(extent), Items::PerThread(items)) = (work.extent, work.items) else {
        return Dim3::linear(threads);
    };
    let needed = div_each(extent, items);
    let rows = threads / width;
    if rows * width == threads && needed[0] >= width.into() && needed[1] >= rows.into() {
        return Dim3::new(width, rows, 1);
    }
    squeeze(threads, needed, width)
}

/// [`lay_out`] for work that is narrower or flatter than the block.
fn squeeze(threads: u32, needed: [u64; 3], width: u32) -> Dim3 {
    let needed = needed.map(|threads| threads.min(MAX_THREADS.into()) as u32);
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
