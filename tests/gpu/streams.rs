//! The per-thread stream, and streams that have been dropped.

use std::{sync::Arc, thread};

use occ_runtime::cudarc::driver::{CudaSlice, CudaStream, LaunchConfig, PushKernelArg};

use crate::{
    Outcome,
    bindings::{PROBES, visit_loop},
    ordering::{capture, copy_one, slow_store},
};

crate::tests! {
    7: cudarc_is_captured_after_a_binding_on_the_per_thread_stream, cudarc_is_captured_after_a_stream_is_dropped,
        a_capture_outlasts_the_first_launch_of_another_thread, bindings_on_two_threads_streams_are_ordered,
        a_stream_that_is_dropped_after_many_launches_is_waited_for;
}

/// Captures cudarc's own calls beside a binding on the per-thread stream, and replays them.
fn capture_cudarc(x: &mut CudaSlice<u32>) -> Outcome {
    let ctx = x.context().clone();
    assert!(!ctx.is_in_multi_stream_mode());
    let stream = ctx.per_thread_stream();
    let function = ctx
        .load_module(PROBES.into())?
        .load_function("visit_loop")?;
    let len = x.len();
    #[cfg(feature = "cublas")]
    let (mut blas, mut product) = (Blas::new(&stream)?, stream.alloc_zeros(1)?);
    stream.memset_zeros(x)?;
    let (_, graph) = capture(&stream, || {
        stream.memset_zeros(x)?;
        let mut builder = stream.launch_builder(&function);
        // SAFETY: these are the kernel's arguments, and it stays within `len`.
        unsafe {
            builder
                .arg(&mut *x)
                .arg(&len)
                .launch(LaunchConfig::for_num_elems(len as u32))
        }?;
        #[cfg(feature = "cublas")]
        blas.square_three(&mut product);
        visit_loop(&stream, x)
    })?;
    (0..2).try_for_each(|_| graph.launch())?;
    assert_eq!(stream.clone_dtoh(x)?, vec![2; len]);
    #[cfg(feature = "cublas")]
    assert_eq!(stream.clone_dtoh(&product)?, [9.0]);
    Ok(())
}

#[cfg(feature = "cublas")]
struct Blas(cudarc::cublas::CudaBlas, CudaSlice<f32>);

#[cfg(feature = "cublas")]
impl Blas {
    fn new(stream: &Arc<CudaStream>) -> Result<Self, Box<dyn std::error::Error>> {
        let mut new = Self(
            cudarc::cublas::CudaBlas::new(stream.clone())?,
            stream.clone_htod(&[3.0])?,
        );
        // cuBLAS sets itself up in its first call, which a capture would not allow.
        new.square_three(&mut stream.alloc_zeros(1)?);
        Ok(new)
    }

    fn square_three(&mut self, product: &mut CudaSlice<f32>) {
        use cudarc::cublas::{Gemv, GemvConfig, sys::cublasOperation_t::CUBLAS_OP_N};
        let config = GemvConfig {
            trans: CUBLAS_OP_N,
            m: 1,
            n: 1,
            alpha: 1.0,
            lda: 1,
            incx: 1,
            beta: 0.0,
            incy: 1,
        };
        // SAFETY: the matrix and both vectors have one element.
        unsafe { self.0.gemv(config, &self.1, &self.1, product) }.unwrap();
    }
}

fn cudarc_is_captured_after_a_binding_on_the_per_thread_stream(stream: Arc<CudaStream>) -> Outcome {
    let stream = stream.context().per_thread_stream();
    let mut x = stream.alloc_zeros(1000)?;
    visit_loop(&stream, &mut x)?;
    capture_cudarc(&mut x)
}

fn cudarc_is_captured_after_a_stream_is_dropped(stream: Arc<CudaStream>) -> Outcome {
    let mut x = stream.alloc_zeros(1000)?;
    let side = stream.context().new_stream()?;
    visit_loop(&side, &mut x)?;
    side.synchronize()?;
    drop(side);
    capture_cudarc(&mut x)?;

    visit_loop(&stream.context().new_stream()?, &mut x)?;
    stream.context().synchronize()?;
    capture_cudarc(&mut x)
}

fn a_capture_outlasts_the_first_launch_of_another_thread(_: Arc<CudaStream>) -> Outcome {
    // `OCC_DEBUG` has each launch waited for, which CUDA forbids during another thread's capture.
    for warm in [false, true]
        .into_iter()
        .filter(|_| !crate::graphs::is_debugged())
    {
        let ctx = occ_runtime::context(0)?;
        let stream = ctx.per_thread_stream();
        let (mut x, mut y) = (stream.alloc_zeros(1000)?, stream.alloc_zeros(1000)?);
        if warm {
            visit_loop(&stream, &mut x)?;
        }
        stream.synchronize()?;
        let (_, graph) = capture(&stream, || {
            visit_loop(&stream, &mut x)?;
            thread::scope(|scope| scope.spawn(|| visit_loop(&stream, &mut y)).join().unwrap())?;
            visit_loop(&stream, &mut x)
        })?;
        graph.launch()?;
        assert_eq!(stream.clone_dtoh(&x)?, [2 + u32::from(warm); 1000]);
        assert_eq!(stream.clone_dtoh(&y)?, [1; 1000]);
    }
    Ok(())
}

fn bindings_on_two_threads_streams_are_ordered(_: Arc<CudaStream>) -> Outcome {
    // Twice, since a first call's loading may wait for the GPU by itself.
    for _ in 0..2 {
        let stream = occ_runtime::context(0)?.per_thread_stream();
        let (mut x, mut y) = (stream.alloc_zeros(1)?, stream.alloc_zeros(1)?);
        for value in [7, 8] {
            slow_store(&stream, &mut x, value)?;
            thread::scope(|scope| {
                scope
                    .spawn(|| copy_one(&stream, &mut y, &x))
                    .join()
                    .unwrap()
            })?;
            assert_eq!(stream.clone_dtoh(&y)?, [value]);
        }
    }
    Ok(())
}

fn a_stream_that_is_dropped_after_many_launches_is_waited_for(_: Arc<CudaStream>) -> Outcome {
    for launches in [0, 63, 64, 200] {
        let stream = occ_runtime::context(0)?.default_stream();
        let (mut x, side) = (stream.alloc_zeros(1)?, stream.context().new_stream()?);
        (0..launches).try_for_each(|_| visit_loop(&side, &mut x).map(drop))?;
        slow_store(&side, &mut x, 7000)?;
        drop(side);
        assert_eq!(stream.clone_dtoh(&x)?, [7000]);
    }
    Ok(())
}
