//! A graph that is built node by node, and whose kernels' arguments and shapes can be changed.

use std::{ffi::c_void, ptr};

use cudarc::driver::{
    CudaStream,
    sys::{self, CUgraph, CUgraphExec, CUgraphNode, CUresult},
};

use super::{
    function::RawFunction,
    launch::{LaunchFlags, each_attribute},
    newer,
    placement::Placement,
};
use crate::base::{Dim3, Fault, check};

/// One launch, as a node takes it.
pub(crate) struct KernelNode<'a> {
    pub function: RawFunction,
    pub shape: (Dim3, Dim3, usize),
    pub flags: LaunchFlags,
    pub params: &'a mut [*mut c_void],
}

impl KernelNode<'_> {
    fn raw(&mut self) -> sys::CUDA_KERNEL_NODE_PARAMS {
        let (grid, block, smem) = self.shape;
        sys::CUDA_KERNEL_NODE_PARAMS {
            func: self.function.handle(),
            gridDimX: grid.x,
            gridDimY: grid.y,
            gridDimZ: grid.z,
            blockDimX: block.x,
            blockDimY: block.y,
            blockDimZ: block.z,
            sharedMemBytes: smem as u32,
            kernelParams: match self.params {
                [] => ptr::null_mut(),
                _ => self.params.as_mut_ptr(),
            },
            extra: ptr::null_mut(),
            kern: ptr::null_mut(),
            ctx: ptr::null_mut(),
        }
    }
}

/// A graph of kernels. It must be dropped before its context ends, or else forgotten.
pub(crate) struct KernelGraph {
    /// It stays, because an update names a node of it.
    graph: CUgraph,
    nodes: Vec<CUgraphNode>,
    /// Null until it is instantiated.
    exec: CUgraphExec,
}

// SAFETY: a graph belongs to no thread. It must not be used by two at once, and every use takes `&mut self`.
unsafe impl Send for KernelGraph {}
// SAFETY: as for `Send`.
unsafe impl Sync for KernelGraph {}

impl KernelGraph {
    pub fn new() -> Result<Self, Fault> {
        let mut graph = ptr::null_mut();
        // SAFETY: `graph` is a valid place.
        check("cuGraphCreate", unsafe {
            sys::cuGraphCreate(&mut graph, 0)
        })?;
        Ok(Self {
            graph,
            nodes: Vec::new(),
            exec: ptr::null_mut(),
        })
    }

    /// Adds a node that runs after those at the positions `parents`. The context of `placement` is current.
    ///
    /// # Safety
    /// `params` points at one value of the right size for each of the kernel's parameters, and the kernel's module
    /// stays loaded while this graph lives.
    pub unsafe fn add(
        &mut self,
        mut kernel: KernelNode,
        parents: &[u8],
        placement: &Placement,
    ) -> Result<(), Fault> {
        let parents: Vec<_> = parents.iter().map(|&at| self.nodes[at as usize]).collect();
        // On a stream, a dependent launch overlaps only the kernel just before it.
        let add_early_edge = (kernel.flags.dependent && parents.len() == 1)
            .then(find_add_edges)
            .flatten();
        let (full, count) = match add_early_edge {
            None if !parents.is_empty() => (parents.as_ptr(), parents.len()),
            _ => (ptr::null(), 0),
        };
        let mut node = ptr::null_mut();
        // SAFETY: the graph and the parents are ours, and the caller vouches for the kernel.
        check("cuGraphAddKernelNode", unsafe {
            sys::cuGraphAddKernelNode_v2(&mut node, self.graph, full, count, &kernel.raw())
        })?;
        self.nodes.push(node);

        let flags = LaunchFlags {
            dependent: false,
            ..kernel.flags
        };
        let mut set = Ok(());
        let mut set_attribute = |id, value| {
            // SAFETY: the node is ours, and the value is of the attribute's type.
            let status = unsafe { sys::cuGraphKernelNodeSetAttribute(node, id, &value) };
            set = set.and(check("cuGraphKernelNodeSetAttribute", status));
        };
        each_attribute(flags, &mut set_attribute);
        if let Some((id, value)) = placement.attribute() {
            set_attribute(id, value);
        }
        set?;
        add_early_edge.map_or(Ok(()), |add| {
            // SAFETY: each list has one item, and the nodes are of this graph.
            check("cuGraphAddDependencies", unsafe {
                add(self.graph, &parents[0], &node, &PROGRAMMATIC, 1)
            })
        })
    }

    /// Ends the building.
    pub fn instantiate(&mut self) -> Result<(), Fault> {
        // SAFETY: the graph is ours, and the field is a valid place.
        check("cuGraphInstantiate", unsafe {
            sys::cuGraphInstantiateWithFlags(&mut self.exec, self.graph, 0)
        })
    }

    /// Gives a node another shape and other arguments. Launches that are already queued keep theirs.
    ///
    /// # Safety
    /// As for [`Self::add`], with the node's own function and flags.
    pub unsafe fn update(&mut self, position: usize, mut kernel: KernelNode) -> Result<(), Fault> {
        // SAFETY: the handles are ours, and the caller vouches for the kernel.
        check("cuGraphExecKernelNodeSetParams", unsafe {
            sys::cuGraphExecKernelNodeSetParams_v2(self.exec, self.nodes[position], &kernel.raw())
        })
    }

    /// # Safety
    /// Each node is sound to run on `stream` now, with the arguments that it has, beside those it is not ordered with.
    pub unsafe fn launch(&mut self, stream: &CudaStream) -> Result<(), Fault> {
        // SAFETY: the handles are live, and the caller vouches for the work.
        check("launching a graph", unsafe {
            sys::cuGraphLaunch(self.exec, stream.cu_stream())
        })
    }
}

impl Drop for KernelGraph {
    fn drop(&mut self) {
        // SAFETY: both are ours; the driver lets queued launches finish.
        unsafe {
            if !self.exec.is_null() {
                sys::cuGraphExecDestroy(self.exec);
            }
            sys::cuGraphDestroy(self.graph);
        }
    }
}

/// `CUgraphEdgeData`: the source's port, the target's port, the type, and reserved bytes.
type EdgeData = [u8; 8];

/// The target may start once the source has released it.
const PROGRAMMATIC: EdgeData = [1, 0, 1, 0, 0, 0, 0, 0];

type Node = *const CUgraphNode;
type AddEdges = unsafe extern "C" fn(CUgraph, Node, Node, *const EdgeData, usize) -> CUresult;

/// Without it a dependent kernel simply starts after its parent, which is always right.
fn find_add_edges() -> Option<AddEdges> {
    // SAFETY: this is the signature of CUDA 12.3.
    unsafe { newer::find(c"cuGraphAddDependencies", 12030) }
}
