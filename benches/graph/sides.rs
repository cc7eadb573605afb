//! The ways to run a chain of operations, each of which reads the output of the one before it.

use std::sync::Arc;

use occ_runtime::{
    Buffer, BufferMut, Graph, Plan, Pool, Pooled, Result,
    cudarc::{
        driver::{CudaContext, CudaFunction, CudaGraph, CudaSlice, CudaStream, LaunchConfig},
        nvrtc::Ptx,
    },
};

use crate::{capture, common::Outcome, table};

/// It is even, so that two fixed buffers end as they began.
const OPERATIONS: usize = 240;
const ROUNDS: usize = 201;

/// The operation at each place of a chain, with occ and without. Both write all of `y`, and give the same bits.
pub trait Operation {
    const ITEMS: usize;

    fn with_occ(
        &self,
        pool: &Pool,
        at: usize,
        y: &mut impl BufferMut<f32>,
        x: &impl Buffer<f32>,
    ) -> Result<()>;

    fn with_cudarc(
        &self,
        stream: &Arc<CudaStream>,
        at: usize,
        y: &mut CudaSlice<f32>,
        x: &CudaSlice<f32>,
    ) -> Outcome;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// Each output comes from a `Pool`, inside `Graph::run`.
    Graph,
    /// The same with no graph.
    Pool,
    /// Two held buffers take turns, inside `Graph::run`.
    Fixed,
    /// Each output comes from cudarc's `alloc`.
    Cudarc,
    /// The same after `disable_event_tracking`.
    Untracked,
    /// cudarc's calls over two buffers, captured once.
    Frozen,
}

pub const GRAPH: (&str, Way) = ("Graph::run with a Pool", Way::Graph);
pub const POOL: (&str, Way) = ("a Pool and no graph", Way::Pool);
pub const FIXED: (&str, Way) = ("Graph::run over fixed buffers", Way::Fixed);
pub const CUDARC: (&str, Way) = ("cudarc's alloc and launch_builder", Way::Cudarc);
pub const UNTRACKED: (&str, Way) = ("the same without event tracking", Way::Untracked);
pub const FROZEN: (&str, Way) = ("a frozen graph over fixed buffers", Way::Frozen);

impl Way {
    fn with_its_tracking<R>(self, ctx: &CudaContext, work: impl FnOnce() -> R) -> R {
        if !matches!(self, Self::Untracked | Self::Frozen) {
            return work();
        }
        // SAFETY: every buffer here is used on one stream only.
        unsafe { ctx.disable_event_tracking() };
        let result = work();
        // SAFETY: as above.
        unsafe { ctx.enable_event_tracking() };
        result
    }
}

/// A kernel as cudarc loads it, with the shape that occ gives it.
pub struct Peer {
    pub function: CudaFunction,
    pub config: LaunchConfig,
}

impl Peer {
    pub fn load(ctx: &Arc<CudaContext>, ptx: &str, name: &str, plan: &Plan) -> Outcome<Self> {
        Ok(Self {
            function: ctx.load_module(Ptx::from_src(ptx))?.load_function(name)?,
            config: LaunchConfig {
                grid_dim: (plan.grid.x, plan.grid.y, 1),
                block_dim: (plan.block.x, 1, 1),
                shared_mem_bytes: 0,
            },
        })
    }
}

/// One way with memory of its own. Each run goes on from the last one's result, so a call that is lost in any shows.
struct Side<O> {
    way: Way,
    operation: O,
    pool: Pool,
    graph: Graph,
    frozen: Option<CudaGraph>,
    /// The result, for the ways that use the pool.
    pooled: Option<Pooled<f32>>,
    /// For the others, the result and a spare buffer.
    slices: [CudaSlice<f32>; 2],
}

