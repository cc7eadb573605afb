//! Pools, library calls, and memory that a kernel reaches out of sight.

mod bindings;
mod programs;
pub mod tensor_maps;

use std::{mem, sync::Arc, thread};

use occ_runtime::{
    AnyScalar, Error, Graph, LaunchOptions, Pool, Pooled, Result,
    cudarc::driver::{CudaStream, DevicePtr},
    library_call,
};

use crate::{
    Outcome,
    graphs::{is_debugged, is_sanitized, programs::stir},
    parameters::bindings::{BIAS, WEIGHTS, weigh},
};
use bindings::*;

crate::tests! {
    7: random_programs_agree_with_plain_launches, fills_and_copies_are_right_at_every_alignment,
        a_run_that_allocates_is_all_in_graphs, buffers_outlive_their_pool_and_their_graph, a_full_device_is_a_clear_error,
        a_library_is_captured_once, a_library_that_waits_runs_directly, uploads_outlast_their_chunk,
        a_scalar_chooses_its_entry, a_reached_buffer_is_graphed_and_checked, each_thread_sees_its_own_variable;
    9: a_library_may_change_its_cluster;
}

/// Fails unless all of the last run was in graphs.
#[track_caller]
fn assert_graphed(graph: &Graph, calls: usize) {
    let report = graph.report();
    let counts = (report.in_graphs(), report.calls());
    assert!(is_debugged() || counts == (calls, calls), "{report}");
}

fn random_programs_agree_with_plain_launches(stream: Arc<CudaStream>) -> Outcome {
    let ctx = stream.context();
    let pools =
        [ctx.new_stream()?, ctx.per_thread_stream(), stream.clone()].map(|it| Pool::new(&it));
    let (other, mut graph, mut in_graphs) = (ctx.new_stream()?, Graph::new(), 0);
    let count = if is_sanitized() || is_debugged() {
        30
    } else {
        1000
    };
    for seed in 0..count {
        let pool = &pools[seed % 3];
        programs::run(seed as u64, pool, &other, None)?;
        in_graphs += programs::run(seed as u64, pool, &other, Some(&mut graph))?;
        assert_eq!(pool.usage().live, 0);
    }
    println!("{in_graphs} calls were in graphs");
    assert!(is_debugged() || in_graphs > 20 * count);
    Ok(())
}

fn fills_and_copies_are_right_at_every_alignment(stream: Arc<CudaStream>) -> Outcome {
    let (pool, mut graph) = (Pool::new(&stream), Graph::new());
    for len in [
        1,
        15,
        16,
        17,
        255,
        256,
        257,
        3999,
        4000,
        4001,
        64_000,
        64_001,
        1 << 22,
    ] {
        let values = Vec::from_iter((0..len).map(|at| (at % 251) as u8 + 1));
        for (from, to) in [(0, 0), (0, 1), (3, 0), (4, 8), (16, 32), (5, 5)] {
            let from = from.min(len);
            let out = graph.run(&stream, (), |()| {
                drop(pool.upload(&vec![9u8; len + 40])?);
                let (mut out, all) = (pool.zeros::<u8>(len + 40)?, pool.upload(&values)?);
                pool.copy(&mut out.slice_mut(to..to + len - from), &all.slice(from..))?;
                Ok(out)
            })?;
            let mut expected = vec![0; len + 40];
            expected[to..to + len - from].copy_from_slice(&values[from..]);
            assert!(
                stream.clone_dtoh(&out)? == expected,
                "{len} B from {from} to {to}"
            );
        }
    }
    Ok(())
}

/// Adds `x` to itself so many times, each into a new buffer.
fn chain(pool: &Pool, x: &Pooled<u32>, links: u32) -> Result<Pooled<u32>> {
    (0..links).try_fold(pool.zeros(x.len())?, |last, _| {
        let mut out = pool.zeros(x.len())?;
        add_cycle(pool.stream(), &mut out, &last, &[1])?;
        Ok(out)
    })
}

fn a_run_that_allocates_is_all_in_graphs(stream: Arc<CudaStream>) -> Outcome {
    let (pool, mut graph) = (Pool::new(&stream), Graph::new());
    let x = pool.zeros(5000)?;
    for _ in 0..4 {
        let out = graph.run(&stream, (), |()| chain(&pool, &x, 120))?;
        assert_eq!(stream.clone_dtoh(&out)?, [120; 5000]);
    }
    assert_graphed(&graph, 241);
    Ok(())
}

