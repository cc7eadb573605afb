//! The occupancy queries.

use crate::abi::{Error, Handle, LaunchConfig, Out, Result, require, volume};
use crate::call::call_back;
use crate::occupancy;
use crate::world::{World, world};

pub(crate) type SmemCallback = Option<extern "C" fn(i32) -> usize>;

fn positive(value: i32) -> Result<u32> {
    u32::try_from(value)
        .ok()
        .filter(|&n| n > 0)
        .ok_or(Error::InvalidValue)
}

pub(crate) fn best_block(
    grid: Out<u32>,
    block: Out<u32>,
    function: Handle,
    callback: SmemCallback,
    smem: usize,
    limit: i32,
) -> Result {
    let limit = if limit == 0 {
        u32::MAX
    } else {
        positive(limit)?
    };
    // The callback may call the driver, so it runs without the lock.
    let (footprint, limit, sms) = {
        let mut world = world();
        let sms = world.contexts[&world.current()?.address].sm_count();
        let function = world.current_function(function)?;
        (function.footprint, limit.min(function.max_threads()), sms)
    };
    // With a callback, the driver ignores the fixed size.
    let smem = |threads| callback.map_or(smem, |callback| call_back(|| callback(threads as i32)));
    let (threads, blocks_per_sm) = footprint.best_block(limit, smem);
    grid.set(blocks_per_sm * sms)?;
    block.set(threads)
}

pub(crate) fn active_blocks(out: Out<u32>, function: Handle, threads: i32, smem: usize) -> Result {
    let footprint = world().current_function(function)?.footprint;
    out.set(footprint.active_blocks(positive(threads)?, smem))
}

pub(crate) fn available_smem(
    out: Out<usize>,
    function: Handle,
    blocks: i32,
    threads: i32,
) -> Result {
    let footprint = world().current_function(function)?.footprint;
    let bytes = footprint.available_smem(positive(blocks)?, positive(threads)?);
    out.set(bytes.ok_or(Error::InvalidValue)?)
}

pub(crate) fn active_clusters(
    out: Out<u32>,
    function: Handle,
    config: Option<&LaunchConfig>,
) -> Result {
    let config = config.ok_or(Error::InvalidValue)?;
    let mut world = world();
    let asked = config.attributes()?.cluster;
    match world
        .current_function(function)?
        .cluster_size(asked, config.grid)?
    {
        Some(size) => out.set(resident_clusters(&mut world, function, config, size)?),
        None => out.set(0),
    }
}

pub(crate) fn largest_cluster(
    out: Out<u32>,
    handle: Handle,
    config: Option<&LaunchConfig>,
) -> Result {
    let config = config.ok_or(Error::InvalidValue)?;
    let mut world = world();
    let function = world.current_function(handle)?;
    if let Some(compiled) = function.entry.cluster {
        return out.set(volume(compiled) as u32);
    }
    let mut size = function.largest_allowed_cluster()?;
    while size > 0 && resident_clusters(&mut world, handle, config, size)? == 0 {
        size -= 1;
    }
    out.set(size)
}

fn resident_clusters(
    world: &mut World,
    function: Handle,
    config: &LaunchConfig,
    size: u32,
) -> Result<u32> {
    let threads = volume(config.block);
    require((1..=1024).contains(&threads), Error::InvalidValue)?;
    let function = world.current_function(function)?;
    let blocks_per_sm = function
        .footprint
        .active_blocks(threads as u32, config.smem as usize);
    let context = function.owner.address;
    Ok(occupancy::active_clusters(
        &world.contexts[&context].groups,
        blocks_per_sm,
        size,
    ))
}
