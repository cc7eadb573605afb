//! Occupancy arithmetic. It shares no code with occ's own model, so that each checks the other.

use crate::profile::Profile;
use crate::profile::attribute::*;

const WARP: u32 = 32;

/// What decides the occupancy of one function on one device.
#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    threads_per_sm: u32,
    blocks_per_sm: u32,
    /// The warps for which an SM has registers.
    warps_by_registers: u32,
    smem_per_sm: usize,
    smem_unit: usize,
    /// The kernel's static shared memory and the driver's reserve.
    fixed_smem: usize,
    /// The function's `MAX_DYNAMIC_SHARED_SIZE_BYTES`.
    pub dynamic_limit: usize,
}

impl Footprint {
    pub(crate) fn new(
        profile: &Profile,
        registers: u32,
        static_smem: usize,
        barriers: u32,
    ) -> Self {
        // Each quarter of an SM has its own registers, and hands them to warps in units of 256.
        let per_warp = (registers.max(1) * WARP).next_multiple_of(256);
        let mut blocks_per_sm = profile.get(BLOCKS_PER_SM);
        if profile.arch() >= 90 && barriers > 0 {
            blocks_per_sm = blocks_per_sm.min(2 * blocks_per_sm / barriers);
        }
        Self {
            threads_per_sm: profile.get(THREADS_PER_SM),
            blocks_per_sm,
            warps_by_registers: profile.get(REGISTERS_PER_SM) / 4 / per_warp * 4,
            smem_per_sm: profile.get(SMEM_PER_SM) as usize,
            smem_unit: if profile.arch() >= 80 { 128 } else { 256 },
            fixed_smem: static_smem + profile.get(RESERVED_SMEM) as usize,
            dynamic_limit: (profile.get(SMEM_PER_BLOCK) as usize).saturating_sub(static_smem),
        }
    }

    /// The largest block for which there are registers.
    pub(crate) fn max_threads(&self) -> u32 {
        (self.warps_by_registers * WARP).min(1024)
    }

    /// Blocks that one SM holds at once. Like the driver, this ignores `.maxntid` and `.reqntid`.
    pub(crate) fn active_blocks(&self, threads: u32, dynamic_smem: usize) -> u32 {
        if threads > self.max_threads() || dynamic_smem > self.dynamic_limit {
            return 0;
        }
        let warps = self.warps_by_registers.min(self.threads_per_sm / WARP);
        let smem = (self.fixed_smem + dynamic_smem).next_multiple_of(self.smem_unit);
        let by_smem = self
            .smem_per_sm
            .checked_div(smem)
            .map_or(u32::MAX, |blocks| blocks as u32);
        (warps / threads.div_ceil(WARP))
            .min(by_smem)
            .min(self.blocks_per_sm)
    }

    /// The largest block that keeps the most threads resident, and its blocks per SM; zeros if
    /// nothing fits. It tries `limit`, then every whole number of warps below it.
    pub(crate) fn best_block(&self, limit: u32, smem: impl Fn(u32) -> usize) -> (u32, u32) {
        let mut best = (0, 0);
        for warps in (1..=limit.div_ceil(WARP)).rev() {
            let threads = limit.min(warps * WARP);
            let blocks = self.active_blocks(threads, smem(threads));
            if threads * blocks > best.0 * best.1 {
                best = (threads, blocks);
            }
            if best.0 * best.1 == self.threads_per_sm {
                break;
            }
        }
        best
    }

    /// The most dynamic shared memory with which an SM still holds `blocks` blocks.
    pub(crate) fn available_smem(&self, blocks: u32, threads: u32) -> Option<usize> {
        (self.active_blocks(threads, 0) >= blocks).then(|| {
            let share = self.smem_per_sm / blocks as usize / self.smem_unit * self.smem_unit;
            (share - self.fixed_smem).min(self.dynamic_limit)
        })
    }
}

/// Clusters of `size` blocks that are resident at once. A cluster needs `size` SMs of one group,
/// and an SM holds at most eight blocks of a clustered launch.
pub(crate) fn active_clusters(groups: &[u32], blocks_per_sm: u32, size: u32) -> u32 {
    let large_enough = groups.iter().filter(|&&sms| sms >= size);
    large_enough
        .map(|sms| sms * blocks_per_sm.min(8) / size)
        .sum()
}
