//! One `Graph::run`: which calls stay pending, and how they are launched.

use std::{hash::Hash, mem, ptr, sync::Arc};

use cudarc::driver::{CudaContext, CudaStream};

use super::{
    cache::Cache,
    edges::MAX_CALLS,
    libraries::{Libraries, LibraryCall},
    report::{GraphReport, Why},
    sequence::{LIBRARY, Pointers, Sequence, check_held},
};
use crate::{
    base::{Error, Fault, Result, thread_id},
    driver::{self, ContextId},
    launch::call::{BufferArg, Call},
    memory::{Arena, Pending, Release},
};

const NAME: &str = "Graph::run";

/// A run is launched in pieces, so that the GPU works on one while the host makes the next. The first is short, and
/// each later one is up to `GROWTH` times all before it.
const FIRST_PIECE: usize = 16;
const GROWTH: usize = 2;

/// Later pieces of a run are launched call by call.
const MAX_PIECES: usize = 512;
/// The nodes of all of a `Graph`'s graphs. The driver takes about 7 KB of host memory and 3 KB of the device's for each.
const MAX_NODES: usize = 32_768;
/// When that is reached, the graphs that this many runs have not used make room.
const IDLE_RUNS: u64 = 16;

/// What a `Graph` keeps between runs.
#[derive(Default)]
pub(crate) struct Recorder {
    /// One for each piece of a run, so that pieces with the same kernels do not update each other's graph.
    caches: Vec<Cache>,
    nodes: usize,
    runs: u64,
    libraries: Libraries,
    pending: Sequence,
    pointers: Pointers,
    pub report: GraphReport,
    /// The context of the graphs, kept alive for them.
    context: Option<(ContextId, Arc<CudaContext>)>,
}

impl Recorder {
    pub fn graphs(&self) -> usize {
        self.caches.iter().map(Cache::len).sum()
    }

    pub(super) fn context(&self) -> Option<&Arc<CudaContext>> {
        self.context.as_ref().map(|(_, ctx)| ctx)
    }

    /// Makes `ctx` current, and starts again if its graphs are of another.
    pub(super) fn move_to(&mut self, ctx: &Arc<CudaContext>) -> Result<()> {
        let id = driver::enter(ctx)?;
        if self.context.as_ref().is_none_or(|(own, _)| *own != id) {
            *self = Self::default();
            self.context = Some((id, Arc::clone(ctx)));
            // Dropping graphs has made their context current.
            driver::enter(ctx)?;
        }
        Ok(())
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // After a device reset the graphs are gone already, and their handles may be others'.
        if let Some((id, ctx)) = &self.context
            && !driver::enter(ctx).is_ok_and(|now| now == *id)
        {
            self.caches.drain(..).for_each(Cache::forget);
            mem::forget(mem::take(&mut self.libraries));
        }
    }
}

/// Gives the run as a pool keeps it.
type This<'a> = &'a dyn Fn() -> Arc<dyn Pending>;

pub(super) struct Run {
    recorder: Recorder,
    /// The driver's stream, which the caller of `new` borrows.
    stream: Arc<CudaStream>,
    thread: u64,
    /// The pools whose buffers its calls have used. They know of the run until it ends.
    arenas: Vec<Arc<Arena>>,
    pieces: usize,
    /// The calls in those pieces.
    launched: usize,
    /// Whether a deferred call may touch more than its buffers.
    has_unconfined: bool,
    was_full: bool,
    /// A call was lost, so no later one may run.
    failure: Option<Error>,
}

#[inline]
fn is_captured(stream: &CudaStream) -> Result<bool, Fault> {
    Ok(!driver::is_legacy(stream) && driver::is_capturing(stream)?)
}