fn buffers_outlive_their_pool_and_their_graph(stream: Arc<CudaStream>) -> Outcome {
    let (own, other) = (
        stream.context().new_stream()?,
        stream.context().new_stream()?,
    );
    let mut graph = Graph::new();
    let mut outputs = Vec::new();
    for _ in 0..3 {
        outputs.push(graph.run(&own, (), |()| {
            // The first pool and all its memory are gone while its calls are pending.
            let (first, pool) = (Pool::new(&own), Pool::new(&own));
            let x = chain(&first, &first.zeros(1 << 20)?, 5)?;
            let mut out = pool.zeros(x.len())?;
            sum(&own, &mut out, &x, &x, 4)?;
            mem::forget(pool.upload(&[1u8])?);
            Ok(out)
        })?);
    }
    drop((graph, own));
    for out in outputs {
        assert!(other.clone_dtoh(&out)?.iter().all(|&x| x == 24));
    }
    Ok(())
}

fn a_full_device_is_a_clear_error(stream: Arc<CudaStream>) -> Outcome {
    let pool = Pool::new(&stream);
    let (_, total) = stream.context().mem_get_info()?;
    drop(pool.zeros::<u8>(1 << 24)?);
    let error = pool.zeros::<u8>(2 * total).unwrap_err();
    assert!(
        matches!(error, Error::OutOfMemory { reserved: 0, .. }),
        "{error}"
    );
    assert!(error.to_string().contains("the device is full"), "{error}");
    assert_eq!(stream.clone_dtoh(&pool.upload(&[1, 2])?)?, [1, 2]);
    Ok(())
}

fn a_library_is_captured_once(stream: Arc<CudaStream>) -> Outcome {
    let stream = stream.context().new_stream()?;
    let (pool, mut graph, mut captures) = (Pool::new(&stream), Graph::new(), 0);
    #[cfg(feature = "cublas")]
    let blas = cudarc::cublas::CudaBlas::new(stream.clone())?;
    let mut y = pool.zeros::<f32>(64)?;
    for run in 0..8 {
        let factor = if run < 4 { 1.0f32 } else { 2.0 };
        graph.run(&stream, (), |()| {
            let x = pool.upload(&[run as f32; 64 * 64])?;
            // SAFETY: the work depends only on the factor, and touches only these buffers and cuBLAS's workspace.
            unsafe {
                library_call(
                    &stream,
                    factor.to_bits(),
                    (&x, &mut y),
                    |(x, y)| -> Outcome {
                        captures += 1;
                        stream.memcpy_dtod(&x.slice(..64), y)?;
                        #[cfg(feature = "cublas")]
                        {
                            use cudarc::cublas::{
                                Gemv, GemvConfig, sys::cublasOperation_t::CUBLAS_OP_N,
                            };
                            let (alpha, beta, trans) = (factor, 1.0, CUBLAS_OP_N);
                            let config = GemvConfig {
                                trans,
                                m: 64,
                                n: 64,
                                alpha,
                                lda: 64,
                                incx: 1,
                                beta,
                                incy: 1,
                            };
                            blas.gemv(config, x, &x.slice(..64), y)?;
                        }
                        Ok(())
                    },
                )
            }
        })?;
        let product = if cfg!(feature = "cublas") {
            factor * (64 * run * run) as f32
        } else {
            0.0
        };
        assert_eq!(stream.clone_dtoh(&y)?, [run as f32 + product; 64]);
    }
    assert!(
        captures == 2 || is_debugged(),
        "{captures} captures: {}",
        graph.report()
    );
    assert_graphed(&graph, 6);
    Ok(())
}

/// As cuBLAS does from one size to the next.
fn a_library_may_change_its_cluster(stream: Arc<CudaStream>) -> Outcome {
    let stream = stream.context().new_stream()?;
    let (pool, mut graph) = (Pool::new(&stream), Graph::new());
    for blocks in [1, 1, 2, 2, 4, 1, 4, 2] {
        let size = graph.run(&stream, (), |()| {
            let mut size = pool.zeros(1)?;
            // SAFETY: the work depends only on the key, and touches only this buffer, which has the one word.
            unsafe {
                library_call(&stream, blocks, &mut size, |size| {
                    cluster_size(&stream, size, blocks).map(drop)
                })
            }?;
            Ok(size)
        })?;
        assert_eq!(stream.clone_dtoh(&size)?, [blocks]);
    }
    assert_graphed(&graph, 2);
    Ok(())
}

