//! The shapes that the cost model compares, and the best of them.

use std::ops::Range;

use occ_image::workload::Workload;

use super::{
    bucket::Bucket,
    choices::Choice,
    cost::{BlockCost, Estimate},
    counts::{div_each, product},
    limits::Blocks,
    plan::Plan,
    reason::Reason,
    size::BlockSize,
    table::{Known, Planner},
    work::{Unit, Work},
};
use crate::base::{Dim3, MAX_THREADS, WARP};

/// The caps on a grid that loops, ascending: from a few blocks to four on each SM, from half a wave to 32, and none.
const HALF_WAVE: u32 = 8;
const ONE_WAVE: u32 = 9;
const FOUR_WAVES: u32 = 11;
pub(super) const NO_CAP: u32 = 15;
/// It gives up its place soon, and yet costs little to start.
const SMALL_BLOCK: u32 = 256;
/// An item of more instructions than this gains nothing from a block of its own.
const LIGHT_ITEM: f32 = 100.0;

/// One shape, and what the model expects of it.
pub(super) struct Ranked {
    #[cfg_attr(not(feature = "tune"), allow(dead_code))]
    pub plan: Plan,
    pub cap: u32,
    pub cycles: f64,
}

/// The cost of one kernel's shapes at one size. Where the body does not show how long its loops are, a shape must do well
/// both if they are long and if they are short.
pub(super) struct Model<'a> {
    long: Estimate<'a>,
    short: Option<Estimate<'a>>,
}

impl Model<'_> {
    /// The blocks that cover the work, and the cycles of a grid of any number of them.
    pub fn of_block<'a>(&'a self, size: &'a BlockSize, block: Dim3) -> (u64, impl Fn(u64) -> f64) {
        let (long, short) = (
            BlockCost::new(&self.long, size, block),
            self.short
                .as_ref()
                .map(|short| BlockCost::new(short, size, block)),
        );
        (long.covering as u64, move |blocks| match &short {
            Some(short) => (long.cycles(blocks) * short.cycles(blocks)).sqrt(),
            None => long.cycles(blocks),
        })
    }
}

impl Planner {
    pub(super) fn model<'a>(&'a self, bucket: &'a Bucket) -> Model<'a> {
        let sizes = |workload: &Workload| {
            (workload.unknowns).sizes(bucket.arguments, bucket.work.mapping.row_length)
        };
        let estimate = |workload, sizes, is_guessed| {
            Estimate::new(&self.device, workload, (sizes, is_guessed), bucket)
        };
        match &self.known {
            Known::Code(workload) => {
                let (long, short) = sizes(workload);
                Model {
                    long: estimate(workload, long, short.is_some()),
                    short: short.map(|short| estimate(workload, short, true)),
                }
            }
            Known::Nothing(assumed) => {
                let [light, heavy] = assumed
                    .of(&bucket.work)
                    .each_ref()
                    .map(|it| estimate(it, sizes(it).0, true));
                Model {
                    long: heavy,
                    short: Some(light),
                }
            }
        }
    }

    /// The most blocks of a grid that loops and is not tuned. A kernel may have memory for each resident thread, or wait
    /// for other blocks, unless its body shows otherwise.
    #[inline]
    pub(super) fn most_untuned(&self, size: &BlockSize) -> u64 {
        match self.kernel.suits_any_grid {
            true => u64::MAX,
            false => size.resident.into(),
        }
    }

    /// The most blocks of an untuned grid under the cap of this number.
    #[inline]
    pub(super) fn cap(&self, cap: u32, size: &BlockSize, work: &Work) -> u64 {
        self.tuned_cap(cap, size, work).min(self.most_untuned(size))
    }

