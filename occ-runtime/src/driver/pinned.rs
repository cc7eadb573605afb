//! Page-locked host memory.

use std::{
    alloc::{self, Layout},
    slice,
    sync::atomic::AtomicU64,
};

use cudarc::driver::{CudaStream, sys};

use super::stream::Relaxed;
use crate::base::{Fault, check};

/// Where kernels find the pinned memory at `host`. For write-combined memory, cudarc's default, that may be another
/// address. As for cudarc's own buffers, a failure is left in the stream's context.
pub(crate) fn device_address<T>(host: *const T, stream: &CudaStream) -> sys::CUdeviceptr {
    let mut address = 0;
    // SAFETY: the driver only looks `host` up, and `address` is a valid place.
    let status =
        unsafe { sys::cuMemHostGetDevicePointer_v2(&mut address, host.cast_mut().cast(), 0) };
    stream.context().record_err(status.result());
    address
}

/// Zeroed host memory that the kernels of one context can write. It is never freed, and unlike the driver's own it
/// can still be read once that context is gone.
pub(crate) struct HostPages {
    pub words: &'static [AtomicU64],
    address: Option<sys::CUdeviceptr>,
}

impl HostPages {
    /// The largest page of any host. The driver refuses memory that shares a page with what it has locked before.
    const PAGE: usize = 64 << 10;

    /// Room for at least `words`.
    pub fn new(words: usize) -> Self {
        let bytes = (words.max(1) * size_of::<u64>()).next_multiple_of(Self::PAGE);
        let layout = Layout::from_size_align(bytes, Self::PAGE).expect("a mailbox is small");
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        if start.is_null() {
            alloc::handle_alloc_error(layout);
        }
        Self {
            // SAFETY: the memory is aligned, zeroed, and never freed.
            words: unsafe { slice::from_raw_parts(start.cast(), bytes / size_of::<u64>()) },
            address: None,
        }
    }

    /// Where the kernels of the current context find it. That context is the same in every call.
    pub fn map(&mut self) -> Result<sys::CUdeviceptr, Fault> {
        const ACTION: &str = "mapping host memory for reports";
        if let Some(address) = self.address {
            return Ok(address);
        }
        let _relaxed = Relaxed::enter()?;
        let (host, mut address) = (self.words.as_ptr().cast_mut().cast(), 0);
        let flags = sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the memory is never freed, and is used only through atomics. `address` is a valid place.
        unsafe {
            check(
                ACTION,
                sys::cuMemHostRegister_v2(host, size_of_val(self.words), flags),
            )?;
            check(
                ACTION,
                sys::cuMemHostGetDevicePointer_v2(&mut address, host, 0),
            )?;
        }
        Ok(*self.address.insert(address))
    }
}
