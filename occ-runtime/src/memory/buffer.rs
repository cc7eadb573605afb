//! Device memory that a binding accepts for `&[T]` and `&mut [T]`.

use std::{
    marker::PhantomData,
    ops::{Bound, Range, RangeBounds},
    rc::Rc,
    sync::Arc,
};

use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut,
    DeviceSlice, HostSlice, PinnedHostSlice, SyncOnDrop, UnifiedSlice, UnifiedView, UnifiedViewMut,
};

use super::arena::Arena;
use crate::driver::{self, CUdeviceptr};

/// Device memory that a kernel may read: what the caller passes for a `&[T]` parameter.
///
/// cudarc's slices, views, unified and pinned memory implement it, also behind a reference, `Box`, `Rc` or `Arc`. To pass a
/// type of your own, forward each method to the buffer inside it.
///
/// # Safety
/// `lend` returns the address of `len()` values of `T`. They stay allocated until the work that is then queued on
/// `stream` has run, and that work is ordered after earlier writes to them. `len` and `owner` are truthful, and do
/// not change while the buffer is borrowed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a device buffer of `{T}`",
    note = "pass a cudarc slice or view of `{T}`, unified memory, or a `RawBuffer`"
)]
pub unsafe trait Buffer<T> {
    /// The number of elements.
    fn len(&self) -> usize;

    /// Whether there are no elements.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Who orders access to this memory.
    fn owner(&self) -> Owner<'_>;

    /// Makes `stream` wait for earlier writes. Returns the address, and what to do once the reading is queued.
    fn lend<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>);
}

/// Device memory that a kernel may write: what the caller passes for a `&mut [T]` parameter.
///
/// # Safety
/// As for [`Buffer`]; the memory is also writable, and the work is ordered after earlier reads too.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable device buffer of `{T}`",
    note = "pass a cudarc slice or mutable view of `{T}`, unified memory, or a `RawBuffer`"
)]
pub unsafe trait BufferMut<T>: Buffer<T> {
    /// Makes `stream` wait for earlier reads and writes. Returns the address, and what to do once the writing is queued.
    fn lend_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>);
}

/// Who orders access to a [`Buffer`], which decides the streams that may use it.
#[derive(Clone, Copy, Debug)]
pub struct Owner<'a>(pub(crate) Tracking<'a>);

impl Owner<'_> {
    /// The caller orders access, as for a [`RawBuffer`]. Any stream may use such a buffer, and `tune` does not write to it.
    pub const UNTRACKED: Self = Self(Tracking::Caller);

    #[cfg(feature = "tune")]
    #[inline]
    pub(crate) fn is_untracked(self) -> bool {
        matches!(self.0, Tracking::Caller)
    }

    #[inline]
    pub(crate) fn kind(self) -> MemoryKind {
        match self.0 {
            Tracking::Context(_) | Tracking::Hold(_) | Tracking::Pool(_) => MemoryKind::Device,
            Tracking::Unified(_) | Tracking::HoldUnified(_) => MemoryKind::Host,
            Tracking::Caller | Tracking::Placeholder => MemoryKind::Raw,
        }
    }
}

/// Who else may be using a buffer while a kernel has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum MemoryKind {
    /// Nobody may write it.
    Device,
    /// It is unified or pinned, so the host can reach it.
    Host,
    /// Anybody.
    Raw,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Tracking<'a> {
    /// The event tracking of this stream's context, which allocated it.
    /// Another `CudaContext` value is refused even on the same device, because it
    /// knows nothing of this one's streams.
    Context(&'a CudaStream),
    /// The same for unified and pinned memory, whose event is always recorded because the host waits on it.
    Unified(&'a CudaContext),
    /// A [`hold`](crate::hold) on this stream. Other streams are refused.
    Hold(&'a CudaStream),
    /// The same for unified and pinned memory.
    HoldUnified(&'a CudaStream),
    /// A pool, in the order of its stream.
    Pool(&'a Arena),
    /// The caller, as for a [`RawBuffer`].
    Caller,
    /// Nobody: there is no memory, only a length, and every real launch is refused.
    Placeholder,
}

macro_rules! cudarc_buffers {
    ($($buffer:ty: $owner:ident $(.$part:ident)?),*) => {$(
        // SAFETY: cudarc's own types own or borrow their memory, and order its use through their events.
        unsafe impl<T> Buffer<T> for $buffer {
            #[inline]
            fn len(&self) -> usize {
                DeviceSlice::len(self)
            }

            #[inline]
            fn owner(&self) -> Owner<'_> {
                Owner(Tracking::$owner(DeviceSlice::stream(self)$(.$part())?))
            }

            #[inline]
            fn lend<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.device_ptr(stream)
            }
        }
    )*};
}
cudarc_buffers!(
    CudaSlice<T>: Context, CudaView<'_, T>: Context, CudaViewMut<'_, T>: Context,
    UnifiedSlice<T>: Unified.context, UnifiedView<'_, T>: Unified.context, UnifiedViewMut<'_, T>: Unified.context
);

macro_rules! cudarc_buffers_mut {
    ($($buffer:ty),*) => {$(
        // SAFETY: as for `Buffer`, and these types have their memory to themselves.
        unsafe impl<T> BufferMut<T> for $buffer {
            #[inline]
            fn lend_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.device_ptr_mut(stream)
            }
        }
    )*};
}
cudarc_buffers_mut!(
    CudaSlice<T>,
    CudaViewMut<'_, T>,
    UnifiedSlice<T>,
    UnifiedViewMut<'_, T>
);

// SAFETY: the slice owns its memory, which is mapped for the device. The host waits for its one event before any access
// and before it frees, and so does each stream that it is lent to.
unsafe impl<T> Buffer<T> for PinnedHostSlice<T> {
    fn len(&self) -> usize {
        PinnedHostSlice::len(self)
    }

    fn owner(&self) -> Owner<'_> {
        Owner(Tracking::Unified(self.context()))
    }

    fn lend<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        // SAFETY: the host reads nothing through the slice.
        let (host, guard) = unsafe { self.stream_synced_slice(stream) };
        (driver::device_address(host.as_ptr(), stream), guard)
    }
}

