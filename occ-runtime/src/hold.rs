//! Paying for cudarc's event tracking once for many launches.

use std::marker::PhantomData;

use cudarc::driver::{CudaStream, SyncOnDrop};

use crate::{
    buffer::{Buffer, BufferMut, Owner, Tracking},
    driver::{self, CUdeviceptr},
    error::{Error, Result},
    order::{Lender, Release},
};

/// Orders `buffers` against other streams once, for all the launches that `body` makes on `stream`.
///
/// On a stream of your own, cudarc waits on and records events for each buffer of each launch, which can cost half as
/// much again as the launch. `hold` waits before `body` and records after it, even if `body` fails or panics.
///
/// `buffers` is a `&buffer` or `&mut buffer`, or a tuple, array or `Vec` of them, nested as you like. `body` gets the
/// same structure of `&`[`Held`] and `&mut Held`, which only `stream` accepts.
///
/// It is also the way to capture a CUDA graph while event tracking is on: begin and end the capture inside `body`.
/// A graph does not keep its buffers alive, and a replay is ordered only if it too runs inside a `hold`.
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
/// Those of `body`; a buffer of another context; a failed wait or record. A capture that `body` begins and leaves
/// open is abandoned, since events recorded into it would order nothing.
pub fn hold<'s, Elements, H: Holdable<'s, Elements>, R>(
    stream: &'s CudaStream,
    buffers: H,
    body: impl for<'h> FnOnce(<H::Taken as Lend<'h>>::Lent) -> Result<R>,
) -> Result<R> {
    let _held = driver::HeldStream::enter(stream)?;
    let lender = Lender {
        stream,
        kernel: NAME,
    };
    lender.check_context()?;
    let was_capturing = driver::is_capturing(stream).map_err(|fault| fault.of(NAME))?;
    let mut scope = Scope {
        lender,
        releases: Some(Vec::new()),
        was_capturing,
    };
    // Recording after a failed wait would erase the event of the buffer's last user.
    let mut taken = buffers
        .take(&mut scope)
        .inspect_err(|_| scope.releases = None)?;
    let result = body(taken.lend());
    let ended = scope.end();
    result.and_then(|value| ended.map(|()| value))
}

const NAME: &str = "hold";

/// One `hold`, with the events that it records at its end.
pub struct Scope<'s> {
    lender: Lender<'s>,
    /// Each with whether its buffer is writable. `None` once the hold has ended.
    releases: Option<Vec<(Release<'s>, bool)>>,
    was_capturing: bool,
}

impl<'s> Scope<'s> {
    fn add<T>(
        &mut self,
        (address, release): (CUdeviceptr, Release<'s>),
        len: usize,
        writable: bool,
        untracked: bool,
    ) -> Held<'s, T> {
        if !matches!(release, Release::Nothing) {
            self.releases
                .get_or_insert_default()
                .push((release, writable));
        }
        Held {
            address,
            len,
            stream: self.lender.stream,
            untracked,
            brand: PhantomData,
        }
    }

    fn end(&mut self) -> Result<()> {
        let (Some(releases), stream) = (self.releases.take(), self.lender.stream) else {
            return Ok(());
        };
        driver::enter(stream.context())?;
        let left_open = !self.was_capturing && driver::is_capturing(stream).unwrap_or(false);
        if left_open {
            driver::abandon_capture(stream);
        }
        let released = releases
            .into_iter()
            .map(|(release, writable)| release.late(stream, writable));
        released
            .fold(Ok(()), Result::and)
            .map_err(|fault| fault.of(NAME))?;
        if left_open {
            let reason =
                "abandoned a graph capture that its closure left open; end the capture inside it"
                    .to_owned();
            return Err(Error::Unsupported {
                kernel: NAME.to_owned(),
                reason,
            });
        }
        Ok(())
    }
}

impl Drop for Scope<'_> {
    /// Launches that were queued before a panic still need ordering. A failure is left where cudarc leaves its own.
    fn drop(&mut self) {
        if let Err(Error::Driver { source, .. }) = self.end() {
            self.lender.stream.context().record_err::<()>(Err(source));
        }
    }
}

/// A buffer inside a [`hold`]. Pass it to bindings as you would the buffer itself.
pub struct Held<'h, T> {
    address: CUdeviceptr,
    len: usize,
    stream: &'h CudaStream,
    /// A `RawBuffer` stays one, so that `tune` still leaves it alone.
    untracked: bool,
    /// Invariant, so that buffers of two holds cannot be swapped. Not `Sync`, since to another thread the per-thread
    /// stream is another stream.
    brand: PhantomData<*mut (&'h (), T)>,
}

impl<T> Held<'_, T> {
    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Gives the buffer the closure's lifetime for its brand.
    fn brand<'h>(&'h mut self) -> &'h mut Held<'h, T> {
        // SAFETY: the types differ only in a lifetime, which gets shorter. All that could be written through the result is
        // another buffer of this hold, whose stream is the same; and the buffers are not read again after the closure.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }
}

