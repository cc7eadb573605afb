//! A tuned call has the effect of exactly one launch.

use std::{env, fs, process, sync::Arc};

use occ_runtime::{
    Origin,
    cudarc::driver::{CudaStream, DevicePtr, sys::CUdevice_attribute},
    hold, kernel, set_tune_file,
};

use crate::{Outcome, ordering::capture, raw};

#[kernel(image = "tests/gpu/kernels/probes.ptx", grid_stride, index = u64, tune)]
unsafe extern "CUDA" {
    #[kernel(over = x.len())]
    safe fn visit_loop(x: &mut [u32], #[value(x.len())] n: usize);

    #[kernel(over = n)]
    fn append_odd(list: &mut [u32], len: &mut [u32], n: usize);

    #[kernel(over = items)]
    fn compare_and_spoil(
        #[host] items: usize,
        x: &mut [u32],
        expected: &[u32],
        wrong: u64,
        #[value(x.len())] n: usize,
    );

    #[kernel(name = "visit_loop", over = x.len(), cluster = 2, cooperative)]
    safe fn visit_together(x: &mut [u32], #[value(x.len())] n: usize);
}

#[kernel(image = "examples/kernels/quickstart.ptx")]
unsafe extern "CUDA" {
    #[kernel(smem = 2048, over = data.len(), grid_stride, requires = bins.len() == 512, tune)]
    safe fn histogram(bins: &mut [u32], data: &[u32], #[value(data.len())] n: i32);
}

crate::tests! {
    7: an_in_place_kernel_runs_once, a_histogram_counts_once, every_trial_starts_from_the_callers_data,
        large_buffers_are_restored_whatever_they_hold, a_capture_uses_what_was_measured_before;
    9: clustered_and_cooperative_kernels_are_tuned_too;
    // Last, because the file stays named for the rest of the process.
    7: a_new_context_reads_the_tuning_file;
}

fn an_in_place_kernel_runs_once(stream: Arc<CudaStream>) -> Outcome {
    for (stream, len) in [(stream.clone(), 5000), (stream.fork()?, 3_000_000)] {
        let mut x = stream.clone_htod(&Vec::from_iter(0..len))?;
        let plan = visit_loop(&stream, &mut x)?;
        assert_eq!(plan.origin, Origin::Measured);
        assert!(stream.clone_dtoh(&x)?.into_iter().eq(1..=len));
        assert_eq!(visit_loop(&stream, &mut x)?, plan);
        assert!(stream.clone_dtoh(&x)?.into_iter().eq(2..len + 2));
    }
    Ok(())
}

fn a_histogram_counts_once(stream: Arc<CudaStream>) -> Outcome {
    let mut rng = fastrand::Rng::with_seed(1);
    let data: Vec<u32> = (0..1_000_000).map(|_| rng.u32(..)).collect();
    let mut expected = Vec::from_iter(0..512);
    let mut bins = stream.clone_htod(&expected)?;
    data.iter()
        .for_each(|&value| expected[value as usize % 512] += 1);
    assert_eq!(
        histogram(&stream, &mut bins, &stream.clone_htod(&data)?)?.origin,
        Origin::Measured
    );
    assert_eq!(stream.clone_dtoh(&bins)?, expected);
    Ok(())
}

fn every_trial_starts_from_the_callers_data(stream: Arc<CudaStream>) -> Outcome {
    let (mut memory, mut len) = (stream.alloc_zeros::<u32>(20_000)?, stream.alloc_zeros(1)?);
    // SAFETY: with `len` at 0, the list has room for the 5000 odd numbers.
    let plan = unsafe { append_odd(&stream, &mut memory.slice_mut(..5000), &mut len, 10_000) }?;
    assert_eq!(
        (plan.origin, stream.clone_dtoh(&len)?),
        (Origin::Measured, vec![5000])
    );
    assert!(
        stream
            .clone_dtoh(&memory.slice(5000..))?
            .iter()
            .all(|&beyond| beyond == 0)
    );
    Ok(())
}

fn large_buffers_are_restored_whatever_they_hold(stream: Arc<CudaStream>) -> Outcome {
    let cache = stream
        .context()
        .attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?;
    // A quarter of the cache, in whole units of 16 bytes and three words more.
    let len = cache as usize / 64 * 4 + 3;
    let sevens_but = |odd_one| Vec::from_iter((0..len).map(|at| if at == odd_one { 8 } else { 7 }));
    let cases = [
        ("one value", 0, vec![7; len]),
        ("a pattern", 0, Vec::from_iter((0..4).cycle().take(len))),
        ("all different", 0, Vec::from_iter(0..len as u32)),
        ("the first differs", 0, sevens_but(0)),
        ("the last unit differs", 0, sevens_but(len - 4)),
        ("the tail differs", 0, sevens_but(len - 1)),
        ("unaligned", 1, vec![7; len]),
    ];
    // A buffer is restored in another order if the extent does not divide it.
    for ((case, start, data), items) in cases.iter().flat_map(|case| [(case, len), (case, len - 1)])
    {
        let start = *start;
        // A new context has measured nothing.
        let stream = raw::own_context(stream.context()).default_stream();
        let (mut x, expected) = (stream.clone_htod(data)?, stream.clone_htod(data)?);
        let wrong = stream.alloc_zeros::<u32>(1)?;
        let (mut view, address) = (x.slice_mut(start..), wrong.device_ptr(&stream).0);
        // SAFETY: the views are equally long. The flag is passed as an address so that it keeps what the trials wrote.
        let plan = unsafe {
            compare_and_spoil(&stream, items, &mut view, &expected.slice(start..), address)
        }?;
        assert_eq!(
            (plan.origin, stream.clone_dtoh(&wrong)?),
            (Origin::Measured, vec![0]),
            "{case}, over {items}"
        );
        let spoiled = stream.clone_dtoh(&x.slice(start..))?;
        assert!(
            spoiled
                .into_iter()
                .eq(data[start..].iter().map(|word| !word)),
            "{case}, over {items}"
        );
    }
    Ok(())
}

fn a_capture_uses_what_was_measured_before(stream: Arc<CudaStream>) -> Outcome {
    // Other tests tune the same entry, and a new context has measured nothing.
    let stream = raw::own_context(stream.context()).new_stream()?;
    let mut x = stream.alloc_zeros(100_000)?;
    hold(&stream, &mut x, |x| {
        assert_eq!(
            capture(&stream, || visit_loop(&stream, x))?.0.origin,
            Origin::Occupancy
        );
        let measured = visit_loop(&stream, x)?;
        let (captured, graph) = capture(&stream, || visit_loop(&stream, x))?;
        assert_eq!((captured, captured.origin), (measured, Origin::Measured));
        Ok(graph.launch()?)
    })?;
    assert!(stream.clone_dtoh(&x)? == [2; 100_000]);
    Ok(())
}

fn a_new_context_reads_the_tuning_file(stream: Arc<CudaStream>) -> Outcome {
    let folder = env::temp_dir().join(format!("occ-gpu-test-{}", process::id()));
    set_tune_file(folder.join("tuning.toml"))?;
    let [first, second] = [(); 2].map(|()| {
        let stream = raw::own_context(stream.context()).default_stream();
        visit_loop(&stream, &mut stream.alloc_zeros(1 << 20).unwrap()).unwrap()
    });
    assert_eq!(
        (first.origin, second.origin),
        (Origin::Measured, Origin::Stored)
    );
    assert_eq!((first.grid, first.block), (second.grid, second.block));
    Ok(fs::remove_dir_all(folder)?)
}

fn clustered_and_cooperative_kernels_are_tuned_too(stream: Arc<CudaStream>) -> Outcome {
    let mut x = stream.alloc_zeros(1 << 20)?;
    let plan = visit_together(&stream, &mut x)?;
    assert!(
        plan.origin == Origin::Measured && plan.grid.x <= plan.resident_blocks,
        "{plan}"
    );
    assert!(stream.clone_dtoh(&x)?.iter().all(|&visits| visits == 1));
    Ok(())
}
