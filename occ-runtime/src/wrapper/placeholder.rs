//! Buffers for a [`Preview`], with which host code runs unchanged and without a GPU.

use std::{marker::PhantomData, ops::RangeBounds};

use cudarc::driver::{CudaStream, SyncOnDrop};

use crate::{
    base::Result,
    driver::CUdeviceptr,
    launch::{Held, HeldView, Holdable, Lend, NO_MEMORY, Scope, hold},
    memory::{Buffer, BufferMut, Owner, Tracking},
    prepare::{LaunchOptions, Preview, Target},
};

/// A buffer that has a length and no memory, from [`Preview::buffer`]. A real launch refuses it and its views.
///
/// Its views are those of a [`Held`] buffer, and panic as they do for a range that is not within it.
#[derive(Debug)]
pub struct PreviewBuffer<T>(usize, PhantomData<fn() -> T>);

impl Preview {
    /// An argument that has a length and no memory.
    pub fn buffer<T>(len: usize) -> PreviewBuffer<T> {
        PreviewBuffer(len, PhantomData)
    }
}

impl<T> PreviewBuffer<T> {
    /// A view of these elements.
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> HeldView<'_, T> {
        Held::placeholder(self.0, range).into_view()
    }

    /// A writable view of these elements.
    #[track_caller]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Held<'_, T> {
        Held::placeholder(self.0, range)
    }

    /// Writable views of the elements before `mid`, and of the rest.
    #[track_caller]
    pub fn split_at_mut(&mut self, mid: usize) -> (Held<'_, T>, Held<'_, T>) {
        (
            Held::placeholder(self.0, ..mid),
            Held::placeholder(self.0, mid..),
        )
    }
}

// SAFETY: its owner makes every launch refuse it, and `lend` never returns.
unsafe impl<T> Buffer<T> for PreviewBuffer<T> {
    fn len(&self) -> usize {
        self.0
    }

    fn owner(&self) -> Owner<'_> {
        Owner(Tracking::Placeholder)
    }

    fn lend<'a>(&'a self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        panic!("{NO_MEMORY}")
    }
}

// SAFETY: as for `Buffer`.
unsafe impl<T> BufferMut<T> for PreviewBuffer<T> {
    fn lend_mut<'a>(&'a mut self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        panic!("{NO_MEMORY}")
    }
}

impl<'s> LaunchOptions<'s> {
    /// [`hold`] on these options' stream. For a [`Preview`], `body` gets buffers of the same lengths with no memory.
    /// So a function that takes `LaunchOptions` in place of a stream can be tested without a GPU.
    ///
    /// # Errors
    /// As for [`hold`].
    pub fn hold<Elements, H: Holdable<'s, Elements>, R>(
        self,
        buffers: H,
        body: impl for<'h> FnOnce(<H::Taken as Lend<'h>>::Lent) -> Result<R>,
    ) -> Result<R> {
        match self.target {
            Target::Stream(stream) => hold(stream, buffers, body),
            Target::Preview(_) => body(buffers.take(&mut { Scope::PREVIEW })?.lend()),
        }
    }
}
