//! Graphs, and events that time them. Each value frees its handle when dropped.

use std::ptr;

use cudarc::driver::{
    CudaStream,
    sys::{self, CUevent, CUresult, CUstream, CUstreamCaptureMode},
};

use super::{newer, placement::Placement};
use crate::base::{Fault, check};

/// A stream that only records graphs. cudarc must not count it, or it would start tracking events.
pub(crate) struct CaptureStream(CUstream);

impl CaptureStream {
    /// What it records runs as on `other`: on the same SMs, and with the same attributes.
    pub fn like(other: &CudaStream) -> Result<Self, Fault> {
        let _current = Placement::of(other)?.enter()?;
        let mut stream = ptr::null_mut();
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: `stream` is a valid place.
        check("cuStreamCreate", unsafe {
            sys::cuStreamCreate(&mut stream, flags)
        })?;
        let new = Self(stream);
        // SAFETY: both streams are live.
        check("cuStreamCopyAttributes", unsafe {
            sys::cuStreamCopyAttributes(stream, other.cu_stream())
        })?;
        Ok(new)
    }

    /// A graph of what `work` queues on the stream that it is given.
    pub fn record(
        &self,
        work: impl FnOnce(CUstream) -> Result<(), Fault>,
    ) -> Result<GraphExec, Fault> {
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is ours.
        check("cuStreamBeginCapture", unsafe {
            sys::cuStreamBeginCapture_v2(self.0, mode)
        })?;
        let recorded = work(self.0);

        let (mut graph, mut exec) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the stream and the graph are ours, and the outputs are valid places.
        unsafe {
            let ended = check(
                "cuStreamEndCapture",
                sys::cuStreamEndCapture(self.0, &mut graph),
            );
            let built = recorded.and(ended).and_then(|()| {
                check(
                    "cuGraphInstantiate",
                    sys::cuGraphInstantiateWithFlags(&mut exec, graph, 0),
                )
            });
            if !graph.is_null() {
                sys::cuGraphDestroy(graph);
            }
            built.map(|()| GraphExec(exec))
        }
    }
}

impl Drop for CaptureStream {
    fn drop(&mut self) {
        // SAFETY: the stream is ours.
        unsafe { sys::cuStreamDestroy_v2(self.0) };
    }
}

pub(crate) struct GraphExec(sys::CUgraphExec);

impl GraphExec {
    /// Does now what the first run would otherwise do inside its timing.
    pub fn upload(&self, stream: &CudaStream) -> Result<(), Fault> {
        // SAFETY: both handles are live.
        check("cuGraphUpload", unsafe {
            sys::cuGraphUpload(self.0, stream.cu_stream())
        })
    }

    pub fn run(&self, stream: &CudaStream) -> Result<(), Fault> {
        // SAFETY: both handles are live, and the maker of the graph vouched for its work.
        check("cuGraphLaunch", unsafe {
            sys::cuGraphLaunch(self.0, stream.cu_stream())
        })
    }
}

impl Drop for GraphExec {
    fn drop(&mut self) {
        // SAFETY: the graph is ours; the driver lets queued runs finish.
        unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}

/// A point in a stream's work.
pub(crate) struct TimingEvent(CUevent);

impl TimingEvent {
    pub fn now(stream: &CudaStream) -> Result<Self, Fault> {
        let mut event = ptr::null_mut();
        // SAFETY: `event` is a valid place.
        check("cuEventCreate", unsafe {
            sys::cuEventCreate(&mut event, 0)
        })?;
        let timed = Self(event);
        // SAFETY: both handles are live.
        check("cuEventRecord", unsafe {
            sys::cuEventRecord(event, stream.cu_stream())
        })?;
        Ok(timed)
    }

    /// Waits for this event, and gives the seconds since `start`.
    pub fn since(&self, start: &Self) -> Result<f64, Fault> {
        type Elapsed = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;
        let mut milliseconds = 0.0;
        // SAFETY: both events are ours. The function is looked up in its form of CUDA 12.0, with that signature,
        // because cudarc's newer bindings name a symbol that older drivers lack.
        unsafe {
            check("waiting for an event", sys::cuEventSynchronize(self.0))?;
            let status = newer::find::<Elapsed>(c"cuEventElapsedTime", 12000)
                .map_or(CUresult::CUDA_ERROR_NOT_FOUND, |elapsed| {
                    elapsed(&mut milliseconds, start.0, self.0)
                });
            check("cuEventElapsedTime", status)?;
        }
        Ok(f64::from(milliseconds) / 1e3)
    }
}

impl Drop for TimingEvent {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        unsafe { sys::cuEventDestroy_v2(self.0) };
    }
}
