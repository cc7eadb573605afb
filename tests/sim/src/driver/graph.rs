//! Graphs, captured or built node by node.
//!
//! Of the nodes that are ready, the one that was added last runs first, so that a missing edge shows.

use std::collections::BinaryHeap;

use super::launch;
use crate::abi::{
    Attributes, Error, Handle, KernelParams, LaunchAttributeValue, Out, Result, require,
};
use crate::log::{GraphNode, Launch};
use crate::world::{Owner, World, world};

/// What a stream can run or capture.
#[derive(Clone)]
pub(crate) enum Work {
    Launch(Launch),
    Fill {
        to: u64,
        byte: u8,
        len: usize,
    },
    Copy {
        to: u64,
        from: u64,
        len: usize,
    },
    /// The work of a captured graph, in its order.
    Child(Vec<Work>),
}

#[derive(Clone)]
pub(crate) struct Graph {
    pub owner: Owner,
    pub stage: Stage,
    nodes: Vec<Node>,
}

#[derive(Clone)]
struct Node {
    /// 0 for captured work.
    handle: Handle,
    work: Work,
    /// The positions of earlier nodes.
    parents: Vec<usize>,
}

impl Graph {
    /// Each piece of `work` follows the one before it.
    pub(crate) fn in_line(owner: Owner, work: Vec<Work>) -> Self {
        let node = |(at, work): (usize, _)| Node {
            handle: 0,
            work,
            parents: Vec::from_iter(at.checked_sub(1)),
        };
        Self {
            owner,
            stage: Stage::Captured,
            nodes: work.into_iter().enumerate().map(node).collect(),
        }
    }

    fn position(&self, node: Handle) -> Result<usize> {
        let found = self.nodes.iter().position(|it| it.handle == node);
        found.ok_or(Error::InvalidValue)
    }

    fn kernel(&mut self, node: Handle) -> Result<&mut Launch> {
        let at = self.position(node)?;
        match &mut self.nodes[at].work {
            Work::Launch(launch) => Ok(launch),
            _ => Err(Error::InvalidValue),
        }
    }
}

/// A `CUgraph` or a `CUgraphExec`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Captured,
    Executable,
}

impl World {
    pub(crate) fn run(&mut self, work: Work) -> Result {
        match work {
            Work::Launch(launch) => self.run_kernel(launch)?,
            Work::Child(all) => all.into_iter().try_for_each(|work| self.run(work))?,
            Work::Fill { to, byte, len } => self.memory.bytes(to, len)?.fill(byte),
            Work::Copy { to, from, len } => {
                let bytes = self.memory.bytes(from, len)?.to_vec();
                self.memory.bytes(to, len)?.copy_from_slice(&bytes);
            }
        }
        Ok(())
    }

    fn graph(&mut self, handle: Handle, stage: Stage) -> Result<&mut Graph> {
        self.graphs
            .get_mut(&handle)
            .filter(|graph| graph.stage == stage)
            .ok_or(Error::InvalidValue)
    }
}

pub(crate) fn create(out: Out<Handle>) -> Result {
    let mut world = world();
    let (owner, handle) = (world.current()?, world.fresh_handle());
    world
        .graphs
        .insert(handle, Graph::in_line(owner, Vec::new()));
    out.set(handle)
}

/// # Safety
/// `parents` points at `count` nodes, and `kernel` has an argument for each parameter of its entry.
pub(crate) unsafe fn add_kernel(
    out: Out<Handle>,
    graph: Handle,
    parents: *const Handle,
    count: usize,
    kernel: Option<&KernelParams>,
) -> Result {
    let mut world = world();
    // SAFETY: the caller's promise.
    let launch = unsafe { launch::of_node(&mut world, kernel) }?;
    // SAFETY: the caller's promise.
    unsafe {
        add(
            &mut world,
            out,
            graph,
            (parents, count),
            Work::Launch(launch),
        )
    }
}

