//! Twelve instances of one template, of which the tuner finds the fastest for each size.

mod common;

use std::process::ExitCode;

use occ_runtime::kernel;

#[kernel(image = "kernels/gemm.ptx", strict)]
unsafe extern "CUDA" {
    #[kernel(name = "gemm<{rows}, {cols}, {steps}>", tune(rows = [32, 64, 128], cols = [64, 128], steps = [8, 32]))]
    #[kernel(tune_by = (m, n, k), over = (n, m), items_per_block = (cols, rows), block = (16, 16))]
    #[kernel(requires = m.max(n).max(k) <= 1 << 15, requires = [a.len(), b.len(), c.len()] == [m * k, k * n, m * n])]
    safe fn gemm(
        a: &[f32],
        b: &[f32],
        c: &mut [f32],
        #[from(usize)] m: i32,
        #[from(usize)] n: i32,
        #[from(usize)] k: i32,
    );
}

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.default_stream();
        for (m, n, k) in [(100, 200, 1000), (2000, 2000, 100)] {
            let (a, b) = (
                common::random_floats(m * k, 1),
                common::random_floats(k * n, 2),
            );
            let (on_gpu_a, on_gpu_b) = (stream.clone_htod(&a)?, stream.clone_htod(&b)?);
            let mut c = stream.alloc_zeros(m * n)?;

            let plan = gemm(&stream, &on_gpu_a, &on_gpu_b, &mut c, m, n, k)?;
            println!("{m} x {n} x {k}: {plan}");

            let last_row =
                (0..n).map(|col| (0..k).map(|i| a[(m - 1) * k + i] * b[i * n + col]).sum());
            let found = stream.clone_dtoh(&c.slice((m - 1) * n..))?;
            common::check_close(&found, &Vec::from_iter(last_row))?;
        }
        Ok(())
    })
}
