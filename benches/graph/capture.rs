//! Graphs as programs make them without occ.

use std::{mem::MaybeUninit, sync::Arc};

use occ_runtime::cudarc::driver::{CudaGraph, CudaStream, result, sys};

use crate::common::Outcome;

fn begin(stream: &CudaStream) -> Outcome {
    Ok(stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?)
}

/// Captures what `work` queues.
pub fn frozen(stream: &Arc<CudaStream>, work: impl FnOnce() -> Outcome) -> Outcome<CudaGraph> {
    begin(stream)?;
    work()?;
    let graph = stream.end_capture(sys::CUgraphInstantiate_flags(0))?;
    Ok(graph.ok_or("the capture gave no graph")?)
}

/// Captures `work` anew, updates `graph` to it with `cuGraphExecUpdate`, and launches that.
pub fn update_and_launch(
    graph: &CudaGraph,
    stream: &CudaStream,
    work: impl FnOnce() -> Outcome,
) -> Outcome {
    begin(stream)?;
    work()?;
    // SAFETY: the stream and both graphs are live, and the outcome has a valid place.
    unsafe {
        let new = result::stream::end_capture(stream.cu_stream())?;
        let mut outcome = MaybeUninit::uninit();
        sys::cuGraphExecUpdate_v2(graph.cu_graph_exec(), new, outcome.as_mut_ptr()).result()?;
        graph.launch()?;
        Ok(result::graph::destroy(new)?)
    }
}
