//! What the detector does not see is never passed off as checked.

use std::sync::Arc;

use occ_runtime::{
    Module,
    cudarc::driver::{CudaStream, DevicePtr},
    kernel,
};

use super::reports::SUMS;
use crate::{Outcome, process::rerun};

pub fn what_is_not_followed_is_said_once(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(grid = 1, block = 32)]
    unsafe extern "CUDA" {
        fn hidden_buffer(address: u64);
        fn store_tile(out: &mut [f32]);
        fn mark(out: &mut [u8], #[value(out.len())] n: u64);
    }

    if let Some(said) = rerun("what_is_not_followed_is_said_once", ("OCC_DEBUG", "race"))? {
        for (kernel, why) in [
            ("`hidden_buffer`", "none of its buffers"),
            ("`store_tile`", "wmma"),
            ("`mark`", "the shadow memory has no room for all of `out`"),
        ] {
            let lines = Vec::from_iter(said.lines().filter(|line| line.contains(kernel)));
            assert!(matches!(lines[..], [only] if only.contains(why)), "{said}");
        }
        return Ok(());
    }
    let module = Module::load(stream.context(), SUMS.ptx)?;
    let mut out = stream.alloc_zeros::<f32>(256)?;
    let mut large = stream.alloc_zeros::<u8>(600 << 20)?;
    let address = out.device_ptr(&stream).0;
    for _ in 0..2 {
        // SAFETY: the first two write at most 256 floats to `out`, and `mark` stays within `large`.
        unsafe {
            hidden_buffer(&stream, &module, address)?;
            store_tile(&stream, &module, &mut out)?;
            mark(&stream, &module, &mut large)?;
        }
    }
    Ok(())
}
