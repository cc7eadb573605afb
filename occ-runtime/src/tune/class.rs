//! Size classes: which calls share a measurement.

use std::sync::{
    OnceLock,
    atomic::{AtomicU32, AtomicU64},
};

use super::{Verdict, hash};
use crate::{
    binding::Binding,
    planner::{Blocks, Items, Ladder, Rung, Work},
};

/// A call's own numbers, each rounded up to a power of two and kept as its exponent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Class {
    extent: [u8; 3],
    items: [u8; 3],
    max_grid: u8,
    /// 0 for a persistent kernel.
    rank: u8,
}

#[inline(always)]
fn exponent(value: u64) -> u8 {
    (u64::BITS - value.saturating_sub(1).leading_zeros()) as u8
}

#[inline(always)]
fn exponents([x, y, z]: [u64; 3]) -> [u8; 3] {
    [exponent(x), exponent(y), exponent(z)]
}

impl Class {
    #[inline(always)]
    pub fn of(work: &Work) -> Self {
        let (Items::PerThread(items) | Items::PerBlock(items)) = work.items;
        let mut extent = exponents(work.extent.unwrap_or([1; 3]));
        let mut rank = work.extent.map_or(0, |_| work.rank as u8);
        // With a block per row, the row's length is as much a part of the size as their number.
        if matches!(work.items, Items::PerBlock(_))
            && rank < 3
            && let Some(row_length) = work.max_block
        {
            extent[usize::from(rank)] = exponent(row_length);
            rank += 1;
        }
        Self {
            extent,
            items: exponents(items),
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
    pub fn keys(self, binding: &Binding, ladder: &Ladder, work: &Work) -> String {
        let mut keys = vec![format!("index={}", binding.index.name())];
        if ladder
            .rungs
            .iter()
            .all(|rung| rung.smem == ladder.best.smem)
        {
            keys.push(format!("smem={}", ladder.best.smem));
        } else {
            let table = ladder
                .rungs
                .iter()
                .flat_map(|rung| [rung.threads, rung.smem])
                .flat_map(u32::to_le_bytes);
            keys.push(format!("smem_fn={:016x}", hash(&table.collect::<Vec<_>>())));
        }
        keys.push(match ladder.blocks {
            Blocks::Exactly(block) => format!("block={block}"),
            Blocks::UpTo { limit, .. } => format!("max_block={limit}"),
        });
        let [x, y, z] = self.items;
        match work.items {
            Items::PerThread(_) if self.items == [0; 3] => {}
            Items::PerThread(_) => keys.push(format!("items_per_thread=2^{x},2^{y},2^{z}")),
            Items::PerBlock(_) => keys.push(format!("items_per_block=2^{x},2^{y},2^{z}")),
        }
        keys.extend((work.max_grid != u64::MAX).then(|| format!("max_grid=2^{}", self.max_grid)));
        keys.extend(ladder.cluster.map(|cluster| format!("cluster={cluster}")));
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

/// A verdict whose block has passed the binding's checks, which hold for the whole class.
pub(super) struct Settled {
    pub verdict: Verdict,
    /// The winner's.
    pub rung: Option<Rung>,
}

/// What one memo entry knows about one class.
pub(super) struct Slot {
    class: Class,
    pub settled: OnceLock<Settled>,
    /// The generation of the tuning file in which nothing was found.
    pub searched: AtomicU64,
    /// Calls that wanted to measure.
    pub attempts: AtomicU32,
    next: OnceLock<Box<Slot>>,
}

/// A memo entry's classes, as lists that only grow, so that reading them takes no lock.
#[derive(Default)]
pub(crate) struct Classes([OnceLock<Box<Slot>>; 32]);

impl Classes {
    #[inline(always)]
    fn list(
        &self,
        Class {
            extent: [x, y, z], ..
        }: Class,
    ) -> &OnceLock<Box<Slot>> {
        &self.0[(usize::from(x) + 7 * usize::from(y) + 13 * usize::from(z)) % self.0.len()]
    }

    #[inline(always)]
    pub(super) fn settled(&self, class: Class) -> Option<&Settled> {
        let mut slot = self.list(class).get()?;
        while slot.class != class {
            slot = slot.next.get()?;
        }
        slot.settled.get()
    }

    /// Adds the class if it is new.
    pub(super) fn slot(&self, class: Class) -> &Slot {
        let mut link = self.list(class);
        loop {
            let slot = link.get_or_init(|| {
                Box::new(Slot {
                    class,
                    settled: OnceLock::new(),
                    searched: AtomicU64::new(0),
                    attempts: AtomicU32::new(0),
                    next: OnceLock::new(),
                })
            });
            if slot.class == class {
                return slot;
            }
            link = &slot.next;
        }
    }
}
