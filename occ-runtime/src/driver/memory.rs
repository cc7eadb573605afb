//! Device memory of occ's own, and copies.

#![cfg_attr(not(feature = "tune"), allow(dead_code))]

use std::mem::MaybeUninit;

use cudarc::driver::{
    CudaStream, DeviceRepr, result,
    sys::{self, CUdeviceptr, CUstream},
};

use super::stream::{Relaxed, create_stream};
use crate::base::{Fault, check};

/// Memory that is allocated and freed in the order of one stream. cudarc's slices would bring events with them.
pub(crate) struct Allocation<'a> {
    stream: &'a CudaStream,
    pub address: CUdeviceptr,
}

impl<'a> Allocation<'a> {
    pub fn new(stream: &'a CudaStream, bytes: usize) -> Result<Self, Fault> {
        allocate(stream, bytes).map(|address| Self { stream, address })
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and only this stream uses it.
        unsafe { free(self.stream, self.address) };
    }
}

/// Allocates as cudarc does, so that either may free the other's memory.
pub(crate) fn allocate(stream: &CudaStream, bytes: usize) -> Result<CUdeviceptr, Fault> {
    let mut address = 0;
    // SAFETY: `address` is a valid place, and the stream is live.
    check("allocating device memory", unsafe {
        if stream.context().has_async_alloc() {
            sys::cuMemAllocAsync(&mut address, bytes, stream.cu_stream())
        } else {
            sys::cuMemAlloc_v2(&mut address, bytes)
        }
    })?;
    Ok(address)
}

/// # Safety
/// The allocation is given up, and all work on it comes before the stream's next.
pub(crate) unsafe fn free(stream: &CudaStream, address: CUdeviceptr) {
    // SAFETY: the caller vouches for it.
    unsafe {
        if stream.context().has_async_alloc() {
            sys::cuMemFreeAsync(address, stream.cu_stream());
        } else {
            sys::cuStreamSynchronize(stream.cu_stream());
            sys::cuMemFree_v2(address);
        }
    }
}

/// Memory that is written once, by a stream of its own, so that writing waits for no kernel and breaks no capture.
pub(crate) struct Constants {
    address: CUdeviceptr,
    stream: CUstream,
}

// SAFETY: driver handles belong to no thread, and the driver locks around their use.
unsafe impl Send for Constants {}
// SAFETY: as for `Send`.
unsafe impl Sync for Constants {}

impl Constants {
    pub fn new(bytes: usize) -> Result<Self, Fault> {
        let (_relaxed, mut address) = (Relaxed::enter()?, 0);
        let stream = create_stream()?;
        // SAFETY: `address` is a valid place, and the stream is ours.
        unsafe {
            check(
                "allocating memory for uploads",
                sys::cuMemAlloc_v2(&mut address, bytes),
            )
            .inspect_err(|_| _ = sys::cuStreamDestroy_v2(stream))?;
        }
        Ok(Self { address, stream })
    }

    /// Gives the address once `words` have arrived there.
    ///
    /// # Safety
    /// There is room for them at `offset`, where nothing else reads or writes.
    pub unsafe fn write(&self, offset: usize, words: &[u64]) -> Result<CUdeviceptr, Fault> {
        let address = self.address + offset as u64;
        // SAFETY: the caller vouches for the place, and the stream is ours.
        unsafe { write_and_wait(address, words, self.stream) }.map(|()| address)
    }

    /// The driver first waits for all work that is queued.
    ///
    /// # Safety
    /// It is not used again, and its context is alive.
    pub unsafe fn free(&self) {
        let _relaxed = Relaxed::enter();
        // SAFETY: the caller gives both up.
        unsafe {
            sys::cuMemFree_v2(self.address);
            sys::cuStreamDestroy_v2(self.stream);
        }
    }
}

/// Writes `words` at once, as [`Constants::write`] does.
///
/// # Safety
/// There is room for them at `address`, where nothing else reads or writes.
pub(crate) unsafe fn write_aside(address: CUdeviceptr, words: &[u64]) -> Result<(), Fault> {
    let (_relaxed, stream) = (Relaxed::enter()?, create_stream()?);
    // SAFETY: the caller vouches for the place, and the stream is ours.
    unsafe {
        let written = write_and_wait(address, words, stream);
        sys::cuStreamDestroy_v2(stream);
        written
    }
}

