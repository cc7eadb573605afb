//! A kernel that cudarc's NVRTC compiles at run time. Its signature is checked at the first call.

mod common;

use std::process::ExitCode;

use occ_runtime::{Module, cudarc::nvrtc, kernel};

#[kernel(over = x.len(), strict)]
unsafe fn apply(x: &mut [f32], #[value(x.len())] n: i32);

fn source(formula: &str) -> String {
    format!(
        r#"extern "C" __global__ void apply(float* values, int n) {{
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n) {{ float x = values[i]; values[i] = {formula}; }}
        }}"#
    )
}

fn main() -> ExitCode {
    common::run(|ctx| {
        // SAFETY: it only opens NVIDIA's library, which cudarc would otherwise panic for.
        if !unsafe { nvrtc::sys::is_culib_present() } {
            return Err("this example needs the NVRTC library of the CUDA toolkit".into());
        }
        let module = Module::load(ctx, nvrtc::compile_ptx(source("x * x + 1"))?)?;
        let stream = ctx.default_stream();
        let values = common::random_floats(1_000_000, 1);
        let mut x = stream.clone_htod(&values)?;

        // SAFETY: the source above touches only the first `n` values.
        let plan = unsafe { apply(&stream, &module, &mut x) }?;
        println!("{plan}");

        let expected: Vec<f32> = values.iter().map(|x| x * x + 1.0).collect();
        common::check_close(&stream.clone_dtoh(&x)?, &expected)
    })
}
