//! The calls that are pending on this thread, and when they are launched.

use std::{cell::Cell, marker::PhantomData, mem, sync::Arc};

use cudarc::driver::{CudaContext, CudaStream};

use super::{
    cache::Cache,
    edges::MAX_CALLS,
    sequence::{Pointers, Sequence},
};
use crate::{
    base::{Error, Fault, Result},
    driver::{self, ContextId, KernelNode},
    launch::call::Call,
};

const NAME: &str = "Graph::run";

/// A run is launched in pieces, so that the GPU works on one while the host makes the next. The first is short, and
/// each later one is up to `GROWTH` times all before it.
const FIRST_PIECE: usize = 16;
const GROWTH: usize = 2;

/// Later pieces of a run are launched call by call, which bounds the graphs that are kept.
const MAX_PIECES: usize = 512;

/// What a `Graph` keeps between runs.
#[derive(Default)]
pub(crate) struct Recorder {
    /// One for each piece of a run, so that pieces with the same kernels do not update each other's graph.
    caches: Vec<Cache>,
    pending: Sequence,
    pointers: Pointers,
    /// The context of the graphs, kept alive for them.
    context: Option<(ContextId, Arc<CudaContext>)>,
}

impl Recorder {
    pub fn graphs(&self) -> usize {
        self.caches.iter().map(Cache::len).sum()
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // After a device reset the graphs are gone already, and their handles may be others'.
        if let Some((id, ctx)) = &self.context
            && !driver::enter(ctx).is_ok_and(|now| now == *id)
        {
            self.caches.drain(..).for_each(Cache::forget);
        }
    }
}

/// One `Graph::run`.
struct Run {
    recorder: Recorder,
    /// The driver's stream, which the [`Recording`] borrows.
    stream: Arc<CudaStream>,
    pieces: usize,
    /// The calls in those pieces.
    launched: usize,
    /// Whether a deferred call may touch more than its buffers.
    has_unconfined: bool,
    /// A call was lost, so no later one may run.
    failure: Option<Error>,
}

thread_local! {
    /// The innermost run. It is taken out while it is used, and is always empty when the thread ends.
    static RUN: Cell<mem::ManuallyDrop<Option<Box<Run>>>> = const { Cell::new(mem::ManuallyDrop::new(None)) };
    static IS_ON: Cell<bool> = const { Cell::new(false) };
}

/// Makes `run` this thread's, and gives the one that was.
#[inline]
fn exchange(run: Option<Box<Run>>) -> Option<Box<Run>> {
    IS_ON.set(run.is_some());
    mem::ManuallyDrop::into_inner(RUN.replace(mem::ManuallyDrop::new(run)))
}

/// This thread's run, which is put back on drop. Meanwhile calls are launched at once.
struct Paused(Option<Box<Run>>);

impl Paused {
    #[inline]
    fn new() -> Self {
        Self(exchange(None))
    }

    /// Launches what is pending, ahead of work on `stream`.
    fn before(stream: &CudaStream) -> Result<Self> {
        let mut paused = Self::new();
        if let Some(run) = &mut paused.0 {
            run.make_way(stream)?;
        }
        Ok(paused)
    }
}

impl Drop for Paused {
    #[inline]
    fn drop(&mut self) {
        exchange(self.0.take());
    }
}

/// Whether this thread is inside `Graph::run`.
#[inline]
pub(crate) fn is_recording() -> bool {
    IS_ON.get()
}

/// Runs `work`, whose launches and other uses of `stream` take effect at once and in order, even inside `Graph::run`.
///
/// If a pending call cannot be launched, that is the error, and `work` does not run.
#[inline]
pub(crate) fn directly<R>(stream: &CudaStream, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let _paused = is_recording().then(|| Paused::before(stream)).transpose()?;
    work()
}

/// Keeps `call` for a graph and says so, or else launches what is pending so that the caller can launch it.
///
/// # Safety
/// The buffers are lent to `stream`, and the kernel is sound to run with these arguments and this plan.
pub(crate) unsafe fn defer(call: Call, stream: &CudaStream) -> Result<bool> {
    let mut paused = Paused::new();
    let Some(run) = &mut paused.0 else {
        return Ok(false);
    };
    let name = call.kernel.binding.name;
    let is_deferred = run.failure.is_none()
        && *run.stream == *stream
        && run.pieces < MAX_PIECES
        && !is_captured(stream).map_err(|fault| fault.of(name))?
        && run.recorder.pending.push(call);
    if !is_deferred {
        return run.make_way(stream).map(|()| false);
    }
    let len = run.recorder.pending.len();
    run.has_unconfined |= !run.recorder.pending.is_confined(len - 1);
    if len >= (GROWTH * run.launched).clamp(FIRST_PIECE, MAX_CALLS) {
        run.flush()?;
    }
    Ok(true)
}

