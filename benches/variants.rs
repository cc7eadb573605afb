//! The variant that `tune` picks for a tiled GEMM, beside the best of all twelve.
//!
//! After tuning, the tuned binding and each variant are timed afresh, as graphs that take turns in random order. The best
//! is the variant with the least median.

#[path = "../examples/common/mod.rs"]
mod common;

use std::{process::ExitCode, sync::Arc, time::Instant};

use common::{Outcome, median};
use occ_runtime::{
    Plan,
    cudarc::driver::{
        CudaGraph, CudaSlice, CudaStream,
        sys::{CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode},
    },
    kernel,
};

const ROWS: [u32; 3] = [32, 64, 128];
const COLS: [u32; 2] = [64, 128];
const STEPS: [u32; 2] = [8, 32];
/// `m`, `n` and `k`.
const SIZES: [[i32; 3]; 6] = [
    [256, 256, 256],
    [64, 4096, 1024],
    [768, 768, 768],
    [1000, 1500, 500],
    [4096, 4096, 64],
    [2048, 2048, 2048],
];
const ROUNDS: usize = 9;
/// A replay repeats a launch until it has about this many multiplications.
const REPLAY_WORK: f64 = 4e9;

#[kernel(
    image = "../examples/kernels/gemm.ptx",
    name = "gemm<{rows}, {cols}, {steps}>",
    strict
)]
#[kernel(over = (n, m), items_per_block = (cols, rows), block = (16, 16))]
unsafe extern "CUDA" {
    #[kernel(tune(rows = ROWS, cols = COLS, steps = STEPS), tune_by = (m, n, k), loader = load_all)]
    fn tuned(a: &[f32], b: &[f32], c: &mut [f32], m: i32, n: i32, k: i32);

    fn fixed(
        #[host] rows: u32,
        #[host] cols: u32,
        #[host] steps: u32,
        a: &[f32],
        b: &[f32],
        c: &mut [f32],
        m: i32,
        n: i32,
        k: i32,
    );
}

struct Problem {
    stream: Arc<CudaStream>,
    size: [i32; 3],
    a: CudaSlice<f32>,
    b: CudaSlice<f32>,
    c: CudaSlice<f32>,
}

impl Problem {
    /// With this tile, or else the tuned one.
    fn launch(&mut self, tile: Option<[u32; 3]>) -> occ_runtime::Result<Plan> {
        let Self {
            stream,
            size: [m, n, k],
            a,
            b,
            c,
        } = self;
        // SAFETY: the buffers are at least as large as their matrices.
        unsafe {
            match tile {
                Some([rows, cols, steps]) => fixed(stream, rows, cols, steps, a, b, c, *m, *n, *k),
                None => tuned(stream, a, b, c, *m, *n, *k),
            }
        }
    }

    fn record(&mut self, tile: Option<[u32; 3]>, launches: u32) -> Outcome<CudaGraph> {
        (self.stream).begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        let recorded = (0..launches).try_for_each(|_| self.launch(tile).map(drop));
        let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let graph = self.stream.end_capture(flags);
        recorded?;
        Ok(graph?.ok_or("the capture gave no graph")?)
    }

    /// The median microseconds of a launch with each of `tiles`.
    fn time(&mut self, tiles: &[Option<[u32; 3]>]) -> Outcome<Vec<f64>> {
        let work: f64 = self.size.map(f64::from).iter().product();
        let launches = (REPLAY_WORK / work).clamp(1.0, 20.0) as u32;
        let graphs = tiles.iter().map(|&tile| self.record(tile, launches));
        let graphs = graphs.collect::<Outcome<Vec<_>>>()?;
        let (mut rng, mut order) = (fastrand::Rng::with_seed(1), Vec::from_iter(0..tiles.len()));
        let mut times = vec![Vec::new(); tiles.len()];
        let now = || (self.stream).record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        for _ in 0..ROUNDS {
            rng.shuffle(&mut order);
            for &index in &order {
                // The untimed replay warms the caches, and hides the host.
                graphs[index].launch()?;
                let start = now()?;
                graphs[index].launch()?;
                times[index]
                    .push(f64::from(start.elapsed_ms(&now()?)?) * 1e3 / f64::from(launches));
            }
        }
        Ok(times.into_iter().map(median).collect())
    }

    /// Compares some elements of the product with the CPU's.
    fn check(&self, a: &[f32], b: &[f32]) -> Outcome {
        let [m, n, k] = self.size.map(|it| it as usize);
        let (c, mut rng) = (
            self.stream.clone_dtoh(&self.c)?,
            fastrand::Rng::with_seed(2),
        );
        for at in (0..100).map(|_| rng.usize(..m * n)).chain([0, m * n - 1]) {
            let expected = (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum();
            if !common::is_close(c[at], expected, 1e-4) {
                return Err(format!("element {at} is {}, not {expected}", c[at]).into());
            }
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    common::run(|ctx| {
        // SAFETY: there is one stream.
        unsafe { ctx.disable_event_tracking() };
        let (stream, start) = (ctx.new_stream()?, Instant::now());
        load_all(ctx)?;
        println!(
            "{}: loading all variants took {:.0?}\n",
            ctx.name()?,
            start.elapsed()
        );
        println!(
            "{:>18} {:>14} {:>9} {:>11} {:>11} {:>10}",
            "m x n x k", "best tile", "best us", "tuned/best", "first/best", "tuning ms"
        );

        let mut tiles = vec![None];
        for rows in ROWS {
            tiles.extend(
                COLS.iter()
                    .flat_map(|&cols| STEPS.map(|steps| Some([rows, cols, steps]))),
            );
        }
        let [a, b] = [1, 2].map(|seed| common::random_floats(1 << 22, seed));
        let mut worst = 0f64;
        for size @ [m, n, k] in SIZES {
            let mut problem = Problem {
                stream: stream.clone(),
                size,
                a: stream.clone_htod(&a[..(m * k) as usize])?,
                b: stream.clone_htod(&b[..(k * n) as usize])?,
                c: stream.alloc_zeros((m * n) as usize)?,
            };
            stream.synchronize()?;
            let start = Instant::now();
            problem.launch(None)?;
            stream.synchronize()?;
            let tuning = start.elapsed().as_secs_f64() * 1e3;
            problem.check(&a, &b)?;

            let times = problem.time(&tiles)?;
            let variants = tiles
                .iter()
                .zip(&times)
                .filter_map(|(tile, &time)| Some(((*tile)?, time)));
            let ([rows, cols, steps], best) = variants
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .ok_or("no variants")?;
            worst = worst.max(times[0] / best);
            println!(
                "{:>18} {:>14} {best:9.1} {:11.3} {:11.3} {tuning:10.0}",
                format!("{m} x {n} x {k}"),
                format!("{rows}, {cols}, {steps}"),
                times[0] / best,
                times[1] / best,
            );
        }
        println!("\nAt worst, the tuned variant takes {worst:.3} times as long as the best.");
        Ok(())
    })
}
