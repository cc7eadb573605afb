//! What the detector does not see is never passed off as checked.

use std::sync::Arc;

use occ_runtime::{
    Module,
    cudarc::driver::{CudaStream, DevicePtr},
    kernel,
};

use super::reports::SUMS;
use crate::{Outcome, process::rerun};

/// The lines in which occ says something about a kernel.
fn about<'a>(said: &'a str, kernel: &str) -> Vec<&'a str> {
    said.lines().filter(|line| line.contains(kernel)).collect()
}

pub fn what_is_not_followed_is_said_once(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(grid = 1, block = 32)]
    unsafe extern "CUDA" {
        fn hidden_buffer(address: u64);
        fn store_tile(out: &mut [f32]);
        fn fill(out: &mut [f32], #[value(out.len())] n: u64);
    }

    if let Some(said) = rerun("what_is_not_followed_is_said_once", ("OCC_DEBUG", "race"))? {
        assert_eq!(about(&said, "`hidden_buffer`").len(), 1, "{said}");
        assert_eq!(about(&said, "`store_tile`").len(), 1, "{said}");
        assert!(about(&said, "`store_tile`")[0].contains("wmma"), "{said}");
        assert!(about(&said, "`fill`").is_empty(), "{said}");
        return Ok(());
    }
    let module = Module::load(stream.context(), SUMS.ptx)?;
    let mut out = stream.alloc_zeros::<f32>(256)?;
    let address = out.device_ptr(&stream).0;
    for _ in 0..2 {
        // SAFETY: each writes at most 256 floats to `out`.
        unsafe {
            hidden_buffer(&stream, &module, address)?;
            store_tile(&stream, &module, &mut out)?;
            fill(&stream, &module, &mut out)?;
        }
    }
    Ok(())
}