#[inline]
fn is_captured(stream: &CudaStream) -> Result<bool, Fault> {
    Ok(!driver::is_legacy(stream) && driver::is_capturing(stream)?)
}

impl Run {
    fn make_way(&mut self, next: &CudaStream) -> Result<()> {
        self.flush()?;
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

    /// Leaves nothing pending, whatever fails.
    fn flush(&mut self) -> Result<()> {
        if self.recorder.pending.len() > 0 {
            self.failure = self.launch_pending().err();
            self.launched += self.recorder.pending.len();
            self.recorder.pending.clear();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn launch_pending(&mut self) -> Result<()> {
        driver::enter(self.stream.context())?;
        let is_captured = is_captured(&self.stream).map_err(|fault| fault.of(NAME))?;
        if is_captured {
            // The pending calls were made before it began, and must not become a part of it.
            driver::abandon_capture(&self.stream);
        }
        self.launch_piece()?;
        if is_captured {
            return Err(Error::Unsupported {
                kernel: NAME.to_owned(),
                reason: "abandoned a graph capture that began while its calls were pending; capture outside it".to_owned(),
            });
        }
        Ok(())
    }

    fn launch_piece(&mut self) -> Result<()> {
        let Recorder {
            caches,
            pending,
            pointers,
            ..
        } = &mut self.recorder;
        if pending.len() > 1 {
            if caches.len() == self.pieces {
                caches.push(Cache::default());
            }
            self.pieces += 1;
            if let Some(graph) = caches[self.pieces - 1].graph_for(pending, &self.stream, pointers)
            {
                // SAFETY: the nodes are the pending calls, for which the callers of `defer` vouched, and every pair that
                // conflicts is ordered. Their buffers are still held, since a hold ends by launching what is pending.
                return unsafe { graph.launch(&self.stream) }.map_err(|fault| {
                    let (first, count) = (pending.name(0), pending.len());
                    (fault.of(NAME)).with_detail(format!("it has {count} calls, from `{first}` on"))
                });
            }
        }
        (0..pending.len()).try_for_each(|at| {
            let KernelNode {
                function,
                shape,
                flags,
                params,
            } = pending.node(at, pointers);
            // SAFETY: as above, and the sequence keeps the module loaded.
            unsafe {
                driver::launch(
                    function,
                    shape,
                    flags,
                    self.stream.cu_stream(),
                    params,
                    None,
                )
            }
            .map_err(|fault| fault.of(pending.name(at)))
        })
    }
}

/// While it lives, this thread's calls on one stream may be deferred. It must not be leaked.
pub(crate) struct Recording<'a> {
    home: &'a mut Recorder,
    /// The run that this one is inside. `None` once this one has ended.
    outer: Option<Paused>,
    /// Borrows the stream, and stays on its thread.
    borrow: PhantomData<(&'a CudaStream, *const ())>,
}

impl<'a> Recording<'a> {
    pub fn begin(recorder: &'a mut Recorder, stream: &'a CudaStream) -> Result<Self> {
        let outer = Paused::before(stream)?;
        let ctx = stream.context();
        let id = driver::enter(ctx)?;
        if recorder.context.as_ref().is_none_or(|(own, _)| *own != id) {
            *recorder = Recorder::default();
            recorder.context = Some((id, Arc::clone(ctx)));
            // Dropping graphs has made their context current.
            driver::enter(ctx)?;
        }
        exchange(Some(Box::new(Run {
            recorder: mem::take(recorder),
            // SAFETY: the run ends with this value, which borrows the stream, and gives the handle to nobody.
            stream: unsafe { ctx.wrap_borrowed_stream(stream.cu_stream()) },
            pieces: 0,
            launched: 0,
            // A call of the outer run was as late as one of this.
            has_unconfined: (outer.0.as_ref())
                .is_some_and(|outer| outer.has_unconfined && *outer.stream == *stream),
            failure: None,
        })));
        Ok(Self {
            home: recorder,
            outer: Some(outer),
            borrow: PhantomData,
        })
    }

    /// Launches what is pending. It fails if any call of the run was lost.
    pub fn end(&mut self) -> Result<()> {
        let Some(_outer) = self.outer.take() else {
            return Ok(());
        };
        exchange(None).map_or(Ok(()), |mut run| {
            let launched = run.flush();
            *self.home = run.recorder;
            launched
        })
    }
}

impl Drop for Recording<'_> {
    /// The calls before a panic run, as they do in a `hold`. A failure is left where cudarc leaves its own.
    fn drop(&mut self) {
        if let (Err(Error::Driver { source, .. }), Some((_, ctx))) =
            (self.end(), &self.home.context)
        {
            ctx.record_err::<()>(Err(source));
        }
    }
}
