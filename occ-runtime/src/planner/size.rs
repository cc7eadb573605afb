//! What one block size costs, and who is asked.

use super::smem::SmemRule;
use crate::base::{Dim3, Result};

/// Answers occupancy questions about one kernel: the driver, or the model when there is no GPU.
pub(crate) trait OccupancyQueries {
    /// Makes launches with this much dynamic shared memory possible. Later answers depend on it.
    fn allow_smem(&self, bytes: usize) -> Result<()>;
    /// The block of highest occupancy, or 0.
    fn best_block(&self, limit: u32, smem: &SmemRule) -> Result<u32>;
    fn active_blocks(&self, threads: u32, smem: usize) -> Result<u32>;
    fn active_clusters(&self, block: Dim3, smem: usize, cluster: Dim3) -> Result<u32>;
}

/// One block size that can be launched.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockSize {
    pub threads: u32,
    pub smem: u32,
    pub blocks_per_sm: u32,
    /// Blocks on the whole device, in whole clusters. Never 0.
    pub resident: u32,
    pub occupancy: f32,
}

impl BlockSize {
    #[inline]
    pub fn threads_per_sm(&self) -> u32 {
        self.threads * self.blocks_per_sm
    }
}