    /// The same of a grid that is tuned.
    #[inline]
    pub(super) fn tuned_cap(&self, cap: u32, size: &BlockSize, work: &Work) -> u64 {
        let wave = self.wave(size, work);
        let blocks = match cap {
            NO_CAP => u64::MAX,
            HALF_WAVE.. => (wave << (cap - HALF_WAVE)) / 2,
            _ => (u64::from(self.device.sm_count) * 4) >> (HALF_WAVE - 1 - cap),
        };
        let stays_resident = work.extent.is_none() || work.max_sms < self.device.sm_count;
        blocks.clamp(1, if stays_resident { wave } else { u64::MAX })
    }

    /// Every cap that a call allows.
    pub(super) fn caps(&self, work: &Work) -> Range<u32> {
        match work.extent {
            None => ONE_WAVE..ONE_WAVE + 1,
            Some(_) if work.grid_stride => 0..NO_CAP + 1,
            Some(_) => NO_CAP..NO_CAP + 1,
        }
    }

    /// The caps that the model may choose. It only guesses what an item costs, so it takes no risk for a small gain.
    fn trusted_caps(&self, work: &Work) -> Range<u32> {
        if !work.grid_stride {
            return self.caps(work);
        }
        let Known::Code(workload) = &self.known else {
            return ONE_WAVE..ONE_WAVE + 1;
        };
        let instructions: f32 = workload
            .sections
            .iter()
            .map(|section| section.instructions)
            .sum();
        if !workload.loops_over_grid() || self.cluster.is_some() {
            ONE_WAVE..ONE_WAVE + 1
        } else if !self.kernel.suits_any_grid {
            (if work.rank == 1 { 0 } else { HALF_WAVE })..ONE_WAVE + 1
        } else if workload.has_work_per_block() {
            0..FOUR_WAVES + 1
        } else {
            let is_light =
                instructions <= LIGHT_ITEM && !workload.accesses().any(|access| access.advances);
            (if work.rank == 1 { 0 } else { HALF_WAVE })..NO_CAP + u32::from(is_light)
        }
    }

    /// Whether a size is among the few that the model compares. The others are seldom better by more than it can tell.
    pub(super) fn is_usual(&self, size: &BlockSize, work: &Work) -> bool {
        let is_largest = self
            .sizes
            .last()
            .is_some_and(|largest| largest.threads == size.threads);
        size.threads.is_power_of_two()
            || self.keys.partial.is_given()
            || matches!(self.blocks, Blocks::Exactly(_))
            || match work.mapping.per {
                Unit::Block => {
                    is_largest
                        || (size.threads / 3).is_power_of_two() && size.threads.is_multiple_of(3)
                }
                _ => {
                    work.rank == 1
                        && (matches!(size.threads, 384 | 768) || size.threads == self.best.threads)
                }
            }
    }

    /// Whether a larger block gives a better result, and so comes before a faster one.
    #[inline]
    pub(super) fn prefers_largest(&self, work: &Work) -> bool {
        self.kernel.sums_in_16_bits
            && work.mapping.per == Unit::Block
            && matches!(self.blocks, Blocks::UpTo { .. })
    }

    /// What ranks a size before its cycles do; the least is the best.
    pub(super) fn shortfall(&self, size: &BlockSize, work: &Work) -> u32 {
        match self.prefers_largest(work) {
            true => MAX_THREADS.saturating_sub(size.threads),
            false => 0,
        }
    }

    /// Whether a size risks nothing that only the code could justify. Where that is unknown, a line that fills the GPU
    /// gets the driver's block, or a small one of the same occupancy if nothing hints at work for each block.
    fn is_cautious(&self, size: &BlockSize, work: &Work) -> bool {
        let best = &self.best;
        let fills = u64::from(best.resident) * u64::from(best.threads);
        let is_long_line = (work.rank, work.mapping.per) == (1, Unit::Thread)
            && work.extent.is_some_and(|[threads, ..]| threads >= fills);
        if self.kernel.workload.is_some() || !is_long_line || self.keys.partial.is_given() {
            return true;
        }
        let shares =
            best.smem > 0 || self.kernel.resources.static_smem > 0 || self.cluster.is_some();
        let is_small =
            size.threads == SMALL_BLOCK && size.threads_per_sm() >= best.threads_per_sm();
        size.threads == best.threads || is_small && !shares && !work.grid_stride
    }

