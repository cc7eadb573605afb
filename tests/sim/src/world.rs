//! The state of the simulated machine.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::abi::{Error, Handle, Result};
use crate::call::Ledger;
use crate::driver::context::Context;
use crate::driver::event::Event;
use crate::driver::graph::Graph;
use crate::driver::memory::Memory;
use crate::driver::module::Module;
use crate::driver::stream::{Callback, Stream};
use crate::kernel::KernelSpec;
use crate::log::{GraphNode, Op};
use crate::profile::Profile;
use crate::release::list_in;

#[derive(Default)]
pub(crate) struct World {
    pub devices: Vec<Device>,
    pub contexts: BTreeMap<Handle, Context>,
    pub modules: BTreeMap<Handle, Module>,
    pub streams: BTreeMap<Handle, Stream>,
    pub events: BTreeMap<Handle, Event>,
    pub graphs: BTreeMap<Handle, Graph>,
    pub memory: Memory,
    serial: usize,
}

pub(crate) struct Device {
    pub profile: Profile,
    pub ledger: Ledger,
    pub log: Vec<Op>,
    pub graph_log: Vec<Vec<GraphNode>>,
    pub kernels: HashMap<String, KernelSpec>,
    /// Words that the JIT takes for misspelt instructions.
    pub typos: Vec<String>,
    pub reuses_module_handles: bool,
    pub callbacks: Vec<Callback>,
    pub memory_limit: usize,
    /// The time that all work so far has taken.
    pub clock: Duration,
}

/// The context that a handle belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Owner {
    pub device: usize,
    pub address: Handle,
}

thread_local! {
    /// The address of this thread's context, which may have been destroyed since; or zero.
    pub(crate) static CURRENT: Cell<Handle> = const { Cell::new(0) };
}

static WORLD: LazyLock<Mutex<World>> = LazyLock::new(|| {
    let mut world = World::default();
    for name in list_in("OCC_SIM_DEVICES").unwrap_or_else(|| vec!["h200".into()]) {
        let profile = Profile::named(&name);
        world.add_device(profile.unwrap_or_else(|| panic!("OCC_SIM_DEVICES: no model `{name}`")));
    }
    Mutex::new(world)
});

pub(crate) fn world() -> MutexGuard<'static, World> {
    // One test's panic must not fail the others.
    WORLD.lock().unwrap_or_else(PoisonError::into_inner)
}

impl World {
    pub(crate) fn add_device(&mut self, profile: Profile) -> usize {
        self.devices.push(Device {
            profile,
            ledger: Ledger::default(),
            log: Vec::new(),
            graph_log: Vec::new(),
            kernels: KernelSpec::built_in(),
            typos: Vec::new(),
            reuses_module_handles: false,
            callbacks: Vec::new(),
            memory_limit: 4 << 30,
            clock: Duration::ZERO,
        });
        self.devices.len() - 1
    }

    /// Checks a `CUdevice`.
    pub(crate) fn ordinal(&self, device: i32) -> Result<usize> {
        let ordinal = usize::try_from(device).ok();
        ordinal
            .filter(|&n| n < self.devices.len())
            .ok_or(Error::InvalidDevice)
    }

    pub(crate) fn current(&self) -> Result<Owner> {
        match CURRENT.get() {
            0 => Err(Error::InvalidContext),
            address => {
                let context = self
                    .contexts
                    .get(&address)
                    .ok_or(Error::ContextIsDestroyed)?;
                Ok(Owner {
                    device: context.device,
                    address,
                })
            }
        }
    }

    /// A value that was never returned before, and is none of the special stream handles.
    pub(crate) fn fresh_handle(&mut self) -> Handle {
        self.serial += 1;
        self.serial << 4
    }
}
