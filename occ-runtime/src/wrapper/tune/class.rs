//! Size classes: which calls share a measurement.

use crate::{
    binding::Binding,
    planner::{Blocks, Planner, Unit, Work},
};

/// A call's own numbers, each rounded up to a power of two and kept as its exponent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Class {
    extent: [u8; 3],
    items: [u8; 3],
    max_grid: u8,
    /// 0 for a persistent kernel.
    rank: u8,
}

#[inline]
fn exponent(value: u64) -> u8 {
    (u64::BITS - value.saturating_sub(1).leading_zeros()) as u8
}

#[inline]
fn exponents([x, y, z]: [u64; 3]) -> [u8; 3] {
    [exponent(x), exponent(y), exponent(z)]
}

impl Class {
    #[inline]
    pub fn of(work: &Work) -> Self {
        let mut extent = exponents(work.extent.unwrap_or([1; 3]));
        let mut rank = work.extent.map_or(0, |_| work.rank as u8);
        // With a block per row, the row's length is as much a part of the size as their number.
        if rank < 3
            && let Some(row_length) = work.mapping.row_length
        {
            extent[usize::from(rank)] = exponent(row_length);
            rank += 1;
        }
        Self {
            extent,
            items: exponents(work.mapping.items),
            max_grid: exponent(work.max_grid),
            rank,
        }
    }

    /// The `size` of the file format.
    pub fn size(self) -> String {
        let axes: Vec<_> = self.extent[..self.rank.into()]
            .iter()
            .map(|exponent| format!("2^{exponent}"))
            .collect();
        if axes.is_empty() {
            "persistent".to_owned()
        } else {
            axes.join(" x ")
        }
    }

    /// The `keys` of the file format: all that decides which shapes are allowed, and what they cost.
    pub fn keys(self, binding: &Binding, planner: &Planner, work: &Work) -> String {
        let mut keys = vec![format!("index={}", binding.index.name())];
        if planner
            .sizes
            .iter()
            .all(|size| size.smem == planner.best.smem)
        {
            keys.push(format!("smem={}", planner.best.smem));
        } else {
            let table = planner
                .sizes
                .iter()
                .flat_map(|size| [size.threads, size.smem])
                .flat_map(u32::to_le_bytes);
            keys.push(format!("smem_fn={:016x}", hash(&table.collect::<Vec<_>>())));
        }
        keys.push(match planner.blocks {
            Blocks::Exactly(block) => format!("block={block}"),
            Blocks::UpTo { limit, .. } => format!("max_block={limit}"),
        });
        let partial = planner.keys.partial;
        keys.extend(
            partial
                .is_given()
                .then(|| format!("block={partial}").replace(' ', "")),
        );
        let [x, y, z] = self.items;
        match work.mapping.per {
            Unit::Thread if self.items == [0; 3] => {}
            Unit::Thread => keys.push(format!("items_per_thread=2^{x},2^{y},2^{z}")),
            Unit::Warp => keys.push(format!("items_per_warp=2^{x}")),
            Unit::Block => keys.push(format!("items_per_block=2^{x},2^{y},2^{z}")),
        }
        keys.extend((work.max_grid != u64::MAX).then(|| format!("max_grid=2^{}", self.max_grid)));
        keys.extend(planner.cluster.map(|cluster| format!("cluster={cluster}")));
        let flags = [
            ("pow2_block", binding.pow2_block),
            ("grid_stride", binding.grid_stride),
            ("cooperative", binding.cooperative),
        ];
        keys.extend(
            flags
                .into_iter()
                .filter(|&(_, set)| set)
                .map(|(flag, _)| flag.to_owned()),
        );
        keys.join(" ")
    }
}

/// Part of the file format.
pub(super) fn hash(bytes: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(bytes)
}
