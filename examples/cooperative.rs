//! A reduction with a grid-wide barrier. A dry run says how much scratch memory a full grid needs.

mod common;

use std::process::ExitCode;

use occ_runtime::{LaunchOptions, kernel};

#[kernel(image = "kernels/cooperative.ptx", strict)]
unsafe extern "CUDA" {
    /// Divides `x` by its sum. The grid has at most one block for each of `partials`.
    #[kernel(cooperative, over = x.len(), grid_stride, max_grid = partials.len())]
    safe fn normalize(x: &mut [f32], partials: &mut [f32], #[value(x.len())] n: i32);
}

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.default_stream();
        let values = common::random_floats(10_000_000, 1);
        let mut x = stream.clone_htod(&values)?;

        let dry_run = LaunchOptions::on(&stream).dry_run();
        let blocks = normalize(dry_run, &mut x, &mut stream.alloc_zeros(1)?)?.resident_blocks;
        let plan = normalize(&stream, &mut x, &mut stream.alloc_zeros(blocks as usize)?)?;
        println!("{plan}");

        let sum: f64 = values.iter().copied().map(f64::from).sum();
        let restored: Vec<f32> = stream
            .clone_dtoh(&x)?
            .into_iter()
            .map(|share| share * sum as f32)
            .collect();
        common::check_close(&restored, &values)
    })
}
