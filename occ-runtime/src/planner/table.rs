//! What each allowed block size costs: the data that the memo keeps.

use std::sync::Arc;

use occ_image::workload::{MAX_ARGUMENTS, Workload};

use super::{
    arguments::Arguments,
    assumed::Assumed,
    bucket::Bucket,
    choices::Choices,
    device::Device,
    kernel::Compiled,
    limits::{BlockKeys, Blocks, refuse_block},
    plan::Footprint,
    size::{BlockSize, OccupancyQueries},
    smem::SmemRule,
    work::Work,
};
use crate::base::{Dim3, Error, Result, WARP};

/// What the cost model goes by.
#[derive(Debug)]
pub(super) enum Known {
    Code(Arc<Workload>),
    Nothing(Box<Assumed>),
}

/// Plans the calls of one kernel with one set of keys.
#[derive(Debug)]
pub(crate) struct Planner {
    pub device: Arc<Device>,
    pub kernel: Compiled,
    pub footprint: Footprint,
    pub keys: BlockKeys,
    pub blocks: Blocks,
    pub cluster: Option<Dim3>,
    /// The driver's choice.
    pub best: BlockSize,
    /// Ascending, and never empty.
    pub sizes: Vec<BlockSize>,
    pub(super) known: Known,
    pub(super) choices: Choices,
    /// The positions of the parameters that the workload depends on, and then `u32::MAX`.
    pub positions: [u32; MAX_ARGUMENTS],
    /// Allowed sizes that need more shared memory than there is, and how much.
    pub oversized: Vec<(u32, usize)>,
}

impl Planner {
    pub fn new(
        device: Arc<Device>,
        kernel: Compiled,
        keys: BlockKeys,
        smem: &SmemRule,
        queries: &dyn OccupancyQueries,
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
        queries.allow_smem(most)?;

        let attribute = kernel.cluster_attribute(cluster);
        let mut sizes = Vec::with_capacity(fitting.len());
        for &(threads, bytes) in &fitting {
            let blocks_per_sm = queries.active_blocks(threads, bytes)?;
            let resident = match attribute {
                Some(cluster) if blocks_per_sm > 0 => {
                    queries.active_clusters(shape(blocks, threads), bytes, cluster)?
                        * cluster.count() as u32
                }
                _ => blocks_per_sm * device.sm_count,
            };
            if resident > 0 {
                let occupancy = (blocks_per_sm * threads.next_multiple_of(WARP)) as f32
                    / device.threads_per_sm as f32;
                sizes.push(BlockSize {
                    threads,
                    smem: bytes as u32,
                    blocks_per_sm,
                    resident,
                    occupancy,
                });
            }
        }

        // The driver knows neither `pow2_block` nor clusters, so its block may be no allowed size. Then its rule is applied
        // to those that are: most threads, and of equals the largest block.
        let drivers = match blocks {
            Blocks::UpTo { limit, .. } => queries.best_block(limit, smem)?,
            Blocks::Exactly(_) => 0,
        };
        let best = sizes.iter().find(|size| size.threads == drivers);
        let Some(&best) = best.or_else(|| sizes.iter().max_by_key(|size| size.threads_per_sm()))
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
        let arguments = kernel
            .workload
            .as_ref()
            .map_or(&[][..], |it| it.unknowns.arguments());
        Ok(Self {
            known: match &kernel.workload {
                Some(workload) => Known::Code(Arc::clone(workload)),
                None => Known::Nothing(Box::new(Assumed::new(
                    sizes[0].threads,
                    kernel.resources.static_smem + sizes[0].smem as usize,
                ))),
            },
            positions: std::array::from_fn(|at| arguments.get(at).map_or(u32::MAX, |&it| it)),
            device,
            kernel,
            footprint,
            keys,
            blocks,
            cluster,
            best,
            choices: Choices::default(),
            sizes,
            oversized,
        })
    }

    /// The arguments that its workload depends on, of a call's `integers` by position.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn arguments(&self, integers: &[i32]) -> Arguments {
        Arguments::pick(&self.positions, integers)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn bucket_of(&self, work: &Work) -> Bucket {
        Bucket::of(work, self.device.sm_count, self.kernel.workload.as_deref())
    }

    pub(super) fn size(&self, threads: u64) -> Option<&BlockSize> {
        self.sizes
            .iter()
            .find(|size| u64::from(size.threads) == threads)
    }

    /// The error when no arrangement of any size is allowed.
    #[cold]
    pub(super) fn no_block(&self) -> Error {
        let most = self.sizes.last().map_or(0, |largest| largest.threads);
        let reason = format!(
            "has no block of the form {} that is whole warps and that its other keys allow, up to {most} threads",
            self.keys.partial
        );
        Error::Unsupported {
            kernel: self.kernel.name.clone(),
            reason,
        }
    }

    /// Why a size that the keys allow is missing.
    #[cold]
    pub(super) fn missing_size(&self, block: Dim3) -> Error {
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
