//! Device memory of occ's own, and copies.

#![cfg_attr(not(feature = "tune"), allow(dead_code))]

use std::mem::MaybeUninit;

use cudarc::driver::{
    CudaStream, DeviceRepr, result,
    sys::{self, CUdeviceptr, CUstream},
};

use crate::base::{Fault, check};

/// Memory that is allocated and freed in the order of one stream. cudarc's slices would bring events with them.
pub(crate) struct Allocation<'a> {
    stream: &'a CudaStream,
    pub address: CUdeviceptr,
}

impl<'a> Allocation<'a> {
    pub fn new(stream: &'a CudaStream, bytes: usize) -> Result<Self, Fault> {
        let mut address = 0;
        // SAFETY: `address` is a valid place, and the stream is live.
        check("allocating device memory", unsafe {
            if stream.context().has_async_alloc() {
                sys::cuMemAllocAsync(&mut address, bytes, stream.cu_stream())
            } else {
                sys::cuMemAlloc_v2(&mut address, bytes)
            }
        })?;
        Ok(Self { stream, address })
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and is freed after the work on the only stream that uses it.
        unsafe {
            if self.stream.context().has_async_alloc() {
                sys::cuMemFreeAsync(self.address, self.stream.cu_stream());
            } else {
                sys::cuStreamSynchronize(self.stream.cu_stream());
                sys::cuMemFree_v2(self.address);
            }
        }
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

/// # Safety
/// `stream` may write `bytes` at `address`.
pub(crate) unsafe fn clear(
    address: CUdeviceptr,
    bytes: usize,
    stream: &CudaStream,
) -> Result<(), Fault> {
    // SAFETY: the caller vouches for it.
    check("clearing device memory", unsafe {
        sys::cuMemsetD8Async(address, 0, bytes, stream.cu_stream())
    })
}

/// Copies `values` in the stream's order. The driver has read them when this returns, since they are not page-locked.
///
/// # Safety
/// `stream` may write as many bytes at `address`, and `values` is in ordinary host memory.
pub(crate) unsafe fn write<T: DeviceRepr>(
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
    let (action, to, stream) = (
        "reading device memory",
        place.as_mut_ptr().cast(),
        stream.cu_stream(),
    );
    // SAFETY: the caller vouches for the source, and the wait ends the copy.
    unsafe {
        check(
            action,
            sys::cuMemcpyDtoHAsync_v2(to, address, size_of::<T>(), stream),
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
