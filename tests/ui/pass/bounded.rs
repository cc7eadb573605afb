#![forbid(unsafe_code, warnings)]

use std::marker::PhantomData;

use occ_runtime::{
    AnyBits, Buffer, BufferMut, KernelArg, KernelType, LaunchOptions, Module, Result, TensorMap, TensorMapMut,
    cudarc::driver::CudaSlice, kernel,
};

const PTX: &str = "";

#[derive(KernelArg)]
#[repr(C)]
pub struct Point<T: KernelType>(pub [T; 3], pub PhantomData<String>);

#[derive(KernelArg)]
pub struct Options(pub bool, pub [u32; 2]);

#[derive(KernelArg)]
pub struct Job<'a, T, B: BufferMut<u8>> {
    pub mask: &'a dyn Buffer<bool>,
    pub out: [Option<&'a mut dyn BufferMut<T>>; 2],
    pub bytes: &'a mut B,
    pub options: Options,
}

#[derive(KernelArg)]
#[repr(C)]
pub struct Jobs<'a>(pub [Job<'a, f32, CudaSlice<u8>>; 2], pub Point<f32>);

#[kernel(image = PTX, over = 1, bounded)]
extern "CUDA" {
    pub static ORIGIN: Point<f32>;

    pub fn reads(mask: &[bool], flag: bool, point: Point<bool>, options: [Options; 2]);
    pub fn points(all: &mut [Point<f32>], pairs: Option<&mut [[u8; 2]]>);
    pub fn nested(jobs: Jobs<'_>);
    pub fn generic_field<T: AnyBits>(job: Job<'_, T, CudaSlice<u8>>);
    pub fn maps(from: TensorMap<bool>, to: TensorMapMut<f32>);
    pub fn erased(x: &[_], out: &mut [_], also: Option<&mut [_]>, value: _);
    #[kernel(tune(rows = [1, 2]), name = "tile_{rows}", specialize(n))]
    pub fn variants(out: &mut [f32], n: i32);
    #[kernel(tune, specialize)]
    pub safe fn tuned(out: &mut [f32]);
}

#[kernel(image = PTX, over = 1)]
unsafe extern "CUDA" {
    #[kernel(bounded)]
    pub fn among_others(out: &mut [f32]);
    #[kernel(bounded, dependent_launch)]
    pub safe fn vouched_for(flags: &mut [bool]);
}

#[kernel(name = "fill_{T}", bounded, loader = load_fill)]
pub fn fill<T: KernelType>(out: &mut [T]);

pub fn calls(on: LaunchOptions, module: &Module, x: &mut CudaSlice<f32>) -> Result<()> {
    ORIGIN.read(x.stream())?;
    fill(on, module, 1, x)?;
    variants(on, x, 1)?;
    tuned(on, x)?;
    among_others(on, x).map(drop)
}

fn main() {}
