#![forbid(unsafe_code)]

use occ_runtime::{
    Buffer, BufferMut, KernelArg, KernelType, LaunchOptions, Module, TensorMapMut, cudarc::driver::CudaSlice, kernel,
};

const PTX: &str = "";

type Flag = bool;
type Flags<'a> = &'a mut CudaSlice<bool>;

#[derive(KernelArg)]
#[repr(C)]
struct Cell(f32, [bool; 4]);

#[derive(KernelArg)]
struct Job<'a, T>(&'a dyn Buffer<bool>, Option<&'a mut dyn BufferMut<T>>);

#[derive(KernelArg)]
#[repr(C)]
struct Jobs<'a>([Job<'a, bool>; 2]);

#[kernel(image = PTX, over = 1, bounded)]
extern "CUDA" {
    static ENABLED: bool;

    fn flags(out: &mut [bool]);
    fn aliased(out: Option<&mut [Flag]>);
    fn arrays(out: [&mut [[char; 2]]; 2]);
    fn cells(out: &mut [Cell]);
    fn reached(#[reaches] pages: &mut [bool]);
    fn field(job: Job<'_, bool>);
    fn nested(jobs: [Jobs<'_>; 2]);
    fn spread(#[spread] jobs: (u32, Job<'_, bool>));
    fn mapped(to: TensorMapMut<bool>);
    fn generic_field<T>(job: Job<'_, T>);
    fn aliased_buffer(out: Flags<'_>);
}

#[kernel(name = "fill_{T}", over = 1, bounded)]
fn fill<T: KernelType>(out: &mut [T]);

fn calls(on: LaunchOptions, module: &Module, flags: &mut CudaSlice<bool>) {
    let _ = fill(on, module, flags);
}

fn main() {}
