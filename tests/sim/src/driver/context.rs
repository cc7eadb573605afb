//! Contexts. A new one takes the address of a destroyed one, as on the real driver; its id is new.

use crate::abi::{Error, Handle, Out, Result, SmResource, require};
use crate::world::{CURRENT, World, world};

pub(crate) struct Context {
    pub device: usize,
    id: u64,
    /// The groups of SMs that it owns: the device's, unless it is a green context.
    pub groups: Vec<u32>,
    references: u32,
}

impl Context {
    pub(crate) fn sm_count(&self) -> u32 {
        self.groups.iter().sum()
    }
}

/// Each device has its own addresses, so that reuse does not depend on other tests.
fn primary_address(device: usize) -> Handle {
    (device + 1) << 24
}

impl World {
    pub(crate) fn create_context(&mut self, device: usize, groups: Vec<u32>) -> Handle {
        let mut address = primary_address(device) + 16;
        while self.contexts.contains_key(&address) {
            address += 16;
        }
        self.insert_context(address, device, groups);
        address
    }

    fn insert_context(&mut self, address: Handle, device: usize, groups: Vec<u32>) {
        let id = self.fresh_handle() as u64;
        self.contexts.insert(
            address,
            Context {
                device,
                id,
                groups,
                references: 1,
            },
        );
    }

    fn remove_context(&mut self, address: Handle) {
        self.contexts.remove(&address);
        self.modules
            .retain(|_, module| module.owner.address != address);
        self.streams
            .retain(|_, stream| stream.owner.address != address);
        self.events
            .retain(|_, event| event.owner.address != address);
        self.graphs
            .retain(|_, graph| graph.owner.address != address);
        self.memory.release_context(address);
    }

    fn context_or_current(&self, address: Handle) -> Result<&Context> {
        let address = if address == 0 {
            self.current()?.address
        } else {
            address
        };
        self.contexts.get(&address).ok_or(Error::ContextIsDestroyed)
    }
}

pub(crate) fn retain_primary(out: Out<Handle>, device: i32) -> Result {
    let mut world = world();
    let device = world.ordinal(device)?;
    let address = primary_address(device);
    if let Some(context) = world.contexts.get_mut(&address) {
        context.references += 1;
    } else {
        let groups = world.devices[device].profile.groups.clone();
        world.insert_context(address, device, groups);
    }
    out.set(address)
}

pub(crate) fn release_primary(device: i32) -> Result {
    let mut world = world();
    let address = primary_address(world.ordinal(device)?);
    let context = world
        .contexts
        .get_mut(&address)
        .ok_or(Error::InvalidContext)?;
    context.references -= 1;
    if context.references == 0 {
        world.remove_context(address);
    }
    Ok(())
}

/// Those who retained the context keep its address, but everything in it is gone.
pub(crate) fn reset_primary(device: i32) -> Result {
    let mut world = world();
    let address = primary_address(world.ordinal(device)?);
    if let Some(old) = world.contexts.remove(&address) {
        world.remove_context(address);
        let id = world.fresh_handle() as u64;
        world.contexts.insert(address, Context { id, ..old });
    }
    Ok(())
}

pub(crate) fn create(out: Out<Handle>, device: i32) -> Result {
    let mut world = world();
    let device = world.ordinal(device)?;
    let groups = world.devices[device].profile.groups.clone();
    let address = world.create_context(device, groups);
    CURRENT.set(address);
    out.set(address)
}

pub(crate) fn destroy(address: Handle) -> Result {
    let mut world = world();
    let context = world.contexts.get(&address).ok_or(Error::InvalidContext)?;
    require(
        address != primary_address(context.device),
        Error::InvalidContext,
    )?;
    world.remove_context(address);
    if CURRENT.get() == address {
        CURRENT.set(0);
    }
    Ok(())
}

pub(crate) fn get_current(out: Out<Handle>) -> Result {
    out.set(CURRENT.get())
}

pub(crate) fn set_current(address: Handle) -> Result {
    require(
        address == 0 || world().contexts.contains_key(&address),
        Error::InvalidContext,
    )?;
    CURRENT.set(address);
    Ok(())
}

pub(crate) fn id(address: Handle, out: Out<u64>) -> Result {
    out.set(world().context_or_current(address)?.id)
}

pub(crate) fn device(out: Out<i32>) -> Result {
    out.set(world().current()?.device as i32)
}

pub(crate) fn resource(address: Handle, out: Out<SmResource>, kind: u32) -> Result {
    require(kind == SmResource::KIND, Error::InvalidValue)?;
    out.set(SmResource::new(
        world().context_or_current(address)?.sm_count(),
    ))
}

pub(crate) fn synchronize() -> Result {
    let mut world = world();
    let current = world.current()?;
    world.break_captures(|owner, _| owner == current)?;
    super::stream::run_callbacks(world, current.device);
    Ok(())
}
