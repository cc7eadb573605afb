//! Dynamic shared memory as plain data.

use super::limits::Blocks;
use crate::base::{MAX_THREADS, WARP};

/// Bytes of dynamic shared memory for a block size.
#[derive(Clone, Debug)]
pub(crate) enum SmemRule {
    Fixed(usize),
    Table(Box<SmemTable>),
}

impl SmemRule {
    pub fn get(&self, threads: u32) -> usize {
        match self {
            Self::Fixed(bytes) => *bytes,
            Self::Table(table) => table.get(threads),
        }
    }
}

/// A function's answers, one for each count of warps. Sizes that were not asked fit no device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SmemTable(pub(crate) [usize; (MAX_THREADS / WARP) as usize]);

impl SmemTable {
    pub(crate) const EMPTY: Self = Self([usize::MAX; _]);

    /// Asks `bytes` about the allowed sizes only, since it may be undefined for others.
    #[inline]
    pub(crate) fn of(blocks: Blocks, bytes: impl Fn(u32) -> usize) -> Self {
        let mut table = Self::EMPTY;
        blocks
            .sizes()
            .for_each(|threads| table.set(threads, bytes(threads)));
        table
    }

    #[inline]
    fn slot(threads: u32) -> usize {
        (threads.wrapping_sub(1) / WARP) as usize
    }

    #[inline]
    pub(crate) fn set(&mut self, threads: u32, bytes: usize) {
        self.0[Self::slot(threads)] = bytes;
    }

    /// Whether `bytes` gives these answers again.
    #[inline]
    pub(crate) fn agrees(&self, blocks: Blocks, bytes: impl Fn(u32) -> usize) -> bool {
        match blocks {
            // Without early exit, so that the compiler can vectorize it.
            Blocks::UpTo { limit, pow2: false } => {
                let answers = self.0.iter().zip(1..limit / WARP + 1);
                answers.fold(0, |differs, (&known, warps)| {
                    differs | (known ^ bytes(warps * WARP))
                }) == 0
            }
            _ => blocks
                .sizes()
                .all(|threads| self.get(threads) == bytes(threads)),
        }
    }

    #[inline]
    pub(crate) fn get(&self, threads: u32) -> usize {
        self.0
            .get(Self::slot(threads))
            .copied()
            .unwrap_or(usize::MAX)
    }
}