impl<O: Operation> Side<O> {
    fn new(way: Way, pool: Pool, operation: O) -> Outcome<Self> {
        let (stream, start) = (
            pool.stream(),
            Vec::from_iter((0..O::ITEMS).map(|at| at as f32)),
        );
        let (mut x, mut y) = (stream.clone_htod(&start)?, stream.alloc_zeros(O::ITEMS)?);
        let mut frozen = None;
        if way == Way::Frozen {
            // A library sets itself up in its first call, which a capture would not allow.
            (0..OPERATIONS).try_for_each(|at| operation.with_cudarc(stream, at, &mut y, &x))?;
            frozen = Some(capture::frozen(stream, || {
                (0..OPERATIONS).step_by(2).try_for_each(|at| {
                    operation.with_cudarc(stream, at, &mut y, &x)?;
                    operation.with_cudarc(stream, at + 1, &mut x, &y)
                })
            })?);
        }
        let is_pooled = matches!(way, Way::Graph | Way::Pool);
        Ok(Self {
            way,
            operation,
            graph: Graph::new(),
            frozen,
            pooled: is_pooled.then(|| pool.upload(&start)).transpose()?,
            slices: [x, y],
            pool,
        })
    }

    fn run(&mut self) -> Outcome {
        let (operation, pool, stream) = (&self.operation, &self.pool, self.pool.stream());
        let [x, y] = &mut self.slices;
        if let Some(input) = self.pooled.take() {
            let chain = |()| {
                (0..OPERATIONS).try_fold(input, |x, at| {
                    // SAFETY: the operation writes all of it.
                    let mut y = unsafe { pool.alloc(O::ITEMS) }?;
                    operation.with_occ(pool, at, &mut y, &x).map(|()| y)
                })
            };
            self.pooled = Some(match self.way {
                Way::Graph => self.graph.run(stream, (), chain)?,
                _ => chain(())?,
            });
        } else if let Some(frozen) = &self.frozen {
            frozen.launch()?;
        } else if self.way == Way::Fixed {
            self.graph.run(stream, (x, y), |(x, y)| {
                (0..OPERATIONS).step_by(2).try_for_each(|at| {
                    operation.with_occ(pool, at, y, x)?;
                    operation.with_occ(pool, at + 1, x, y)
                })
            })?;
        } else {
            for at in 0..OPERATIONS {
                // SAFETY: the operation writes all of it.
                let mut y = unsafe { stream.alloc(O::ITEMS) }?;
                operation.with_cudarc(stream, at, &mut y, x)?;
                *x = y;
            }
        }
        Ok(stream.synchronize()?)
    }

    fn result(&self) -> Outcome<Vec<f32>> {
        let stream = self.pool.stream();
        Ok(match &self.pooled {
            Some(pooled) => stream.clone_dtoh(pooled)?,
            None => stream.clone_dtoh(&self.slices[0])?,
        })
    }
}

/// Times `ways`, and checks that each leaves the values of [`CUDARC`], which is among them. `operation` gets the
/// way's name and its pool.
pub fn compare<O: Operation>(
    title: &str,
    stream: &Arc<CudaStream>,
    ways: &[(&str, Way)],
    operation: impl Fn(&str, &Pool) -> Outcome<O>,
) -> Outcome {
    let ctx = stream.context();
    let mut sides = Vec::new();
    for &(name, way) in ways {
        let pool = Pool::new(stream);
        let side = way.with_its_tracking(ctx, || {
            let operation = operation(name, &pool)?;
            Side::new(way, pool, operation)
        });
        sides.push(side.map_err(|error| format!("{name}: {error}"))?);
    }
    stream.synchronize()?;

    let places = Vec::from_iter(ways.iter().map(|&(name, _)| name).zip(0..));
    table::compare(title, &places, (ROUNDS, 1), |at: usize, _| {
        let (name, way) = ways[at];
        let outcome = way.with_its_tracking(ctx, || sides[at].run());
        Ok(outcome.map_err(|error| format!("{name}: {error}"))?)
    })?;

    let peer = sides.iter().find(|side| side.way == Way::Cudarc);
    let expected = peer.ok_or("cudarc is not among the ways")?.result()?;
    let mut wrong = Vec::new();
    for (&(name, way), side) in ways.iter().zip(&sides) {
        if matches!(way, Way::Graph | Way::Fixed) {
            println!("{name}: {}", side.graph.report());
        }
        if side.result()? != expected {
            wrong.push(name);
        }
    }
    if !wrong.is_empty() {
        return Err(format!("these ways disagree with cudarc: {wrong:?}").into());
    }
    println!("All ways leave the same values.");
    Ok(())
}
