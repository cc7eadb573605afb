//! How many thread-block clusters a context can run at once.
//!
//! A cluster must fit within one group of multiprocessors, and the groups of a chip differ in size, so the answer is
//! not the SM count divided by the cluster size. It even differs between two cards of one model.
//! For a kernel of your own, see [`Kernel::active_clusters`](crate::Kernel::active_clusters).

use std::{collections::BTreeMap, sync::Arc};

use cudarc::driver::CudaContext;

use super::context::Context;
use crate::{
    base::{Dim3, Error, Result, lock},
    planner::{MAX_CLUSTER, OccupancyQueries, check_cluster_size},
};

/// Never launched, only asked about.
const PROBE: &str = "\
.version 7.8
.target sm_90
.address_size 64

.visible .entry occ_cluster_probe()
{
    ret;
}
";
const PROBE_BLOCK: Dim3 = Dim3::linear(256);

/// For each cluster size from 1 to 16, the most clusters that are resident at once with one block on each SM.
///
/// The driver is asked once for each context. Below compute capability 9.0, size 1 gives the SM count, and every other
/// size gives 0.
pub fn occupancy_map(ctx: &Arc<CudaContext>) -> Result<BTreeMap<u32, u32>> {
    with_map(&*Context::enter(ctx)?, BTreeMap::clone)
}

/// The count that [`occupancy_map`] has for one `size`. It is never 0.
///
/// # Errors
/// [`Error::ClusterSize`] if `size` is outside 1 to 16, and [`Error::ClusterDoesNotFit`] if no such cluster fits.
pub fn max_active_clusters(ctx: &Arc<CudaContext>, size: u32) -> Result<u32> {
    check_cluster_size(None, size.into())?;
    let context = Context::enter(ctx)?;
    match with_map(&context, |map| map[&size])? {
        0 => Err(Error::ClusterDoesNotFit {
            kernel: None,
            size,
            device: context.device.name.clone(),
        }),
        clusters => Ok(clusters),
    }
}

fn with_map<R>(context: &Context, read: impl FnOnce(&BTreeMap<u32, u32>) -> R) -> Result<R> {
    let mut cached = lock(&context.cluster_map);
    Ok(read(match &*cached {
        Some(map) => map,
        None => cached.insert(measure(context)?),
    }))
}

fn measure(context: &Context) -> Result<BTreeMap<u32, u32>> {
    let device = &context.device;
    let sizes = 1..=MAX_CLUSTER;
    if !device.is_hopper_or_later() {
        return Ok(sizes
            .map(|size| (size, if size == 1 { device.sm_count } else { 0 }))
            .collect());
    }
    let label = "occ's cluster probe";
    let probe = context
        .module(PROBE.as_bytes(), label)?
        .function("occ_cluster_probe", label)?;
    let smem = probe.compiled.smem_limit(device);
    probe.allow_smem(smem)?;
    sizes
        .map(|size| {
            Ok((
                size,
                probe.active_clusters(PROBE_BLOCK, smem, Dim3::linear(size))?,
            ))
        })
        .collect()
}
