//! A pool's memory, and the order of the work on it.
//!
//! All use of the memory is in the order of one stream, so a block can be handed out again as soon as it is given back.
//! Two things could overtake that order: calls that a `Graph::run` keeps pending, and work on other streams. The arena
//! launches the first ahead of any use that they could miss, and joins the second to its stream.

use std::{
    fmt,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
};

use cudarc::driver::{CudaStream, sys::CUresult};

use super::blocks::{Block, Blocks, PoolUsage, block_size, segment_size};
use crate::{
    base::{Error, Fault, Result, lock, thread_id},
    driver::{self, memory},
};

const NAME: &str = "Pool";

/// In place of a thread's identity.
const NOBODY: u64 = u64::MAX;
const SEVERAL: u64 = u64::MAX - 1;

/// A run that may have calls pending.
pub(crate) trait Pending: Send + Sync {
    /// The thread that makes its calls.
    fn thread(&self) -> u64;
    /// Launches them. Any thread may ask for that.
    fn launch(&self) -> Result<()>;
}

pub(crate) struct Arena {
    this: Weak<Self>,
    pub stream: Arc<CudaStream>,
    /// For a per-thread stream: its thread, and the default stream, by which other threads reach it.
    per_thread: Option<(u64, Arc<CudaStream>)>,
    blocks: Mutex<Blocks>,
    pub limit: AtomicUsize,
    /// The runs in progress that have used the memory, and the thread of them all.
    runs: Mutex<Vec<Arc<dyn Pending>>>,
    pending_on: AtomicU64,
}

impl Arena {
    pub fn new(stream: &Arc<CudaStream>) -> Arc<Self> {
        let default = || (thread_id(), stream.context().default_stream());
        Arc::new_cyclic(|this| Self {
            this: Weak::clone(this),
            stream: Arc::clone(stream),
            per_thread: driver::is_per_thread(stream).then(default),
            blocks: Mutex::default(),
            limit: AtomicUsize::new(usize::MAX),
            runs: Mutex::default(),
            pending_on: AtomicU64::new(NOBODY),
        })
    }

    /// Another reference to it.
    pub fn share(&self) -> Arc<Self> {
        self.this.upgrade().expect("a buffer keeps its arena")
    }

    /// A stream whose work is in order with the arena's own, on this thread.
    #[inline]
    fn anchor(&self) -> &CudaStream {
        match &self.per_thread {
            Some((thread, default)) if *thread != thread_id() => default,
            _ => &self.stream,
        }
    }

    #[inline]
    fn is_on(&self, stream: &CudaStream) -> bool {
        let anchor = self.anchor();
        std::ptr::eq(anchor, stream) || anchor == stream
    }

    /// Whether a binding on `stream` may use the memory with no more ado. This thread's own run keeps its calls in order.
    // Inlined, it would make a wrapper's test of its buffers too large to be inlined in turn.
    #[inline(never)]
    pub fn is_ready(&self, stream: &CudaStream) -> bool {
        let pending_on = self.pending_on.load(Ordering::Acquire);
        (pending_on == NOBODY || pending_on == thread_id()) && self.is_on(stream)
    }

    /// Orders a binding's call on `stream` after all earlier use of the memory. If it says true, that is another stream,
    /// and [`Self::rejoin`] must follow the call.
    pub fn order(&self, stream: &CudaStream) -> Result<bool> {
        let is_visit = !self.is_on(stream);
        self.launch_pending(is_visit)?;
        if is_visit {
            stream.join(self.anchor())?;
        }
        Ok(is_visit)
    }

    /// The same for work that occ does not launch, and that the host must wait for if it says true. As for cudarc's own
    /// buffers, a failure is left in the stream's context.
    pub(super) fn expose(&self, stream: &CudaStream) -> bool {
        // A call that is lost here is its run's error. Left in the context too, it would fail some later call.
        let _ = self.launch_pending(true);
        let is_visit = !self.is_on(stream);
        if is_visit {
            stream.context().record_err(stream.join(self.anchor()));
        }
        is_visit
    }

    /// Orders all later use of the memory after the work that is now on `stream`.
    pub fn rejoin(&self, stream: &CudaStream) -> Result<(), Fault> {
        let action = "joining a stream to a pool's";
        (self.anchor().join(stream)).map_err(|source| Fault { action, source })
    }

    fn launch_pending(&self, own_too: bool) -> Result<()> {
        if self.pending_on.load(Ordering::Acquire) == NOBODY {
            return Ok(());
        }
        // A run takes this lock while it holds its own.
        let runs = lock(&self.runs).clone();
        let due = runs
            .iter()
            .filter(|run| own_too || run.thread() != thread_id());
        due.map(|run| run.launch()).fold(Ok(()), Result::and)
    }

