//! How the report of a guarded copy comes back.

use std::sync::Arc;

use occ_runtime::{
    Graph, Pool,
    cudarc::driver::{CudaStream, DevicePtr},
    hold, kernel, synchronize,
};

use super::rig::{N, assert_reported, assert_stray, ids_with, pick, ramp};
use crate::Outcome;

pub fn a_stray_access_is_reported_by_a_later_call(stream: Arc<CudaStream>) -> Outcome {
    let (x, mut out) = (stream.clone_htod(&ramp(N + 1))?, stream.alloc_zeros(N)?);
    let (x, wrong, right) = (
        x.slice(..N),
        stream.clone_htod(&ids_with(1000))?,
        stream.clone_htod(&ids_with(7))?,
    );
    let later = pick(&stream, &x, &wrong, &mut out).and_then(|_| {
        stream.synchronize()?;
        pick(&stream, &x, &right, &mut out)
    });
    assert_stray(later, "`pick` read element 1000 of `x`, which has 1000");
    assert_eq!(stream.clone_dtoh(&out)?[199..202], [200.0, 1.0, 202.0]);
    pick(&stream, &x, &right, &mut out)?;
    synchronize(&stream)?;
    assert_eq!(stream.clone_dtoh(&out)?[199..202], [200.0, 8.0, 202.0]);
    assert_reported(
        &stream,
        pick(&stream, &x, &wrong, &mut out),
        "bounded.cu:19",
    );
    Ok(())
}

