//! Bindings with one mistake each. Their image is an expression, so the findings come at the first call.

use occ_runtime::kernel;

pub const MISTAKES: &str = include_str!("../kernels/mistakes.ptx");

#[kernel(image = MISTAKES, over = x.len())]
unsafe extern "CUDA" {
    #[kernel(name = "once", grid_stride)]
    pub fn not_looping(x: &mut [f32], #[value(x.len())] n: i32);

    #[kernel(name = "once", tune)]
    pub fn not_mutable(x: &[f32], #[value(x.len())] n: i32);

    pub fn by_256(x: &mut [f32], #[value(x.len())] n: i32);

    #[kernel(name = "staged", strict)]
    pub fn without_smem(x: &mut [f32], #[value(x.len())] n: i32);
}

// These are right.
#[kernel(image = "tests/gpu/kernels/mistakes.ptx", strict)]
unsafe extern "CUDA" {
    #[kernel(over = (x.len() / 12, 12))]
    pub safe fn layers(x: &mut [f32], #[value(x.len() / 12)] n: i32);

    #[kernel(over = x.len() / 4)]
    pub safe fn wide(x: &mut [f32], #[value(x.len() / 4)] quads: i32);

    #[kernel(name = "once", over = x.len())]
    pub safe fn by_lines(#[aligned(64)] x: &mut [f32], #[value(x.len())] n: i32);
}
