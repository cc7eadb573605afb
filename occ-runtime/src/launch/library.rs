//! A library's work as a part of a graph.

use std::{fmt::Display, hash::Hash, sync::Arc};

use cudarc::driver::CudaStream;

use super::{
    call::Access,
    hold::{Holdable, Lend, Scope},
    pending::{LibraryCall, defer_library, directly, is_recording},
};
use crate::{
    base::{Error, Result},
    driver::HeldStream,
    memory::unwritten,
};

/// Makes a call of cuBLAS, cuDNN or a C++ launcher a part of a [`Graph`](crate::Graph).
///
/// `work` gets `buffers` as the closure of [`hold`](crate::hold) does, and queues its work on `stream`. Inside
/// `Graph::run`, that work is captured when the key or an address is new. Otherwise `work` does not run, and the earlier
/// capture takes its place. Outside a `Graph`, it simply runs.
///
/// `key` holds everything else that the work depends on, such as sizes, flags, the bits of a float, and which of several
/// handles it uses. Calls from different places in your program never share a capture, even if their keys are equal.
///
/// ```no_run
/// # use occ_runtime::{Pool, Pooled, Result, library_call};
/// # struct Blas; impl Blas { fn gemm<A, C>(&self, _: (usize, usize, usize), _: A, _: A, _: C) -> Result<()> { Ok(()) } }
/// fn matmul(pool: &Pool, blas: &Blas, sizes: (usize, usize, usize), a: &Pooled<f32>, b: &Pooled<f32>) -> Result<Pooled<f32>> {
///     let mut c = pool.zeros(sizes.0 * sizes.1)?;
///     // SAFETY: the sizes are all that the product depends on, and it touches only these buffers.
///     unsafe { library_call(pool.stream(), sizes, (a, b, &mut c), |(a, b, c)| blas.gemm(sizes, a, b, c)) }?;
///     Ok(c)
/// }
/// ```
///
/// The work stays outside the graph if a buffer is neither held nor pooled, or if `stream` is the default stream. So does
/// work that cannot be captured, because it waits or allocates. In that case `work` runs twice: once in the capture that
/// fails, and once for real. [`Graph::report`](crate::Graph::report) gives the reason.
///
/// # Safety
/// With the same key and buffers, `work` queues the same work, all of it on `stream`. That touches only these buffers and
/// the library's own workspace, which stays allocated for as long as the key is used. While `work` runs, no other thread
/// uses `stream` or a [`Pool`](crate::Pool) of it, not even to read a pooled buffer on a stream of its own. If `stream` is a
/// per-thread one, that holds for the default stream too.
///
/// # Errors
/// It fails as `hold` does. If `work` fails, the error is an [`Error::Library`] with the text of that failure.
pub unsafe fn library_call<'s, Elements, H, E, F>(
    stream: &'s Arc<CudaStream>,
    key: impl Hash + Eq + Send + Sync + 'static,
    buffers: H,
    mut work: F,
) -> Result<()>
where
    H: Holdable<'s, Elements>,
    E: Display,
    F: for<'h> FnMut(<H::Taken as Lend<'h>>::Lent) -> Result<(), E>,
{
    let _held = HeldStream::enter(stream)?;
    let mut scope = Scope::for_library(stream)?;
    let mut taken = buffers.take(&mut scope).inspect_err(|_| scope.cancel())?;
    // Where an earlier capture takes its place, `work` takes no address.
    for buffer in scope.listed().iter().filter(|it| it.access != Access::Read) {
        unwritten::forget(buffer.address, buffer.bytes);
    }
    let mut run = || {
        work(taken.lend()).map_err(|error| Error::Library {
            reason: error.to_string(),
        })
    };
    if is_recording() {
        let call = LibraryCall {
            site: typeid::of::<F>(),
            key,
            buffers: scope.listed(),
        };
        // SAFETY: the buffers are lent to the stream, and the caller vouches for the work.
        if unsafe { defer_library(call, stream, || run().is_ok()) }? {
            // All of them are held or pooled, so there is nothing to record.
            scope.cancel();
            return Ok(());
        }
    }
    let result = directly(stream, run);
    result.and(scope.end())
}