pub fn each_report_names_its_own_kernel_and_launch(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/bounded.ptx", bounded, over = x.len())]
    fn place(x: &[f32], ids: &[i32], out: &mut [f32], #[value(x.len())] n: i32);

    let ctx = stream.context();
    let streams = [ctx.new_stream()?, ctx.new_stream()?, ctx.new_stream()?];
    let (x, ids) = (
        stream.clone_htod(&ramp(2 * N))?,
        stream.clone_htod(&ids_with(-5))?,
    );
    let [mut a, mut b, mut c] = [
        stream.alloc_zeros(N)?,
        stream.alloc_zeros(N)?,
        stream.alloc_zeros(N)?,
    ];
    let calls = [
        (
            pick(&streams[0], &x, &ids, &mut a),
            "`pick` read element -5 of `x`, which has 2000",
        ),
        (
            pick(&streams[1], &x.slice(9..), &ids, &mut b),
            "`pick` read element -5 of `x`, which has 1991",
        ),
        (
            place(&streams[2], &x.slice(..N), &ids, &mut c),
            "`place` wrote element -5 of `out`, which has 1000",
        ),
    ];
    for (stream, (call, words)) in streams.iter().zip(calls) {
        assert_reported(stream, call, words);
    }
    Ok(())
}

pub fn a_million_stray_accesses_make_one_report(stream: Arc<CudaStream>) -> Outcome {
    let (x, ids) = (
        stream.clone_htod(&ramp(N))?,
        stream.clone_htod(&vec![1 << 30; 1 << 20])?,
    );
    let mut out = stream.alloc_zeros(1 << 20)?;
    assert_reported(
        &stream,
        pick(&stream, &x, &ids, &mut out),
        "element 1073741824 of `x`",
    );
    assert!(stream.clone_dtoh(&out)?.iter().all(|&it| it == 1.0));
    Ok(())
}

pub fn a_report_arrives_from_a_hold_and_from_a_graph(stream: Arc<CudaStream>) -> Outcome {
    let stream = stream.context().new_stream()?;
    let (x, mut out) = (stream.clone_htod(&ramp(N))?, stream.alloc_zeros(N)?);
    let ids = stream.clone_htod(&ids_with(1001))?;
    let held = hold(&stream, (&x, &ids, &mut out), |(x, ids, out)| {
        pick(&stream, x, ids, out)
    });
    assert_reported(&stream, held, "`pick` read element 1001 of `x`");

    // The graph is replayed with other buffers, which come from a pool.
    let (pool, mut graph) = (Pool::new(&stream), Graph::new());
    for (len, at) in [
        (N, 7),
        (N, 7),
        (N, 7),
        (N, 1000),
        (2000, 1500),
        (1200, 1500),
        (N, 7),
    ] {
        let (x, ids, right) = (
            pool.upload(&ramp(len))?,
            pool.upload(&ids_with(at))?,
            pool.upload(&ids_with(200))?,
        );
        let mut out = pool.zeros(N)?;
        let run = graph.run(&stream, (), |()| {
            for _ in 0..9 {
                pick(&stream, &x, &right, &mut out)?;
            }
            pick(&stream, &x, &ids, &mut out)
        });
        let expected = if (at as usize) < len {
            let result = run.and_then(|_| synchronize(&stream));
            assert!(result.is_ok(), "{at} of {len}: {result:?}");
            at as f32 + 1.0
        } else {
            assert_reported(
                &stream,
                run,
                &format!("element {at} of `x`, which has {len}"),
            );
            1.0
        };
        assert_eq!(
            stream.clone_dtoh(&out)?[199..202],
            [200.0, expected, 202.0],
            "{at} of {len}"
        );
    }
    let report = graph.report();
    assert!(
        std::env::var_os("OCC_DEBUG").is_some() || report.in_graphs() == 10,
        "{report}"
    );
    Ok(())
}

pub fn a_report_arrives_from_tuned_and_specialized_calls(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/bounded.ptx", name = "pick", bounded, over = out.len(), tune)]
    fn tuned(x: &[f32], ids: &[i32], out: &mut [f32], #[value(out.len())] n: i32);
    #[kernel(image = "tests/gpu/kernels/bounded.ptx", name = "pick", bounded, over = out.len(), specialize(n))]
    fn special(x: &[f32], ids: &[i32], out: &mut [f32], #[value(out.len())] n: i32);

    let (x, mut out) = (stream.clone_htod(&ramp(N))?, stream.alloc_zeros(N)?);
    for name in ["tuned", "special"] {
        for at in [1000, 7, 1000, -1, 7] {
            let ids = stream.clone_htod(&ids_with(at))?;
            let call = match name {
                "tuned" => tuned(&stream, &x, &ids, &mut out),
                _ => special(&stream, &x, &ids, &mut out),
            };
            if at == 7 {
                let result = call.and_then(|_| synchronize(&stream));
                assert!(result.is_ok(), "{name}: {result:?}");
            } else {
                assert_reported(&stream, call, name);
            }
            let expected = [200.0, if at == 7 { 8.0 } else { 1.0 }, 202.0];
            assert_eq!(
                stream.clone_dtoh(&out)?[199..202],
                expected,
                "{name} at {at}"
            );
        }
    }
    Ok(())
}

pub fn a_pointer_from_a_table_reaches_only_what_is_declared(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/graphs.ptx", bounded, over = n, grid_stride)]
    fn stir_behind(table: &[u64], #[reaches] pages: &mut [u32], salt: u32, n: i32);

    let (mut pages, other) = (
        stream.alloc_zeros::<u32>(101)?,
        stream.alloc_zeros::<u32>(100)?,
    );
    let [own, foreign] = [&pages, &other].map(|it| it.device_ptr(&stream).0);
    let (own, foreign) = (stream.clone_htod(&[own])?, stream.clone_htod(&[foreign])?);
    let mut view = pages.slice_mut(..100);
    stir_behind(&stream, &own, &mut view, 1, 100)?;
    synchronize(&stream)?;
    assert_reported(
        &stream,
        stir_behind(&stream, &own, &mut view, 1, 101),
        "element 100 of `pages`",
    );
    assert_reported(
        &stream,
        stir_behind(&stream, &foreign, &mut view, 1, 100),
        "`stir_behind`",
    );
    assert_eq!(stream.clone_dtoh(&pages)?, [&[32; 100][..], &[0]].concat());
    assert_eq!(stream.clone_dtoh(&other)?, [0; 100]);
    Ok(())
}
