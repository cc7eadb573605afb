//! The device that a launch is planned for.

use super::occupancy::Arch;
use crate::base::Dim3;

/// The limits of one context's share of a GPU.
#[derive(Clone, Debug)]
pub(crate) struct Device {
    pub name: String,
    pub arch: Arch,
    pub sm_count: u32,
    pub threads_per_sm: u32,
    pub max_block: Dim3,
    pub max_grid: Dim3,
    /// Shared memory per block, static and dynamic, before and after a kernel's limit is raised.
    pub default_smem: usize,
    pub max_smem: usize,
    pub cooperative: bool,
    pub l2_bytes: f64,
    /// What its memory delivers in one cycle of an SM.
    pub dram_bytes_per_cycle: f64,
}

impl Device {
    /// A data-centre GPU's figures for each SM, which stand in where a device's own are unknown.
    pub const L2_BYTES_PER_SM: f64 = 384.0 * 1024.0;
    pub const DRAM_BYTES_PER_SM_CYCLE: f64 = 12.8;

    /// Whether it has clusters and dependent launches, which came together.
    pub fn is_hopper_or_later(&self) -> bool {
        self.arch.major() >= 9
    }
}