fn a_library_that_waits_runs_directly(stream: Arc<CudaStream>) -> Outcome {
    let stream = stream.context().new_stream()?;
    let (pool, mut graph) = (Pool::new(&stream), Graph::new());
    for _ in 0..3 {
        let x = graph.run(&stream, (), |()| {
            let mut x = pool.upload(&[1u32; 10])?;
            // SAFETY: the work is always the same, and touches only this buffer.
            unsafe {
                library_call(&stream, (), &mut x, |x| -> Result<()> {
                    stir(&stream, x, 1)?;
                    Ok(stream.synchronize()?)
                })
            }?;
            stir(&stream, &mut x, 2).and(Ok(x))
        })?;
        assert_eq!(stream.clone_dtoh(&x)?, [32 * 31 + 2; 10]);
    }
    assert!(
        graph.report().to_string().contains("cannot be captured"),
        "{}",
        graph.report()
    );
    Ok(())
}

fn uploads_outlast_their_chunk(stream: Arc<CudaStream>) -> Outcome {
    let stream = stream.context().new_stream()?;
    let (pool, mut graph) = (Pool::new(&stream), Graph::new());
    let mut x = pool.zeros::<u32>(1 << 14)?;
    // Each run uploads several megabytes.
    for run in 0..4 {
        x = graph.run(&stream, (), |()| {
            (0..100).try_fold(x, |x, call| {
                let mut out = pool.zeros(x.len())?;
                add_cycle(&stream, &mut out, &x, &vec![100 * run + call; 1 << 14]).and(Ok(out))
            })
        })?;
    }
    assert!(stream.clone_dtoh(&x)?.iter().all(|&x| x == 399 * 200));
    Ok(())
}

fn a_scalar_chooses_its_entry(stream: Arc<CudaStream>) -> Outcome {
    let pool = Pool::new(&stream);
    let (mut bytes, mut floats, mut longs) = (
        pool.zeros::<u8>(3)?,
        pool.zeros::<f32>(3)?,
        pool.zeros::<u64>(3)?,
    );
    fill(&stream, &mut bytes, 7u8)?;
    fill(&stream, &mut floats, AnyScalar::from(0.5f32))?;
    fill(&stream, &mut longs, u64::MAX - 1)?;
    assert!(matches!(
        fill(&stream, &mut bytes, 1f32),
        Err(Error::Requires { .. })
    ));
    assert_eq!(stream.clone_dtoh(&bytes)?, [7; 3]);
    assert_eq!(stream.clone_dtoh(&floats)?, [0.5; 3]);
    assert_eq!(stream.clone_dtoh(&longs)?, [u64::MAX - 1; 3]);
    Ok(())
}

fn a_reached_buffer_is_graphed_and_checked(stream: Arc<CudaStream>) -> Outcome {
    let (pool, mut graph) = (Pool::new(&stream), Graph::new());
    let mut x = pool.zeros::<u32>(1000)?;
    let (table, mut expected) = ([x.device_ptr(&stream).0], 0u32);
    for _ in 0..3 {
        graph.run(&stream, (), |()| {
            stir(&stream, &mut x, 4)?;
            // SAFETY: the table leads to `x`.
            unsafe { stir_behind(&stream, &table, &mut x, 1, 1000) }
        })?;
        expected = (expected * 31 + 4) * 31 + 1;
    }
    assert_graphed(&graph, 2);

    // SAFETY: as above.
    graph.run(&stream, (), |()| unsafe {
        stir_hidden(&stream, &table, 2, 1000)
    })?;
    assert!(
        is_debugged() || graph.report().to_string().contains("`#[reaches]`"),
        "{}",
        graph.report()
    );

    let checked = LaunchOptions::from(&stream).checked();
    // SAFETY: as above, and a checked launch stays inside the part.
    let stray = unsafe { stir_behind(checked, &table, &mut x.slice_mut(..999), 3, 1000) };
    assert!(matches!(stray, Err(Error::Stray(_))), "{stray:?}");
    let (found, before) = (stream.clone_dtoh(&x)?, expected.wrapping_mul(31) + 2);
    assert_eq!(
        found[998..],
        [before.wrapping_mul(31).wrapping_add(3), before]
    );
    Ok(())
}

fn each_thread_sees_its_own_variable(stream: Arc<CudaStream>) -> Outcome {
    let (before, bias) = (WEIGHTS.read(&stream)?, BIAS.read(&stream)?);
    let work = |weight: u32| -> Result<()> {
        let own = stream.context().new_stream()?;
        for _ in 0..300 {
            let mut x = own.clone_htod(&vec![1u32; 1 << 16])?;
            WEIGHTS.with(&own, &[weight; 4], || weigh(&own, &mut x))?;
            assert!(own.clone_dtoh(&x)?.iter().all(|&x| x == weight + bias));
        }
        Ok(own.synchronize()?)
    };
    thread::scope(|scope| {
        let second = scope.spawn(|| work(1000));
        work(2000).and(second.join().unwrap())
    })?;
    assert_eq!(WEIGHTS.read(&stream)?, before);
    Ok(())
}
