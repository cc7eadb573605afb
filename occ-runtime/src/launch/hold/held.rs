//! A buffer inside a `hold`, and its views.

use std::{
    fmt,
    marker::PhantomData,
    ops::{Range, RangeBounds},
    sync::{Arc, OnceLock},
};

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use crate::{
    driver::CUdeviceptr,
    launch::pending::directly,
    memory::{Buffer, BufferMut, MemoryKind, Owner, Tracking, part_of, unwritten},
};

/// A buffer inside a [`hold`](crate::hold) or a [`Graph::run`](crate::Graph::run), or a writable part of one.
///
/// Pass it to bindings, to cudarc's copies and to cuBLAS as you would the buffer itself. A binding on another stream
/// is refused. A copy or a library call on another stream is ordered, by making the host wait for it.
pub struct Held<'h, T> {
    memory: Memory<'h>,
    /// Invariant, so that buffers of two holds cannot be swapped.
    brand: PhantomData<*mut (&'h (), T)>,
}

/// A part of a [`Held`] buffer that can only be read.
pub struct HeldView<'a, T> {
    memory: Memory<'a>,
    element: PhantomData<&'a [T]>,
}

pub(crate) const NO_MEMORY: &str = "a preview's buffer has no memory to lend";

/// What both have. It is neither `Send` nor `Sync`, since pending calls and the per-thread stream belong to one thread.
struct Memory<'h> {
    address: CUdeviceptr,
    len: usize,
    /// `None` in a `Preview`, where there is no memory.
    stream: Option<&'h CudaStream>,
    /// A `RawBuffer` stays one, so that `tune` and `Graph` still leave it alone.
    kind: MemoryKind,
    /// What [`DeviceSlice::stream`] gives. A caller can clone and keep that, which the borrowed stream would not survive.
    shown_stream: OnceLock<Arc<CudaStream>>,
    thread: PhantomData<*const ()>,
}

impl<'h> Memory<'h> {
    #[inline]
    fn new(
        address: CUdeviceptr,
        len: usize,
        stream: Option<&'h CudaStream>,
        kind: MemoryKind,
    ) -> Self {
        Self {
            address,
            len,
            stream,
            kind,
            shown_stream: OnceLock::new(),
            thread: PhantomData,
        }
    }

    #[inline]
    #[track_caller]
    fn part<T>(&self, range: impl RangeBounds<usize>) -> Self {
        let Range { start, end } = part_of(range, self.len);
        // Only a placeholder can be so long that this wraps.
        let address = self
            .address
            .wrapping_add((start as u64).wrapping_mul(size_of::<T>() as u64));
        Self {
            shown_stream: self.shown_stream.clone(),
            ..Self::new(address, end - start, self.stream, self.kind)
        }
    }

    /// Orders work that occ does not launch, which is about to be queued on `stream`. As for cudarc's own buffers, a
    /// failure is left in the context.
    fn expose<'a, T>(&self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        let own = self.stream.expect(NO_MEMORY);
        unwritten::forget(self.address, self.len * size_of::<T>());
        // `Graph::run` reports a call that is lost here.
        let _ = directly(stream, || Ok(()));
        if stream == own {
            return (self.address, SyncOnDrop::Sync(None));
        }
        // The buffer's events are not recorded until the hold ends, and then stand only for its stream.
        stream.context().record_err(stream.join(own));
        (self.address, SyncOnDrop::sync_stream(stream))
    }
}

impl<'s, T> Held<'s, T> {
    pub(super) fn new(
        address: CUdeviceptr,
        len: usize,
        stream: Option<&'s CudaStream>,
        kind: MemoryKind,
    ) -> Self {
        Self::of(Memory::new(address, len, stream, kind))
    }

    /// Makes cudarc take `stream` for the buffer's own.
    pub(super) fn showing(self, stream: Option<&Arc<CudaStream>>) -> Self {
        if let Some(stream) = stream {
            self.memory.shown_stream.get_or_init(|| Arc::clone(stream));
        }
        self
    }

    /// These elements of a buffer of `len` that has no memory.
    #[track_caller]
    pub(crate) fn placeholder(len: usize, range: impl RangeBounds<usize>) -> Self {
        Self::new(0, part_of(range, len).len(), None, MemoryKind::Raw)
    }

