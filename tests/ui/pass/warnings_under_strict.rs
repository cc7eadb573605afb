//! These findings stay warnings under `strict`.

use occ_runtime::kernel;

#[kernel(image = "$OUT_DIR/assumptions.ptx", over = x.len(), strict)]
unsafe extern "CUDA" {
    pub fn gated(x: &mut [i32], n: i32);

    #[kernel(items_per_block = 1, max_block = cols)]
    pub fn by_steps(x: &mut [f32], cols: i32);

    pub fn either(x: &mut [f32], other: &[f32], which: i32, n: i32);

    #[kernel(grid_stride)]
    pub fn block_steps(x: &mut [f32], n: i32);

    #[kernel(over = (width, height), grid_stride)]
    pub fn loops_along_x(x: &mut [f32], width: i32, height: i32);
}

fn main() {}
