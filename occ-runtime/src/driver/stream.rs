//! Events, capture state and context of the user's stream.

use std::{cell::Cell, ffi::c_void, marker::PhantomData, ptr, sync::Arc};

use cudarc::driver::{
    CudaContext, CudaEvent, CudaStream,
    sys::{self, CUstreamCaptureMode},
};

use super::context::{WeakContext, enter};
use crate::base::{Fault, Result, check};

/// `CU_STREAM_PER_THREAD`, which follows null and `CU_STREAM_LEGACY`.
const PER_THREAD: usize = 2;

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
        enter(stream.context())?;
        let outer = HELD.get();
        if stream.cu_stream().addr() > PER_THREAD {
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
    stream.cu_stream().addr() < PER_THREAD
}

#[inline]
pub(crate) fn is_per_thread(stream: &CudaStream) -> bool {
    stream.cu_stream().addr() == PER_THREAD
}

/// Waits for `stream`, the default stream and every thread's own. False if one of those is being captured, which the
/// wait would break. Unlike a wait for the context, it leaves the captures of other streams alone.
pub(crate) fn synchronize_with_defaults(stream: &CudaStream) -> Result<bool, Fault> {
    let _relaxed = Relaxed::enter()?;
    let default = stream.context().default_stream();
    synchronize(stream)?;
    match is_capturing(&default) {
        Err(fault) if fault.source.0 == sys::CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT => {
            Ok(false)
        }
        other => other.and_then(|_| synchronize(&default)).map(|()| true),
    }
}

/// Has the driver call `function` on a thread of its own, once the work that is now on `stream` has ended.
///
/// # Safety
/// `function` is sound to call once with `data`, and makes no call of the driver.
pub(crate) unsafe fn call_when_done(
    stream: &CudaStream,
    function: unsafe extern "C" fn(*mut c_void),
    data: *mut c_void,
) -> Result<(), Fault> {
    // SAFETY: the stream is live, and the caller vouches for the rest.
    check("cuLaunchHostFunc", unsafe {
        sys::cuLaunchHostFunc(stream.cu_stream(), Some(function), data)
    })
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

/// While it lives, this thread's allocations and waits do not break another thread's graph capture.
pub(crate) struct Relaxed(CUstreamCaptureMode);

impl Relaxed {
    pub fn enter() -> Result<Self, Fault> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: `mode` is a valid place.
        check("cuThreadExchangeStreamCaptureMode", unsafe {
            sys::cuThreadExchangeStreamCaptureMode(&mut mode)
        })?;
        Ok(Self(mode))
    }
}

impl Drop for Relaxed {
    fn drop(&mut self) {
        // SAFETY: the field is a valid place, and holds the thread's earlier mode.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut self.0) };
    }
}

/// A stream that cudarc does not count, and that waits for no other.
pub(super) fn create_stream() -> Result<sys::CUstream, Fault> {
    let (mut stream, flags) = (
        ptr::null_mut(),
        sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32,
    );
    // SAFETY: `stream` is a valid place.
    check("cuStreamCreate", unsafe {
        sys::cuStreamCreate(&mut stream, flags)
    })?;
    Ok(stream)
}

/// An event that, unlike cudarc's, does not keep its context alive.
pub(crate) struct Event(sys::CUevent, WeakContext);

// SAFETY: driver handles belong to no thread.
unsafe impl Send for Event {}

impl Event {
    pub fn new(ctx: &Arc<CudaContext>) -> Result<Self> {
        let (context, mut event) = (WeakContext::new(ctx, enter(ctx)?), ptr::null_mut());
        let flags = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: `event` is a valid place.
        check("cuEventCreate", unsafe {
            sys::cuEventCreate(&mut event, flags)
        })?;
        Ok(Self(event, context))
    }

    pub fn record(&self, stream: &CudaStream) -> Result<(), Fault> {
        // SAFETY: the event is ours, and the stream is live.
        check("cuEventRecord", unsafe {
            sys::cuEventRecord(self.0, stream.cu_stream())
        })
    }

    pub fn hold_up(&self, stream: &CudaStream) -> Result<(), Fault> {
        // SAFETY: the event is ours, and the stream is live.
        check("cuStreamWaitEvent", unsafe {
            sys::cuStreamWaitEvent(stream.cu_stream(), self.0, 0)
        })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and its context is alive.
        let destroy = || _ = unsafe { sys::cuEventDestroy_v2(self.0) };
        self.1.if_alive(destroy);
    }
}
