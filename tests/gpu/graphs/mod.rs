//! `Graph::run` has the effect of `hold`.

pub mod programs;

use std::{env, fs, sync::Arc};

use occ_runtime::{Graph, Origin, cudarc::driver::CudaStream, kernel};

use crate::{
    Outcome,
    bindings::{PROBES, meet},
};
use programs::{effect, mix, stir};

#[kernel(image = "tests/gpu/kernels/clusters.ptx")]
unsafe extern "CUDA" {
    #[kernel(over = n, requires = size.len() == 1)]
    safe fn compiled_for_four(size: &mut [u32], #[host] n: usize);

    #[kernel(over = n, grid_stride, block = 64, cluster = 2, cooperative)]
    #[kernel(requires = arrived.len() == 1 && met.len() == 1)]
    safe fn both_barriers(arrived: &mut [u32], met: &mut [u32], #[host] n: usize);
}

#[kernel(image = "examples/kernels/hopper.ptx")]
unsafe extern "CUDA" {
    #[kernel(over = state.len(), grid_stride, dependent_launch)]
    safe fn advance(state: &mut [u32], #[value(state.len())] n: i32);

    #[kernel(cluster = 4, smem = share as usize * 4, over = data.len(), grid_stride)]
    #[kernel(requires = !bins.is_empty() && bins.len().is_multiple_of(4))]
    safe fn cluster_histogram(
        bins: &mut [u32],
        #[value(bins.len() / 4)] share: i32,
        data: &[u32],
        #[value(data.len())] n: i32,
    );
}

#[kernel(image = PROBES, name = "visit_loop", over = x.len(), grid_stride, index = u64, tune)]
unsafe extern "CUDA" {
    safe fn visit_tuned(x: &mut [u32], #[value(x.len())] n: usize);
}

crate::tests! {
    7: random_programs_have_the_effect_of_hold, queued_runs_keep_their_own_arguments, a_copy_on_another_stream_is_ordered,
        a_first_call_is_tuned_in_order, persistent_kernels_get_the_whole_gpu, memory_is_flat;
    9: clustered_and_cooperative_nodes_change_their_shapes, a_dependent_chain_keeps_its_order;
}

/// Fails unless `graph` has built any, since calls that are launched one by one would prove nothing.
#[track_caller]
fn assert_built(graph: &Graph) {
    assert!(
        is_debugged() || !format!("{graph:?}").contains("graphs: 0"),
        "no graph was built"
    );
}

/// `OCC_DEBUG` can ask for every call to be launched alone, and waited for.
pub fn is_debugged() -> bool {
    env::var_os("OCC_DEBUG").is_some()
}

pub fn is_sanitized() -> bool {
    env::var_os("NV_SANITIZER_INJECTION_PORT_BASE").is_some()
}

fn random_programs_have_the_effect_of_hold(stream: Arc<CudaStream>) -> Outcome {
    let (streams, mut graph) = ([stream.context().new_stream()?, stream], Graph::new());
    // Either makes each far slower.
    let programs = if is_sanitized() || is_debugged() {
        20
    } else {
        1000
    };
    for seed in 0..programs {
        let (stream, seed) = (&streams[seed % 2], seed as u64);
        let same = effect(seed, stream, Some(&mut graph))? == effect(seed, stream, None)?;
        assert!(same, "program {seed} differs");
    }
    assert_built(&graph);
    Ok(())
}

fn queued_runs_keep_their_own_arguments(stream: Arc<CudaStream>) -> Outcome {
    let (mut x, mut expected, mut graph) = (stream.alloc_zeros(1 << 22)?, 0u32, Graph::new());
    for run in 0..if is_debugged() { 3 } else { 50 } {
        let salts = (0..20).map(|call| run * 100 + call);
        graph.run(&stream, &mut x, |x| {
            salts
                .clone()
                .try_for_each(|salt| stir(&stream, x, salt).map(drop))
        })?;
        expected = salts.fold(expected, |x, salt| x.wrapping_mul(31).wrapping_add(salt));
    }
    assert_built(&graph);
    assert!(stream.clone_dtoh(&x)?.iter().all(|&x| x == expected));
    Ok(())
}

fn a_copy_on_another_stream_is_ordered(stream: Arc<CudaStream>) -> Outcome {
    let (own, other) = (
        stream.context().new_stream()?,
        stream.context().new_stream()?,
    );
    let (mut x, mut copy) = (
        own.alloc_zeros::<u32>(1 << 24)?,
        other.alloc_zeros(1 << 24)?,
    );
    let mut graph = Graph::new();
    for salt in 1..5 {
        graph.run(&own, &mut x, |x| {
            stir(&own, x, salt)?;
            stir(&own, x, 1)?;
            other.memcpy_dtod(x, &mut copy)?;
            Ok(own.memset_zeros(x)?)
        })?;
        assert!(other.clone_dtoh(&copy)?.iter().all(|&x| x == salt * 31 + 1));
    }
    assert_built(&graph);
    Ok(())
}

fn a_first_call_is_tuned_in_order(stream: Arc<CudaStream>) -> Outcome {
    let (mut x, mut expected, mut graph) = (stream.alloc_zeros(77_777)?, 0, Graph::new());
    for _ in 0..4 {
        let plan = graph.run(&stream, &mut x, |x| {
            stir(&stream, x, 5).and(visit_tuned(&stream, x))
        })?;
        assert_eq!(plan.origin, Origin::Measured);
        expected = expected * 31 + 5 + 1;
    }
    assert_built(&graph);
    assert!(stream.clone_dtoh(&x)?.iter().all(|&x| x == expected));
    Ok(())
}

/// Each block waits for all the others of its grid, so two such grids cannot share the GPU.
fn persistent_kernels_get_the_whole_gpu(stream: Arc<CudaStream>) -> Outcome {
    let mut graph = Graph::new();
    for _ in 0..3 {
        let mut counts = [(); 4].map(|()| stream.alloc_zeros::<u32>(1).unwrap());
        let plan = graph.run(&stream, counts.each_mut(), |[a, b, c, d]| {
            meet(&stream, a, b).and(meet(&stream, c, d))
        })?;
        for count in counts {
            assert_eq!(stream.clone_dtoh(&count)?, [plan.grid.x]);
        }
    }
    assert_built(&graph);
    Ok(())
}

fn memory_is_flat(stream: Arc<CudaStream>) -> Outcome {
    let stream = stream.context().new_stream()?;
    let (mut pool, mut graph) = (stream.alloc_zeros::<u32>(4096)?, Graph::new());
    let mut pages_after = |runs| -> Result<usize, Box<dyn std::error::Error>> {
        for run in 0..runs {
            graph.run(&stream, &mut pool, |pool| {
                let (mut x, mut y) = pool.split_at_mut(2048);
                stir(&stream, &mut x.slice_mut(run % 1000..), run as u32)?;
                stir(&stream, &mut y, 1)?;
                (0..=run % 3).try_for_each(|_| mix(&stream, &mut y, &x, 1).map(drop))
            })?;
        }
        stream.synchronize()?;
        let resident = fs::read_to_string("/proc/self/statm")?;
        Ok(resident
            .split(' ')
            .nth(1)
            .ok_or("no resident size")?
            .parse()?)
    };
    let runs = if is_sanitized() || is_debugged() {
        1000
    } else {
        100_000
    };
    let (before, after) = (pages_after(runs / 10)?, pages_after(runs)?);
    println!("{before} resident pages, then {after}");
    // A leak of 42 bytes in each run would exceed this margin. compute-sanitizer's own memory grows with each launch.
    assert!(after < before + 1024 || is_sanitized());
    Ok(())
}

fn clustered_and_cooperative_nodes_change_their_shapes(stream: Arc<CudaStream>) -> Outcome {
    let data = stream.clone_htod(&Vec::from_iter(0..1 << 20))?;
    let mut graph = Graph::new();
    for (run, bins) in [64, 64, 1024, 65_536, 256].into_iter().enumerate() {
        let items = 65_536 << run;
        let mut outputs = [1, 1, 1, bins].map(|len| stream.alloc_zeros::<u32>(len).unwrap());
        let plan = graph.run(
            &stream,
            (&data, outputs.each_mut()),
            |(data, [size, arrived, met, bins])| {
                compiled_for_four(&stream, size, items)?;
                cluster_histogram(&stream, bins, &data.slice(..items))?;
                both_barriers(&stream, arrived, met, 512 << run)
            },
        )?;
        let [size, _, met, counts] = outputs.map(|output| stream.clone_dtoh(&output).unwrap());
        assert_eq!((size, met), (vec![4], vec![plan.grid.x]));
        assert_eq!(counts, vec![(items / bins) as u32; bins]);
    }
    assert_built(&graph);
    Ok(())
}

fn a_dependent_chain_keeps_its_order(stream: Arc<CudaStream>) -> Outcome {
    let mut graph = Graph::new();
    let next = |x: u32, _| x.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    for run in 1..6 {
        let mut x = stream.alloc_zeros(10_000 << run)?;
        graph.run(&stream, &mut x, |x| {
            stir(&stream, x, 4 * run)?;
            (0..100).try_for_each(|_| advance(&stream, x).map(drop))
        })?;
        let expected = (0..100).fold(4 * run, next);
        assert!(stream.clone_dtoh(&x)?.iter().all(|&x| x == expected));
    }
    assert_built(&graph);
    Ok(())
}
