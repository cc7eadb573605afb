//! A kernel that Triton compiled. Its block comes from the PTX's `.reqntid`, which the driver hides.

mod common;

use std::process::ExitCode;

use occ_runtime::kernel;

#[kernel(image = "kernels/triton_lerp.ptx", strict)]
unsafe extern "CUDA" {
    /// Triton adds two pointers to scratch memory, which this kernel does not use.
    #[kernel(over = out.len(), items_per_block = 1024, requires = start.len() == out.len() && end.len() == out.len())]
    safe fn lerp(
        out: &mut [f32],
        start: &[f32],
        end: &[f32],
        weight: f32,
        #[value(out.len())] n: i32,
        #[value(0)] global_scratch: u64,
        #[value(0)] profile_scratch: u64,
    );
}

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.default_stream();
        let (a, b) = (
            common::random_floats(1_000_003, 1),
            common::random_floats(1_000_003, 2),
        );
        let (start, end, mut out) = (
            stream.clone_htod(&a)?,
            stream.clone_htod(&b)?,
            stream.alloc_zeros(a.len())?,
        );

        let plan = lerp(&stream, &mut out, &start, &end, 0.25)?;
        println!("{plan}");

        let expected: Vec<f32> = a.iter().zip(&b).map(|(a, b)| a + 0.25 * (b - a)).collect();
        common::check_close(&stream.clone_dtoh(&out)?, &expected)
    })
}
