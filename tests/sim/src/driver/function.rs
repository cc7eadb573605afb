//! A loaded entry and its attributes.

use crate::abi::{Dim, Error, Handle, Out, Result, require, volume};
use crate::jit::Entry;
use crate::kernel::KernelSpec;
use crate::occupancy::Footprint;
use crate::profile::attribute::{CLUSTER_LAUNCH, SMEM_PER_BLOCK_OPT_IN};
use crate::world::{Device, Owner, world};

const MAX_DYNAMIC_SMEM: u32 = 8;
const CARVEOUT: u32 = 9;
const NON_PORTABLE_CLUSTERS: u32 = 14;

#[derive(Clone)]
pub(crate) struct Function {
    pub owner: Owner,
    pub entry: Entry,
    pub spec: KernelSpec,
    pub footprint: Footprint,
    /// The entry's name and a NUL.
    c_name: String,
    arch: u32,
    has_clusters: bool,
    highest_dynamic_limit: usize,
    non_portable_clusters: bool,
}

impl Function {
    pub(crate) fn new(mut entry: Entry, owner: Owner, device: &Device) -> Self {
        let spec = device.kernels.get(&entry.name).cloned().unwrap_or_default();
        entry.registers = spec.registers.unwrap_or(entry.registers);
        entry.registers = entry
            .registers
            .min(entry.register_limit.unwrap_or(u32::MAX));
        entry.static_smem = spec.static_smem.unwrap_or(entry.static_smem);
        entry.barriers = spec.barriers.unwrap_or(entry.barriers);
        let profile = &device.profile;
        Self {
            owner,
            spec,
            footprint: Footprint::new(profile, entry.registers, entry.static_smem, entry.barriers),
            c_name: format!("{}\0", entry.name),
            arch: profile.arch(),
            has_clusters: profile.get(CLUSTER_LAUNCH) != 0,
            highest_dynamic_limit: profile.get(SMEM_PER_BLOCK_OPT_IN) as usize - entry.static_smem,
            non_portable_clusters: false,
            entry,
        }
    }

    /// `.maxntid` shows here and `.reqntid` does not.
    pub(crate) fn max_threads(&self) -> u32 {
        self.footprint
            .max_threads()
            .min(self.entry.max_threads.unwrap_or(u32::MAX))
    }

    pub(crate) fn largest_allowed_cluster(&self) -> Result<u32> {
        require(self.has_clusters, Error::NotSupported)?;
        let largest = if self.non_portable_clusters { 16 } else { 8 };
        Ok(self
            .entry
            .max_cluster_blocks
            .map_or(largest, |most| most.min(largest)))
    }

    /// The blocks in a cluster, from a launch's attribute or else from the image. Like the driver's
    /// queries, this lets a non-portable size above 16 pass.
    pub(crate) fn cluster_size(&self, asked: Option<Dim>, grid: Dim) -> Result<Option<u32>> {
        let Some(cluster) = asked.or(self.entry.cluster) else {
            return Ok(None);
        };
        let size = volume(cluster);
        let valid = (size <= self.largest_allowed_cluster()?.into() || self.non_portable_clusters)
            && self
                .entry
                .cluster
                .is_none_or(|compiled| compiled == cluster)
            && (self.entry.blocks_are_clusters
                || grid
                    .iter()
                    .zip(cluster)
                    .all(|(blocks, side)| blocks.checked_rem(side) == Some(0)));
        require(valid, Error::InvalidClusterSize)?;
        u32::try_from(size)
            .map(Some)
            .map_err(|_| Error::InvalidClusterSize)
    }
}

pub(crate) fn attribute(out: Out<i32>, id: u32, function: Handle) -> Result {
    let mut world = world();
    let function = world.current_function(function)?;
    let entry = &function.entry;
    out.set(match id {
        0 => function.max_threads() as i32,
        1 => entry.static_smem as i32,
        // Constant memory, the cache mode and the cluster scheduling policy.
        2 | 7 | 15 => 0,
        3 => entry.local_bytes as i32,
        4 => entry.registers as i32,
        5 => entry.target as i32,
        6 => function.arch as i32,
        MAX_DYNAMIC_SMEM => function.footprint.dynamic_limit as i32,
        CARVEOUT => -1,
        10 => entry.explicit_cluster.into(),
        11..=13 => entry
            .cluster
            .map_or(0, |cluster| cluster[id as usize - 11] as i32),
        NON_PORTABLE_CLUSTERS => function.non_portable_clusters.into(),
        _ => return Err(Error::InvalidValue),
    })
}

pub(crate) fn set_attribute(function: Handle, id: u32, value: i32) -> Result {
    let mut world = world();
    let function = world.current_function(function)?;
    match id {
        MAX_DYNAMIC_SMEM => {
            let bytes = usize::try_from(value).map_err(|_| Error::InvalidValue)?;
            require(bytes <= function.highest_dynamic_limit, Error::InvalidValue)?;
            function.footprint.dynamic_limit = bytes;
        }
        NON_PORTABLE_CLUSTERS if function.has_clusters => {
            function.non_portable_clusters = value != 0
        }
        CARVEOUT | 11..=15 => return Err(Error::NotSupported),
        _ => return Err(Error::InvalidValue),
    }
    Ok(())
}

pub(crate) fn name(out: Out<*const u8>, function: Handle) -> Result {
    out.set(world().function(function)?.c_name.as_ptr())
}

pub(crate) fn param(
    function: Handle,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Result {
    let mut world = world();
    let param = world
        .function(function)?
        .entry
        .params
        .get(index)
        .ok_or(Error::InvalidValue)?;
    size.offer(param.len());
    offset.set(param.start)
}
