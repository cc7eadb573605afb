use occ_runtime::{
    Module,
    cudarc::driver::{CudaSlice, CudaStream, CudaView},
    hold, kernel,
};

#[kernel]
unsafe fn copy(to: &mut [f32], from: &[f32]);

#[kernel(image = "$OUT_DIR/stats.ptx", over = x.len())]
unsafe extern "CUDA" {
    safe fn clear(x: &mut [f32]);
    fn saxpy(a: f32, x: &[f32], #[value(x.len())] n: i32);
}

fn without_unsafe(stream: &CudaStream, module: &Module, to: &mut CudaSlice<f32>, from: &CudaSlice<f32>) {
    let _ = copy(stream, module, 1, to, from);
    let _ = saxpy(stream, 2.0, from);
}

fn wrong_arguments(stream: &CudaStream, module: &Module, to: &mut CudaSlice<f32>, from: &CudaSlice<f32>) {
    let _ = unsafe { copy(stream, &"stats.ptx", 1, to, from) };
    let _ = unsafe { copy(stream, module, 1.5, to, from) };
    let _ = unsafe { copy(stream, module, 1, to, &vec![1.0f32]) };
}

fn wrong_element(stream: &CudaStream, x: &mut CudaSlice<f64>) {
    let _ = clear(stream, x);
}

fn read_only(stream: &CudaStream, x: &mut CudaView<f32>) {
    let _ = clear(stream, x);
}

fn aliased(stream: &CudaStream, module: &Module, mut x: CudaSlice<f32>) {
    let _ = unsafe { copy(stream, module, 1, &mut x, &x) };
}

fn returned_from_hold(stream: &CudaStream, x: &CudaSlice<f32>) {
    let _ = hold(stream, x, |held| Ok(held));
}

fn stored_from_hold(stream: &CudaStream, x: &mut CudaSlice<f32>) {
    let mut kept = None;
    let _ = hold(stream, x, |held| {
        kept = Some(held);
        Ok(())
    });
}

fn used_beside_hold(stream: &CudaStream, mut x: CudaSlice<f32>) {
    let _ = hold(stream, &x, |_| clear(stream, &mut x));
}

fn written_through_a_shared_hold(stream: &CudaStream, x: &CudaSlice<f32>) {
    let _ = hold(stream, x, |mut held| clear(stream, &mut held));
}

fn swapped_between_holds(stream: &CudaStream, x: &mut CudaSlice<f32>, y: &mut CudaSlice<f32>) {
    let _ = hold(stream, x, |outer| hold(stream, y, |inner| Ok(std::mem::swap(outer, inner))));
}

fn main() {}
