//! Which of the allowed blocks suits this call's work. `docs/shapes.md` gives the reasons and the figures.

use super::{
    cover::{Misfit, div_ceil, div_each, product},
    limits::{Blocks, check_block, check_choice, refuse_block},
    shortlists::SMALL_BLOCK,
    size::BlockSize,
    table::Planner,
    work::{Unit, Work},
};
use crate::{
    dim::{AXIS_NAMES, Dim3, MAX_THREADS, WARP},
    error::Result,
    plan::{Origin, Plan},
};

/// With more rows than fit at once, each thread should have about this many of a row's items.
const ROW_ITEMS_PER_THREAD: u64 = 8;

impl Planner {
    /// The occupancy plan.
    pub fn plan(&self, work: &Work) -> Result<Plan> {
        let block = match self.blocks {
            Blocks::Exactly(block) => self.exact(work, block).map(|_| block)?,
            Blocks::UpTo { .. } => Dim3::linear(self.best.threads),
        };
        if work.is_empty() {
            return Ok(self.describe(&self.best, Dim3::new(0, 0, 0), block));
        }
        let (size, block) = self.choose(work);
        self.cover(work, size, block, self.wave(size, work))
            .or_else(|misfit| self.any_that_fits(work, misfit))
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

    /// The size of a block, if it is one that the planner could have chosen itself.
    pub(crate) fn admit(&self, work: &Work, block: Dim3) -> Result<&BlockSize> {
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
                if let Some(axis) = self.spread_on_flat_axis(work, block) {
                    return refuse(format!("it never reads `threadIdx.{}`", AXIS_NAMES[axis]));
                }
            }
        }
        self.size(block.count())
            .ok_or_else(|| self.missing_size(block))
    }

    /// An axis on which `block` would leave items undone, since the kernel takes its block index for the item's.
    fn spread_on_flat_axis(&self, work: &Work, block: Dim3) -> Option<usize> {
        let flat = self.flat_axes(work);
        (0..3).find(|&axis| flat[axis] && block.axes()[axis] > 1)
    }

    /// Where every axis of the extent is flat, the kernel has an assumed block of one thread instead.
    fn flat_axes(&self, work: &Work) -> [bool; 3] {
        let flat = self.kernel.flat;
        let applies = work.extent.is_some()
            && work.mapping.per == Unit::Thread
            && flat[..work.rank].contains(&false);
        if applies { flat } else { [false; 3] }
    }

    /// Arranges `threads` as rows of `width`, on the axes that are not flat.
    pub(super) fn lay_out(&self, threads: u32, work: &Work, width: u32) -> Dim3 {
        let (Some(extent), Unit::Thread) = (work.extent, work.mapping.per) else {
            return Dim3::linear(threads);
        };
        let [x, y, z] = div_each(extent, work.mapping.items);
        match self.flat_axes(work) {
            [false, flat_y, flat_z] => arrange(
                threads,
                [x, if flat_y { 1 } else { y }, if flat_z { 1 } else { z }],
                width,
            ),
            [true, false, _] => Dim3::new(1, threads, 1),
            [true, true, _] => Dim3::new(1, 1, threads),
        }
    }

    /// The only size, if `max_block` allows the block that the kernel requires.
    #[inline]
    fn exact(&self, work: &Work, block: Dim3) -> Result<&BlockSize> {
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
    #[inline]
    fn choose(&self, work: &Work) -> (&BlockSize, Dim3) {
        let items = work.mapping.items;
        let size = match (self.blocks, work.extent, work.mapping.per) {
            (Blocks::Exactly(block), ..) => return (&self.best, block),
            (_, None, _) => &self.best,
            (_, Some(extent), Unit::Block) => self.for_rows(work, product(div_each(extent, items))),
            (_, Some([length, 1, 1]), Unit::Thread) if !self.kernel.flat[0] => {
                self.for_line(work, div_ceil(length, items[0]))
            }
            (_, Some(_), Unit::Thread) => {
                let size = match self.flat_axes(work) {
                    // Only `z` is left, which holds few threads.
                    [true, true, _] => &self.sizes[0],
                    _ => self.efficient(SMALL_BLOCK),
                };
                return (size, self.lay_out(size.threads, work, WARP));
            }
        };
        (size, Dim3::linear(size.threads))
    }

    /// The driver's block, unless the work is less than one wave of it. Then the smallest block that deals the
    /// threads out evenly, with no more blocks on an SM than the driver's would need.
    #[inline]
    fn for_line(&self, work: &Work, threads: u64) -> &BlockSize {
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
        let suits = |size: &&BlockSize| {
            u64::from(size.threads) * blocks >= threads && u64::from(size.blocks_per_sm) >= per_sm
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
    #[inline]
    fn for_rows(&self, work: &Work, blocks: u64) -> &BlockSize {
        let blocks = blocks.min(work.max_grid);
        let least =
            (work.mapping.row_length.unwrap_or(0) / ROW_ITEMS_PER_THREAD).min(MAX_THREADS.into());
        let crowded = self.efficient(least as u32);
        let holds_all =
            |size: &&BlockSize| size.threads > crowded.threads && self.wave(size, work) >= blocks;
        self.shortlists
            .roomier
            .iter()
            .find(holds_all)
            .unwrap_or(crowded)
    }

    /// The smallest block of `least` threads or more that gives up little of the best occupancy.
    #[inline]
    fn efficient(&self, least: u32) -> &BlockSize {
        self.shortlists
            .efficient
            .iter()
            .find(|size| size.threads >= least)
            .unwrap_or(&self.best)
    }

    /// Near a limit, another block may fit where the preferred one does not: a taller one under the limit on `y`,
    /// a smaller one when a cooperative grid must be resident.
    #[cold]
    fn any_that_fits(&self, work: &Work, misfit: Misfit) -> Result<Plan> {
        if let Blocks::UpTo { .. } = self.blocks {
            for size in self.sizes.iter().rev() {
                for width in [WARP, 1] {
                    let block = self.lay_out(size.threads, work, width);
                    if let Ok(plan) = self.cover(work, size, block, self.wave(size, work)) {
                        return Ok(plan);
                    }
                }
                // Only the limit on `z` calls for a deep block.
                if work.block_rank() == 3 && self.flat_axes(work) == [false; 3] {
                    let depth = 1 << size.threads.trailing_zeros().min(MAX_DEPTH.ilog2());
                    let block = Dim3::new(1, size.threads / depth, depth);
                    if let Ok(plan) = self.cover(work, size, block, self.wave(size, work)) {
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
fn arrange(threads: u32, needed: [u64; 3], width: u32) -> Dim3 {
    let rows = threads / width;
    if rows * width == threads && needed[0] >= width.into() && needed[1] >= rows.into() {
        return Dim3::new(width, rows, 1);
    }
    squeeze(threads, needed, width)
}

/// [`arrange`] for work that is narrower or flatter than the block.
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
