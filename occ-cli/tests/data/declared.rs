// Written by `occ bind`, to be edited: each TODO marks a guess, or what the image does not tell.
// `image` is relative to the crate root.

use occ_runtime::{Buffer, KernelArg, KernelType, kernel};

/// Stands for `Shape`.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C)]
pub struct Shape {
    /// `rows`.
    pub rows: i32,
    /// `cols`.
    pub cols: i32,
}

/// Stands for `Matrix`.
#[derive(KernelArg)]
#[repr(C)]
pub struct Matrix<'a> {
    /// `data`.
    pub data: &'a dyn Buffer<f32>,
    /// `shape`.
    pub shape: Shape,
}

/// Stands for `Span<float>`.
#[derive(KernelArg)]
#[repr(C)]
pub struct SpanFloat<'a> {
    /// `data`.
    pub data: &'a dyn Buffer<f32>,
    /// `first`.
    pub first: i32,
    /// `last`.
    pub last: i32,
}

/// Stands for `Span<double>`.
#[derive(KernelArg)]
#[repr(C)]
pub struct SpanDouble<'a> {
    /// `data`.
    pub data: &'a dyn Buffer<f64>,
    /// `first`.
    pub first: i32,
    /// `last`.
    pub last: i32,
}

#[kernel(image = "built/occ-images/kernels/declared.cu.image", bounded, strict)]
extern "CUDA" {
    /// The variable `WEIGHTS`.
    pub static WEIGHTS: [f32; 4];

    /// The variable `limits::largest`.
    #[kernel(name = "limits::largest")]
    pub static LIMITS_LARGEST: Shape;

    /// Launches `subtract`.
    #[kernel(over = n)]
    pub fn subtract(out: &mut [f32], x: &[f32], y: &[f32], n: i32);

    /// Launches `count`.
    #[kernel(over = num_keys)]
    pub fn count(bins: &mut [u32], keys: &[i32], num_keys: u32);

    /// Launches `from_bits`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    pub fn from_bits(out: &mut [f32], bits: &[i32]);

    /// Launches `weigh`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    pub fn weigh(out: &mut [f32], in_: Matrix<'_>, type_: i32);

    /// Launches `areas`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    pub fn areas(out: &mut [i32], shapes: &[Shape]);

    /// Launches `clear`.
    #[kernel(over = (width, height))]
    pub fn clear(image: &mut [i8], width: i32, height: i32);

    /// Launches `ends_f32`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    pub fn ends_f32(out: &mut [f32], span: SpanFloat<'_>, low: &[f32], high: &[f32]);

    /// Launches `ends_f64`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    pub fn ends_f64(out: &mut [f64], span: SpanDouble<'_>, low: &[f64], high: &[f64]);

    /// Launches one of 3 kernels.
    /// - `T`: `i32`, `u32`, `f32`
    // TODO: state `over`, or else the caller passes an `extent` of threads
    #[kernel(name = "fill_{T}")]
    pub fn fill<T: KernelType>(out: &mut [T], value: T);
}