/// # Safety
/// There is room for `words` at `address`, and `stream` is live.
unsafe fn write_and_wait(
    address: CUdeviceptr,
    words: &[u64],
    stream: CUstream,
) -> Result<(), Fault> {
    let _relaxed = Relaxed::enter()?;
    let (from, bytes) = (words.as_ptr().cast(), size_of_val(words));
    // SAFETY: the caller vouches for the place, and the wait ends the copy.
    unsafe {
        check(
            "uploading",
            sys::cuMemcpyHtoDAsync_v2(address, from, bytes, stream),
        )?;
        check("uploading", sys::cuStreamSynchronize(stream))
    }
}

/// # Safety
/// `stream` is live, and may read `bytes` at `from` and write as many at `to`.
pub(crate) unsafe fn copy(
    action: &'static str,
    to: CUdeviceptr,
    from: CUdeviceptr,
    bytes: usize,
    stream: CUstream,
) -> Result<(), Fault> {
    // SAFETY: the caller vouches for it.
    check(action, unsafe {
        sys::cuMemcpyDtoDAsync_v2(to, from, bytes, stream)
    })
}

/// Sets each of `bytes` at `address` to `byte`.
///
/// # Safety
/// `stream` may write them.
pub(crate) unsafe fn fill(
    address: CUdeviceptr,
    byte: u8,
    bytes: usize,
    stream: &CudaStream,
) -> Result<(), Fault> {
    // SAFETY: the caller vouches for it.
    check("filling device memory", unsafe {
        sys::cuMemsetD8Async(address, byte, bytes, stream.cu_stream())
    })
}

/// Copies `values` in the stream's order. The driver has read them when this returns, unless they are page-locked.
///
/// # Safety
/// `stream` may write as many bytes at `address`, and `values` is in ordinary host memory or outlasts the copy.
pub(crate) unsafe fn write<T: Copy>(
    address: CUdeviceptr,
    values: &[T],
    stream: &CudaStream,
) -> Result<(), Fault> {
    let (from, bytes) = (values.as_ptr().cast(), size_of_val(values));
    // SAFETY: the caller vouches for it.
    check("writing device memory", unsafe {
        sys::cuMemcpyHtoDAsync_v2(address, from, bytes, stream.cu_stream())
    })
}

/// Waits for the stream, and gives the value at `address`.
///
/// # Safety
/// `stream` may read a valid `T` there.
pub(crate) unsafe fn read<T: DeviceRepr>(
    address: CUdeviceptr,
    stream: &CudaStream,
) -> Result<T, Fault> {
    let mut value = MaybeUninit::uninit();
    // SAFETY: the caller vouches for it, and then all of `value` has been written.
    unsafe { read_into(&mut value, address, stream).map(|()| value.assume_init()) }
}

/// [`read`], into a place that the caller has.
///
/// # Safety
/// `stream` may read a `T` at `address`.
pub(crate) unsafe fn read_into<T: DeviceRepr>(
    place: &mut MaybeUninit<T>,
    address: CUdeviceptr,
    stream: &CudaStream,
) -> Result<(), Fault> {
    // SAFETY: `place` has room for a `T`, and the caller vouches for the source.
    unsafe { read_to(place.as_mut_ptr().cast(), address, size_of::<T>(), stream) }
}

/// [`read`], for a number of words.
///
/// # Safety
/// `stream` may read them at `address`.
pub(crate) unsafe fn read_words(
    address: CUdeviceptr,
    count: usize,
    stream: &CudaStream,
) -> Result<Vec<u64>, Fault> {
    let mut words = vec![0; count];
    if count > 0 {
        // SAFETY: the vector has room for them, and the caller vouches for the source.
        unsafe { read_to(words.as_mut_ptr().cast(), address, 8 * count, stream) }?;
    }
    Ok(words)
}

/// Waits for the stream, and copies `bytes` at `address` to the host.
///
/// # Safety
/// `stream` may read them, and `to` has room for them.
pub(crate) unsafe fn read_to(
    to: *mut u8,
    address: CUdeviceptr,
    bytes: usize,
    stream: &CudaStream,
) -> Result<(), Fault> {
    let (action, stream) = ("reading device memory", stream.cu_stream());
    // SAFETY: the caller vouches for both places, and the wait ends the copy.
    unsafe {
        check(
            action,
            sys::cuMemcpyDtoHAsync_v2(to.cast(), address, bytes, stream),
        )?;
        check(action, sys::cuStreamSynchronize(stream))
    }
}

/// The bytes of the L2 cache, or 0 if that is unknown.
pub(crate) fn l2_size(stream: &CudaStream) -> usize {
    let attribute = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;
    // SAFETY: the device comes from a live context.
    unsafe { result::device::get_attribute(stream.context().cu_device(), attribute) }
        .map_or(0, |bytes| bytes as usize)
}
