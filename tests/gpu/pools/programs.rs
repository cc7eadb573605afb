//! Seeded programs that allocate, drop, upload, call libraries and share buffers between threads. The host follows each.

use std::{sync::Arc, thread};

use fastrand::Rng;
use occ_runtime::{
    Graph, Pool, Pooled, Result,
    cudarc::driver::{self, CudaStream},
    library_call,
};

use super::bindings::{add_cycle, sum};
use crate::graphs::programs::stir;

const SLOTS: usize = 5;
const RUNS: usize = 6;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Sum,
    AddCycle,
    /// In place, unless the buffer is shared.
    Stir,
    Zeros,
    Upload,
    Copy,
    Library,
    Share,
    Download,
    DownloadByThread,
    SumByThread,
    SumOnOtherStream,
    Adopt,
    Trim,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    kind: Kind,
    /// The result replaces the first, whose buffer is dropped.
    slots: [usize; 3],
    len: usize,
    salt: u32,
}

/// A buffer, and what it must hold.
#[derive(Clone)]
struct Tensor(Arc<Pooled<u32>>, Vec<u32>);

fn mixed(a: &[u32], b: &[u32], salt: u32) -> Vec<u32> {
    let mix = |(a, b): (&u32, &u32)| a.wrapping_mul(3).wrapping_add(*b).wrapping_add(salt);
    a.iter().zip(b).map(mix).collect()
}

fn stirred(x: &[u32], salt: u32) -> Vec<u32> {
    Vec::from_iter(x.iter().map(|x| x.wrapping_mul(31).wrapping_add(salt)))
}

impl Step {
    fn random(rng: &mut Rng) -> Self {
        use Kind::*;
        let common = [
            Sum, Sum, Sum, AddCycle, Stir, Zeros, Upload, Copy, Library, Share,
        ];
        let rare = [
            Download,
            DownloadByThread,
            SumByThread,
            SumOnOtherStream,
            Adopt,
            Trim,
        ];
        let kinds = if rng.u8(..12) == 0 {
            &rare[..]
        } else {
            &common
        };
        let scale = [40, 400, 4000, 20_000][rng.usize(..40).saturating_sub(20) / 6];
        Self {
            kind: kinds[rng.usize(..kinds.len())],
            slots: [(); 3].map(|()| rng.usize(..SLOTS)),
            len: rng.usize(1..scale),
            salt: rng.u32(..),
        }
    }

    fn run(self, pool: &Pool, other: &Arc<CudaStream>, tensors: &mut [Tensor]) -> Result<()> {
        let (stream, salt, [to, a, b]) = (pool.stream(), self.salt, self.slots);
        if let (Kind::Stir, Tensor(buffer, expected)) = (self.kind, &mut tensors[to])
            && let Some(buffer) = Arc::get_mut(buffer)
        {
            *expected = stirred(expected, salt);
            return stir(stream, buffer, salt).map(drop);
        }
        let (Tensor(x, xs), Tensor(y, ys)) = (&tensors[a], &tensors[b]);
        let (x, y) = (&**x, &**y);
        let values = || Vec::from_iter((0..self.len as u32).map(|at| salt.wrapping_mul(at + 1)));
        // SAFETY: any bytes are a `u32`.
        let alloc = |len| unsafe { pool.alloc::<u32>(len) };
        let add = |stream: &Arc<CudaStream>| -> Result<_> {
            let mut out = alloc(x.len().min(y.len()))?;
            sum(stream, &mut out, x, y, salt)?;
            Ok((out, mixed(xs, ys, salt)))
        };
        let (buffer, expected) = match self.kind {
            Kind::Sum | Kind::Stir => add(stream)?,
            Kind::SumOnOtherStream => add(other)?,
            Kind::SumByThread => by_thread(|| add([stream, other][salt as usize % 2]))?,
            Kind::AddCycle => {
                let (mut out, cycle) = (alloc(x.len())?, &[salt, 7, !salt][..=self.len % 3]);
                add_cycle(stream, &mut out, x, cycle)?;
                let pairs = xs.iter().zip(cycle.iter().cycle());
                (out, pairs.map(|(x, by)| x.wrapping_add(*by)).collect())
            }
            Kind::Zeros => (pool.zeros(self.len)?, vec![0; self.len]),
            Kind::Upload => (pool.upload(&values())?, values()),
            Kind::Adopt => (pool.adopt(other.clone_htod(&values())?)?, values()),
            Kind::Copy => {
                let start = self.len % x.len();
                let mut out = alloc(x.len() - start)?;
                pool.copy(&mut out, &x.slice(start..))?;
                (out, xs[start..].to_vec())
            }
            Kind::Library => {
                let mut out = alloc(x.len())?;
                // SAFETY: the work depends only on the salt, and touches only these buffers.
                unsafe {
                    library_call(stream, salt, (x, &mut out), |(x, out)| -> Result<()> {
                        // Libraries often take the stream from a buffer.
                        driver::DeviceSlice::stream(&x.slice(..)).memcpy_dtod(x, out)?;
                        stir(stream, out, salt).map(drop)
                    })
                }?;
                (out, stirred(xs, salt))
            }
            Kind::Share => {
                tensors[to] = tensors[a].clone();
                return Ok(());
            }
            Kind::Download | Kind::DownloadByThread => {
                let download = || [stream, other][salt as usize % 2].clone_dtoh(x);
                let found = match self.kind {
                    Kind::Download => download()?,
                    _ => by_thread(download)?,
                };
                assert!(found == *xs, "{self:?}");
                return Ok(());
            }
            Kind::Trim => return pool.trim(),
        };
        tensors[to] = Tensor(Arc::new(buffer), expected);
        Ok(())
    }
}

fn by_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

/// Runs the program of this seed, in `graph` or by plain launches, and gives the calls that were in graphs.
pub fn run(
    seed: u64,
    pool: &Pool,
    other: &Arc<CudaStream>,
    mut graph: Option<&mut Graph>,
) -> Result<usize> {
    let rng = &mut Rng::with_seed(seed);
    let mut steps = Vec::from_iter((0..rng.usize(2..60)).map(|_| Step::random(rng)));
    let first = Vec::from_iter(0..300);
    let mut tensors = vec![Tensor(Arc::new(pool.upload(&first)?), first); SLOTS];
    let mut in_graphs = 0;
    for _ in 0..RUNS {
        for _ in 0..rng.usize(..4) {
            let at = rng.usize(..steps.len());
            match rng.u32(..10) {
                0 => steps[at] = Step::random(rng),
                1..5 => steps[at].slots[rng.usize(..3)] = rng.usize(..SLOTS),
                _ => steps[at].salt = rng.u32(..),
            }
        }
        let mut body = || (steps.iter()).try_for_each(|step| step.run(pool, other, &mut tensors));
        match &mut graph {
            Some(graph) => {
                graph.run(pool.stream(), (), |()| body())?;
                in_graphs += graph.report().in_graphs();
            }
            None => body()?,
        }
        for Tensor(buffer, expected) in &tensors {
            let found = pool.stream().clone_dtoh(&**buffer)?;
            assert!(found == *expected, "program {seed} differs");
        }
    }
    Ok(in_graphs)
}
