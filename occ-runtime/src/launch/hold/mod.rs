//! Paying for cudarc's event tracking once for many launches.

mod held;
mod holdable;
mod scope;

use cudarc::driver::CudaStream;

pub(crate) use held::NO_MEMORY;
pub use held::{Held, HeldView};
pub use holdable::Holdable;
pub(crate) use holdable::{Lend, Read as TakenRead, Write as TakenWrite};
pub(crate) use scope::Scope;

use crate::{
    base::{Error, Result},
    driver,
};

/// Orders `buffers` against other streams once, for all the launches that `body` makes on `stream`.
///
/// On a stream of your own, cudarc waits on and records events for each buffer of each launch, which can add half to
/// the launch's cost. `hold` waits once before `body`, and records once after it, even if `body` fails or panics.
///
/// `buffers` is a `&buffer` or `&mut buffer`, or a tuple, array or `Vec` of them, nested as you like. `body` gets the
/// same structure of `&`[`Held`] and `&mut Held`, which only `stream` accepts.
///
/// [`Graph::run`](crate::Graph::run) has the same effect, and is faster for a sequence that repeats.
///
/// A capture of your own can begin and end inside `body` while event tracking is on. Such a graph does not keep its
/// buffers alive, and a replay is ordered only if it too runs inside a `hold`.
///
/// ```no_run
/// # use occ_runtime::{Module, hold, kernel};
/// # #[kernel(over = x.len())]
/// # unsafe fn step(x: &[f32], y: &mut [f32]);
/// # let ctx = occ_runtime::context(0)?;
/// # let (stream, module) = (ctx.new_stream()?, Module::load(&ctx, "")?);
/// # let (x, mut y) = (stream.alloc_zeros::<f32>(1)?, stream.alloc_zeros::<f32>(1)?);
/// hold(&stream, (&x, &mut y), |(x, y)| {
///     for _ in 0..100 {
///         unsafe { step(&stream, &module, x, y) }?;
///     }
///     Ok(())
/// })?;
/// # Ok::<(), occ_runtime::Error>(())
/// ```
///
/// # Errors
/// It fails if `body` does, if a buffer belongs to another context, or if an event cannot be waited for or recorded. If
/// `body` begins a capture and leaves it open, that is abandoned, since events recorded into it would order nothing.
pub fn hold<'s, Elements, H: Holdable<'s, Elements>, R>(
    stream: &'s CudaStream,
    buffers: H,
    body: impl for<'h> FnOnce(<H::Taken as Lend<'h>>::Lent) -> Result<R>,
) -> Result<R> {
    try_hold(stream, buffers, body)
}

/// [`hold`] for a closure that fails with an error type of your own.
///
/// ```no_run
/// # let stream = occ_runtime::context(0)?.new_stream()?;
/// # let mut x = stream.alloc_zeros::<u8>(4)?;
/// occ_runtime::try_hold(&stream, &mut x, |x| -> Result<(), Box<dyn std::error::Error>> {
///     stream.memcpy_htod(&std::fs::read("header.bin")?, &mut x.slice_mut(..4))?;
///     Ok(())
/// })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn try_hold<'s, Elements, H: Holdable<'s, Elements>, R, E: From<Error>>(
    stream: &'s CudaStream,
    buffers: H,
    body: impl for<'h> FnOnce(<H::Taken as Lend<'h>>::Lent) -> Result<R, E>,
) -> Result<R, E> {
    let _held = driver::HeldStream::enter(stream)?;
    let mut scope = scope::Scope::begin(stream)?;
    let mut taken = buffers.take(&mut scope).inspect_err(|_| scope.cancel())?;
    let result = body(taken.lend());
    let ended = scope.end();
    let value = result?;
    ended?;
    Ok(value)
}
