//! Page-locked host memory.

use cudarc::driver::{CudaStream, sys};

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
