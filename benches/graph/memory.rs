//! Host and device memory over many runs whose sizes change, as those of an engine with a growing cache do.

use std::{fs, sync::Arc};

use occ_runtime::{Graph, Pool, Pooled, Result, cudarc::driver::CudaStream};

use crate::{chains::shift, common::Outcome, eager::with_host_shape};

const POINTS: [usize; 8] = [100, 1000, 10_000, 20_000, 40_000, 60_000, 80_000, 100_000];
const WIDTH: usize = 64;
/// The most rows of a prompt, which starts a cache.
const PROMPT: usize = 64;
/// A cache ends before it has this many rows.
const ROWS: usize = 8192;

/// Appends `input + 2` to `cache`. Gives the new cache, and its values in the order of its columns.
fn step(pool: &Pool, cache: Option<Pooled<f32>>, input: &[f32]) -> Result<[Pooled<f32>; 2]> {
    // SAFETY: each is written whole before it is read.
    let alloc = |len| unsafe { pool.alloc::<f32>(len) };
    let (stream, new) = (pool.stream(), input.len());
    let mut hidden = pool.zeros(4 * new)?;
    shift(
        stream,
        &mut hidden.slice_mut(..new),
        &pool.upload(input)?,
        1.0,
    )?;
    let mut activated = alloc(hidden.len())?;
    shift(stream, &mut activated, &hidden, 1.0)?;
    drop(hidden);

    let known = cache.as_ref().map_or(0, Pooled::len);
    let mut grown = alloc(known + new)?;
    if let Some(cache) = cache {
        pool.copy(&mut grown.slice_mut(..known), &cache)?;
    }
    pool.copy(&mut grown.slice_mut(known..), &activated.slice(..new))?;
    drop(activated);

    let (mut turned, rows) = (alloc(grown.len())?, (grown.len() / WIDTH) as u64);
    let shape = [WIDTH as u64, rows, 1, WIDTH as u64];
    // SAFETY: the shape covers exactly the items of both buffers.
    unsafe { with_host_shape(stream, &mut turned, &grown, &shape, 0.0) }?;
    Ok([grown, turned])
}

/// Where the system tells it.
fn resident_kib() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    line.split_whitespace().next()?.parse().ok()
}

pub fn watch(stream: &Arc<CudaStream>) -> Outcome {
    let (pool, mut graph) = (Pool::new(stream), Graph::new());
    let mut rng = fastrand::Rng::with_seed(1);
    // The value that fills each row of the cache.
    let (mut cache, mut rows, mut limit) = (None, Vec::with_capacity(ROWS), 0);
    // It is touched whole now, so that the checks add no resident memory.
    let mut host = vec![1.0; ROWS * WIDTH];

    println!(
        "\n{:>8} {:>12} {:>12} {:>12} {:>12}",
        "runs", "host KiB", "device KiB", "pool KiB", "live KiB"
    );
    for run in 1..=POINTS[POINTS.len() - 1] {
        let mut new = rng.usize(1..=8);
        if rows.len() + new > limit {
            rows.clear();
            (cache, new, limit) = (None, rng.usize(1..=PROMPT), rng.usize(PROMPT..ROWS));
        }
        let input = vec![run as f32; new * WIDTH];
        let [grown, turned] = graph.run(stream, (), |()| step(&pool, cache.take(), &input))?;
        stream.synchronize()?;
        cache = Some(grown);
        rows.resize(rows.len() + new, run as f32 + 2.0);

        if run % 100 == 0 {
            let host = &mut host[..turned.len()];
            stream.memcpy_dtoh(&turned, host)?;
            if host.chunks(rows.len()).any(|column| column != rows) {
                return Err(format!("run {run} and the CPU disagree").into());
            }
        }
        if POINTS.contains(&run) {
            let ((free, total), usage) = (stream.context().mem_get_info()?, pool.usage());
            let resident = resident_kib().map_or("unknown".to_owned(), |kib| kib.to_string());
            let [device, reserved, live] =
                [total - free, usage.reserved, usage.live].map(|bytes| bytes >> 10);
            println!("{run:>8} {resident:>12} {device:>12} {reserved:>12} {live:>12}");
        }
    }
    let usage = pool.usage();
    println!(
        "The pool's peak was {} KiB, {:.2} times the {} KiB that were live at once.",
        usage.peak_reserved >> 10,
        usage.peak_reserved as f64 / usage.peak_live as f64,
        usage.peak_live >> 10
    );
    println!("The last run: {}", graph.report());
    println!("Every hundredth run matches the CPU's.");
    Ok(())
}
