//! Which parts of a pool's memory are free. It is arithmetic alone, so the same calls always give the same addresses.

/// As the driver aligns its allocations.
const ALIGN: u64 = 256;

/// How much memory a [`Pool`](crate::Pool) has, in bytes. Each buffer counts as a multiple of 256.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolUsage {
    /// The bytes of the buffers that exist.
    pub live: usize,
    /// The bytes that the pool has from the driver: those of its buffers, and those that it keeps for later ones.
    pub reserved: usize,
    /// The most that was live at once, since the pool was made or trimmed.
    pub peak_live: usize,
    /// The same for `reserved`.
    pub peak_reserved: usize,
}

/// A range of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Block {
    // First, so that the least block that is large enough is the best fit.
    pub bytes: u64,
    pub address: u64,
}

/// The lists are sorted vectors. A pool has few free blocks, and for those a tree is several times slower.
#[derive(Debug, Default)]
pub(super) struct Blocks {
    /// The driver's allocations, by address.
    segments: Vec<Block>,
    /// The free blocks, likewise. Neighbours in one segment are always merged.
    free: Vec<Block>,
    by_size: Vec<Block>,
    usage: PoolUsage,
}

/// The size of the block for `bytes`, which is at most `isize::MAX`.
pub(super) fn block_size(bytes: usize) -> u64 {
    (bytes as u64).next_multiple_of(ALIGN)
}

/// The size of a new segment for a block. It is up to a sixteenth larger, so that a buffer that grows fits for a while.
pub(super) fn segment_size(block: u64) -> u64 {
    block.next_multiple_of(((1 << block.ilog2()) / 16).max(ALIGN))
}

/// Where the block at `address` is, or would be.
fn position(by_address: &[Block], address: u64) -> usize {
    by_address.partition_point(|block| block.address < address)
}

fn starting_at(by_address: &[Block], address: u64) -> Option<Block> {
    let next = by_address.get(position(by_address, address));
    next.copied().filter(|block| block.address == address)
}

impl Blocks {
    pub fn usage(&self) -> PoolUsage {
        self.usage
    }

    /// The start of the smallest free block that has room.
    pub fn take(&mut self, bytes: u64) -> Option<Block> {
        let smaller = self.by_size.partition_point(|block| block.bytes < bytes);
        let found = *self.by_size.get(smaller)?;
        self.remove_free(found);
        Some(self.take_from(found, bytes))
    }

    /// Adds a segment, and takes its first `bytes`.
    pub fn add(&mut self, segment: Block, bytes: u64) -> Block {
        let at = position(&self.segments, segment.address);
        self.segments.insert(at, segment);
        self.usage.reserved += segment.bytes as usize;
        self.usage.peak_reserved = self.usage.peak_reserved.max(self.usage.reserved);
        self.take_from(segment, bytes)
    }

    fn take_from(&mut self, whole: Block, bytes: u64) -> Block {
        if whole.bytes > bytes {
            self.insert_free(Block {
                bytes: whole.bytes - bytes,
                address: whole.address + bytes,
            });
        }
        self.usage.live += bytes as usize;
        self.usage.peak_live = self.usage.peak_live.max(self.usage.live);
        Block { bytes, ..whole }
    }

    pub fn give_back(&mut self, mut block: Block) {
        self.usage.live -= block.bytes as usize;
        let at = position(&self.free, block.address);
        let touch = |first: &Block, second: &Block| {
            first.address + first.bytes == second.address
                && starting_at(&self.segments, second.address).is_none()
        };
        let before = self.free[..at]
            .last()
            .copied()
            .filter(|it| touch(it, &block));
        let after = self.free.get(at).copied().filter(|it| touch(&block, it));
        for neighbour in [before, after].into_iter().flatten() {
            self.remove_free(neighbour);
            block.address = block.address.min(neighbour.address);
            block.bytes += neighbour.bytes;
        }
        self.insert_free(block);
    }

    /// Whether another `bytes` would make the pool over an eighth larger than its buffers have ever been at once.
    pub fn would_bloat(&self, bytes: u64) -> bool {
        let needed = self.usage.peak_live.max(self.usage.live + bytes as usize);
        self.usage.reserved + bytes as usize > needed.saturating_add(needed / 8)
    }

