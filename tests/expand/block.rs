#[kernel(image = "../tests/ui/kernels/stats.ptx", grid_stride)]
unsafe extern "CUDA" {
    /// Counts the values of `data`, modulo 512.
    #[kernel(smem = 2048, over = data.len(), requires = bins.len() == 512)]
    pub safe fn histogram(bins: &mut [u32], data: &[u32], #[value(data.len())] n: usize);

    #[cfg(feature = "sum")]
    #[kernel(smem_fn = one_float_each, over = x.len(), pow2_block)]
    safe fn sum(total: &mut [f32], x: &[f32], #[value(x.len())] n: usize);
}
