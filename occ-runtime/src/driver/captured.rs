//! Work that a library has queued into a capture, kept as a graph.

use std::{mem, ptr, sync::Mutex};

use cudarc::driver::{
    CudaStream,
    sys::{
        self, CUgraph, CUgraphExec, CUgraphNode, CUgraphNodeType, CUlaunchAttributeID as Id,
        CUlaunchAttributeValue, CUstreamCaptureMode,
    },
};

use super::stream::abandon_capture;
use crate::base::{Fault, check, lock, next_id};

/// It must be dropped before its context ends, or else forgotten.
pub(crate) struct Captured {
    pub(super) graph: CUgraph,
    /// Null until it is launched by itself.
    exec: Mutex<CUgraphExec>,
    pub nodes: Vec<Outline>,
}

/// What two nodes must share for an update to turn one into the other. The driver accepts a kernel with another cluster,
/// but silently keeps the old one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Outline {
    Kernel {
        function: usize,
        cluster: [u32; 3],
        is_cooperative: bool,
    },
    /// A copy, a memset, a host function or nothing, by its `CUgraphNodeType`.
    Plain(u32),
    /// A child graph. Its kernels are not looked at, so it equals no other.
    Child(u64),
}

impl Outline {
    /// `None` if it cannot be in a child graph.
    ///
    /// # Safety
    /// The node is alive.
    unsafe fn of(node: CUgraphNode) -> Option<Self> {
        const KERNEL: u32 = CUgraphNodeType::CU_GRAPH_NODE_TYPE_KERNEL as u32;
        const CHILD: u32 = CUgraphNodeType::CU_GRAPH_NODE_TYPE_GRAPH as u32;
        const EMPTY: u32 = CUgraphNodeType::CU_GRAPH_NODE_TYPE_EMPTY as u32;
        // SAFETY: the caller vouches for the node. Each output has room, and zeros are a valid start for it. A type stays
        // a number, since older bindings lack some.
        unsafe {
            let attribute = |id| {
                let mut value = CUlaunchAttributeValue { pad: [0; 64] };
                let status = sys::cuGraphKernelNodeGetAttribute(node, id, &mut value);
                status.result().ok().map(|()| value)
            };
            let mut kind = u32::MAX;
            sys::cuGraphNodeGetType(node, (&raw mut kind).cast());
            match kind {
                KERNEL => {
                    let mut params = mem::zeroed();
                    (sys::cuGraphKernelNodeGetParams_v2(node, &mut params).result()).ok()?;
                    let cluster = attribute(Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)?.clusterDim;
                    Some(Self::Kernel {
                        function: params.func.addr(),
                        cluster: [cluster.x, cluster.y, cluster.z],
                        is_cooperative: attribute(Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE)?.cooperative
                            != 0,
                    })
                }
                CHILD => Some(Self::Child(next_id())),
                _ => (kind <= EMPTY).then_some(Self::Plain(kind)),
            }
        }
    }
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
            nodes: Vec::new(),
        };
        captured.nodes = captured.outlines()?;
        Some(captured)
    }

    fn outlines(&self) -> Option<Vec<Outline>> {
        let mut count = 0;
        // SAFETY: the graph is ours, and the outputs have room.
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
            nodes.into_iter().map(|node| Outline::of(node)).collect()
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
