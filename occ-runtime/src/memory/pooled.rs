//! A pool's buffer, and its views.

use std::{
    fmt,
    marker::PhantomData,
    ops::{Range, RangeBounds},
    sync::Arc,
};

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::{
    arena::Arena,
    blocks::Block,
    buffer::{Buffer, BufferMut, Owner, Tracking, part_of},
    unwritten,
};
use crate::driver::CUdeviceptr;

/// Device memory from a [`Pool`](crate::Pool), to which it goes back when it is dropped.
///
/// Pass it to bindings, to cudarc's copies and to cuBLAS as you would a `CudaSlice`. On the pool's stream it needs no
/// events, and every [`Graph::run`](crate::Graph::run) there counts it as held. Use on another stream of the context is
/// ordered too, but is slower: a binding joins the two streams, and cudarc's calls make the host wait.
pub struct Pooled<T> {
    arena: Arc<Arena>,
    /// It has no bytes if the buffer has none.
    block: Block,
    len: usize,
    element: PhantomData<fn(T) -> T>,
}

/// A part of a [`Pooled`] buffer that can only be read.
pub struct PooledView<'a, T> {
    arena: &'a Arena,
    address: CUdeviceptr,
    len: usize,
    element: PhantomData<fn(T) -> T>,
}

/// A writable part of a [`Pooled`] buffer.
pub struct PooledViewMut<'a, T>(PooledView<'a, T>);

impl<T> Pooled<T> {
    /// `block` is taken from `arena`, and has room for `len` elements.
    pub(super) fn new(arena: &Arc<Arena>, block: Block, len: usize) -> Self {
        Self {
            arena: Arc::clone(arena),
            block,
            len,
            element: PhantomData,
        }
    }

    /// Has `OCC_DEBUG=init` take it for unwritten.
    #[cold]
    pub(crate) fn mark_unwritten(&self) {
        unwritten::add(self.block.address..self.block.address + (self.len * size_of::<T>()) as u64);
    }

    /// These of its bytes.
    pub(crate) fn bytes_mut(&mut self, range: Range<usize>) -> PooledViewMut<'_, u8> {
        let (arena, address, len) = (&*self.arena, self.block.address, self.len * size_of::<T>());
        PooledViewMut(
            PooledView {
                arena,
                address,
                len,
                element: PhantomData,
            }
            .slice(range),
        )
    }

    #[inline]
    fn whole(&self) -> PooledView<'_, T> {
        PooledView {
            arena: &self.arena,
            address: self.block.address,
            len: self.len,
            element: PhantomData,
        }
    }
}

impl<T> Drop for Pooled<T> {
    fn drop(&mut self) {
        if self.block.bytes > 0 {
            unwritten::forget(self.block.address, self.block.bytes as usize);
            self.arena.give_back(self.block);
        }
    }
}

impl<'a, T> PooledView<'a, T> {
    #[inline]
    fn whole(&self) -> Self {
        *self
    }

    /// A view of these elements of the view.
    ///
    /// # Panics
    /// If the range is not within the view.
    #[inline]
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Self {
        let Range { start, end } = part_of(range, self.len);
        Self {
            address: self.address + (start * size_of::<T>()) as u64,
            len: end - start,
            ..*self
        }
    }

    /// Orders work that occ does not launch.
    fn expose<'s>(self, stream: &'s CudaStream) -> (CUdeviceptr, SyncOnDrop<'s>) {
        unwritten::forget(self.address, self.len * size_of::<T>());
        let is_visit = self.arena.expose(stream);
        (self.address, SyncOnDrop::Sync(is_visit.then_some(stream)))
    }
}

impl<T> Clone for PooledView<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for PooledView<'_, T> {}

impl<'a, T> PooledViewMut<'a, T> {
    #[inline]
    fn whole(&self) -> PooledView<'a, T> {
        self.0
    }
}

macro_rules! readable {
    ($($name:ident: $buffer:ty),*) => {$(
        impl<T> $buffer {
            /// The number of elements.
            #[inline]
            pub fn len(&self) -> usize {
                self.whole().len
            }

            /// Whether there are no elements.
            #[inline]
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }
        }

        // SAFETY: the memory goes back to the pool only in the order of its stream, and whoever borrows from an `Owner`
        // of this kind has the arena order the work.
        unsafe impl<T> Buffer<T> for $buffer {
            #[inline]
            fn len(&self) -> usize {
                self.whole().len
            }

            #[inline]
            fn owner(&self) -> Owner<'_> {
                Owner(Tracking::Pool(self.whole().arena))
            }

            #[inline]
            fn lend<'a>(&'a self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                (self.whole().address, SyncOnDrop::Sync(None))
            }
        }

        impl<T> DeviceSlice<T> for $buffer {
            fn len(&self) -> usize {
                self.whole().len
            }

            fn stream(&self) -> &Arc<CudaStream> {
                &self.whole().arena.stream
            }
        }

        impl<T> DevicePtr<T> for $buffer {
            /// Inside `Graph::run` this launches the pending calls, so take the address anew for each use.
            fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.whole().expose(stream)
            }
        }

        impl<T> fmt::Debug for $buffer {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field("len", &self.len()).finish_non_exhaustive()
            }
        }
    )*};
}
readable!(Pooled: Pooled<T>, PooledView: PooledView<'_, T>, PooledViewMut: PooledViewMut<'_, T>);

macro_rules! writable {
    ($($buffer:ty),*) => {$(
        impl<T> $buffer {
            /// A view of these elements.
            ///
            /// # Panics
            /// If the range is not within the buffer.
            #[inline]
            #[track_caller]
            pub fn slice(&self, range: impl RangeBounds<usize>) -> PooledView<'_, T> {
                self.whole().slice(range)
            }

            /// A writable view of these elements.
            ///
            /// # Panics
            /// If the range is not within the buffer.
            #[inline]
            #[track_caller]
            pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> PooledViewMut<'_, T> {
                PooledViewMut(self.slice(range))
            }

            /// Writable views of the elements before `mid`, and of the rest.
            ///
            /// # Panics
            /// If `mid` is above the length.
            #[inline]
            #[track_caller]
            pub fn split_at_mut(&mut self, mid: usize) -> (PooledViewMut<'_, T>, PooledViewMut<'_, T>) {
                (PooledViewMut(self.slice(..mid)), PooledViewMut(self.slice(mid..)))
            }
        }

        // SAFETY: as for `Buffer`, and it has its memory to itself.
        unsafe impl<T> BufferMut<T> for $buffer {
            #[inline]
            fn lend_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                Buffer::lend(&*self, stream)
            }
        }

        impl<T> DevicePtrMut<T> for $buffer {
            /// Inside `Graph::run` this launches the pending calls, so take the address anew for each use.
            fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.whole().expose(stream)
            }
        }
    )*};
}
writable!(Pooled<T>, PooledViewMut<'_, T>);
