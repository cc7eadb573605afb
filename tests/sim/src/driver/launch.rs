//! Checking and running a kernel launch.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::function::Function;
use super::graph::Work;
use crate::abi::{Attributes, Dim, Error, Handle, KernelParams, LaunchConfig, Result, require};
use crate::kernel::Running;
use crate::log::{Launch, Op};
use crate::occupancy::active_clusters;
use crate::profile::Profile;
use crate::profile::attribute::*;
use crate::world::{World, world};

/// # Safety
/// `params` points at one pointer for each parameter of the entry, each to that parameter's bytes.
pub(crate) unsafe fn configured(
    config: Option<&LaunchConfig>,
    function: Handle,
    params: *const *const u8,
) -> Result {
    let config = config.ok_or(Error::InvalidValue)?;
    let launch = describe(
        function,
        config.grid,
        config.block,
        config.smem,
        config.stream,
        config.attributes()?,
    );
    // SAFETY: the caller's promise.
    unsafe { submit(launch, params) }
}

/// # Safety
/// As [`configured`].
pub(crate) unsafe fn plain(
    function: Handle,
    grid: Dim,
    block: Dim,
    smem: u32,
    stream: Handle,
    params: *const *const u8,
    cooperative: bool,
) -> Result {
    let attributes = Attributes {
        cooperative,
        ..Attributes::default()
    };
    // SAFETY: the caller's promise.
    unsafe {
        submit(
            describe(function, grid, block, smem, stream, attributes),
            params,
        )
    }
}

/// A launch that still lacks its entry and arguments.
fn describe(
    function: Handle,
    grid: Dim,
    block: Dim,
    smem: u32,
    stream: Handle,
    attributes: Attributes,
) -> Launch {
    let Attributes {
        cluster,
        cooperative,
        dependent,
    } = attributes;
    Launch {
        entry: String::new(),
        function,
        stream,
        grid,
        block,
        smem: smem as usize,
        cluster,
        cooperative,
        dependent,
        args: Vec::new(),
    }
}

/// The launch of a graph's node, which is checked once it has its attributes.
///
/// # Safety
/// As [`configured`].
pub(crate) unsafe fn of_node(world: &mut World, kernel: Option<&KernelParams>) -> Result<Launch> {
    let &KernelParams {
        function,
        grid,
        block,
        smem,
        params,
    } = kernel.ok_or(Error::InvalidValue)?;
    let launch = describe(function, grid, block, smem, 0, Attributes::default());
    // SAFETY: the caller's promise.
    unsafe { complete(world, launch, params) }
}

/// # Safety
/// As [`configured`].
unsafe fn submit(launch: Launch, params: *const *const u8) -> Result {
    let mut world = world();
    // SAFETY: the caller's promise.
    let launch = unsafe { complete(&mut world, launch, params) }?;
    check(&mut world, &launch)?;
    world.enqueue(launch.stream, Work::Launch(launch))
}

pub(crate) fn check(world: &mut World, launch: &Launch) -> Result {
    let owner = world.current()?;
    let function = &world.function(launch.function)?.clone();
    let profile = &world.devices[owner.device].profile;
    check_block(launch, function, profile)?;
    check_grid(
        launch,
        function,
        profile,
        &world.contexts[&owner.address].groups,
    )
}

/// Adds the entry and the arguments.
///
/// # Safety
/// As [`configured`].
unsafe fn complete(
    world: &mut World,
    mut launch: Launch,
    params: *const *const u8,
) -> Result<Launch> {
    let function = world.current_function(launch.function)?;
    if let (true, Some(cluster)) = (function.entry.blocks_are_clusters, function.entry.cluster) {
        // The log has the blocks that run.
        launch.grid = std::array::from_fn(|axis| launch.grid[axis] * cluster[axis]);
    }
    let entry = &function.entry;
    require(
        !params.is_null() || entry.params.is_empty(),
        Error::InvalidValue,
    )?;
    launch.entry = entry.name.clone();
    for (index, param) in entry.params.iter().enumerate() {
        let mut bytes = vec![0; param.len()];
        // SAFETY: the caller's promise. A struct's padding comes along, as it does in the driver.
        unsafe {
            bytes
                .as_mut_ptr()
                .copy_from_nonoverlapping(*params.add(index), param.len())
        };
        launch.args.push(bytes);
    }
    Ok(launch)
}

fn within(dim: Dim, limits: [u32; 3], profile: &Profile) -> bool {
    dim.iter()
        .zip(limits)
        .all(|(side, limit)| (1..=profile.get(limit)).contains(side))
}

fn check_block(launch: &Launch, function: &Function, profile: &Profile) -> Result {
    let entry = &function.entry;
    let valid = within(launch.block, MAX_BLOCK_DIM, profile)
        && launch.threads() <= profile.get(MAX_THREADS_PER_BLOCK).into()
        && entry
            .max_threads
            .is_none_or(|most| launch.threads() <= most.into())
        && entry
            .required_block
            .is_none_or(|block| block == launch.block)
        && launch.smem <= function.footprint.dynamic_limit;
    require(valid, Error::InvalidValue)?;
    require(
        launch.threads() <= function.footprint.max_threads().into(),
        Error::LaunchOutOfResources,
    )
}

fn check_grid(launch: &Launch, function: &Function, profile: &Profile, groups: &[u32]) -> Result {
    require(
        within(launch.grid, MAX_GRID_DIM, profile),
        Error::InvalidValue,
    )?;
    let blocks_per_sm = function
        .footprint
        .active_blocks(launch.threads() as u32, launch.smem);
    let resident = match function.cluster_size(launch.cluster, launch.grid)? {
        Some(size) => {
            let clusters = active_clusters(groups, blocks_per_sm, size);
            let fits = size <= function.largest_allowed_cluster()? && clusters > 0;
            require(fits, Error::InvalidClusterSize)?;
            clusters * size
        }
        None => {
            require(!function.entry.explicit_cluster, Error::InvalidClusterSize)?;
            blocks_per_sm * groups.iter().sum::<u32>()
        }
    };
    if launch.cooperative {
        require(profile.get(COOPERATIVE_LAUNCH) != 0, Error::NotSupported)?;
        require(
            launch.blocks() <= resident.into(),
            Error::CooperativeLaunchTooLarge,
        )?;
    }
    Ok(())
}

impl World {
    /// Runs a checked launch. A graph may hold one whose module has been unloaded since.
    pub(crate) fn run_kernel(&mut self, launch: Launch) -> Result {
        let function = self.function(launch.function)?;
        let (device, spec) = (function.owner.device, function.spec.clone());
        if let Some(effect) = &spec.effect {
            let mut running = Running {
                launch: &launch,
                memory: &mut self.memory,
            };
            catch_unwind(AssertUnwindSafe(|| effect(&mut running)))
                .map_err(|_| Error::IllegalAddress)?;
        }
        let device = &mut self.devices[device];
        device.clock += spec.duration_of(&launch);
        device.log.push(Op::Launch(launch));
        Ok(())
    }
}