// SAFETY: the real buffer is borrowed for longer, and `hold` orders it on the only stream that `owner` admits.
unsafe impl<T> Buffer<T> for Held<'_, T> {
    #[inline]
    fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn owner(&self) -> Owner<'_> {
        if self.untracked {
            Owner::UNTRACKED
        } else {
            Owner(Tracking::Hold(self.stream))
        }
    }

    #[inline]
    fn lend<'a>(&'a self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        (self.address, SyncOnDrop::Sync(None))
    }
}

// SAFETY: as for `Buffer`; `Lend` gives out `&mut Held` only for buffers that were lent mutably.
unsafe impl<T> BufferMut<T> for Held<'_, T> {
    #[inline]
    fn lend_mut<'a>(&'a mut self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        (self.address, SyncOnDrop::Sync(None))
    }
}

/// What [`hold`] takes: `&buffer`, `&mut buffer`, and tuples, arrays and `Vec`s of these.
///
/// `Elements` is inferred. The trait cannot be implemented outside occ.
pub trait Holdable<'s, Elements> {
    #[doc(hidden)]
    type Taken: for<'h> Lend<'h>;
    #[doc(hidden)]
    fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken>;
}

/// The view that the closure gets. `Outlives` limits `for<'h>` to the lifetimes that `Self` outlives.
pub trait Lend<'h, Outlives = &'h Self> {
    type Lent;
    fn lend(&'h mut self) -> Self::Lent;
}

pub struct Read<'s, T>(Held<'s, T>);
pub struct Write<'s, T>(Held<'s, T>);

impl<'s, T, B: Buffer<T> + ?Sized> Holdable<'s, T> for &'s B {
    type Taken = Read<'s, T>;

    fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken> {
        let (len, untracked) = (B::len(self), B::owner(self).is_untracked());
        Ok(Read(scope.add(
            scope.lender.read("buffers", self)?,
            len,
            false,
            untracked,
        )))
    }
}

impl<'s, T, B: BufferMut<T> + ?Sized> Holdable<'s, T> for &'s mut B {
    type Taken = Write<'s, T>;

    fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken> {
        let (len, untracked) = (B::len(self), B::owner(self).is_untracked());
        Ok(Write(scope.add(
            scope.lender.write("buffers", self)?,
            len,
            true,
            untracked,
        )))
    }
}

impl<'h, T> Lend<'h> for Read<'_, T> {
    type Lent = &'h Held<'h, T>;

    fn lend(&'h mut self) -> Self::Lent {
        self.0.brand()
    }
}

impl<'h, T> Lend<'h> for Write<'_, T> {
    type Lent = &'h mut Held<'h, T>;

    fn lend(&'h mut self) -> Self::Lent {
        self.0.brand()
    }
}

impl<'s, E, H: Holdable<'s, E>> Holdable<'s, E> for Vec<H> {
    type Taken = Vec<H::Taken>;

    fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken> {
        self.into_iter()
            .map(|buffers| buffers.take(scope))
            .collect()
    }
}

impl<'h, L: Lend<'h>> Lend<'h> for Vec<L> {
    type Lent = Vec<L::Lent>;

    fn lend(&'h mut self) -> Self::Lent {
        self.iter_mut().map(L::lend).collect()
    }
}

impl<'s, E, H: Holdable<'s, E>, const N: usize> Holdable<'s, E> for [H; N] {
    type Taken = [H::Taken; N];

    fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken> {
        let taken = Vec::from(self).take(scope)?;
        Ok(taken
            .try_into()
            .unwrap_or_else(|_| unreachable!("one is taken for each of the N")))
    }
}

impl<'h, L: Lend<'h>, const N: usize> Lend<'h> for [L; N] {
    type Lent = [L::Lent; N];

    fn lend(&'h mut self) -> Self::Lent {
        self.each_mut().map(L::lend)
    }
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $next:tt $($rest:tt)*) => {
        tuples!(@impl $($done)* $next);
        tuples!([$($done)* $next] $($rest)*);
    };
    (@impl $(($index:tt $part:ident $element:ident))*) => {
        impl<'s, $($element, $part: Holdable<'s, $element>),*> Holdable<'s, ($($element,)*)> for ($($part,)*) {
            type Taken = ($($part::Taken,)*);

            fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken> {
                Ok(($(self.$index.take(scope)?,)*))
            }
        }

        impl<'h, $($part: Lend<'h>),*> Lend<'h> for ($($part,)*) {
            type Lent = ($($part::Lent,)*);

            fn lend(&'h mut self) -> Self::Lent {
                ($(self.$index.lend(),)*)
            }
        }
    };
}
tuples!([]
    (0 H0 E0) (1 H1 E1) (2 H2 E2) (3 H3 E3) (4 H4 E4) (5 H5 E5)
    (6 H6 E6) (7 H7 E7) (8 H8 E8) (9 H9 E9) (10 H10 E10) (11 H11 E11)
);
