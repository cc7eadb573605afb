//! Capturing and replaying a CUDA graph while cudarc's event tracking is on.

mod common;

use std::process::ExitCode;

use occ_runtime::{
    cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode},
    hold, kernel,
};

#[kernel(image = "examples/kernels/quickstart.ptx")]
unsafe extern "CUDA" {
    #[kernel(over = x.len(), grid_stride, requires = y.len() == x.len())]
    safe fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[value(x.len())] n: i32);
}

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.new_stream()?;
        let values = common::random_floats(100_000, 1);
        let (x, mut y) = (
            stream.clone_htod(&values)?,
            stream.alloc_zeros::<f32>(values.len())?,
        );

        // Inside `hold`, launches wait on no events, which a capture would not allow.
        let graph = hold(&stream, (&x, &mut y), |(x, y)| {
            stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
            for _ in 0..10 {
                saxpy(&stream, 1.0, x, y)?;
            }
            Ok(stream.end_capture(
                CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH,
            )?)
        })?;
        let graph = graph.ok_or("the capture gave no graph")?;

        // A graph knows only addresses. Holding its buffers again orders the replays against other streams.
        hold(&stream, (&x, &mut y), |_| {
            Ok((0..3).try_for_each(|_| graph.launch())?)
        })?;
        println!("replayed a graph of 10 launches 3 times");

        let expected: Vec<f32> = values.iter().map(|x| 30.0 * x).collect();
        common::check_close(&ctx.new_stream()?.clone_dtoh(&y)?, &expected)
    })
}
