//! The graphs that one piece of a run has needed lately.

use std::collections::VecDeque;

use cudarc::driver::CudaStream;

use super::{
    edges::Edges,
    report::Why,
    sequence::{Pointers, Sequence},
};
use crate::{
    base::Fault,
    driver::{KernelGraph, Placement},
};

/// The sequences that are remembered for one piece.
const CAPACITY: usize = 8;

/// How often a graph is built again with more edges, before its calls are simply put in a line.
const MAX_REBUILDS: u32 = 3;

#[derive(Default)]
pub(super) struct Cache {
    /// The last one was used last.
    graphs: Vec<Built>,
    /// The hashes of the sequences that came once. A graph costs as much to build as its calls do to launch, so one is
    /// built only for a sequence that comes again.
    seen: VecDeque<u64>,
}

struct Built {
    /// Dropped before `calls`, which keeps its modules loaded.
    graph: KernelGraph,
    /// What its nodes hold.
    calls: Sequence,
    placement: Placement,
    edges: Edges,
    rebuilds: u32,
    /// The last run that launched it.
    run: u64,
}

impl Cache {
    pub fn len(&self) -> usize {
        self.graphs.len()
    }

    pub fn nodes(&self) -> usize {
        self.graphs.iter().map(|built| built.calls.nodes()).sum()
    }

    /// A graph whose nodes are now exactly `calls` on `stream`, for the run of this number. All graphs here may have
    /// `max_nodes`. If there is none, the calls can as well be launched one by one.
    pub fn graph_for(
        &mut self,
        calls: &Sequence,
        stream: &CudaStream,
        pointers: &mut Pointers,
        (run, max_nodes): (u64, usize),
    ) -> Result<&mut KernelGraph, Why> {
        let placement = Placement::of(stream).or(Err(Why::Refused))?;
        let _current = placement.enter().or(Err(Why::Refused))?;
        let known = (self.graphs.iter())
            .rposition(|built| built.placement == placement && built.calls.has_kernels_of(calls));
        let known = known.map(|at| self.graphs.remove(at));
        if known.is_none() && !self.comes_again(calls) {
            return Err(Why::New);
        }
        let evicted = usize::from(self.graphs.len() == CAPACITY);
        let kept = self.graphs[evicted..].iter().map(|it| it.calls.nodes());
        if kept.sum::<usize>() + calls.nodes() > max_nodes {
            // It is still not new when it comes again.
            self.comes_again(calls);
            return Err(Why::Full);
        }
        self.graphs.drain(..evicted);
        let built = match known {
            // The driver refuses some changes of a library's copies and memsets.
            Some(built) if built.orders(calls) => {
                (built.update(calls, pointers)).or_else(|fault| match calls.has_library() {
                    true => Built::new(calls, placement, None, pointers),
                    false => Err(fault),
                })
            }
            old => Built::new(calls, placement, old.as_ref(), pointers),
        };
        let (built, last) = (built.or(Err(Why::Refused))?, self.graphs.len());
        self.graphs.push(Built { run, ..built });
        Ok(&mut self.graphs[last].graph)
    }

    pub fn drop_unused_since(&mut self, run: u64) {
        self.graphs.retain(|built| built.run > run);
    }

    fn comes_again(&mut self, calls: &Sequence) -> bool {
        let hash = calls.hash_of_kernels();
        if let Some(at) = self.seen.iter().position(|&seen| seen == hash) {
            self.seen.remove(at);
            return true;
        }
        if self.seen.len() == CAPACITY {
            self.seen.pop_front();
        }
        self.seen.push_back(hash);
        false
    }

    /// For graphs that ended with their context.
    pub fn forget(self) {
        for built in self.graphs {
            std::mem::forget(built.graph);
        }
    }
}

impl Built {
    /// It keeps the edges of the graph that it `replaces`, so that calls whose overlaps come and go settle on one graph.
    fn new(
        calls: &Sequence,
        placement: Placement,
        replaces: Option<&Self>,
        pointers: &mut Pointers,
    ) -> Result<Self, Fault> {
        let rebuilds = replaces.map_or(0, |old| old.rebuilds + 1);
        let edges = Edges::new(calls.len(), |earlier, later| {
            rebuilds > MAX_REBUILDS
                || calls.conflict(earlier, later)
                || replaces.is_some_and(|old| old.edges.parents[later].contains(&(earlier as u8)))
        });
        let mut graph = KernelGraph::new()?;
        for (at, parents) in edges.parents.iter().enumerate() {
            // SAFETY: a sequence has each call's arguments whole, and its copy below keeps the modules loaded.
            unsafe { graph.add(calls.node(at, pointers), parents, &placement) }?;
        }
        graph.instantiate()?;
        Ok(Self {
            graph,
            calls: calls.outline(),
            placement,
            edges,
            rebuilds,
            run: 0,
        })
    }

    /// Whether the edges order every pair of `calls` that conflicts, as they do for the calls that it holds.
    fn orders(&self, calls: &Sequence) -> bool {
        self.edges.beside.iter().enumerate().all(|(at, beside)| {
            beside.is_empty()
                || calls.same_accesses(&self.calls, at)
                || !beside.iter().any(|&other| calls.conflict(at, other.into()))
        })
    }

    /// A graph that is updated in part is dropped.
    fn update(mut self, calls: &Sequence, pointers: &mut Pointers) -> Result<Self, Fault> {
        for at in (0..calls.len()).filter(|&at| !calls.same_launch(&self.calls, at)) {
            // SAFETY: the call has this node's function and flags, and a sequence has its arguments whole.
            unsafe { self.graph.update(at, calls.node(at, pointers)) }?;
        }
        self.calls.copy_from(calls);
        Ok(self)
    }
}
