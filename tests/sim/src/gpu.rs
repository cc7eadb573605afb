//! A test's handle on one simulated device.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::time::Duration;

use crate::abi::Error;
use crate::call::{Call, Fault, as_driver};
use crate::kernel::KernelSpec;
use crate::log::{GraphNode, Launch, Op};
use crate::profile::Profile;
use crate::world::{Device, Owner, world};

/// A simulated device. It stays in the machine until the process ends.
#[derive(Clone, Copy, Debug)]
pub struct Gpu {
    ordinal: usize,
}

/// How many objects exist on a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Live {
    /// Contexts of any kind.
    pub contexts: usize,
    /// Loaded modules.
    pub modules: usize,
    /// Streams, not counting the default ones.
    pub streams: usize,
    /// Events.
    pub events: usize,
    /// Graphs, instantiated or not.
    pub graphs: usize,
    /// Bytes of device and unified memory.
    pub bytes: usize,
}

impl Gpu {
    /// Adds a device, after making the simulator this process's driver.
    pub fn new(profile: Profile) -> Self {
        crate::install();
        Self {
            ordinal: world().add_device(profile),
        }
    }

    /// What to pass to `CudaContext::new`; also the `CUdevice`.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// Creates a context that owns `sms` SMs, in groups of eight, for
    /// `CudaContext::from_raw_context`.
    pub fn green_context(&self, sms: u32) -> *mut c_void {
        let groups = (0..sms).step_by(8).map(|first| (sms - first).min(8));
        let address = as_driver(|| world().create_context(self.ordinal, groups.collect()));
        std::ptr::without_provenance_mut(address)
    }

    /// Describes every entry called `entry` in the modules loaded from now on.
    pub fn define(&self, entry: &str, spec: KernelSpec) {
        self.with(|device| device.kernels.insert(entry.into(), spec));
    }

    /// Makes the JIT refuse PTX that holds `word`. It reads only headers, so finds no typo itself.
    pub fn reject_instruction(&self, word: &str) {
        self.with(|device| device.typos.push(word.into()));
    }

    /// Gives new modules and functions the handles of unloaded ones, as an allocator may. Otherwise
    /// handles are unique, so that a stale one is always noticed.
    pub fn reuse_module_handles(&self) {
        self.with(|device| device.reuses_module_handles = true);
    }

    /// Leaves only `bytes` for further allocations.
    pub fn set_free_memory(&self, bytes: usize) {
        let used = self.live().bytes;
        self.with(|device| device.memory_limit = used + bytes);
    }

    /// Fails the `nth` call of a kind from now, where 1 is the next.
    pub fn fail_nth(&self, call: Call, nth: u64, error: Error) {
        let at = self.calls(call) + nth;
        self.with(|device| {
            device.ledger.faults.push(Fault {
                call,
                at: at..=at,
                error,
            })
        });
    }

    /// Fails every call of a kind until [`Gpu::repair`].
    pub fn fail_all(&self, call: Call, error: Error) {
        self.with(|device| {
            device.ledger.faults.push(Fault {
                call,
                at: 0..=u64::MAX,
                error,
            })
        });
    }

    /// Cancels the failures that are still to come.
    pub fn repair(&self) {
        self.with(|device| device.ledger.faults.clear());
    }

    /// Makes every call of a kind sleep first, which lets other threads catch up with it.
    pub fn delay(&self, call: Call, delay: Duration) {
        self.with(|device| device.ledger.delays.insert(call, delay));
    }

    /// Calls of a kind so far, failed ones too.
    pub fn calls(&self, call: Call) -> u64 {
        self.with(|device| device.ledger.counts.get(&call).copied().unwrap_or(0))
    }

    /// The calls that `body` makes, by kind, without [`Call::Other`].
    pub fn calls_during(&self, body: impl FnOnce()) -> BTreeMap<Call, u64> {
        let before = self.with(|device| device.ledger.counts.clone());
        body();
        let after = self.with(|device| device.ledger.counts.clone());
        let made = after
            .into_iter()
            .map(|(call, n)| (call, n - before.get(&call).unwrap_or(&0)));
        made.filter(|&(call, n)| call != Call::Other && n > 0)
            .collect()
    }

    /// Empties the log and returns it.
    pub fn take_log(&self) -> Vec<Op> {
        self.with(|device| std::mem::take(&mut device.log))
    }

    /// Empties the log and returns its launches.
    pub fn take_launches(&self) -> Vec<Launch> {
        let launches = self.take_log().into_iter().filter_map(|op| match op {
            Op::Launch(launch) => Some(launch),
            Op::Wait { .. } | Op::Record { .. } => None,
        });
        launches.collect()
    }

    /// The graphs of kernels that ran since the last call, each with its nodes in the order that they were added.
    pub fn take_graphs(&self) -> Vec<Vec<GraphNode>> {
        self.with(|device| std::mem::take(&mut device.graph_log))
    }

    /// The image that a launch's function was loaded from, as text. Its module must still be loaded.
    pub fn image_of(&self, launch: &Launch) -> String {
        String::from_utf8_lossy(world().image_of(launch.function).expect("it is loaded"))
            .into_owned()
    }

    /// The simulated time that all launches so far have taken.
    pub fn clock(&self) -> Duration {
        self.with(|device| device.clock)
    }

    /// Counts what exists now.
    pub fn live(&self) -> Live {
        let world = world();
        let here = |owner: Owner| owner.device == self.ordinal;
        Live {
            contexts: world
                .contexts
                .values()
                .filter(|it| it.device == self.ordinal)
                .count(),
            modules: world.modules.values().filter(|it| here(it.owner)).count(),
            streams: world.streams.values().filter(|it| here(it.owner)).count(),
            events: world.events.values().filter(|it| here(it.owner)).count(),
            graphs: world.graphs.values().filter(|it| here(it.owner)).count(),
            bytes: world.memory.used(self.ordinal),
        }
    }

    fn with<T>(&self, body: impl FnOnce(&mut Device) -> T) -> T {
        body(&mut world().devices[self.ordinal])
    }
}
