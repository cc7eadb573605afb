//! Launching a sequence of calls as CUDA graphs that follow its changes.

use std::fmt;

use cudarc::driver::CudaStream;

use super::{
    debug,
    hold::{Holdable, Lend, try_hold},
    pending::{GraphReport, Recorder, Recording},
};
use crate::base::{Error, Result, warn};

/// Launches a sequence of calls that repeats, as a CUDA graph that follows its changes.
///
/// [`run`](Self::run) takes what [`hold`](crate::hold) takes and has the same effect. The closure runs every time, so
/// numbers, addresses, sizes and the sequence itself may change. occ compares the calls with those of earlier runs,
/// updates the nodes that differ, and lets independent kernels run side by side.
///
/// ```no_run
/// # use occ_runtime::{Graph, Module, kernel};
/// # #[kernel(over = x.len())]
/// # unsafe fn step(x: &[f32], y: &mut [f32]);
/// # let ctx = occ_runtime::context(0)?;
/// # let (stream, module) = (ctx.new_stream()?, Module::load(&ctx, "")?);
/// # let (rows, mut y) = (stream.alloc_zeros::<f32>(6400)?, stream.alloc_zeros::<f32>(64)?);
/// let mut graph = Graph::new();
/// for row in 0..100 {
///     graph.run(&stream, (&rows, &mut y), |(rows, y)| {
///         for _ in 0..50 {
///             unsafe { step(&stream, &module, &rows.slice(row * 64..).slice(..64), y) }?;
///         }
///         Ok(())
///     })?;
/// }
/// # Ok::<(), occ_runtime::Error>(())
/// ```
///
/// The buffers of a [`Pool`](crate::Pool) on the stream count as held, so the closure may allocate its outputs.
/// [`library_call`](crate::library_call) takes a library's work into the graph, and [`report`](Self::report) says what
/// stayed outside.
///
/// A `Graph` remembers the last eight sequences of kernels, with at most 32,768 calls in all. It keeps their modules
/// and their context alive, but no buffer.
#[derive(Default)]
pub struct Graph(Recorder);

impl Graph {
    /// An empty `Graph`. It needs no GPU until its first run.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Holds `buffers` as [`hold`](crate::hold) does, and launches the calls that `body` makes on `stream`.
    ///
    /// A call whose buffers are all held or pooled is checked at once, and then stays *pending*. It is launched before any
    /// other use of such a buffer, as by a copy or a cuBLAS call, and at the latest when `body` ends.
    ///
    /// All other work reaches the stream at once. So a synchronize or an event inside `body` does not wait for pending
    /// calls. Neither does another thread's work, even on `stream`, so use a module's variables from this thread only.
    ///
    /// That matters to unsafe code in two ways. Take the address of a held buffer anew for each use. And if a kernel
    /// reaches memory that is not among its buffers, declare that memory with `#[reaches]`.
    ///
    /// # Errors
    /// It fails as `hold` does. If `body` fails or panics, the calls that it has made so far are launched.
    ///
    /// If the driver refuses a pending call, a later call or `run` itself returns an error that names it. The calls before
    /// it have been launched, and no later binding is. The stream and the `Graph` stay usable.
    pub fn run<'s, Elements, H: Holdable<'s, Elements>, R>(
        &mut self,
        stream: &'s CudaStream,
        buffers: H,
        body: impl for<'h> FnOnce(<H::Taken as Lend<'h>>::Lent) -> Result<R>,
    ) -> Result<R> {
        self.try_run(stream, buffers, body)
    }

    /// [`run`](Self::run) for a closure that fails with an error type of your own.
    pub fn try_run<'s, Elements, H: Holdable<'s, Elements>, R, E: From<Error>>(
        &mut self,
        stream: &'s CudaStream,
        buffers: H,
        body: impl for<'h> FnOnce(<H::Taken as Lend<'h>>::Lent) -> Result<R, E>,
    ) -> Result<R, E> {
        try_hold(stream, buffers, |held| {
            let mut recording = Recording::begin(&mut self.0, stream)?;
            let result = body(held);
            // A call that was lost came before whatever else went wrong.
            let launched = recording.end();
            drop(recording);
            if debug::words().log {
                warn(format_args!("`Graph::run`: {}", self.0.report));
            }
            launched?;
            result
        })
    }

    /// How many calls of the last run were in graphs, and why each other one was not. `OCC_DEBUG=log` prints it too.
    pub fn report(&self) -> &GraphReport {
        &self.0.report
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("graphs", &self.0.graphs())
            .finish_non_exhaustive()
    }
}
