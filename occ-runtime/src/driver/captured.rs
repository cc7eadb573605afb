//! Work that a library has queued into a capture, kept as a graph.

use std::{mem, ptr, sync::Mutex};

use cudarc::driver::{
    CudaStream,
    sys::{self, CUgraph, CUgraphExec, CUgraphNodeType, CUstreamCaptureMode},
};

use super::stream::abandon_capture;
use crate::base::{Fault, check, lock};

/// It must be dropped before its context ends, or else forgotten.
pub(crate) struct Captured {
    pub(super) graph: CUgraph,
    /// Null until it is launched by itself.
    exec: Mutex<CUgraphExec>,
    pub nodes: usize,
}

// SAFETY: a graph belongs to no thread. It must not be used by two at once, and only one run at a time has it.
unsafe impl Send for Captured {}
// SAFETY: as for `Send`.
unsafe impl Sync for Captured {}

impl Captured {
    /// What `work` queues on `stream`, none of which runs. `None` if `work` says that it failed, if it does what a capture
    /// forbids, or if the graph cannot be a part of another, as when it allocates.
    pub fn of(stream: &CudaStream, work: impl FnOnce() -> bool) -> Option<Self> {
        struct Open<'a>(&'a CudaStream);
        impl Drop for Open<'_> {
            fn drop(&mut self) {
                abandon_capture(self.0);
            }
        }
        // In this mode a library may still set itself up, and other threads are not restricted.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is live.
        unsafe { sys::cuStreamBeginCapture_v2(stream.cu_stream(), mode) }
            .result()
            .ok()?;
        let open = Open(stream);
        work().then_some(())?;
        mem::forget(open);

        let mut graph = ptr::null_mut();
        // SAFETY: the stream is live, and `graph` is a valid place.
        unsafe { sys::cuStreamEndCapture(stream.cu_stream(), &mut graph) }
            .result()
            .ok()?;
        let mut captured = Self {
            graph,
            exec: Mutex::new(ptr::null_mut()),
            nodes: 0,
        };
        captured.nodes = captured.count_plain_nodes()?;
        Some(captured)
    }

    fn count_plain_nodes(&self) -> Option<usize> {
        let mut count = 0;
        // SAFETY: the graph is ours, and the outputs have room. A type stays a number, since older bindings lack some.
        unsafe {
            sys::cuGraphGetNodes(self.graph, ptr::null_mut(), &mut count)
                .result()
                .ok()?;
            let mut nodes = vec![ptr::null_mut(); count];
            if count > 0 {
                sys::cuGraphGetNodes(self.graph, nodes.as_mut_ptr(), &mut count)
                    .result()
                    .ok()?;
            }
            let is_plain = |node| {
                let mut kind = u32::MAX;
                sys::cuGraphNodeGetType(node, (&raw mut kind).cast());
                // A kernel, a copy, a memset, a host function, a child graph or nothing.
                kind <= CUgraphNodeType::CU_GRAPH_NODE_TYPE_EMPTY as u32
            };
            nodes.into_iter().all(is_plain).then_some(count)
        }
    }

    /// # Safety
    /// The work is sound to run on `stream` now.
    pub unsafe fn launch(&self, stream: &CudaStream) -> Result<(), Fault> {
        let mut exec = lock(&self.exec);
        // SAFETY: the handles are ours, and the caller vouches for the work.
        unsafe {
            if exec.is_null() {
                check(
                    "cuGraphInstantiate",
                    sys::cuGraphInstantiateWithFlags(&mut *exec, self.graph, 0),
                )?;
            }
            check(
                "launching a library's work",
                sys::cuGraphLaunch(*exec, stream.cu_stream()),
            )
        }
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        let exec = *lock(&self.exec);
        // SAFETY: both are ours; the driver lets queued launches finish.
        unsafe {
            if !exec.is_null() {
                sys::cuGraphExecDestroy(exec);
            }
            sys::cuGraphDestroy(self.graph);
        }
    }
}
