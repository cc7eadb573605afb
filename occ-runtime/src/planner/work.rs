//! What one call asks of the planner.

use super::arguments::Arguments;
use crate::base::{Dim3, WARP};

/// The type in which a kernel computes its indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexType {
    /// `int`.
    I32,
    /// `unsigned`.
    U32,
    /// `size_t`.
    U64,
}

impl IndexType {
    #[inline]
    pub(crate) fn max(self) -> u64 {
        match self {
            Self::I32 => i32::MAX as u64,
            Self::U32 => u32::MAX.into(),
            Self::U64 => u64::MAX,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::U64 => "u64",
        }
    }
}

/// How items are dealt out to threads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mapping {
    /// The items that one unit handles on each axis. None is 0 unless the extent is empty.
    pub items: [u64; 3],
    pub per: Unit,
    /// The elements of one item, where a block's threads share them.
    pub row_length: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Thread,
    /// Warps lie along `x`. In one dimension, all of a block's count.
    Warp,
    Block,
}

impl Mapping {
    pub const THREAD_PER_ITEM: Self = Self {
        items: [1; 3],
        per: Unit::Thread,
        row_length: None,
    };
}

/// What may differ between calls that share a planner.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    /// `None` for a persistent kernel.
    pub extent: Option<[u64; 3]>,
    /// How many axes the extent was written with; the kernel ignores the others.
    pub rank: usize,
    pub mapping: Mapping,
    pub grid_stride: bool,
    pub cooperative: bool,
    pub batch_invariant: bool,
    pub index: IndexType,
    /// At least 1 unless the extent is empty; `u64::MAX` without the key.
    pub max_grid: u64,
    /// At least 1; `u32::MAX` without the option.
    pub max_sms: u32,
    /// `max_block` as it was evaluated, before rounding to warps.
    pub max_block: Option<u64>,
    /// Known once the kernel is.
    pub arguments: Arguments,
}

impl Work {
    /// Whether the two are equal. The derived comparison would not be inlined into wrappers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is(&self, other: &Self) -> bool {
        let Self {
            extent,
            rank,
            mapping:
                Mapping {
                    items,
                    per,
                    row_length,
                },
            grid_stride,
            cooperative,
            batch_invariant,
            index,
            max_grid,
            max_sms,
            max_block,
            ref arguments,
        } = *other;
        let same = |a: [u64; 3], b: [u64; 3]| a[0] == b[0] && a[1] == b[1] && a[2] == b[2];
        let mapping = &self.mapping;
        self.extent.is_some() == extent.is_some()
            && self.extent.zip(extent).is_none_or(|(a, b)| same(a, b))
            && same(mapping.items, items)
            && (mapping.per, mapping.row_length, self.rank, self.index)
                == (per, row_length, rank, index)
            && (self.grid_stride, self.cooperative, self.batch_invariant)
                == (grid_stride, cooperative, batch_invariant)
            && (self.max_grid, self.max_sms, self.max_block) == (max_grid, max_sms, max_block)
            && self.arguments.is(arguments)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.extent
            .is_some_and(|[x, y, z]| x == 0 || y == 0 || z == 0)
    }

    /// The items that `block` handles on each axis, saturating.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn items_per_block(&self, block: Dim3) -> [u64; 3] {
        let units = match (self.mapping.per, block.axes()) {
            (Unit::Thread, threads) => threads,
            (Unit::Warp, _) if self.rank == 1 => [block.count() / u64::from(WARP), 1, 1],
            (Unit::Warp, [x, y, z]) => [x / u64::from(WARP), y, z],
            (Unit::Block, _) => return self.mapping.items,
        };
        std::array::from_fn(|axis| units[axis].saturating_mul(self.mapping.items[axis]))
    }

    /// Whether `block` has whole warps where `items_per_warp` counts them.
    #[inline]
    pub(super) fn has_whole_warps(&self, block: Dim3) -> bool {
        let threads = if self.rank == 1 {
            block.count()
        } else {
            block.x.into()
        };
        self.mapping.per != Unit::Warp || threads.is_multiple_of(WARP.into())
    }

    /// The same kind of work at a middling size, with nothing that limits its grid, and no arguments that could tell its size.
    pub(super) fn typical(&self, sms: u32) -> Self {
        let units = match (self.mapping.per, self.rank) {
            (Unit::Block, _) => [4 * u64::from(sms), 1, 1],
            (Unit::Warp, 1) => [1 << 15, 1, 1],
            (_, 1) => [1 << 20, 1, 1],
            (_, 2) => [1 << 10, 1 << 10, 1],
            _ => [1 << 7; 3],
        };
        let items = self.mapping.items.map(|items| items.clamp(1, 1 << 32));
        Self {
            extent: self
                .extent
                .map(|_| std::array::from_fn(|axis| units[axis] * items[axis])),
            mapping: Mapping {
                items,
                ..self.mapping
            },
            cooperative: self.cooperative && (self.grid_stride || self.extent.is_none()),
            max_grid: u64::MAX,
            max_sms: u32::MAX,
            arguments: Arguments::NONE,
            ..*self
        }
    }

    /// How many axes a chosen block may use.
    pub(crate) fn block_rank(&self) -> usize {
        match (self.extent, self.mapping.per) {
            (Some(_), Unit::Thread | Unit::Warp) => self.rank,
            _ => 1,
        }
    }
}
