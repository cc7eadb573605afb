#[kernel(smem = 2048)]
unsafe fn histogram(bins: &mut [u32], data: &[u32], n: usize);
