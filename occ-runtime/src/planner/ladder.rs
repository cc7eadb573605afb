//! What each allowed block size costs: the data that the memo keeps.

use std::sync::Arc;

use super::{
    Blocks, Compiled, Device, Keys, SmemRule, WARP, choose::Shortlists, limits::refuse_block,
};
use crate::{Dim3, Error, Result, plan::Footprint};

/// Answers occupancy questions about one kernel: the driver, or the model when there is no GPU.
pub(crate) trait Oracle {
    /// Makes launches with this much dynamic shared memory possible. Later answers depend on it.
    fn allow_smem(&self, bytes: usize) -> Result<()>;
    /// The block of highest occupancy, or 0.
    fn best_block(&self, limit: u32, smem: &SmemRule) -> Result<u32>;
    fn active_blocks(&self, threads: u32, smem: usize) -> Result<u32>;
    fn active_clusters(&self, block: Dim3, smem: usize, cluster: Dim3) -> Result<u32>;
}

/// One block size that can be launched.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rung {
    pub threads: u32,
    pub smem: u32,
    pub blocks_per_sm: u32,
    /// Blocks on the whole device, in whole clusters. Never 0.
    pub resident: u32,
    pub occupancy: f32,
}

impl Rung {
    #[inline]
    pub fn threads_per_sm(&self) -> u32 {
        self.threads * self.blocks_per_sm
    }
}

#[derive(Debug)]
pub(crate) struct Ladder {
    pub device: Arc<Device>,
    pub kernel: Compiled,
    pub footprint: Footprint,
    pub keys: Keys,
    pub blocks: Blocks,
    pub cluster: Option<Dim3>,
    /// The driver's choice.
    pub best: Rung,
    /// Ascending, and never empty.
    pub rungs: Vec<Rung>,
    pub shortlists: Shortlists,
    /// Allowed sizes that need more shared memory than there is, and how much.
    pub oversized: Vec<(u32, usize)>,
}

impl Ladder {
    pub fn build(
        device: Arc<Device>,
        kernel: Compiled,
        keys: Keys,
        smem: &SmemRule,
        oracle: &dyn Oracle,
    ) -> Result<Self> {
        let blocks = Blocks::allowed(&device, &kernel, &keys)?;
        let cluster = kernel.cluster_for(&device, keys.cluster)?;
        let limit = kernel.smem_limit(&device);
        let (fitting, oversized): (Vec<_>, Vec<_>) = blocks
            .sizes()
            .map(|threads| (threads, smem.get(threads)))
            .partition(|&(_, bytes)| bytes <= limit);
        let Some(most) = fitting.iter().map(|&(_, bytes)| bytes).max() else {
            let least = oversized
                .iter()
                .map(|&(_, bytes)| bytes)
                .min()
                .unwrap_or(usize::MAX);
            return Err(kernel.too_much_smem(&device, least));
        };
        oracle.allow_smem(most)?;

        let attribute = kernel.cluster_attribute(cluster);
        let mut rungs = Vec::with_capacity(fitting.len());
        for &(threads, bytes) in &fitting {
            let blocks_per_sm = oracle.active_blocks(threads, bytes)?;
            let resident = match attribute {
                Some(cluster) if blocks_per_sm > 0 => {
                    oracle.active_clusters(shape(blocks, threads), bytes, cluster)?
                        * cluster.count() as u32
                }
                _ => blocks_per_sm * device.sm_count,
            };
            if resident > 0 {
                let occupancy = (blocks_per_sm * threads.next_multiple_of(WARP)) as f32
                    / device.threads_per_sm as f32;
                rungs.push(Rung {
                    threads,
                    smem: bytes as u32,
                    blocks_per_sm,
                    resident,
                    occupancy,
                });
            }
        }

        // The driver knows neither `pow2_block` nor clusters, so its block may be no rung. Then its rule is applied
        // to those that are: most threads, and of equals the largest block.
        let drivers = match blocks {
            Blocks::UpTo { limit, .. } => oracle.best_block(limit, smem)?,
            Blocks::Exactly(_) => 0,
        };
        let best = rungs.iter().find(|rung| rung.threads == drivers);
        let Some(&best) = best.or_else(|| rungs.iter().max_by_key(|rung| rung.threads_per_sm()))
        else {
            return Err(match attribute {
                Some(cluster) => Error::ClusterDoesNotFit {
                    kernel: Some(kernel.name),
                    size: cluster.count() as u32,
                    device: device.name.clone(),
                },
                None => does_not_fit(&device, &kernel, shape(blocks, fitting[0].0)),
            });
        };
        let footprint = Footprint::of(&kernel.resources);
        Ok(Self {
            device,
            kernel,
            footprint,
            keys,
            blocks,
            cluster,
            best,
            shortlists: Shortlists::new(&rungs, &best),
            rungs,
            oversized,
        })
    }

    pub(super) fn rung(&self, threads: u64) -> Option<&Rung> {
        self.rungs
            .iter()
            .find(|rung| u64::from(rung.threads) == threads)
    }

    /// Why a size that the keys allow is no rung.
    #[cold]
    pub(super) fn missing_rung(&self, block: Dim3) -> Error {
        match self
            .oversized
            .iter()
            .find(|&&(threads, _)| u64::from(threads) == block.count())
        {
            Some(&(_, bytes)) => self.kernel.too_much_smem(&self.device, bytes),
            None => does_not_fit(&self.device, &self.kernel, block),
        }
    }
}

fn shape(blocks: Blocks, threads: u32) -> Dim3 {
    match blocks {
        Blocks::Exactly(block) => block,
        Blocks::UpTo { .. } => Dim3::linear(threads),
    }
}

fn does_not_fit(device: &Device, kernel: &Compiled, block: Dim3) -> Error {
    let reason = format!(
        "{} has no room for one at {} registers per thread",
        device.name, kernel.resources.registers
    );
    refuse_block(kernel, block, reason)
}
