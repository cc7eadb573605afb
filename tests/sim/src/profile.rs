//! The models of GPU that the simulator can be.

use std::collections::HashMap;

/// The `CUdevice_attribute`s that the simulator itself reads, or that differ between models.
pub(crate) mod attribute {
    pub const MAX_THREADS_PER_BLOCK: u32 = 1;
    pub const MAX_BLOCK_DIM: [u32; 3] = [2, 3, 4];
    pub const MAX_GRID_DIM: [u32; 3] = [5, 6, 7];
    pub const SMEM_PER_BLOCK: u32 = 8;
    pub const SM_COUNT: u32 = 16;
    pub const THREADS_PER_SM: u32 = 39;
    pub const MAJOR: u32 = 75;
    pub const MINOR: u32 = 76;
    pub const SMEM_PER_SM: u32 = 81;
    pub const REGISTERS_PER_SM: u32 = 82;
    pub const COOPERATIVE_LAUNCH: u32 = 95;
    pub const SMEM_PER_BLOCK_OPT_IN: u32 = 97;
    pub const BLOCKS_PER_SM: u32 = 106;
    pub const RESERVED_SMEM: u32 = 111;
    pub const MEMORY_POOLS: u32 = 115;
    pub const CLUSTER_LAUNCH: u32 = 120;
}
use attribute::*;

/// A model of GPU. Only the H200 is recorded; the others change its attributes to the figures of
/// their compute capability.
#[derive(Clone, Debug)]
pub struct Profile {
    pub(crate) name: &'static str,
    attributes: HashMap<u32, u32>,
    /// The sizes of the groups of SMs that a cluster cannot span.
    pub(crate) groups: Vec<u32>,
}

impl Profile {
    /// The recorded H200: sm_90, 132 SMs.
    pub fn h200() -> Self {
        let rows = include_str!("../../data/h200/device-attributes.csv")
            .lines()
            .skip(1);
        let attributes = rows.map(|row| {
            let fields: Vec<_> = row.split(',').collect();
            let number = |n: usize| fields[n].parse().expect("attributes are numbers");
            (number(0), number(2))
        });
        Self {
            name: "NVIDIA H200",
            attributes: attributes.collect(),
            // Fitted: this layout gives every recorded count of clusters.
            groups: vec![18, 18, 16, 16, 16, 16, 16, 8, 2, 2, 2, 2],
        }
    }

    /// Another sm_90, with 114 SMs in a made-up layout.
    pub fn h100_pcie() -> Self {
        Self::h200().renamed("NVIDIA H100 PCIe", vec![18, 16, 16, 16, 16, 16, 16])
    }

    /// sm_75, 40 SMs.
    pub fn t4() -> Self {
        Self::older("Tesla T4", 75, 40, 1024, 16, 64)
    }

    /// sm_80, 108 SMs.
    pub fn a100() -> Self {
        Self::older("NVIDIA A100-SXM4-80GB", 80, 108, 2048, 32, 164)
    }

    /// sm_86, 82 SMs.
    pub fn rtx3090() -> Self {
        Self::older("NVIDIA GeForce RTX 3090", 86, 82, 1536, 16, 100)
    }

    /// sm_89, 58 SMs.
    pub fn l4() -> Self {
        Self::older("NVIDIA L4", 89, 58, 1536, 24, 100)
    }

    /// The profile whose constructor is called `name`.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "h200" => Self::h200(),
            "h100_pcie" => Self::h100_pcie(),
            "t4" => Self::t4(),
            "a100" => Self::a100(),
            "rtx3090" => Self::rtx3090(),
            "l4" => Self::l4(),
            _ => return None,
        })
    }

    /// The same GPU with no stream-ordered allocator.
    #[must_use]
    pub fn without_memory_pools(self) -> Self {
        self.with(MEMORY_POOLS, 0)
    }

    /// The same GPU with no cooperative launches.
    #[must_use]
    pub fn without_cooperative_launch(self) -> Self {
        self.with(COOPERATIVE_LAUNCH, 0)
    }

    fn older(
        name: &'static str,
        arch: u32,
        sms: u32,
        threads: u32,
        blocks: u32,
        smem_kib: u32,
    ) -> Self {
        let reserved = if arch >= 80 { 1024 } else { 0 };
        Self::h200()
            .renamed(name, vec![sms])
            .with(MAJOR, arch / 10)
            .with(MINOR, arch % 10)
            .with(THREADS_PER_SM, threads)
            .with(BLOCKS_PER_SM, blocks)
            .with(SMEM_PER_SM, smem_kib * 1024)
            .with(SMEM_PER_BLOCK_OPT_IN, smem_kib * 1024 - reserved)
            .with(RESERVED_SMEM, reserved)
            .with(CLUSTER_LAUNCH, 0)
    }

    fn renamed(self, name: &'static str, groups: Vec<u32>) -> Self {
        let sms = groups.iter().sum();
        Self {
            name,
            groups,
            ..self
        }
        .with(SM_COUNT, sms)
    }

    fn with(mut self, attribute: u32, value: u32) -> Self {
        self.attributes.insert(attribute, value);
        self
    }

    /// Attributes that were not recorded read as zero.
    pub(crate) fn get(&self, attribute: u32) -> u32 {
        self.attributes.get(&attribute).copied().unwrap_or(0)
    }

    /// The compute capability: 86 for sm_86.
    pub(crate) fn arch(&self) -> u32 {
        self.get(MAJOR) * 10 + self.get(MINOR)
    }
}
