//! The block sizes that each rule picks from.

use super::size::BlockSize;
use crate::base::WARP;

/// Four warps, one for each of an SM's schedulers. Other sizes load them unevenly.
const STEP: u32 = 4 * WARP;
/// Below this, the cost of starting and ending blocks outweighs spreading the work further.
pub(super) const SMALL_BLOCK: u32 = 256;
/// A block this small is not given more bytes of shared memory per thread than this, unless the driver's block has too.
/// A kernel usually fills and flushes its shared memory, which is then a cost of each block rather than of each item.
const SMEM_PER_THREAD: u64 = 16;

/// A call scans a handful of sizes rather than all.
#[derive(Debug)]
pub(crate) struct Shortlists {
    /// Smaller than the driver's block, ascending.
    pub smaller: Vec<BlockSize>,
    /// Likewise, giving up little occupancy.
    pub efficient: Vec<BlockSize>,
    /// From the largest block down, each with more blocks resident than the one before.
    pub roomier: Vec<BlockSize>,
}

impl Shortlists {
    pub(super) fn new(sizes: &[BlockSize], best: &BlockSize) -> Self {
        let steps = sizes.iter().copied().filter(|size| {
            (SMALL_BLOCK..best.threads).contains(&size.threads) && size.threads.is_multiple_of(STEP)
        });
        let smem_per_thread = |size: &BlockSize| u64::from(size.smem / size.threads);
        let most_smem = (2 * smem_per_thread(best)).max(SMEM_PER_THREAD);
        let mut roomier: Vec<BlockSize> = Vec::new();
        for size in sizes.iter().rev() {
            if roomier
                .last()
                .is_none_or(|larger| size.resident > larger.resident)
            {
                roomier.push(*size);
            }
        }
        Self {
            smaller: steps
                .clone()
                .filter(|size| smem_per_thread(size) < most_smem)
                .collect(),
            efficient: steps
                .filter(|size| size.threads_per_sm() * 8 >= best.threads_per_sm() * 7)
                .collect(),
            roomier,
        }
    }
}