    /// Notes that `run` may have pending calls on the memory, until it is removed.
    pub fn add_run(&self, run: Arc<dyn Pending>) {
        self.change_runs(|runs| runs.push(run));
    }

    pub fn remove_run(&self, run: &dyn Pending) {
        self.change_runs(|runs| runs.retain(|other| !std::ptr::addr_eq(&**other, run)));
    }

    fn change_runs(&self, change: impl FnOnce(&mut Vec<Arc<dyn Pending>>)) {
        let mut runs = lock(&self.runs);
        change(&mut runs);
        let threads = runs.iter().map(|run| run.thread());
        let all = threads.reduce(|a, b| if a == b { a } else { SEVERAL });
        self.pending_on
            .store(all.unwrap_or(NOBODY), Ordering::Release);
    }

    pub fn usage(&self) -> PoolUsage {
        lock(&self.blocks).usage()
    }

    /// A block for `bytes`, which is not 0.
    pub(super) fn take(&self, bytes: usize) -> Result<Block> {
        if isize::try_from(bytes).is_err() {
            return Err(self.out_of_memory(bytes, "no buffer can be so large"));
        }
        let size = block_size(bytes);
        let found = lock(&self.blocks).take(size);
        found.map_or_else(|| self.grow(bytes, size), Ok)
    }

    #[cold]
    fn grow(&self, bytes: usize, size: u64) -> Result<Block> {
        self.enter()?;
        let roomy = segment_size(size);
        if lock(&self.blocks).would_bloat(roomy) {
            self.free_unused()?;
        }
        if let Ok(block) = self.add_segment(roomy, size)? {
            return Ok(block);
        }
        self.free_unused()?;
        // Only then does the driver have the freed memory to give.
        driver::synchronize(self.anchor()).map_err(|fault| fault.of(NAME))?;
        (self.add_segment(size, size)?).map_err(|cause| self.out_of_memory(bytes, cause))
    }

    /// The inner error says why there is no room.
    fn add_segment(&self, bytes: u64, taken: u64) -> Result<Result<Block, &'static str>> {
        // Under the lock, so that two threads cannot both take the last of the limit.
        let mut blocks = lock(&self.blocks);
        if blocks.usage().reserved.saturating_add(bytes as usize)
            > self.limit.load(Ordering::Relaxed)
        {
            return Ok(Err("that would pass the pool's limit"));
        }
        match memory::allocate(self.anchor(), bytes as usize) {
            Ok(address) => Ok(Ok(blocks.add(Block { bytes, address }, taken))),
            Err(fault) if fault.source.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                Ok(Err("the device is full"))
            }
            Err(fault) => Err(fault.of(NAME)),
        }
    }

    /// Takes over an allocation of the driver, as a block that is in use.
    pub(super) fn adopt(&self, segment: Block) {
        lock(&self.blocks).add(segment, segment.bytes);
    }

    pub(super) fn give_back(&self, block: Block) {
        lock(&self.blocks).give_back(block);
    }

    pub(super) fn trim(&self) -> Result<()> {
        self.enter()?;
        self.free_unused()?;
        lock(&self.blocks).forget_peaks();
        Ok(())
    }

    /// Makes the context current. Memory that a capture allocates or frees belongs to its graph, so that is refused.
    fn enter(&self) -> Result<()> {
        driver::enter(self.stream.context())?;
        if driver::is_capturing(self.anchor()).map_err(|fault| fault.of(NAME))? {
            return Err(Error::Unsupported {
                kernel: NAME.to_owned(),
                reason: "cannot grow or shrink in a graph capture; use `Graph::run`, or allocate before the capture".to_owned(),
            });
        }
        Ok(())
    }

    fn free_unused(&self) -> Result<()> {
        let unused = lock(&self.blocks).remove_unused();
        if unused.is_empty() {
            return Ok(());
        }
        // A call that could not be launched never will be, so the memory is free either way.
        let launched = self.launch_pending(true);
        for segment in unused {
            // SAFETY: the segment is ours, holds no buffer, and all work on it is ordered before the anchor's next.
            unsafe { memory::free(self.anchor(), segment.address) };
        }
        launched
    }

    fn out_of_memory(&self, requested: usize, cause: &'static str) -> Error {
        let PoolUsage { live, reserved, .. } = self.usage();
        Error::OutOfMemory {
            requested,
            live,
            reserved,
            cause,
        }
    }
}

impl Drop for Arena {
    /// Each buffer and each run that has used one keeps the arena, so all its memory is unused.
    fn drop(&mut self) {
        if self.usage().reserved > 0 && self.enter().is_ok() {
            let _ = self.free_unused();
        }
    }
}

impl fmt::Debug for Arena {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.usage().fmt(f)
    }
}
