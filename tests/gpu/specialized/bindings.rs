//! The bindings of `specialized.cu`, which the simulated tests use too.

use occ_runtime::kernel;

#[kernel(image = "tests/gpu/kernels/specialized.ptx", strict)]
unsafe extern "CUDA" {
    pub safe static WEIGHTS: [u32; 4];
    pub safe static calls: u32;

    #[kernel(name = "add_rows", over = rows, grid_stride, requires = matrix.len() == sums.len() * cols as usize)]
    pub safe fn add_rows_plainly(
        sums: &mut [f32],
        matrix: &[f32],
        #[value(sums.len())] rows: i32,
        cols: i32,
    );

    #[kernel(name = "add_rows", over = rows, grid_stride, specialize)]
    #[kernel(requires = matrix.len() == sums.len() * cols as usize)]
    pub safe fn add_any_rows(
        sums: &mut [f32],
        matrix: &[f32],
        #[value(sums.len())] rows: i32,
        cols: i32,
    );

    #[kernel(over = rows, grid_stride, block = 64, specialize(cols))]
    #[kernel(requires = matrix.len() == sums.len() * cols as usize)]
    pub safe fn add_rows(
        sums: &mut [f32],
        matrix: &[f32],
        #[value(sums.len())] rows: i32,
        cols: i32,
    );

    #[kernel(over = 1, requires = to.len() == from.len(), specialize(n))]
    pub safe fn count_on(to: &mut [u32], from: &[u32], #[value(to.len())] n: i32);

    #[kernel(over = 1, specialize(a, b, c, d, negate))]
    pub fn every_width(
        out: &mut [i64],
        bias: Option<&[i32]>,
        a: i8,
        b: u16,
        c: i32,
        d: i64,
        negate: bool,
    );

    #[kernel(over = x.len(), grid_stride, specialize)]
    pub safe fn weigh(x: &mut [u32], #[value(x.len())] n: i32);

    #[kernel(grid = 1, block = 256, smem = 4 * to.len(), requires = to.len() == from.len(), specialize(n))]
    pub safe fn reverse(to: &mut [u32], from: &[u32], #[value(to.len())] n: i32);

    #[kernel(over = 1, block = 1, specialize)]
    pub fn when_ready(to: &mut [u32], from: &[u32], flag: &[u32]);
}
