use occ_runtime::{Pool, Pooled, TensorMap, TensorMapMut, kernel};

#[kernel(over = 1)]
unsafe extern "CUDA" {
    fn upload_written(#[upload] dims: &mut [u64]);
    fn upload_number(#[upload] dims: u64);
    fn upload_with_arguments(#[upload(4)] dims: &[u64]);
    fn reaches_number(#[reaches] pages: u64);
    fn reaches_uploaded(#[reaches] #[upload] pages: &[u64]);
    fn computed_of_any_type(#[value(1)] fill: _);
}

fn aliased(pool: &Pool, x: &mut Pooled<f32>) {
    let from = x.slice(..4);
    let _ = pool.copy(&mut x.slice_mut(2..6), &from);
}

fn view_outlives_its_buffer(x: Pooled<f32>) -> usize {
    let view = x.slice(..);
    drop(x);
    view.len()
}

fn mapped_twice(x: &mut Pooled<f32>) {
    let from = TensorMap::tiled(&*x, [64], [32]);
    let _ = (TensorMapMut::tiled(x, [64], [32]), from);
}

fn main() {}
