//! Which arrangements of a block's threads a call allows.

use super::{
    limits::{Blocks, check_block, check_choice, refuse_block},
    size::BlockSize,
    table::Planner,
    work::{Unit, Work},
};
use crate::base::{AXIS_NAMES, Dim3, MAX_THREADS, Result, WARP};

/// The most threads on `z`, on every CUDA device.
pub(super) const MAX_DEPTH: u32 = 64;

impl Planner {
    /// The size of a block, if it is one that the planner could have chosen itself.
    pub(crate) fn admit(&self, work: &Work, block: Dim3) -> Result<&BlockSize> {
        let refuse = |reason: String| Err(refuse_block(&self.kernel, block, reason));
        check_block(&self.device, &self.kernel, block)?;
        let pow2 = match self.blocks {
            Blocks::Exactly(needed) if needed != block => {
                return refuse(format!("its binding needs exactly {needed}"));
            }
            Blocks::Exactly(_) => return self.exact(work, block),
            Blocks::UpTo { pow2, .. } => pow2,
        };
        if !block.count().is_multiple_of(WARP.into()) {
            return refuse(format!(
                "unless the `block` key gives every axis, a block is whole warps of {WARP} threads"
            ));
        }
        check_choice(&self.kernel, block, self.keys.max_block, pow2)?;
        self.check_warps(work, block)?;
        let pins = self.pins(work);
        let differs =
            |&axis: &usize| pins[axis].is_some_and(|pin| block.axes()[axis] != pin.into());
        if let Some(axis) = (0..3).find(differs) {
            let (name, rank) = (AXIS_NAMES[axis], work.block_rank());
            return refuse(match self.keys.partial.axis(axis) {
                Some(_) => format!("its binding needs {}", self.keys.partial),
                None if axis >= rank => format!("its threads are laid out in {rank} dimension(s)"),
                None => format!("it never reads `threadIdx.{name}`"),
            });
        }
        self.size(block.count())
            .ok_or_else(|| self.missing_size(block))
    }

    /// The only size, if this call allows the block that the kernel requires.
    #[inline]
    pub(super) fn exact(&self, work: &Work, block: Dim3) -> Result<&BlockSize> {
        if let Some(max_block) = work.max_block.filter(|_| !self.kernel.steps_by_block) {
            let max_block = max_block.clamp(WARP.into(), MAX_THREADS.into()) as u32;
            check_choice(&self.kernel, block, max_block, false)?;
        }
        self.check_warps(work, block)?;
        Ok(&self.best)
    }

    #[inline]
    fn check_warps(&self, work: &Work, block: Dim3) -> Result<()> {
        if work.has_whole_warps(block) {
            return Ok(());
        }
        let reason = format!("`items_per_warp` needs whole warps of {WARP} threads along x");
        Err(refuse_block(&self.kernel, block, reason))
    }

    /// The axes on which the kernel takes its block index for the item's, so that more threads would leave items undone.
    /// Where that is every axis of the extent, the kernel has an assumed block of one thread instead.
    pub(super) fn flat_axes(&self, work: &Work) -> [bool; 3] {
        let flat = self.kernel.flat;
        let applies = work.extent.is_some()
            && work.mapping.per != Unit::Block
            && flat[..work.rank].contains(&false);
        if applies { flat } else { [false; 3] }
    }

    /// The threads on each axis that is not the planner's to choose.
    fn pins(&self, work: &Work) -> [Option<u32>; 3] {
        if let Blocks::Exactly(block) = self.blocks {
            return block.to_array().map(Some);
        }
        let flat = self.flat_axes(work);
        // Threads on an axis that the extent lacks would repeat each other's work. Where threads have no items of their
        // own, a `_` says that the kernel reads the axis.
        let has_own_items = work.extent.is_some() && work.mapping.per == Unit::Thread;
        let rank = if self.keys.partial.is_given() && !has_own_items {
            3
        } else {
            work.block_rank()
        };
        [0, 1, 2].map(|axis| {
            self.keys
                .partial
                .axis(axis)
                .or((axis >= rank || flat[axis]).then_some(1))
        })
    }

    /// The allowed blocks of one size in which all chosen axes but the first are powers of two, or else any number.
    pub(super) fn arrangements(
        &self,
        work: &Work,
        size: &BlockSize,
        any: bool,
    ) -> impl Iterator<Item = Dim3> + use<> {
        let (pins, work) = (self.pins(work), *work);
        let pinned = pins
            .iter()
            .flatten()
            .fold(1u32, |product, &pin| product.saturating_mul(pin));
        let free = size
            .threads
            .is_multiple_of(pinned)
            .then_some(size.threads / pinned);
        let first = pins.iter().position(Option::is_none);
        // The factors of `left` that an axis may take, when the first chosen axis takes what remains.
        let factors = move |axis: usize, left: u32| {
            let most = if pins[axis].is_none() && first != Some(axis) {
                left
            } else {
                1
            };
            std::iter::successors(Some(1), move |&factor| {
                Some(if any { factor + 1 } else { factor * 2 })
            })
            .take_while(move |&factor| factor <= most)
            .filter(move |&factor| left.is_multiple_of(factor))
        };
        let splits = free.into_iter().flat_map(move |free| {
            factors(2, free)
                .flat_map(move |z| factors(1, free / z).map(move |y| (free / z / y, [1, y, z])))
        });
        splits.filter_map(move |(rest, chosen)| {
            let side = |axis: usize| {
                pins[axis].unwrap_or(if first == Some(axis) {
                    rest
                } else {
                    chosen[axis]
                })
            };
            let block = Dim3::new(side(0), side(1), side(2));
            ((first.is_some() || rest == 1) && block.z <= MAX_DEPTH && work.has_whole_warps(block))
                .then_some(block)
        })
    }

    /// [`Self::arrangements`] of every size.
    pub(super) fn allowed_blocks(
        &self,
        work: &Work,
        any: bool,
    ) -> impl Iterator<Item = (&BlockSize, Dim3)> {
        let work = *work;
        self.sizes.iter().flat_map(move |size| {
            self.arrangements(&work, size, any)
                .map(move |block| (size, block))
        })
    }
}
