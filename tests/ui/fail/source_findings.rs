//! What the declarations in a `.cu` file show. The kernels are in `tests/data/built/kernels/declared.cu`.

use occ_runtime::{Buffer, KernelArg, KernelType, kernel};

type Signed = i32;

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Shape {
    rows: i32,
    cols: i32,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Turned {
    cols: i32,
    rows: i32,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Renamed {
    height: i32,
    rows: i32,
}

#[derive(KernelArg)]
pub struct Matrix<'a, S: Copy + occ_runtime::cudarc::driver::DeviceRepr> {
    data: &'a dyn Buffer<f32>,
    shape: S,
}

#[derive(KernelArg)]
pub struct Nested<'a> {
    data: &'a dyn Buffer<f32>,
    shape: Turned,
}

#[kernel(image = "kernels/declared.cu", strict)]
unsafe extern "CUDA" {
    pub static WEIGHTS: [f32; 4];

    pub fn subtract(out: &mut [f32], x: &[f32], y: &[f32], n: i32);

    #[kernel(name = "subtract")]
    pub fn other_names(difference: &mut [f32], y: &[f32], z: &[f32], len: i32);

    #[kernel(name = "subtract", allow(names))]
    pub fn allowed(out: &mut [f32], y: &[f32], x: &[f32], n: i32);

    pub fn from_bits(out: &mut [f32], bits: &[Signed]);

    pub fn weigh(out: &mut [f32], matrix: Matrix<'_, Shape>, mode: u32);

    pub fn areas(out: &mut [i32], shapes: &[Renamed]);

    #[kernel(name = "subtract")]
    pub fn strictly(out: &mut [f32], y: &[f32], x: &[f32], n: i32);

    #[kernel(name = "areas")]
    pub fn strict_fields(out: &mut [i32], shapes: &[Turned]);
}

#[kernel(image = "kernels/declared.cu")]
unsafe extern "CUDA" {
    #[kernel(name = "subtract")]
    pub fn swapped(out: &mut [f32], y: &[f32], x: &[f32], n: i32);

    pub fn count(bins: &mut [i32], keys: &[i32], num_keys: Signed);

    #[kernel(name = "weigh")]
    pub fn nested(out: &mut [f32], matrix: Nested<'_>, mode: i32);

    #[kernel(name = "fill_{T}")]
    pub fn fill<T: KernelType>(value: &mut [T], out: T);
}

#[kernel(image = "kernels/missing.cu")]
unsafe extern "CUDA" {
    pub fn first();
    pub fn second();
}

fn main() {}