    /// Gives up the segments that hold no buffer.
    pub fn remove_unused(&mut self) -> Vec<Block> {
        let is_segment =
            |block: &&Block| starting_at(&self.segments, block.address) == Some(**block);
        let unused = Vec::from_iter(self.by_size.iter().filter(is_segment).copied());
        for &segment in &unused {
            self.remove_free(segment);
            self.segments
                .remove(position(&self.segments, segment.address));
            self.usage.reserved -= segment.bytes as usize;
        }
        unused
    }

    pub fn forget_peaks(&mut self) {
        (self.usage.peak_live, self.usage.peak_reserved) = (self.usage.live, self.usage.reserved);
    }

    fn insert_free(&mut self, block: Block) {
        self.free.insert(position(&self.free, block.address), block);
        let at = self.by_size.partition_point(|other| *other < block);
        self.by_size.insert(at, block);
    }

    fn remove_free(&mut self, block: Block) {
        self.free.remove(position(&self.free, block.address));
        let at = self.by_size.partition_point(|other| *other < block);
        self.by_size.remove(at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pool on a driver whose allocations touch each other.
    #[derive(Default)]
    struct Model {
        blocks: Blocks,
        end: u64,
    }

    impl Model {
        fn allocate(&mut self, bytes: usize) -> Block {
            let bytes = block_size(bytes);
            self.blocks.take(bytes).unwrap_or_else(|| {
                let segment = Block {
                    bytes: segment_size(bytes),
                    address: self.end,
                };
                if self.blocks.would_bloat(segment.bytes) {
                    self.blocks.remove_unused();
                }
                self.end += segment.bytes;
                self.blocks.add(segment, bytes)
            })
        }
    }

    #[test]
    fn random_buffers_never_overlap_and_all_memory_comes_back() {
        for seed in 0..40 {
            let (mut rng, mut pool) = (fastrand::Rng::with_seed(seed), Model::default());
            let (most, mut live) = (rng.usize(2..40), Vec::<Block>::new());
            for _ in 0..5000 {
                if live.len() == most || !live.is_empty() && rng.u8(..3) == 0 {
                    pool.blocks
                        .give_back(live.swap_remove(rng.usize(..live.len())));
                }
                let scale = 1 << rng.u32(10..24);
                let new = pool.allocate(rng.usize(1..scale));
                let apart = |old: &Block| {
                    old.address + old.bytes <= new.address || new.address + new.bytes <= old.address
                };
                assert!(live.iter().all(apart), "seed {seed}");
                live.push(new);
            }
            live.into_iter()
                .for_each(|block| pool.blocks.give_back(block));
            let usage = pool.blocks.usage();
            assert!(
                usage.peak_reserved <= 2 * usage.peak_live,
                "seed {seed}: {usage:?}"
            );
            pool.blocks.remove_unused();
            assert_eq!(
                (pool.blocks.usage().live, pool.blocks.usage().reserved),
                (0, 0)
            );
        }
    }

    #[test]
    fn a_chain_whose_sizes_change_wastes_less_than_half() {
        let (mut rng, mut pool) = (fastrand::Rng::with_seed(1), Model::default());
        for run in 0..2000 {
            let len = if run < 1000 {
                4096 + 100 * run
            } else {
                rng.usize(4096..200_000)
            };
            let mut x = pool.allocate(len);
            for step in 0..20 {
                let out = pool.allocate(len * [1, 4, 1, 2][step % 4]);
                pool.blocks.give_back(std::mem::replace(&mut x, out));
            }
            pool.blocks.give_back(x);
        }
        let usage = pool.blocks.usage();
        assert!(2 * usage.peak_reserved <= 3 * usage.peak_live, "{usage:?}");
    }

    #[test]
    fn a_sequence_soon_gets_the_same_addresses_every_time() {
        for seed in 0..40 {
            let mut pool = Model::default();
            let mut run = || {
                let (mut rng, mut live, mut all) =
                    (fastrand::Rng::with_seed(seed), Vec::new(), Vec::new());
                for _ in 0..300 {
                    let scale = 1 << rng.u32(10..24);
                    live.push(pool.allocate(rng.usize(1..scale)));
                    all.extend(live.last().copied());
                    while live.len() > rng.usize(1..12) {
                        pool.blocks.give_back(live.remove(rng.usize(..live.len())));
                    }
                }
                live.into_iter()
                    .for_each(|block| pool.blocks.give_back(block));
                all
            };
            let runs = [(); 8].map(|()| run());
            assert!(runs[6] == runs[7], "seed {seed}");
        }
    }
}
