//! Bindings that several modules use.

use occ_runtime::kernel;

pub const PROBES: &str = include_str!("kernels/probes.ptx");

#[kernel(image = "tests/gpu/kernels/probes.ptx")]
unsafe extern "CUDA" {
    #[kernel(over = x.len(), grid_stride, index = u64)]
    pub safe fn visit_loop(x: &mut [u32], #[value(x.len())] n: usize);

    #[kernel(persistent, requires = arrived.len() == 1 && met.len() == 1)]
    pub safe fn meet(arrived: &mut [u32], met: &mut [u32]);
}
