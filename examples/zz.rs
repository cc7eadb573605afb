//! scratch
use occ_runtime::{cudarc::driver::*, kernel};
#[kernel(image = "examples/kernels/empty.ptx", name = "empty_f32", over = x.len(), grid_stride)]
#[kernel(requires = out.len() == x.len())]
unsafe extern "CUDA" {
    safe fn plain(out: &mut [f32], x: &[f32], a: f32, #[value(x.len())] n: i32);
    #[kernel(over = e)]
    safe fn changing(
        out: &mut [f32],
        x: &[f32],
        a: f32,
        #[value(x.len())] n: i32,
        #[host] e: usize,
    );
    #[kernel(tune)]
    safe fn tuned(out: &mut [f32], x: &[f32], a: f32, #[value(x.len())] n: i32);
    #[kernel(name = "empty_{T}")]
    safe fn generic<T: occ_runtime::KernelType>(
        out: &mut [T],
        x: &[T],
        a: T,
        #[value(x.len())] n: i32,
    );
}
#[inline(never)]
fn go(m: u32, n: usize, s: &CudaStream, out: &mut CudaSlice<f32>, x: &CudaSlice<f32>) {
    use std::hint::black_box;
    match m {
        0 => {
            for _ in 0..n {
                plain(s, out, black_box(x), 1.0).unwrap();
            }
        }
        1 => {
            for i in 0..n {
                changing(s, out, black_box(x), 1.0, 4096 - i % 32).unwrap();
            }
        }
        2 => {
            for _ in 0..n {
                tuned(s, out, black_box(x), 1.0).unwrap();
            }
        }
        _ => {
            for _ in 0..n {
                generic(s, out, black_box(x), 1.0).unwrap();
            }
        }
    }
}
#[inline(never)]
#[unsafe(no_mangle)]
fn hot(m: u32, s: &CudaStream, out: &mut CudaSlice<f32>, x: &CudaSlice<f32>) {
    go(m, 1000, s, out, x);
    std::hint::black_box(());
}
fn main() {
    let s = occ_runtime::context(0).unwrap().default_stream();
    let (mut out, x) = (s.alloc_zeros(4096).unwrap(), s.alloc_zeros(4096).unwrap());
    let m = std::env::args().nth(1).unwrap().parse().unwrap();
    go(m, 50, &s, &mut out, &x);
    hot(m, &s, &mut out, &x);
}