    pub(crate) fn into_view(self) -> HeldView<'s, T> {
        HeldView::of(self.memory)
    }

    #[inline]
    fn of(memory: Memory<'s>) -> Self {
        Self {
            memory,
            brand: PhantomData,
        }
    }

    /// Gives the buffer the closure's lifetime for its brand.
    pub(super) fn brand<'h>(&'h mut self) -> &'h mut Held<'h, T> {
        // SAFETY: the types differ only in a lifetime, which gets shorter. What is written through the result may live
        // only as long as the closure, but afterwards the buffer is only dropped, which follows no reference.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }

    /// A view of these elements.
    ///
    /// # Panics
    /// If the range is not within the buffer.
    #[inline]
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> HeldView<'_, T> {
        HeldView::of(self.memory.part::<T>(range))
    }

    /// A writable view of these elements.
    ///
    /// # Panics
    /// If the range is not within the buffer.
    #[inline]
    #[track_caller]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Held<'_, T> {
        Held::of(self.memory.part::<T>(range))
    }

    /// Writable views of the elements before `mid`, and of the rest.
    ///
    /// # Panics
    /// If `mid` is above the length.
    #[inline]
    #[track_caller]
    pub fn split_at_mut(&mut self, mid: usize) -> (Held<'_, T>, Held<'_, T>) {
        (
            Held::of(self.memory.part::<T>(..mid)),
            Held::of(self.memory.part::<T>(mid..)),
        )
    }
}

impl<'a, T> HeldView<'a, T> {
    #[inline]
    fn of(memory: Memory<'a>) -> Self {
        Self {
            memory,
            element: PhantomData,
        }
    }

    /// A view of these elements of the view.
    ///
    /// # Panics
    /// If the range is not within the view.
    #[inline]
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Self {
        Self::of(self.memory.part::<T>(range))
    }
}

macro_rules! readable {
    ($($buffer:ident),*) => {$(
        impl<T> $buffer<'_, T> {
            /// The number of elements.
            #[inline]
            pub fn len(&self) -> usize {
                self.memory.len
            }

            /// Whether there are no elements.
            #[inline]
            pub fn is_empty(&self) -> bool {
                self.memory.len == 0
            }
        }

        // SAFETY: the real buffer is borrowed for longer, and `hold` orders it on the only stream that `owner` admits.
        unsafe impl<T> Buffer<T> for $buffer<'_, T> {
            #[inline]
            fn len(&self) -> usize {
                self.memory.len
            }

            #[inline]
            fn owner(&self) -> Owner<'_> {
                match (self.memory.stream, self.memory.kind) {
                    (None, _) => Owner(Tracking::Placeholder),
                    (Some(_), MemoryKind::Raw) => Owner::UNTRACKED,
                    (Some(stream), MemoryKind::Host) => Owner(Tracking::HoldUnified(stream)),
                    (Some(stream), MemoryKind::Device) => Owner(Tracking::Hold(stream)),
                }
            }

            #[inline]
            fn lend<'a>(&'a self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                (self.memory.address, SyncOnDrop::Sync(None))
            }
        }

        impl<T> DeviceSlice<T> for $buffer<'_, T> {
            fn len(&self) -> usize {
                self.memory.len
            }

            /// Inside a `library_call`, this is that call's stream. Elsewhere it is the context's default stream.
            fn stream(&self) -> &Arc<CudaStream> {
                let Memory { stream, shown_stream, .. } = &self.memory;
                shown_stream.get_or_init(|| stream.expect(NO_MEMORY).context().default_stream())
            }
        }

        impl<T> DevicePtr<T> for $buffer<'_, T> {
            /// Inside `Graph::run` this launches the pending calls, so take the address anew for each use.
            fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.memory.expose::<T>(stream)
            }
        }

        impl<T> fmt::Debug for $buffer<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($buffer)).field("len", &self.memory.len).finish_non_exhaustive()
            }
        }
    )*};
}
readable!(Held, HeldView);

// SAFETY: as for `Buffer`; an owned or `&mut Held` comes only from a buffer that was lent mutably.
unsafe impl<T> BufferMut<T> for Held<'_, T> {
    #[inline]
    fn lend_mut<'a>(&'a mut self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        (self.memory.address, SyncOnDrop::Sync(None))
    }
}

impl<T> DevicePtrMut<T> for Held<'_, T> {
    /// Inside `Graph::run` this launches the pending calls, so take the address anew for each use.
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.memory.expose::<T>(stream)
    }
}
