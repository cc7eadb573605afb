//! Graphs: captured work that runs again, in order.

use crate::abi::{Error, Handle, Out, Result};
use crate::log::Launch;
use crate::world::{Owner, World, world};

/// What a stream can run or capture.
#[derive(Clone)]
pub(crate) enum Work {
    Launch(Launch),
    Fill { to: u64, byte: u8, len: usize },
    Copy { to: u64, from: u64, len: usize },
}

#[derive(Clone)]
pub(crate) struct Graph {
    pub owner: Owner,
    pub stage: Stage,
    pub work: Vec<Work>,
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
            Work::Fill { to, byte, len } => self.memory.bytes(to, len)?.fill(byte),
            Work::Copy { to, from, len } => {
                let bytes = self.memory.bytes(from, len)?.to_vec();
                self.memory.bytes(to, len)?.copy_from_slice(&bytes);
            }
        }
        Ok(())
    }

    fn graph(&self, handle: Handle, stage: Stage) -> Result<&Graph> {
        self.graphs
            .get(&handle)
            .filter(|graph| graph.stage == stage)
            .ok_or(Error::InvalidValue)
    }
}

pub(crate) fn instantiate(out: Out<Handle>, captured: Handle) -> Result {
    let mut world = world();
    let graph = Graph {
        stage: Stage::Executable,
        ..world.graph(captured, Stage::Captured)?.clone()
    };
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
    for mut work in world.graph(handle, Stage::Executable)?.work.clone() {
        if let Work::Launch(launch) = &mut work {
            launch.stream = stream;
        }
        world.run(work)?;
    }
    Ok(())
}

pub(crate) fn destroy(handle: Handle, stage: Stage) -> Result {
    let mut world = world();
    world.graph(handle, stage)?;
    world.graphs.remove(&handle);
    Ok(())
}