/// # Safety
/// `parents` points at `count` nodes.
unsafe fn add(
    world: &mut World,
    out: Out<Handle>,
    graph: Handle,
    (parents, count): (*const Handle, usize),
    work: Work,
) -> Result {
    let handle = world.fresh_handle();
    let graph = world.graph(graph, Stage::Captured)?;
    // SAFETY: the caller's promise.
    let parents = (0..count).map(|at| graph.position(unsafe { *parents.add(at) }));
    let node = Node {
        handle,
        work,
        parents: parents.collect::<Result<_>>()?,
    };
    graph.nodes.push(node);
    out.set(handle)
}

impl World {
    fn child(&mut self, graph: Handle) -> Result<Vec<Work>> {
        let nodes = &self.graph(graph, Stage::Captured)?.nodes;
        Ok(nodes.iter().map(|node| node.work.clone()).collect())
    }
}

/// # Safety
/// `parents` points at `count` nodes.
pub(crate) unsafe fn add_child(
    out: Out<Handle>,
    graph: Handle,
    parents: *const Handle,
    count: usize,
    child: Handle,
) -> Result {
    let mut world = world();
    let work = Work::Child(world.child(child)?);
    // SAFETY: the caller's promise.
    unsafe { add(&mut world, out, graph, (parents, count), work) }
}

/// The new graph must have as many nodes as the old. As in the driver, a kernel silently keeps its cluster.
pub(crate) fn update_child(graph: Handle, node: Handle, child: Handle) -> Result {
    let mut world = world();
    let mut new = world.child(child)?;
    let graph = world.graph(graph, Stage::Executable)?;
    let at = graph.position(node)?;
    match &mut graph.nodes[at].work {
        Work::Child(old) if old.len() == new.len() => {
            for pair in old.iter().zip(&mut new) {
                if let (Work::Launch(old), Work::Launch(new)) = pair {
                    new.cluster = old.cluster;
                }
            }
            *old = new;
        }
        _ => return Err(Error::InvalidValue),
    }
    Ok(())
}

/// # Safety
/// `nodes` is null, or has room for all.
pub(crate) unsafe fn list_nodes(graph: Handle, nodes: *mut Handle, count: Out<usize>) -> Result {
    let mut world = world();
    let len = world.child(graph)?.len();
    for at in (0..len).filter(|_| !nodes.is_null()) {
        let handle = world.fresh_handle();
        world.graph(graph, Stage::Captured)?.nodes[at].handle = handle;
        // SAFETY: the caller's promise.
        unsafe { nodes.add(at).write(handle) };
    }
    count.set(len)
}

fn work_of(node: Handle) -> Result<Work> {
    let world = world();
    let mut nodes = world.graphs.values().flat_map(|graph| &graph.nodes);
    let found = nodes.find(|it| it.handle == node);
    found.map(|it| it.work.clone()).ok_or(Error::InvalidValue)
}

pub(crate) fn node_type(node: Handle) -> Result<u32> {
    Ok(match work_of(node)? {
        Work::Launch(_) => 0,
        Work::Copy { .. } => 1,
        Work::Fill { .. } => 2,
        Work::Child(_) => 4,
    })
}

/// Of a kernel's parameters, only the first is given.
pub(crate) fn node_function(node: Handle) -> Result<Handle> {
    match work_of(node)? {
        Work::Launch(launch) => Ok(launch.function),
        _ => Err(Error::InvalidValue),
    }
}

pub(crate) fn node_attribute(node: Handle, id: u32) -> Result<[u32; 3]> {
    match (work_of(node)?, id) {
        (Work::Launch(launch), 2) => Ok([launch.cooperative.into(), 0, 0]),
        (Work::Launch(launch), 4) => Ok(launch.cluster.unwrap_or_default()),
        _ => Err(Error::NotSupported),
    }
}

