//! A green context's stream that is wrapped into the primary context.

use std::sync::Arc;

use occ_runtime::{
    Graph, Origin,
    cudarc::driver::{CudaSlice, CudaStream},
    kernel,
};

use crate::{Outcome, raw::with_green_stream};

#[kernel(image = "tests/gpu/kernels/habits.ptx", name = "mark_sms", over = threads, requires = used.len() == 256)]
unsafe extern "CUDA" {
    safe fn mark(used: &mut [u32], #[host] threads: usize);
}

crate::tests! {
    9: a_graph_stays_on_the_sms_of_its_stream, trials_stay_on_the_sms_of_their_stream;
}

fn count(stream: &Arc<CudaStream>, used: &CudaSlice<u32>) -> occ_runtime::Result<u32> {
    Ok(stream.clone_dtoh(used)?.iter().sum())
}

fn a_graph_stays_on_the_sms_of_its_stream(stream: Arc<CudaStream>) -> Outcome {
    let (ctx, mut graph) = (stream.context(), Graph::new());
    let mut runs = |stream: &Arc<CudaStream>, sms: u32| -> Outcome {
        // The first is launched call by call, the second builds a graph, and the others update it.
        for run in 0..4 {
            let mut used = stream.alloc_zeros(256)?;
            graph.run(stream, &mut used, |used| {
                (0..4).try_for_each(|_| mark(stream, used, (1 << 20) + run * 4096).map(drop))
            })?;
            assert_eq!(count(stream, &used)?, sms, "in run {run}");
        }
        Ok(())
    };
    with_green_stream(ctx, 16, |green| runs(green, 16))?;
    runs(&stream, occ_runtime::sm_count(ctx)?)?;
    with_green_stream(ctx, 32, |green| runs(green, 32))?;
    let is_watched = std::env::var_os("OCC_DEBUG").is_some();
    assert!(
        is_watched || !format!("{graph:?}").contains("graphs: 0"),
        "{graph:?}"
    );
    Ok(())
}

fn trials_stay_on_the_sms_of_their_stream(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/habits.ptx", name = "mark_sms", over = 1 << 18, tune)]
    unsafe fn mark_at(used: u64);

    with_green_stream(stream.context(), 16, |green| {
        let used = green.alloc_zeros(256)?;
        let address = cudarc::driver::DevicePtr::device_ptr(&used, green).0;
        // SAFETY: `used` has room for every SM. It is passed as a number, so that the tuner does not put it back.
        assert_eq!(unsafe { mark_at(green, address) }?.origin, Origin::Measured);
        assert_eq!(count(green, &used)?, 16);
        Ok(())
    })
}