// SAFETY: as for `Buffer`, and it has its memory to itself.
unsafe impl<T> BufferMut<T> for PinnedHostSlice<T> {
    fn lend_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        Buffer::<T>::lend(&*self, stream)
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        // SAFETY: these pointers always lead to the same buffer, and every method is forwarded.
        unsafe impl<T, B: Buffer<T> + ?Sized> Buffer<T> for $pointer {
            #[inline]
            fn len(&self) -> usize {
                B::len(self)
            }

            #[inline]
            fn owner(&self) -> Owner<'_> {
                B::owner(self)
            }

            #[inline]
            fn lend<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                B::lend(self, stream)
            }
        }
    )*};
}
pointers!(&B, &mut B, Box<B>, Rc<B>, Arc<B>);

macro_rules! pointers_mut {
    ($($pointer:ty),*) => {$(
        // SAFETY: as for `Buffer`, and these pointers are exclusive.
        unsafe impl<T, B: BufferMut<T> + ?Sized> BufferMut<T> for $pointer {
            #[inline]
            fn lend_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                B::lend_mut(self, stream)
            }
        }
    )*};
}
pointers_mut!(&mut B, Box<B>);

/// An address and a length, with no tracking: the way to pass foreign, peer or aliased memory.
#[derive(Debug)]
pub struct RawBuffer<T> {
    address: CUdeviceptr,
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<T> RawBuffer<T> {
    /// `len` values of `T` at the device address `address`.
    ///
    /// # Safety
    /// All of this holds for every launch that is given this buffer or a copy of it:
    ///
    /// - The memory is aligned, can be reached from that launch's context, and stays allocated until the kernel has run.
    /// - It is writable if it is passed as `&mut`.
    /// - You order the launch against every other use of the memory.
    /// - If it overlaps another argument, the kernel allows that.
    pub const unsafe fn new(address: CUdeviceptr, len: usize) -> Self {
        Self {
            address,
            len,
            element: PhantomData,
        }
    }
}

impl<T> Clone for RawBuffer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for RawBuffer<T> {}

// SAFETY: the caller of `new` vouches for all of it.
unsafe impl<T> Buffer<T> for RawBuffer<T> {
    #[inline]
    fn len(&self) -> usize {
        self.len
    }

    #[inline]
    fn owner(&self) -> Owner<'_> {
        Owner::UNTRACKED
    }

    #[inline]
    fn lend<'a>(&'a self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        (self.address, SyncOnDrop::Sync(None))
    }
}

// SAFETY: the caller of `new` vouches for all of it.
unsafe impl<T> BufferMut<T> for RawBuffer<T> {
    #[inline]
    fn lend_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        Buffer::<T>::lend(&*self, stream)
    }
}

/// # Panics
/// If `range` is not within `len` elements.
#[inline]
#[track_caller]
pub(crate) fn part_of(range: impl RangeBounds<usize>, len: usize) -> Range<usize> {
    // Wide enough for `..=usize::MAX`.
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&start) => start as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    assert!(
        start <= end && end <= len as u128,
        "{start}..{end} is no part of a buffer of {} elements",
        len
    );
    start as usize..end as usize
}