/// Only a programmatic edge to a later node is simulated.
pub(crate) fn add_edge(
    graph: Handle,
    ends: Option<(&Handle, &Handle)>,
    data: Option<&[u8; 8]>,
    count: usize,
) -> Result {
    let (&from, &to) = ends.ok_or(Error::InvalidValue)?;
    let mut world = world();
    let graph = world.graph(graph, Stage::Captured)?;
    let (parent, child) = (graph.position(from)?, graph.position(to)?);
    let is_programmatic = data == Some(&[1, 0, 1, 0, 0, 0, 0, 0]);
    require(
        count == 1 && is_programmatic && parent < child,
        Error::NotSupported,
    )?;
    graph.nodes[child].parents.push(parent);
    graph.kernel(to)?.dependent = true;
    Ok(())
}

pub(crate) fn set_attribute(node: Handle, id: u32, value: Option<&LaunchAttributeValue>) -> Result {
    let mut world = world();
    let graphs = world.graphs.values_mut();
    let launch = graphs
        .filter(|graph| graph.stage == Stage::Captured)
        .find_map(|graph| graph.kernel(node).ok());
    let (launch, value) = launch.zip(value).ok_or(Error::InvalidValue)?;
    let mut attributes = Attributes::default();
    attributes.set(id, value)?;
    launch.cluster = attributes.cluster.or(launch.cluster);
    launch.cooperative |= attributes.cooperative;
    Ok(())
}

/// The node keeps its attributes.
///
/// # Safety
/// `kernel` has an argument for each parameter of its entry.
pub(crate) unsafe fn update(graph: Handle, node: Handle, kernel: Option<&KernelParams>) -> Result {
    let mut world = world();
    // SAFETY: the caller's promise.
    let new = unsafe { launch::of_node(&mut world, kernel) }?;
    let old = world.graph(graph, Stage::Executable)?.kernel(node)?.clone();
    let new = Launch {
        cluster: old.cluster,
        cooperative: old.cooperative,
        dependent: old.dependent,
        ..new
    };
    launch::check(&mut world, &new)?;
    *world.graph(graph, Stage::Executable)?.kernel(node)? = new;
    Ok(())
}

pub(crate) fn instantiate(out: Out<Handle>, captured: Handle) -> Result {
    let mut world = world();
    let graph = Graph {
        stage: Stage::Executable,
        ..world.graph(captured, Stage::Captured)?.clone()
    };
    for node in graph.nodes.iter().filter(|node| node.handle != 0) {
        if let Work::Launch(launch) = &node.work {
            launch::check(&mut world, launch)?;
        }
    }
    let handle = world.fresh_handle();
    world.graphs.insert(handle, graph);
    out.set(handle)
}

pub(crate) fn upload(handle: Handle, stream: Handle) -> Result {
    let mut world = world();
    world.graph(handle, Stage::Executable)?;
    world.forbid_capture(stream)
}

pub(crate) fn launch(handle: Handle, stream: Handle) -> Result {
    let mut world = world();
    world.forbid_capture(stream)?;
    let Graph {
        owner, mut nodes, ..
    } = world.graph(handle, Stage::Executable)?.clone();
    for node in &mut nodes {
        if let Work::Launch(launch) = &mut node.work {
            launch.stream = stream;
        }
    }
    let mut awaited = Vec::from_iter(nodes.iter().map(|node| node.parents.len()));
    let mut children = vec![Vec::new(); nodes.len()];
    for (at, node) in nodes.iter().enumerate() {
        node.parents.iter().for_each(|&it| children[it].push(at));
    }
    let mut ready = BinaryHeap::from_iter((0..nodes.len()).filter(|&at| awaited[at] == 0));
    while let Some(at) = ready.pop() {
        world.run(nodes[at].work.clone())?;
        for &child in &children[at] {
            awaited[child] -= 1;
            ready.extend((awaited[child] == 0).then_some(child));
        }
    }
    let logged = nodes
        .into_iter()
        .map(|Node { work, parents, .. }| match work {
            Work::Launch(launch) => Some(GraphNode { launch, parents }),
            _ => None,
        });
    world.devices[owner.device]
        .graph_log
        .extend(logged.collect::<Option<Vec<_>>>());
    Ok(())
}

pub(crate) fn destroy(handle: Handle, stage: Stage) -> Result {
    let mut world = world();
    world.graph(handle, stage)?;
    world.graphs.remove(&handle);
    Ok(())
}
