//! One binding on every GPU present, from one thread. Each gets its own module and plan.

mod common;

use std::process::ExitCode;

use occ_runtime::kernel;

#[kernel(image = "kernels/quickstart.ptx", bounded, strict)]
extern "CUDA" {
    #[kernel(over = x.len(), grid_stride)]
    fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[value(x.len())] n: i32);
}

fn main() -> ExitCode {
    common::run(|_| {
        let (x, y) = (
            common::random_floats(10_000_000, 1),
            common::random_floats(10_000_000, 2),
        );
        let share = x.len().div_ceil(occ_runtime::device_count()?);

        // A launch does not wait, so all GPUs are at work before the first result is fetched.
        let mut pending = Vec::new();
        for (ordinal, (x, y)) in x.chunks(share).zip(y.chunks(share)).enumerate() {
            let ctx = occ_runtime::context(ordinal)?;
            let stream = ctx.default_stream();
            let (x, mut y) = (stream.clone_htod(x)?, stream.clone_htod(y)?);
            let plan = saxpy(&stream, 3.0, &x, &mut y)?;
            println!("GPU {ordinal}, {}: {} items, {plan}", ctx.name()?, x.len());
            pending.push((x, y));
        }

        let mut result = Vec::new();
        for (_, y) in &pending {
            result.extend(y.stream().clone_dtoh(y)?);
        }
        let expected: Vec<f32> = x.iter().zip(&y).map(|(x, y)| 3.0 * x + y).collect();
        common::check_close(&result, &expected)
    })
}
