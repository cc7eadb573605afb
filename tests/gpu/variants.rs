//! Variants: their outputs are compared, and the caller sees one launch.

use std::sync::Arc;

use half::f16;
use occ_runtime::{Graph, LaunchOptions, Origin, cudarc::driver::CudaStream, kernel};

use crate::{Outcome, graphs::is_debugged, raw};

#[kernel(image = "tests/gpu/kernels/variants.ptx")]
unsafe extern "CUDA" {
    #[kernel(name = "bump<{width}>", tune(width = 1..=4), over = x.len(), items_per_thread = width, allow(entry))]
    safe fn bump(x: &mut [u32], #[value(x.len())] n: i32);

    #[kernel(name = "bump<{width}>", tune(width = [1, 2]), specialize(n), over = x.len(), items_per_thread = width)]
    safe fn bump_specialized(x: &mut [u32], #[value(x.len())] n: i32);

    #[kernel(name = "bump<2>", tune, specialize(n), over = x.len(), items_per_thread = 2)]
    safe fn bump_pairs(x: &mut [u32], #[value(x.len())] n: i32);

    #[kernel(tune(count = [1, 2]), tolerance = tolerance, over = sums.len(), block = 32)]
    fn row_sums(
        x: &[f16],
        sums: &mut [f16],
        #[value(sums.len())] rows: i32,
        #[value(x.len() / sums.len())] cols: i32,
        #[value(count)] parts: i32,
        #[host] tolerance: f64,
    );
}

#[kernel(image = "examples/kernels/gemm.ptx", name = "gemm<{rows}, 64, {steps}>", tune(rows = [32, 64], steps = [8, 32]))]
#[kernel(over = (n, m), items_per_block = (64, rows), block = (16, 16))]
unsafe fn gemm(a: &[f32], b: &[f32], c: &mut [f32], m: i32, n: i32, k: i32);

crate::tests! {
    7: a_fast_variant_that_is_wrong_is_dropped, halves_may_differ_by_the_tolerance,
        a_graph_replays_the_winner, trials_of_specialized_copies_leave_no_trace, checked_variants_write_their_outputs_and_nothing_else;
}

fn a_fast_variant_that_is_wrong_is_dropped(stream: Arc<CudaStream>) -> Outcome {
    // The second is compared in several pieces.
    for len in [5000, 1_500_000] {
        let mut x = stream.clone_htod(&Vec::from_iter(0..len))?;
        for calls in 1..3 {
            assert_eq!(bump(&stream, &mut x)?.origin, Origin::Measured);
            assert!(stream.clone_dtoh(&x)?.into_iter().eq(calls..len + calls));
        }
    }
    Ok(())
}

fn halves_may_differ_by_the_tolerance(stream: Arc<CudaStream>) -> Outcome {
    let x = stream.clone_htod(&vec![f16::ONE; 4 * 2100])?;
    for (tolerance, expected) in [(0.02, 2048.0), (0.03, 2100.0)] {
        let mut sums = stream.alloc_zeros(4)?;
        // SAFETY: `x` has a whole row for each sum.
        unsafe { row_sums(&stream, &x, &mut sums, tolerance) }?;
        assert_eq!(stream.clone_dtoh(&sums)?, [f16::from_f32(expected); 4]);
    }
    Ok(())
}

fn a_graph_replays_the_winner(stream: Arc<CudaStream>) -> Outcome {
    // Other tests tune the same binding, and a new context has measured nothing.
    let stream = raw::own_context(stream.context()).new_stream()?;
    let (mut x, mut graph) = (stream.alloc_zeros::<u32>(3000)?, Graph::new());
    for _ in 0..4 {
        let twice = |x: &mut occ_runtime::Held<u32>| bump(&stream, x).and(bump(&stream, x));
        assert_eq!(graph.run(&stream, &mut x, twice)?.origin, Origin::Measured);
    }
    let report = graph.report();
    assert!(is_debugged() || report.in_graphs() == 2, "{report}");
    assert!(stream.clone_dtoh(&x)? == [8; 3000]);
    Ok(())
}

fn trials_of_specialized_copies_leave_no_trace(stream: Arc<CudaStream>) -> Outcome {
    let mut x = stream.clone_htod(&Vec::from_iter(0..5001))?;
    for _ in 0..2 {
        let plans = [
            bump_specialized(&stream, &mut x)?,
            bump_pairs(&stream, &mut x)?,
        ];
        assert_eq!(plans.map(|plan| plan.origin), [Origin::Measured; 2]);
    }
    assert!(stream.clone_dtoh(&x)?.into_iter().eq(4..5005));
    Ok(())
}

fn checked_variants_write_their_outputs_and_nothing_else(stream: Arc<CudaStream>) -> Outcome {
    let (m, n, k) = (70, 90, 50);
    let (a, b) = (
        stream.clone_htod(&[2.0; 70 * 50])?,
        stream.clone_htod(&[3.0; 50 * 90])?,
    );
    let mut c = stream.clone_htod(&[1.0; 70 * 90 + 10])?;
    // SAFETY: each buffer holds its matrix.
    let plan = unsafe {
        gemm(
            LaunchOptions::on(&stream).checked(),
            &a,
            &b,
            &mut c,
            m,
            n,
            k,
        )
    }?;
    assert_eq!(plan.origin, Origin::Measured);
    assert!(stream.clone_dtoh(&c)? == [&[300.0; 70 * 90][..], &[1.0; 10]].concat());
    Ok(())
}
