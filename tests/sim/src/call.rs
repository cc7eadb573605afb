//! What happens around every entry point: counting, delays and injected failures.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::Duration;

use crate::abi::{Error, Result};
use crate::world::world;

/// A kind of driver call. The variants of one entry point (`_v2`, `WithFlags`, `Async`) are one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Call {
    /// `cuDeviceGetAttribute`, `cuDeviceGetName` and `cuDeviceTotalMem`.
    DeviceQuery,
    /// `cuCtxGetDevResource`.
    ContextResource,
    /// `cuModuleLoadData`.
    ModuleLoad,
    /// `cuModuleUnload`.
    ModuleUnload,
    /// `cuModuleGetFunction`.
    GetFunction,
    /// `cuFuncGetAttribute`, `cuFuncGetName` and `cuFuncGetParamInfo`.
    FunctionQuery,
    /// `cuFuncSetAttribute`.
    SetAttribute,
    /// `cuOccupancyMaxPotentialBlockSize`.
    BestBlock,
    /// `cuOccupancyMaxActiveBlocksPerMultiprocessor`.
    ActiveBlocks,
    /// `cuOccupancyAvailableDynamicSMemPerBlock`.
    AvailableSmem,
    /// `cuOccupancyMaxActiveClusters`.
    ActiveClusters,
    /// `cuOccupancyMaxPotentialClusterSize`.
    LargestCluster,
    /// `cuLaunchKernel` and `cuLaunchCooperativeKernel`.
    Launch,
    /// `cuStreamCreate`.
    StreamCreate,
    /// `cuStreamWaitEvent`.
    Wait,
    /// `cuEventCreate`.
    EventCreate,
    /// `cuEventRecord`.
    Record,
    /// `cuEventElapsedTime`.
    Elapsed,
    /// Waiting for a context, a stream or an event.
    Synchronize,
    /// `cuMemAlloc` and `cuMemAllocManaged`.
    Alloc,
    /// `cuMemFree`.
    Free,
    /// `cuMemcpy` in any direction, and `cuMemset`.
    Copy,
    /// `cuStreamBeginCapture`.
    BeginCapture,
    /// `cuGraphAddKernelNode`.
    AddNode,
    /// `cuGraphExecKernelNodeSetParams`.
    UpdateNode,
    /// `cuGraphInstantiate`.
    Instantiate,
    /// `cuGraphLaunch`.
    GraphLaunch,
    /// `cuTensorMapEncodeTiled`.
    EncodeMap,
    /// Everything else: the current context, capture status, destroying handles.
    Other,
}

/// One device's counters, and what is to go wrong.
#[derive(Default)]
pub(crate) struct Ledger {
    pub counts: HashMap<Call, u64>,
    pub faults: Vec<Fault>,
    pub delays: HashMap<Call, Duration>,
}

pub(crate) struct Fault {
    pub call: Call,
    /// The values of the call's counter at which it fails.
    pub at: std::ops::RangeInclusive<u64>,
    pub error: Error,
}

impl Ledger {
    fn admit(&mut self, call: Call) -> Result<Option<Duration>> {
        let count = self.counts.entry(call).or_default();
        *count += 1;
        match self
            .faults
            .iter()
            .find(|fault| fault.call == call && fault.at.contains(count))
        {
            Some(fault) => Err(fault.error),
            None => Ok(self.delays.get(&call).copied()),
        }
    }
}

thread_local! {
    static IN_DRIVER: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is inside an entry point. A counting allocator asks, in order to leave out
/// the simulator's own allocations.
pub fn in_driver() -> bool {
    IN_DRIVER.get()
}

/// Runs `body`, which is the caller's own code, as if outside the driver.
pub(crate) fn call_back<T>(body: impl FnOnce() -> T) -> T {
    flagged(false, body)
}

/// Runs `body` as if inside the driver, because the driver will free what it allocates.
pub(crate) fn as_driver<T>(body: impl FnOnce() -> T) -> T {
    flagged(true, body)
}

fn flagged<T>(in_driver: bool, body: impl FnOnce() -> T) -> T {
    let before = IN_DRIVER.replace(in_driver);
    let result = body();
    IN_DRIVER.set(before);
    result
}

/// Runs an entry point and returns its `CUresult`. The call counts against `device`, or else
/// against the device of the current context.
pub(crate) fn enter(call: Call, device: Option<i32>, body: impl FnOnce() -> Result) -> u32 {
    let result = as_driver(|| {
        if let Some(delay) = admit(call, device)? {
            std::thread::sleep(delay);
        }
        body()
    });
    result.map_or_else(|error| error as u32, |()| 0)
}

fn admit(call: Call, device: Option<i32>) -> Result<Option<Duration>> {
    let mut world = world();
    let device = match device {
        Some(ordinal) => world.ordinal(ordinal),
        None => world.current().map(|context| context.device),
    };
    device.map_or(Ok(None), |device| world.devices[device].ledger.admit(call))
}
