#[occ_runtime::kernel(image = "kernels/filter.cu", strict)]
unsafe extern "CUDA" {
    #[kernel(over = out.len(), requires = from.len() == out.len() && to.len() == out.len())]
    pub safe fn blend(
        out: &mut [f32],
        from: &[f32],
        to: &[f32],
        weight: f32,
        #[value(out.len())] n: i32,
    );

    #[kernel(over = out.len(), grid_stride, requires = signal.len() == out.len())]
    pub safe fn smooth(out: &mut [f32], signal: &[f32], #[value(out.len())] n: i32);
}
