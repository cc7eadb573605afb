//! Each finding is a warning at the token to mend, and an error under `strict`.

use occ_runtime::{KernelType, kernel};

type Real = f64;
type Single = f32;

#[kernel(image = "$OUT_DIR/mistakes.ptx", name = "once", over = x.len())]
unsafe extern "CUDA" {
    #[kernel(grid_stride)]
    pub fn not_looping(x: &mut [f32], n: i32);

    #[kernel(name = "plane")]
    pub fn one_axis(x: &mut [f32], w: i32, h: i32);

    #[kernel(over = (n, n))]
    pub fn two_axes(x: &mut [f32], n: i32);

    #[kernel(name = "staged")]
    pub fn without_smem(x: &mut [f32], n: i32);

    pub fn not_mutable(x: &[f32], n: i32);

    pub fn doubles(x: &mut [f64], n: i32);

    pub fn through_an_alias(x: &mut [Real], n: i32);

    pub fn right_through_an_alias(x: &mut [Single], n: i32);

    #[kernel(name = "add")]
    pub fn halves(y: &mut [half::f16], x: &[f32], n: i32);

    #[kernel(name = "sized")]
    pub fn swapped(n: usize, x: &mut [f32]);

    #[kernel(name = "by_256")]
    pub fn any_block(x: &mut [f32], n: i32);

    #[kernel(name = "once_{T}")]
    pub fn too_few<T: KernelType>(x: &mut [T]);

    #[kernel(name = "onse_{T}")]
    pub fn no_match<T: KernelType>(x: &mut [T], n: i32);

    #[kernel(name = "once_{T}")]
    pub fn never_mutable<T: KernelType>(x: &[T], n: i32);

    #[kernel(grid_stride, allow(stride, writes))]
    pub fn allowed(x: &[f32], n: i32);

    #[kernel(strict)]
    pub fn refused(x: &[f32], n: i32);

    #[kernel(strict)]
    pub fn refused_through_an_alias(x: &mut [Real], n: i32);

    #[kernel(allow(axis))]
    pub fn unknown_finding(x: &mut [f32], n: i32);

    #[kernel(checker = check)]
    pub fn own_checker(x: &mut [f32], n: i32);

    pub fn aligned_number(x: &mut [f32], #[aligned(16)] n: i32);
}

#[kernel(checker = check)]
unsafe extern "CUDA" {
    pub fn without_an_image(n: i32);
}

fn main() {}
