//! Streams, threads, unified memory and graphs.

use std::{ptr, sync::Arc, thread};

use occ_runtime::{
    Error, Held, Module, Plan,
    cudarc::driver::{
        CudaGraph, CudaStream, result,
        sys::{CUgraphInstantiate_flags, CUstreamCaptureMode},
    },
    hold, kernel,
};

use crate::{
    Outcome,
    bindings::{PROBES, visit_loop},
    raw,
};

#[kernel(image = "tests/gpu/kernels/probes.ptx", over = 1, block = 1)]
unsafe extern "CUDA" {
    #[kernel(requires = x.len() == 1)]
    pub safe fn slow_store(x: &mut [u32], value: u32);

    #[kernel(requires = to.len() == 1 && from.len() == 1)]
    pub safe fn copy_one(to: &mut [u32], from: &[u32]);
}

#[kernel(image = "tests/gpu/kernels/probes.ptx", name = "visit_loop", index = u64)]
unsafe extern "CUDA" {
    #[kernel(over = x.len(), grid_stride, cluster = 2, cooperative)]
    safe fn visit_together(x: &mut [u32], #[value(x.len())] n: usize);
}

crate::tests! {
    7: another_stream_waits_for_a_write, another_stream_waits_for_a_hold, the_host_waits_for_unified_memory,
        threads_without_a_context_can_launch, a_buffer_of_another_context_is_refused, a_first_call_can_be_captured,
        a_capture_with_event_tracking_needs_hold, a_hold_outlasts_a_change_of_context,
        the_default_stream_waits_for_streams_that_cudarc_does_not_count, a_graph_replays_after_its_module_is_dropped;
    9: clustered_launches_in_a_hold_outlast_a_change_of_context;
}

/// A graph of what `work` launches.
pub fn capture<T>(
    stream: &Arc<CudaStream>,
    work: impl FnOnce() -> occ_runtime::Result<T>,
) -> occ_runtime::Result<(T, CudaGraph)> {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    let result = work();
    let graph = stream
        .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    Ok((result?, graph?.expect("a capture gives a graph")))
}

fn another_stream_waits_for_a_write(stream: Arc<CudaStream>) -> Outcome {
    let (first, second) = (stream.fork()?, stream.fork()?);
    let (mut x, mut y) = (first.alloc_zeros(1)?, second.alloc_zeros(1)?);
    // Twice, since a first call's loading may wait for the GPU by itself.
    for value in [7, 8] {
        slow_store(&first, &mut x, value)?;
        copy_one(&second, &mut y, &x)?;
        assert_eq!(second.clone_dtoh(&y)?, [value]);
    }
    Ok(())
}

fn another_stream_waits_for_a_hold(stream: Arc<CudaStream>) -> Outcome {
    let (first, second) = (stream.fork()?, stream.fork()?);
    let mut x = first.alloc_zeros(1)?;
    hold(&first, &mut x, |x| {
        assert!(matches!(
            slow_store(&second, x, 1),
            Err(Error::Foreign { .. })
        ));
        slow_store(&first, x, 7)
    })?;
    assert_eq!(second.clone_dtoh(&x)?, [7]);
    Ok(())
}

fn a_hold_outlasts_a_change_of_context(stream: Arc<CudaStream>) -> Outcome {
    visit_from_other_contexts(stream, |stream, x| visit_loop(stream, x))
}

fn clustered_launches_in_a_hold_outlast_a_change_of_context(stream: Arc<CudaStream>) -> Outcome {
    visit_from_other_contexts(stream, |stream, x| visit_together(stream, x))
}

/// Launches with the stream's context current, another, and none: directly, and into a graph.
fn visit_from_other_contexts(
    stream: Arc<CudaStream>,
    visit: fn(&CudaStream, &mut Held<u32>) -> occ_runtime::Result<Plan>,
) -> Outcome {
    let other = raw::own_context(stream.context());
    let thrice = |stream: &CudaStream, x: &mut Held<u32>| {
        visit(stream, x)?;
        other.bind_to_thread()?;
        visit(stream, x)?;
        // SAFETY: null leaves the thread with no context.
        unsafe { result::ctx::set_current(ptr::null_mut()) }?;
        visit(stream, x)
    };
    for (stream, captured) in [
        (stream.clone(), false),
        (stream.fork()?, false),
        (stream.fork()?, true),
    ] {
        let mut x = stream.alloc_zeros(1000)?;
        hold(&stream, &mut x, |x| match captured {
            true => Ok(capture(&stream, || thrice(&stream, x))?.1.launch()?),
            false => thrice(&stream, x).map(drop),
        })?;
        assert_eq!(stream.clone_dtoh(&x)?, [3; 1000]);
    }
    Ok(())
}

fn the_host_waits_for_unified_memory(stream: Arc<CudaStream>) -> Outcome {
    // SAFETY: the item is written before it is read.
    let mut x = unsafe { stream.context().alloc_unified::<u32>(1, true) }?;
    x.as_mut_slice()?[0] = 0;
    slow_store(&stream, &mut x, 7)?;
    assert_eq!(x.as_slice()?, [7]);
    Ok(())
}

fn threads_without_a_context_can_launch(stream: Arc<CudaStream>) -> Outcome {
    let stream = raw::own_context(stream.context()).default_stream();
    let mut buffers = (0..64)
        .map(|_| stream.alloc_zeros::<u32>(100))
        .collect::<Result<Vec<_>, _>>()?;
    thread::scope(|scope| {
        for x in &mut buffers {
            scope.spawn(|| visit_loop(&stream, x).unwrap());
        }
    });
    for x in &buffers {
        assert_eq!(stream.clone_dtoh(x)?, [1; 100]);
    }
    Ok(())
}

fn a_buffer_of_another_context_is_refused(stream: Arc<CudaStream>) -> Outcome {
    let other = occ_runtime::context(0)?.default_stream();
    let mut x = other.alloc_zeros(1)?;
    assert!(matches!(
        visit_loop(&stream, &mut x),
        Err(Error::Foreign { .. })
    ));
    assert_eq!(other.clone_dtoh(&x)?, [0]);
    Ok(())
}

fn a_first_call_can_be_captured(stream: Arc<CudaStream>) -> Outcome {
    let ctx = raw::own_context(stream.context());
    // SAFETY: one stream is used.
    unsafe { ctx.disable_event_tracking() };
    let stream = ctx.new_stream()?;
    let mut x = stream.alloc_zeros(1000)?;
    let (_, graph) = capture(&stream, || visit_loop(&stream, &mut x))?;
    (0..3).try_for_each(|_| graph.launch())?;
    assert_eq!(stream.clone_dtoh(&x)?, [3; 1000]);
    Ok(())
}

fn a_capture_with_event_tracking_needs_hold(stream: Arc<CudaStream>) -> Outcome {
    let stream = stream.fork()?;
    let mut x = stream.alloc_zeros(1000)?;
    let refusal = capture(&stream, || visit_loop(&stream, &mut x))
        .err()
        .expect("the wait breaks the capture");
    assert!(refusal.to_string().contains("`hold`"), "{refusal}");
    hold(&stream, &mut x, |x| {
        Ok(capture(&stream, || visit_loop(&stream, x))?.1.launch()?)
    })?;
    assert_eq!(stream.clone_dtoh(&x)?, [1; 1000]);
    Ok(())
}

fn the_default_stream_waits_for_streams_that_cudarc_does_not_count(_: Arc<CudaStream>) -> Outcome {
    for kind in ["dropped", "per-thread", "borrowed"] {
        let ctx = occ_runtime::context(0)?;
        let (default, raw) = (
            ctx.default_stream(),
            result::stream::create(result::stream::StreamKind::NonBlocking)?,
        );
        let mut x = default.alloc_zeros(1)?;
        for value in [7, 8] {
            let stream = match kind {
                "dropped" => ctx.new_stream()?,
                "per-thread" => ctx.per_thread_stream(),
                // SAFETY: the stream is of this context, and outlives the wrapper.
                _ => unsafe { ctx.wrap_borrowed_stream(raw) },
            };
            slow_store(&stream, &mut x, value)?;
            drop(stream);
            assert_eq!(default.clone_dtoh(&x)?, [value], "{kind}");
        }
        // SAFETY: nothing uses it any more.
        unsafe { result::stream::destroy(raw) }?;
    }
    Ok(())
}

fn a_graph_replays_after_its_module_is_dropped(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(name = "visit_loop", over = x.len(), grid_stride, index = u64)]
    unsafe fn visit(x: &mut [u32], #[value(x.len())] n: usize);

    let stream = stream.fork()?;
    for during in [true, false] {
        let (mut x, mut module) = (
            stream.alloc_zeros(1000)?,
            Some(Module::load(stream.context(), PROBES)?),
        );
        hold(&stream, &mut x, |x| {
            let (_, graph) = capture(&stream, || {
                // SAFETY: the kernel stays within `n`.
                unsafe { visit(&stream, module.as_ref().unwrap(), x) }?;
                Ok(module.take_if(|_| during).is_some())
            })?;
            drop(module);
            Ok(graph.launch()?)
        })?;
        assert_eq!(stream.clone_dtoh(&x)?, [1; 1000]);
    }
    Ok(())
}