impl Run {
    /// # Safety
    /// `stream` outlives it.
    pub unsafe fn new(mut recorder: Recorder, stream: &CudaStream, has_unconfined: bool) -> Self {
        recorder.runs += 1;
        recorder.report.clear();
        Self {
            recorder,
            // SAFETY: the caller vouches for the stream, and the run gives the handle to nobody.
            stream: unsafe { stream.context().wrap_borrowed_stream(stream.cu_stream()) },
            thread: thread_id(),
            arenas: Vec::new(),
            pieces: 0,
            launched: 0,
            has_unconfined,
            was_full: false,
            failure: None,
        }
    }

    /// Nothing is pending any more.
    pub fn end(mut self, this: &dyn Pending) -> Recorder {
        self.arenas.iter().for_each(|arena| arena.remove_run(this));
        let recorder = &mut self.recorder;
        if self.was_full {
            let since = recorder.runs.saturating_sub(IDLE_RUNS);
            recorder
                .caches
                .iter_mut()
                .for_each(|cache| cache.drop_unused_since(since));
            recorder.nodes = recorder.caches.iter().map(Cache::nodes).sum();
        }
        self.recorder
    }

    pub fn has_unconfined_on(&self, stream: &CudaStream) -> bool {
        self.has_unconfined && *self.stream == *stream
    }

    /// # Safety
    /// The buffers are lent to `stream`, and the kernel is sound to run with these arguments and this plan.
    #[inline]
    pub unsafe fn defer(&mut self, call: Call, stream: &CudaStream, this: This) -> Result<bool> {
        let name = call.kernel.binding.name;
        let kept = self
            .admits(name, stream)?
            .and_then(|()| self.recorder.pending.push(call));
        self.settle((name, kept), call.buffers(), stream, this)
    }

