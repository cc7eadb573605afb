// Written by `occ bind`, to be edited: each TODO marks a guess, or what the image does not tell.
// `image` is relative to the crate root.

use occ_runtime::{Buffer, BufferMut, KernelArg, KernelType, kernel};

/// Stands for `float4`.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C, align(16))]
pub struct Float4 {
    /// `x`.
    pub x: f32,
    /// `y`.
    pub y: f32,
    /// `z`.
    pub z: f32,
    /// `w`.
    pub w: f32,
}

/// Stands for `Job`.
#[derive(KernelArg)]
#[repr(C)]
pub struct Job<'a> {
    /// `out`.
    pub out: &'a mut dyn BufferMut<f32>,
    /// `scale`.
    pub scale: Option<&'a dyn Buffer<f32>>,
    /// `n`.
    pub n: i32,
}

#[kernel(image = "tests/data/built/occ-images/kernels/drafts.cu.image", bounded, strict)]
extern "CUDA" {
    /// The variable `bias`.
    #[kernel(name = "bias")]
    pub static BIAS: f32;

    /// Launches one of 3 kernels.
    /// - `T`: `f32`, `f64`, `f8_e4m3`
    #[kernel(name = "copy_{T}", over = n)]
    pub fn copy<T: KernelType>(out: &mut [T], in_: &[T], n: usize);

    /// Launches one of 6 kernels.
    /// - `op`: `"neg"`, `"square"`, `"add_one"`
    /// - `T`: `f32`, `f64`
    #[kernel(name = "map_{op}_{T}", over = n)]
    pub fn map<T: KernelType>(#[host] op: &str, x: &mut [T], n: i32);

    /// Launches one of 3 kernels. Not every combination exists.
    /// - `T`: `f32`, `i32`
    /// - `t1`: `64`, `256`
    // TODO: state `over`, or else the caller passes an `extent` of blocks
    // TODO: check the block; `--no-fold` shows what each kernel says about it
    #[kernel(name = "row_totals<{T}, {t1}>", items_per_block = 1, block = t1)]
    pub fn row_totals<T: KernelType>(#[host] t1: u32, totals: &mut [T], x: &[T], cols: i32);

    /// Launches `area`.
    #[kernel(over = rows as i64 * cols as i64)]
    pub fn area(x: &mut [f32], rows: i32, cols: i32);

    /// Launches `quads`.
    #[kernel(over = n, items_per_thread = 4)]
    pub fn quads(x: &mut [Float4], n: u32);

    /// Launches `inclusive`.
    // TODO: its guard lets `n + 1` items through; check that it means so many
    #[kernel(over = n + 1)]
    pub fn inclusive(offsets: &mut [i32], n: i32);

    /// Launches `two_lengths`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    pub fn two_lengths(a: &mut [f32], b: &mut [f32], n: u32, m: u32);

    /// Launches `tall_grid`.
    #[kernel(over = n)]
    pub fn tall_grid(x: &mut [f32], n: u32);

    /// Launches `backwards`.
    // TODO: state `over`, or else the caller passes an `extent` of blocks
    // TODO: check that it is right with every block that the keys allow
    #[kernel(items_per_block = 1, max_block = 1024)]
    pub fn backwards(x: &mut [f32]);

    /// Launches `scaled`.
    #[kernel(over = job.n)]
    pub fn scaled(job: Job<'_>, bias: Option<&[f32]>, start: &[usize], seed: u64);

    /// Launches `block_per_row`.
    // TODO: check that it is right with every block that the keys allow
    #[kernel(over = rows, items_per_block = 1, max_block = cols, pow2_block)]
    pub fn block_per_row(sums: &mut [f32], x: &[f32], rows: i32, cols: i32);

    /// Launches `warp_per_row`.
    #[kernel(over = rows, items_per_warp = 1)]
    pub fn warp_per_row(sums: &mut [f32], x: &[f32], rows: i32, cols: i32);

    /// Launches `rows_along_y`.
    // TODO: `block` is a guess: its threads step through a loop by `32`
    #[kernel(over = rows, items_per_warp = 1, block = (32, _))]
    pub fn rows_along_y(sums: &mut [f32], x: &[f32], rows: i32, cols: i32);

    /// Launches `four_warps`.
    // TODO: `block` is a guess: each of its blocks has 4 items, and each warp takes one
    #[kernel(over = rows, items_per_block = 4, block = 128)]
    pub fn four_warps(sums: &mut [f32], x: &[f32], rows: i32, cols: i32);

    /// Launches `one_warp`.
    // TODO: state `over`, or else the caller passes an `extent` of blocks
    // TODO: `block` is a guess: it shuffles within one warp, and never reads `blockDim.x`
    #[kernel(items_per_block = 1, block = 32)]
    pub fn one_warp(sums: &mut [f32], x: &[f32], stride: i32);

    /// Launches `partial_sums`.
    // TODO: `over` is a guess: its test against `n` does not guard all that it writes
    // TODO: it writes a result for each block; pass or state the `block` that it was written for
    #[kernel(over = n, block = block)]
    pub fn partial_sums(sums: &mut [f32], x: &[f32], n: u32, #[host] block: u32);

    /// Launches `transpose`.
    // TODO: its threads along y share the items of a block; pass or state the `block` that it was
    //   written for
    #[kernel(over = (cols, rows), items_per_block = (32, 32), block = block)]
    pub fn transpose(
        out: &mut [f32],
        in_: &[f32],
        rows: i32,
        cols: i32,
        #[host] block: (u32, u32),
    );

    /// Launches `hidden(float*, int)`.
    #[kernel(over = n)]
    pub fn hidden(x: &mut [f32], n: i32);

    /// Launches one of 2 kernels.
    /// - `t0`: `"&twice(float)"`, `"&thrice(float)"`
    #[kernel(name = "apply<{t0}>", over = n)]
    pub fn apply(#[host] t0: &str, x: &mut [f32], n: i32);
}
