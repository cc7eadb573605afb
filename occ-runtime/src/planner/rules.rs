//! The block of a kernel whose body is unknown, from the driver's occupancy and the extent alone.

use super::{
    allowed::MAX_DEPTH,
    counts::{div_ceil, div_each, product},
    shortlists::SMALL_BLOCK,
    size::BlockSize,
    table::Planner,
    work::{Unit, Work},
};
use crate::base::{Dim3, MAX_THREADS, WARP};

/// With more rows than fit at once, each thread should have about this many of a row's items.
const ROW_ITEMS_PER_THREAD: u64 = 8;

impl Planner {
    /// The preferred block for work that is not empty.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn by_rules(&self, work: &Work) -> (&BlockSize, Dim3) {
        let items = work.mapping.items;
        let size = match (work.extent, work.mapping.per) {
            (None, _) => &self.best,
            (Some(extent), Unit::Block) => self.for_rows(work, product(div_each(extent, items))),
            (Some([length, 1, 1]), _) if !self.flat_axes(work)[0] => {
                self.for_line(work, div_ceil(length, items[0]))
            }
            (Some(_), _) => {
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

    /// For less than one wave of the driver's block, the smallest block that deals the threads out
    /// evenly, with no more blocks on an SM than the driver's would need.
    #[inline]
    fn for_line(&self, work: &Work, threads: u64) -> &BlockSize {
        let best = &self.best;
        let sms = u64::from(self.device.sm_count.min(work.max_sms)).min(work.max_grid);
        let layer = u64::from(best.threads) * sms;
        if threads >= layer * u64::from(best.blocks_per_sm) {
            return self.for_many_waves(work);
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

    /// A small block gives up its place sooner, which pays where many blocks cover the extent. Shared memory and clusters
    /// suggest work for each block, and then the driver's is better.
    #[inline]
    fn for_many_waves(&self, work: &Work) -> &BlockSize {
        let (best, small) = (&self.best, self.efficient(SMALL_BLOCK));
        let is_plain =
            best.smem == 0 && self.kernel.resources.static_smem == 0 && self.cluster.is_none();
        if is_plain && !work.grid_stride && small.threads_per_sm() >= best.threads_per_sm() {
            small
        } else {
            best
        }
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

    /// Arranges `threads` as rows of `width`, on the axes that are not flat.
    fn lay_out(&self, threads: u32, work: &Work, width: u32) -> Dim3 {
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
}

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
