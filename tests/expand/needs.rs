#[kernel(image = "../examples/kernels/quickstart.ptx", bounded, grid_stride)]
extern "CUDA" {
    #[kernel(over = x.len())]
    fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[value(x.len())] n: i32);
    #[kernel(over = rows * cols, smem = 2048)]
    fn histogram(bins: &mut [Count], data: &[u32], #[value(rows * cols)] n: i32, #[host] rows: i32, #[host] cols: i32);
}
