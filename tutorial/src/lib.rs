#[occ_runtime::kernel(image = "kernels/filter.cu", bounded, strict)]
extern "CUDA" {
    #[kernel(over = out.len())]
    pub fn blend(
        out: &mut [f32],
        from: &[f32],
        to: &[f32],
        weight: f32,
        #[value(out.len())] n: i32,
    );

    #[kernel(over = out.len(), grid_stride)]
    pub fn smooth(out: &mut [f32], signal: &[f32], #[value(out.len())] n: i32);
}
