//! Events and capture state of the user's stream.

use std::ptr;

use cudarc::driver::{CudaEvent, CudaStream, sys};

use super::check;
use crate::error::Fault;

/// Records `event`, without the second binding of the context that cudarc's method makes.
#[inline]
pub(crate) fn record(event: &CudaEvent, stream: &CudaStream) -> Result<(), Fault> {
    // SAFETY: both handles are kept valid by their owners.
    check("recording a buffer's event", unsafe {
        sys::cuEventRecord(event.cu_event(), stream.cu_stream())
    })
}

pub(crate) fn wait(event: &CudaEvent, stream: &CudaStream) -> Result<(), Fault> {
    // SAFETY: both handles are kept valid by their owners.
    check("waiting for a buffer's event", unsafe {
        sys::cuStreamWaitEvent(stream.cu_stream(), event.cu_event(), 0)
    })
}

/// Whether `stream` is in a graph capture, be it a broken one.
pub(crate) fn is_capturing(stream: &CudaStream) -> Result<bool, Fault> {
    let mut status = sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: the stream is live; `status` is a valid place.
    check("cuStreamIsCapturing", unsafe {
        sys::cuStreamIsCapturing(stream.cu_stream(), &mut status)
    })?;
    Ok(status != sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// Ends the capture on `stream` and drops its graph. A broken capture reports an error, but ends all the same.
pub(crate) fn abandon_capture(stream: &CudaStream) {
    let mut graph = ptr::null_mut();
    // SAFETY: the stream is live, and nobody else has seen the graph.
    unsafe {
        if sys::cuStreamEndCapture(stream.cu_stream(), &mut graph)
            .result()
            .is_ok()
            && !graph.is_null()
        {
            sys::cuGraphDestroy(graph);
        }
    }
}