    /// Gives `visit` each grid of `block` under `caps` that keeps all limits. No grid that loops has more than `most` blocks.
    pub(super) fn rank_grids(
        &self,
        model: &Model,
        work: &Work,
        (size, block): (&BlockSize, Dim3),
        (caps, most): (Range<u32>, u64),
        mut visit: impl FnMut(Ranked),
    ) {
        let (covering, cycles) = model.of_block(size, block);
        let last = caps.end - 1;
        for cap in caps {
            let blocks = self.tuned_cap(cap, size, work).min(most);
            // All caps that leave the grid covering give one plan, and the last suits larger extents too.
            if (cap == last || blocks < covering)
                && let Ok(plan) = self.cover(work, size, block, blocks)
            {
                visit(Ranked {
                    plan,
                    cap,
                    cycles: cycles(plan.grid.count()),
                });
            }
        }
    }

    /// The model's choice for a bucket. `None` if no block suits its largest work.
    #[cold]
    pub(super) fn rank(&self, bucket: &Bucket) -> Option<Choice> {
        let work = &bucket.work;
        let (model, caps) = (self.model(bucket), self.trusted_caps(work));
        let reason = self
            .kernel
            .workload
            .as_ref()
            .filter(|_| !self.prefers_largest(work))
            .and_then(|it| Reason::of_body(it, &model.long.sizes));
        // A block that is not too wide comes first, and then the fastest.
        let mut best: Option<((bool, u32, f64), Choice)> = None;
        for (index, size) in self
            .sizes
            .iter()
            .enumerate()
            .filter(|(_, size)| self.is_usual(size, work) && self.is_cautious(size, work))
        {
            for block in self.arrangements(work, size, false) {
                let is_too_wide = is_too_wide(block, work);
                let caps = (caps.clone(), self.most_untuned(size));
                self.rank_grids(&model, work, (size, block), caps, |ranked| {
                    let score = (is_too_wide, self.shortfall(size, work), ranked.cycles);
                    if best.is_none_or(|(least, _)| score < least) {
                        best = Some((
                            score,
                            Choice {
                                block,
                                size: index,
                                cap: ranked.cap,
                                reason,
                            },
                        ));
                    }
                });
            }
        }
        best.map(|(_, choice)| choice)
    }

    /// Why the model chose this grid. It is asked of each call, since a bucket may hold calls on both sides of a line.
    #[inline]
    pub(super) fn reason(&self, work: &Work, size: &BlockSize, grid: Dim3) -> Reason {
        let threads = || {
            let units = work
                .extent
                .map_or(u64::MAX, |it| product(div_each(it, work.mapping.items)));
            units.saturating_mul(if work.mapping.per == Unit::Warp {
                WARP.into()
            } else {
                1
            })
        };
        match work.mapping.per {
            _ if self.prefers_largest(work) => Reason::HalfSums,
            _ if self.kernel.workload.is_none() => Reason::Occupancy,
            Unit::Block if grid.count() > size.resident.into() => Reason::ManyRows,
            Unit::Block => Reason::FewRows,
            _ if grid.count() >= size.resident.into()
                || threads() >= u64::from(self.best.resident) * u64::from(self.best.threads) =>
            {
                Reason::Streaming
            }
            _ => Reason::Spread,
        }
    }
}

/// Whether half of a block of several warps would have no items, in work of several dimensions. The model takes idle
/// warps for nearly free, but they keep others from being resident.
fn is_too_wide(block: Dim3, work: &Work) -> bool {
    let (Some(extent), Unit::Thread, 2..) = (work.extent, work.mapping.per, work.rank) else {
        return false;
    };
    let mut sides = block.axes().into_iter().zip(extent);
    block.count() > WARP.into() && sides.any(|(side, items)| side >= 2 * items)
}
