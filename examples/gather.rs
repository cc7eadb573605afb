//! A kernel that trusts its indices is safe to call under `bounded`, whatever they are.

#![forbid(unsafe_code)]

mod common;

use std::process::ExitCode;

use occ_runtime::{Error, kernel};

#[kernel(image = "kernels/gather.ptx", bounded, strict)]
extern "CUDA" {
    /// `out[i] = table[ids[i]]`.
    #[kernel(over = ids.len())]
    fn gather(out: &mut [f32], table: &[f32], ids: &[i32], #[value(ids.len())] n: i32);
}

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.default_stream();
        let table = stream.clone_htod(&[10.0, 11.0, 12.0, 13.0])?;
        let (ids, mut out) = (stream.clone_htod(&[3, 0, 2])?, stream.alloc_zeros(3)?);

        gather(&stream, &mut out, &table, &ids)?;
        occ_runtime::synchronize(&stream)?;
        common::check_equal(&stream.clone_dtoh(&out)?, &[13.0, 10.0, 12.0])?;

        // The lengths alone show that this call would write past `out`.
        match gather(&stream, &mut out.slice_mut(..2), &table, &ids) {
            Err(error @ Error::Bounds { .. }) => println!("Before the launch: {error}"),
            other => return Err(format!("expected a refusal, but got {other:?}").into()),
        }

        // The indices are on the GPU, so it is there that this one is stopped.
        let ids = stream.clone_htod(&[1, 1_000_000, 3])?;
        let launched = gather(&stream, &mut out, &table, &ids);
        match launched.and_then(|_| occ_runtime::synchronize(&stream)) {
            Err(Error::Stray(stray)) => println!("After the launch: {stray}"),
            other => return Err(format!("expected a stray read, but got {other:?}").into()),
        }
        common::check_equal(&stream.clone_dtoh(&out)?, &[11.0, 0.0, 13.0])
    })
}
