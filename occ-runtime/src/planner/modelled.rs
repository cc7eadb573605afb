//! The occupancy model in place of a device and its driver.

use super::{
    device::Device,
    kernel::Compiled,
    occupancy::{Limits, Profile},
    size::OccupancyQueries,
    smem::SmemRule,
};
use crate::base::{Dim3, Error, MAX_THREADS, Result};

impl Device {
    pub(crate) fn modelled(profile: &Profile, limits: &Limits) -> Self {
        Self {
            name: profile.name.to_string(),
            arch: profile.arch,
            sm_count: profile.sm_count,
            threads_per_sm: limits.max_threads_per_sm,
            // These are the same on every architecture that the model knows.
            max_block: Dim3::new(MAX_THREADS, MAX_THREADS, 64),
            max_grid: Dim3::new(i32::MAX as u32, 65_535, 65_535),
            default_smem: 48 << 10,
            max_smem: limits.max_smem_per_block,
            cooperative: true,
            l2_bytes: Self::L2_BYTES_PER_SM * f64::from(profile.sm_count),
            dram_bytes_per_cycle: Self::DRAM_BYTES_PER_SM_CYCLE * f64::from(profile.sm_count),
        }
    }
}

/// The model's answers about one kernel.
pub(crate) struct Modelled<'a> {
    pub limits: Limits,
    pub kernel: &'a Compiled,
}

impl OccupancyQueries for Modelled<'_> {
    fn allow_smem(&self, _: usize) -> Result<()> {
        // The model always counts with the limit raised.
        Ok(())
    }

    fn best_block(&self, limit: u32, smem: &SmemRule) -> Result<u32> {
        let best = self
            .limits
            .best_block(&self.kernel.resources, Some(limit), |threads| {
                smem.get(threads)
            });
        Ok(best.map_or(0, |(threads, _)| threads))
    }

    fn active_blocks(&self, threads: u32, smem: usize) -> Result<u32> {
        Ok(self
            .limits
            .occupancy(&self.kernel.resources, threads, smem)
            .blocks_per_sm)
    }

    fn active_clusters(&self, _: Dim3, _: usize, cluster: Dim3) -> Result<u32> {
        let reason = "how many fit depends on the individual chip, so only a real GPU can plan it"
            .to_owned();
        Err(Error::Cluster {
            kernel: self.kernel.name.clone(),
            cluster,
            reason,
        })
    }
}
