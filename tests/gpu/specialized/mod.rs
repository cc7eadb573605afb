//! A specialized copy computes what its original does.

mod bindings;

use std::{mem::ManuallyDrop, sync::Arc};

use occ_runtime::{
    Error, Graph, LaunchOptions, RawBuffer,
    cudarc::driver::{
        CudaStream, DevicePtr,
        sys::{CUgraphInstantiate_flags, CUstreamCaptureMode},
    },
    kernel,
};

use crate::{Outcome, process::rerun};
use bindings::*;

crate::tests! {
    7: without_integers_the_bits_are_the_originals, every_size_and_offset_is_right, integers_keep_their_width_and_sign,
        overlapping_buffers_see_each_others_stores, a_copy_shares_the_modules_variables, a_copy_gets_large_shared_memory,
        a_graph_follows_the_copy_that_each_call_needs, a_checked_copy_finds_a_stray_access, the_log_says_what_runs;
}

fn matrix(len: usize) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..len).map(|_| rng.f32()).collect()
}

fn assert_sums(sums: &[f32], matrix: &[f32], cols: usize) {
    for (row, (sum, items)) in sums.iter().zip(matrix.chunks(cols)).enumerate() {
        let expected = 0.3 * items.iter().sum::<f32>();
        assert!(
            (sum - expected).abs() < 1e-3,
            "row {row} of {cols} items: {sum}, not {expected}"
        );
    }
}

fn without_integers_the_bits_are_the_originals(stream: Arc<CudaStream>) -> Outcome {
    let matrix = stream.clone_htod(&matrix(3000 * 67))?;
    let (mut plain, mut copied) = (stream.alloc_zeros(3000)?, stream.alloc_zeros(3000)?);
    add_rows_plainly(&stream, &mut plain, &matrix, 67)?;
    add_any_rows(&stream, &mut copied, &matrix, 67)?;
    assert_eq!(stream.clone_dtoh(&plain)?, stream.clone_dtoh(&copied)?);
    Ok(())
}

/// Wide loads would fault at the odd offsets, and a known grid would skip rows.
fn every_size_and_offset_is_right(stream: Arc<CudaStream>) -> Outcome {
    let host = matrix(5000 * 64 + 4);
    let all = stream.clone_htod(&host)?;
    for (rows, cols, offset) in [
        (100, 64, 0),
        (5000, 64, 0),
        (100, 64, 1),
        (70, 64, 4),
        (70, 5, 2),
        (100, 64, 0),
    ] {
        let (part, mut sums) = (offset..offset + rows * cols, stream.alloc_zeros(rows)?);
        add_rows(&stream, &mut sums, &all.slice(part.clone()), cols as i32)?;
        assert_sums(&stream.clone_dtoh(&sums)?, &host[part], cols);
    }
    Ok(())
}

fn integers_keep_their_width_and_sign(stream: Arc<CudaStream>) -> Outcome {
    let (mut out, bias) = (stream.alloc_zeros(1)?, stream.clone_htod(&[-5])?);
    for (has_bias, a, b, c, d, negate) in [
        (true, -3, u16::MAX, i32::MIN, -1 << 40, true),
        (false, -3, u16::MAX, i32::MIN, -1 << 40, true),
        (true, i8::MAX, 1, 2, 1 << 50, false),
    ] {
        // SAFETY: each buffer has the one element that the kernel uses.
        unsafe {
            every_width(
                &stream,
                &mut out,
                has_bias.then_some(&bias as _),
                a,
                b,
                c,
                d,
                negate,
            )
        }?;
        let sum = i64::from(a)
            + i64::from(b) * 1000
            + i64::from(c) * 1_000_000
            + d
            + if has_bias { -5 } else { 7 };
        assert_eq!(stream.clone_dtoh(&out)?, [if negate { -sum } else { sum }]);
    }
    Ok(())
}

fn overlapping_buffers_see_each_others_stores(stream: Arc<CudaStream>) -> Outcome {
    let (mut to, from) = (stream.alloc_zeros(64)?, stream.alloc_zeros(64)?);
    count_on(&stream, &mut to, &from)?;
    assert_eq!(stream.clone_dtoh(&to)?, [1; 64]);

    for is_raw in [true, false] {
        let all = stream.alloc_zeros::<u32>(65)?;
        let start = all.device_ptr(&stream).0;
        // SAFETY: both lie in `all`, which outlives the launch and is freed once; the kernel allows the overlap.
        unsafe {
            if is_raw {
                count_on(
                    &stream,
                    &mut RawBuffer::new(start + 4, 64),
                    &RawBuffer::new(start, 64),
                )?;
            } else {
                let mut to = ManuallyDrop::new(stream.upgrade_device_ptr(start + 4, 64));
                count_on(&stream, &mut *to, &all.slice(..64))?;
            }
        }
        assert_eq!(stream.clone_dtoh(&all)?, Vec::from_iter(0..65));
    }
    Ok(())
}