    /// # Safety
    /// As for `library_call`, and the buffers are lent to `stream`.
    pub unsafe fn defer_library<K: Hash + Eq + Send + Sync + 'static>(
        &mut self,
        call: LibraryCall<K>,
        stream: &CudaStream,
        work: impl FnOnce() -> bool,
        this: This,
    ) -> Result<bool> {
        let buffers = call.buffers;
        let kept = self.admits(LIBRARY, stream)?.and_then(|()| {
            buffers.iter().try_for_each(check_held)?;
            let capture = self.recorder.libraries.find(call, stream, || {
                self.recorder.report.add_capture();
                work()
            })?;
            self.recorder.pending.push_library(capture);
            Ok(())
        });
        self.settle((LIBRARY, kept), buffers.iter(), stream, this)
    }

    /// Whether the run takes any call on `stream` now.
    #[inline]
    fn admits(&self, name: &str, stream: &CudaStream) -> Result<Result<(), Why>> {
        Ok(if self.failure.is_some() {
            Err(Why::AfterFailure)
        } else if *self.stream != *stream {
            Err(Why::OtherStream)
        } else if self.pieces >= MAX_PIECES {
            Err(Why::Full)
        } else if is_captured(stream).map_err(|fault| fault.of(name))? {
            Err(Why::Captured)
        } else {
            Ok(())
        })
    }

    /// Does what is due after a call was kept, or was not, and says which it was.
    #[inline]
    fn settle<'a>(
        &mut self,
        (name, kept): (&'static str, Result<(), Why>),
        buffers: impl Iterator<Item = &'a BufferArg<'a>>,
        stream: &CudaStream,
        this: This,
    ) -> Result<bool> {
        if let Err(why) = kept {
            return self.make_way(stream, Some((name, why))).map(|()| false);
        }
        buffers.for_each(|buffer| {
            if let Release::Pooled(arena) = buffer.release
                && !self.arenas.iter().any(|known| ptr::eq(&**known, arena))
            {
                self.use_arena(arena, this);
            }
        });
        let len = self.recorder.pending.len();
        self.has_unconfined |= !self.recorder.pending.is_confined(len - 1);
        if len >= (GROWTH * self.launched).clamp(FIRST_PIECE, MAX_CALLS) {
            self.flush()?;
        }
        Ok(true)
    }

    #[cold]
    fn use_arena(&mut self, arena: &Arena, this: This) {
        arena.add_run(this());
        self.arenas.push(arena.share());
    }

    /// Launches what is pending ahead of work on `next`, which is a `call` of the run or else interrupts it.
    pub fn make_way(&mut self, next: &CudaStream, call: Option<(&'static str, Why)>) -> Result<()> {
        match call {
            Some((name, why)) => {
                let launched = self.flush();
                self.recorder.report.add_direct(name, why);
                launched?
            }
            None => self.interrupt()?,
        }
        if *self.stream != *next {
            driver::enter(next.context())?;
            // A module's variables have no events, and the caller may have joined the streams while calls were pending.
            // But a join would break a capture of `next`, or draw `next` into a capture of this stream.
            if self.has_unconfined
                && self.stream.context().cu_ctx() == next.context().cu_ctx()
                && !is_captured(next)?
                && !is_captured(&self.stream)?
            {
                next.join(&self.stream)?;
            }
        }
        Ok(())
    }

    /// [`Self::flush`] for the sake of work that is no call of the run.
    pub fn interrupt(&mut self) -> Result<()> {
        if self.recorder.pending.len() > 0 {
            self.recorder.report.add_interruption();
        }
        self.flush()
    }

    /// Leaves nothing pending, whatever fails.
    pub fn flush(&mut self) -> Result<()> {
        if self.recorder.pending.len() > 0 {
            self.failure = self.launch_pending().err();
            self.launched += self.recorder.pending.len();
            self.recorder.pending.clear();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn launch_pending(&mut self) -> Result<()> {
        driver::enter(self.stream.context())?;
        // Another thread cannot name this one's per-thread stream, but the default stream is in order with it.
        let stream = match driver::is_per_thread(&self.stream) && self.thread != thread_id() {
            true => self.stream.context().default_stream(),
            false => Arc::clone(&self.stream),
        };
        let is_captured = is_captured(&stream).map_err(|fault| fault.of(NAME))?;
        if is_captured {
            // The pending calls were made before it began, and must not become a part of it.
            driver::abandon_capture(&stream);
        }
        self.launch_piece(&stream)?;
        if is_captured {
            return Err(Error::Unsupported {
                kernel: NAME.to_owned(),
                reason: "abandoned a graph capture that began while its calls were pending; capture outside it".to_owned(),
            });
        }
        Ok(())
    }

    fn launch_piece(&mut self, stream: &CudaStream) -> Result<()> {
        let Recorder {
            caches,
            nodes,
            runs,
            pending,
            pointers,
            report,
            ..
        } = &mut self.recorder;
        let mut why = Why::Alone;
        if pending.len() > 1 {
            if caches.len() == self.pieces {
                caches.push(Cache::default());
            }
            let cache = &mut caches[self.pieces];
            self.pieces += 1;
            let elsewhere = *nodes - cache.nodes();
            let launched = cache
                .graph_for(pending, stream, pointers, (*runs, MAX_NODES - elsewhere))
                .map(|graph| {
                    // SAFETY: the nodes are the pending calls, for which their callers vouched, and every pair that conflicts is
                    // ordered. Their buffers are still there, since a hold ends, and a pool frees, by launching what is pending.
                    unsafe { graph.launch(stream) }
                });
            *nodes = elsewhere + cache.nodes();
            match launched {
                Ok(launched) => {
                    let (first, count) = (pending.name(0), pending.len());
                    report.add_graph(count);
                    return launched.map_err(|fault| {
                        fault
                            .of(NAME)
                            .with_detail(format!("it has {count} calls, from `{first}` on"))
                    });
                }
                Err(other) => why = other,
            }
            self.was_full |= why == Why::Full;
        }
        (0..pending.len()).try_for_each(|at| {
            report.add_direct(pending.name(at), why);
            // SAFETY: as above, and the sequence keeps the module loaded.
            unsafe { pending.node(at, pointers).launch(stream) }
                .map_err(|fault| fault.of(pending.name(at)))
        })
    }
}
