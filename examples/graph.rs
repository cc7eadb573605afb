//! Launching a sequence as a CUDA graph, while its numbers, addresses and lengths change from run to run.

mod common;

use std::process::ExitCode;

use occ_runtime::{Graph, kernel};

#[kernel(image = "kernels/quickstart.ptx", strict)]
unsafe extern "CUDA" {
    #[kernel(over = x.len(), grid_stride, requires = y.len() == x.len())]
    safe fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[value(x.len())] n: i32);
}

const RUNS: usize = 20;
const ROWS: usize = 10;
const WIDTH: usize = 10_000;

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.new_stream()?;
        let values = common::random_floats(ROWS * WIDTH, 1);
        let (rows, mut sum) = (
            stream.clone_htod(&values)?,
            stream.alloc_zeros::<f32>(WIDTH)?,
        );
        let mut expected = vec![0.0; WIDTH];

        let mut graph = Graph::new();
        for run in 1..=RUNS {
            let (weight, len) = (1.0 / run as f32, WIDTH * run / RUNS);
            // The closure runs every time, and occ updates the nodes whose calls have changed.
            graph.run(&stream, (&rows, &mut sum), |(rows, sum)| {
                for start in (0..ROWS).map(|row| row * WIDTH) {
                    saxpy(
                        &stream,
                        weight,
                        &rows.slice(start..start + len),
                        &mut sum.slice_mut(..len),
                    )?;
                }
                Ok(())
            })?;
            for row in values.chunks(WIDTH) {
                (0..len).for_each(|at| expected[at] += weight * row[at]);
            }
        }
        println!("launched a sequence of {ROWS} calls {RUNS} times");
        common::check_close(&stream.clone_dtoh(&sum)?, &expected)
    })
}
