//! Launching a sequence of calls as CUDA graphs that follow its changes.

use std::fmt;

use cudarc::driver::CudaStream;

use super::{
    hold::{Holdable, Lend, try_hold},
    pending::{Recorder, Recording},
};
use crate::base::{Error, Result};

/// Launches a sequence of calls that comes again and again, at the speed of a CUDA graph.
///
/// [`run`](Self::run) takes what [`hold`](crate::hold) takes and has the same effect. The closure runs every time, so
/// numbers, addresses, shapes and the sequence itself may change. occ compares the calls with those of earlier runs,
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
/// A run is launched in pieces of up to 256 calls. For each of its first 512 pieces, a `Graph` keeps the graphs of the
/// last eight sequences of kernels. It keeps their modules and their context alive, but no buffer.
#[derive(Default)]
pub struct Graph(Recorder);

impl Graph {
    /// One that has run nothing. It needs no GPU yet.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Holds `buffers` as [`hold`](crate::hold) does, and launches the calls that `body` makes on `stream`.
    ///
    /// A call whose buffers are all held is checked at once, and reaches the stream later: before any other use of a
    /// held buffer, such as a copy or a cuBLAS call, and at the latest when `body` ends. All other work reaches the
    /// stream at once. So a synchronize or an event inside `body` may come before calls that nothing has looked at yet.
    /// So may the work of another thread, even on `stream`: use a module's variables from this thread only.
    ///
    /// That matters to unsafe code in two ways. Take the address of a held buffer anew for each use. And if a kernel
    /// reaches memory that is not among its buffers, hold that memory too.
    ///
    /// # Errors
    /// Those of `hold`. After an error or a panic of `body`, the calls that it made before have been launched. If the
    /// driver refuses a pending call, the error names it and comes from a later call or from `run`; the calls before it
    /// have been launched, and no later call of a binding is. The stream and the `Graph` stay usable.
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
            recording.end()?;
            result
        })
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("graphs", &self.0.graphs())
            .finish_non_exhaustive()
    }
}
