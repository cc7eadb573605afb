use occ_runtime::{
    Graph,
    cudarc::driver::{CudaSlice, CudaStream},
    hold,
};
use std::sync::Arc;

fn returned(stream: &CudaStream, x: &CudaSlice<f32>) {
    let _ = Graph::new().run(stream, x, |x| Ok(x.slice(..)));
}

fn stored(stream: &CudaStream, x: &mut CudaSlice<f32>) {
    let mut kept = None;
    let _ = Graph::new().run(stream, x, |x| Ok(kept = Some(x.slice_mut(..))));
}

fn aliased(stream: &Arc<CudaStream>, x: &mut CudaSlice<f32>) {
    let _ = hold(stream, x, |x| {
        let from = x.slice(..4);
        Ok(stream.memcpy_dtod(&from, &mut x.slice_mut(2..))?)
    });
}

fn shared_buffer_written(stream: &CudaStream, x: &CudaSlice<f32>) {
    let _ = hold(stream, x, |x| Ok(x.slice_mut(..).len()));
}

fn swapped_out_of_an_inner_hold(stream: &CudaStream, x: &mut CudaSlice<f32>, y: &mut CudaSlice<f32>) {
    let _ = hold(stream, x, |x| {
        let mut outer = x.slice_mut(..);
        hold(stream, y, |y| Ok(outer = y.slice_mut(..)))
    });
}

fn freed_while_pending(stream: &CudaStream, x: CudaSlice<f32>) {
    let _ = Graph::new().run(stream, &x, |_| Ok(drop(x)));
}

fn main() {}
