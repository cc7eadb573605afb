//! Events, capture state and context of the user's stream.

use std::{cell::Cell, marker::PhantomData, ptr};

use cudarc::driver::{CudaEvent, CudaStream, sys};

use super::context::enter;
use crate::base::{Fault, Result, check};

thread_local! {
    static HELD: Cell<*const CudaStream> = const { Cell::new(ptr::null()) };
}

/// While it lives, this thread's warm calls on one stream need not ask the driver which context is current.
///
/// The borrowed stream keeps its context alive, so the context's id stays right. Another context may become current
/// meanwhile, but a created stream names its own: the driver launches there, or refuses and is asked again.
pub(crate) struct HeldStream<'a> {
    outer: *const CudaStream,
    borrow: PhantomData<&'a CudaStream>,
}

impl<'a> HeldStream<'a> {
    /// Makes the stream's context current. The default streams are left out, since they mean the current context's.
    pub fn enter(stream: &'a CudaStream) -> Result<Self> {
        /// `CU_STREAM_PER_THREAD`, which follows null and `CU_STREAM_LEGACY`.
        const LAST_DEFAULT: usize = 2;
        enter(stream.context())?;
        let outer = HELD.get();
        if stream.cu_stream().addr() > LAST_DEFAULT {
            HELD.set(stream);
        }
        Ok(Self {
            outer,
            borrow: PhantomData,
        })
    }
}

impl Drop for HeldStream<'_> {
    fn drop(&mut self) {
        HELD.set(self.outer);
    }
}

#[inline]
pub(crate) fn is_held(stream: &CudaStream) -> bool {
    ptr::eq(HELD.get(), stream)
}

/// Whether it is the default stream, which cannot be captured.
#[inline]
pub(crate) fn is_legacy(stream: &CudaStream) -> bool {
    stream.cu_stream().is_null()
}

pub(crate) fn synchronize(stream: &CudaStream) -> Result<(), Fault> {
    // SAFETY: the stream is live.
    check("waiting for the stream", unsafe {
        sys::cuStreamSynchronize(stream.cu_stream())
    })
}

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