fn a_copy_shares_the_modules_variables(stream: Arc<CudaStream>) -> Outcome {
    let stream = stream.context().new_stream()?;
    let mut x = stream.clone_htod(&[1; 8])?;
    calls.write(&stream, &10)?;
    WEIGHTS.write(&stream, &[1, 2, 3, 4])?;
    // The copy is compiled, and told where the variables are, inside the capture.
    let graph = occ_runtime::try_hold(
        &stream,
        &mut x,
        |x| -> Result<_, Box<dyn std::error::Error>> {
            stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
            weigh(&stream, x)?;
            let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
            Ok(stream.end_capture(flags)?.ok_or("no graph")?)
        },
    )?;
    graph.launch()?;
    assert_eq!(stream.clone_dtoh(&x)?, [2, 3, 4, 5, 2, 3, 4, 5]);
    WEIGHTS.write(&stream, &[10, 0, 0, 1])?;
    graph.launch()?;
    weigh(&stream, &mut x)?;
    assert_eq!(stream.clone_dtoh(&x)?[..4], [310, 10, 10, 25]);
    assert_eq!(calls.read(&stream)?, 13);
    Ok(())
}

fn a_copy_gets_large_shared_memory(stream: Arc<CudaStream>) -> Outcome {
    let from = stream.clone_htod(&Vec::from_iter(0..15_000))?;
    let mut to = stream.alloc_zeros(15_000)?;
    reverse(&stream, &mut to, &from)?;
    assert_eq!(stream.clone_dtoh(&to)?, Vec::from_iter((0..15_000).rev()));
    Ok(())
}

fn a_graph_follows_the_copy_that_each_call_needs(stream: Arc<CudaStream>) -> Outcome {
    let (stream, host, mut graph) = (
        stream.context().new_stream()?,
        matrix(200 * 32),
        Graph::new(),
    );
    let all = stream.clone_htod(&host)?;
    for cols in [32, 32, 16, 32, 7, 16] {
        let mut sums = [stream.alloc_zeros(200)?, stream.alloc_zeros(200)?];
        graph.run(&stream, (sums.each_mut(), &all), |(sums, all)| {
            (sums.into_iter()).try_for_each(|sums| {
                add_rows(&stream, sums, &all.slice(..200 * cols), cols as i32).map(drop)
            })
        })?;
        for sums in &sums {
            assert_sums(&stream.clone_dtoh(sums)?, &host, cols);
        }
    }
    Ok(())
}

fn a_checked_copy_finds_a_stray_access(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/specialized.ptx", name = "add_rows")]
    #[kernel(over = rows, grid_stride, specialize(rows, cols))]
    unsafe fn unguarded(sums: &mut [f32], matrix: &[f32], rows: i32, cols: i32);

    let (mut sums, all) = (stream.alloc_zeros(8)?, stream.alloc_zeros(8 * 16)?);
    let checked = LaunchOptions::on(&stream).checked();
    // SAFETY: the first is in bounds, and the check skips the second's stray read.
    unsafe {
        unguarded(checked, &mut sums, &all, 8, 16)?;
        let error = unguarded(checked, &mut sums, &all.slice(..127), 8, 16).unwrap_err();
        assert!(matches!(error, Error::Stray(_)), "{error}");
        assert!(error.to_string().contains("127"), "{error}");
    }
    Ok(())
}

/// The other tests would also pass if the driver refused every copy.
fn the_log_says_what_runs(stream: Arc<CudaStream>) -> Outcome {
    if let Some(said) = rerun("the_log_says_what_runs", ("OCC_DEBUG", "log"))? {
        let originals = Vec::from_iter(
            said.lines()
                .filter(|line| line.contains("runs unspecialized")),
        );
        assert!(
            matches!(originals[..], [only] if only.contains("volatile")),
            "{said}"
        );
        assert_eq!(said.matches("; specialized").count(), 7, "{said}");
        return Ok(());
    }
    let (mut to, one) = (stream.alloc_zeros(1)?, stream.clone_htod(&[1])?);
    // SAFETY: each buffer has one element, and the flag is set.
    unsafe { when_ready(&stream, &mut to, &one, &one) }?;
    count_on(&stream, &mut to, &one)?;
    weigh(&stream, &mut to)?;
    without_integers_the_bits_are_the_originals(stream.clone())?;
    integers_keep_their_width_and_sign(stream.clone())?;
    a_copy_gets_large_shared_memory(stream)
}
