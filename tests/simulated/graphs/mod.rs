//! `Graph`.

mod failures;
mod keeping;
mod order;
mod other_work;
#[path = "../../gpu/graphs/programs.rs"]
mod programs;
mod report;

use occ_runtime::{Graph, Held, Result};
use occ_sim::{Call, GraphNode, KernelSpec, Running};

use crate::support::*;
use programs::{draw, mix, stir};

/// An H200 on which the kernels of `graphs.ptx` do what their source says.
fn rig() -> Rig {
    fn fold(x: &mut u32, factor: u32, term: u32) {
        *x = x.wrapping_mul(factor).wrapping_add(term);
    }
    let number = |run: &Running, index| run.launch.integer(index) as u32;
    let rig = Rig::tracking();
    let define = |name, spec| rig.gpu.define(name, spec);
    define(
        "stir",
        KernelSpec::new().effect(move |run| {
            let (salt, n) = (number(run, 1), number(run, 2) as usize);
            run.words(0, n).iter_mut().for_each(|x| fold(x, 31, salt));
        }),
    );
    define(
        "mix",
        KernelSpec::new().effect(move |run| {
            let (salt, n) = (number(run, 2), number(run, 3) as usize);
            let from = run.words(1, n).to_vec();
            let pairs = run.words(0, n).iter_mut().zip(from);
            pairs.for_each(|(to, from)| fold(to, 33, from.wrapping_add(salt)));
        }),
    );
    let ticket = std::sync::Arc::new(std::sync::Mutex::new(0));
    let same = ticket.clone();
    define(
        "reset",
        KernelSpec::new().effect(move |_| *same.lock().unwrap() = 0),
    );
    define(
        "draw",
        KernelSpec::new().effect(move |run| {
            let ticket = &mut *ticket.lock().unwrap();
            fold(ticket, 37, number(run, 1));
            fold(&mut run.words(0, 1)[0], 35, *ticket);
        }),
    );
    rig
}

/// The graphs that the second run of `body` launches, on a pool of 64 words.
fn graphs_of(rig: &Rig, body: impl Fn(&mut Held<u32>) -> Result<()>) -> Vec<Vec<GraphNode>> {
    let (mut pool, mut graph) = (rig.upload(&[0; 64]), Graph::new());
    for _ in 0..2 {
        graph.run(&rig.stream, &mut pool, &body).unwrap();
    }
    rig.gpu.take_graphs()
}

pub fn parents(graph: &[GraphNode]) -> Vec<&[usize]> {
    graph.iter().map(|node| &*node.parents).collect()
}

/// How many graphs `body` builds, nodes it updates, graphs it launches, and kernels it launches alone.
pub fn work_of(rig: &Rig, body: impl FnOnce()) -> [u64; 4] {
    let calls = rig.gpu.calls_during(body);
    [
        Call::Instantiate,
        Call::UpdateNode,
        Call::GraphLaunch,
        Call::Launch,
    ]
    .map(|call| calls.get(&call).copied().unwrap_or(0))
}

/// Calls `increment` so many times.
fn increments(rig: &Rig, data: &mut Held<u32>, count: usize) -> Result<()> {
    (0..count).try_for_each(|_| increment(&rig.stream, data).map(drop))
}
