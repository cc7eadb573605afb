//! The best shape of each size class, kept so that a warm call need not rank shapes.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::size_class::KEY_BITS;
use crate::base::Dim3;

const SLOT_BITS: u32 = 9;
const PROBES: usize = 8;
const HALF_BITS: u32 = u64::BITS - KEY_BITS;
// Two sides of a block fit in one half.
const _: () = assert!(HALF_BITS >= 20);

/// A shape that suits every call of a class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Choice {
    pub block: Dim3,
    /// Its position in the planner's sizes, of which there are at most 32.
    pub size: usize,
    /// Which of the grid's 16 caps.
    pub cap: u32,
}

/// A table of fixed size that takes no lock. A slot has two words, each with the class's key and half of its choice. A
/// class always has the same choice, so two halves with one key belong together, whoever wrote them and when.
#[derive(Debug)]
pub(super) struct Choices(Box<[[AtomicU64; 2]]>);

impl Default for Choices {
    fn default() -> Self {
        Self(
            (0..(1 << SLOT_BITS) + PROBES)
                .map(|_| Default::default())
                .collect(),
        )
    }
}

impl Choices {
    #[inline]
    fn slots(&self, key: u64) -> &[[AtomicU64; 2]] {
        // 2^64 over the golden ratio spreads neighbouring keys evenly.
        let first = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SLOT_BITS);
        &self.0[first as usize..][..PROBES]
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<Choice> {
        self.slots(key).iter().find_map(|[first, second]| {
            let half =
                |word: &AtomicU64| Some(word.load(Relaxed)).filter(|word| word >> HALF_BITS == key);
            let (first, second) = (half(first)? as u32, half(second)? as u32);
            Some(Choice {
                block: Dim3::new(
                    (first & 1023) + 1,
                    (first >> 10 & 1023) + 1,
                    (second & 63) + 1,
                ),
                size: (second >> 6 & 31) as usize,
                cap: second >> 11 & 15,
            })
        })
    }

    /// Where the class's slots are all taken, it replaces another.
    pub fn insert(&self, key: u64, Choice { block, size, cap }: Choice) {
        let slots = self.slots(key);
        let free = slots.iter().find(|[first, _]| first.load(Relaxed) == 0);
        let halves = [
            (block.x - 1) | (block.y - 1) << 10,
            (block.z - 1) | (size as u32) << 6 | cap << 11,
        ];
        for (word, half) in free
            .unwrap_or(&slots[key as usize % PROBES])
            .iter()
            .zip(halves)
        {
            word.store(key << HALF_BITS | u64::from(half), Relaxed);
        }
    }
}
