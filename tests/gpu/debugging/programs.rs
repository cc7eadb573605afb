//! `init` and `nan` in whole programs: over several launches, and with each kind of binding.

use std::sync::Arc;

use half::bf16;
use occ_runtime::{
    Graph, LaunchOptions, Plan, Pool, Pooled, StrayKind, cudarc::driver::CudaStream, hold, kernel,
    library_call,
};

use super::{contents::line_of, rig::stray};
use crate::{Outcome, process::rerun};

#[kernel(image = "tests/gpu/kernels/contents.ptx")]
unsafe extern "CUDA" {
    #[kernel(over = out.len(), requires = x.len() == out.len())]
    safe fn negate4(x: &[f32], #[out] out: &mut [f32], #[value(out.len())] n: i32);

    #[kernel(over = extent, block = (8, 8), requires = out.len() == 32 * 24)]
    safe fn fill_grid(
        #[host] extent: (u32, u32),
        #[out] out: &mut [f32],
        #[value(24)] rows: i32,
        #[value(32)] cols: i32,
    );

    #[kernel(over = x.len(), requires = !total.is_empty())]
    safe fn add_up(x: &[f32], total: &mut [f32], #[value(x.len())] n: i32);

    #[kernel(name = "add_up", over = x.len(), requires = !total.is_empty())]
    safe fn add_up_out(x: &[f32], #[out] total: &mut [f32], #[value(x.len())] n: i32);

    #[kernel(over = y.len(), requires = x.len() == y.len())]
    safe fn ratio(x: &[f32], #[out] y: &mut [f32], #[value(y.len())] n: i32);

    #[kernel(name = "ratio", over = y.len(), requires = x.len() == y.len(), specialize)]
    safe fn specialized_ratio(x: &[f32], #[out] y: &mut [f32], #[value(y.len())] n: i32);

    #[kernel(name = "ratio", over = y.len(), requires = x.len() == y.len(), tune)]
    safe fn tuned_ratio(x: &[f32], #[out] y: &mut [f32], #[value(y.len())] n: i32);

    #[kernel(over = y.len(), requires = step > 0)]
    safe fn every(y: &mut [f32], #[value(y.len())] n: i32, step: i32);
}

#[kernel(image = "tests/gpu/kernels/contents.ptx", name = "ratio", over = y.len(), bounded)]
fn bounded_ratio(x: &[f32], #[out] y: &mut [f32], #[value(y.len())] n: i32);

/// Its indices come from memory, so it is guarded.
#[kernel(image = "tests/gpu/kernels/strays.ptx", name = "gather", over = out.len(), bounded, allow(types))]
fn guarded(
    x: &[f32],
    ids: &[i32],
    #[out] out: &mut [f32],
    #[value(out.len())] n: i32,
    #[value(200)] at: i32,
);

#[track_caller]
fn found(result: occ_runtime::Result<Plan>) -> (StrayKind, String, i64) {
    let it = stray(result);
    (it.kind, it.parameter.unwrap(), it.element)
}

pub fn a_broken_out_is_named(stream: Arc<CudaStream>) -> Outcome {
    let on = LaunchOptions::on(&stream).find_uninitialized();
    let (x, mut out) = (
        stream.clone_htod(&[1.0; 4096])?,
        stream.alloc_zeros(32 * 24)?,
    );
    let tail = stray(negate4(on, &x.slice(..63), &mut out.slice_mut(..63)));
    assert_eq!(
        tail.to_string(),
        "`negate4` did not write element 60 of `out`, which is `#[out]` and has 63"
    );
    negate4(on, &x.slice(..64), &mut out.slice_mut(..64))?;

    let swapped = found(fill_grid(on, (24, 32), &mut out));
    assert_eq!(swapped, (StrayKind::Unwritten, "out".to_owned(), 24));
    fill_grid(on, (32, 24), &mut out)?;

    let sum = stray(add_up_out(on, &x, &mut out.slice_mut(..1)));
    let (file, line) = line_of("add_up").unwrap();
    let expected = format!(
        "`add_up_out (add_up)` updated element 0 of `total` with an atomic before anything had written it \
         (block 0, thread 0, {file}:{line})"
    );
    assert_eq!(sum.to_string(), expected);
    Ok(())
}

pub fn the_first_nan_is_named_with_each_kind_of_binding(stream: Arc<CudaStream>) -> Outcome {
    let on = LaunchOptions::on(&stream).find_nan().find_uninitialized();
    let values = Vec::from_iter((0..5000).map(|i| if i < 4321 { 0.0 } else { 1.0 }));
    let (x, mut y) = (stream.clone_htod(&values)?, stream.alloc_zeros(5000)?);
    let zeros = stream.alloc_zeros(5000)?;
    let mut results = vec![
        ratio(on, &x, &mut y),
        specialized_ratio(on, &x, &mut y),
        tuned_ratio(on, &x, &mut y),
        bounded_ratio(on, &x, &mut y),
        hold(&stream, (&x, &mut y), |(x, y)| ratio(on, x, y)),
    ];
    results.push(
        Graph::new().run(&stream, (&x, &zeros, &mut y), |(x, zeros, y)| {
            ratio(&stream, zeros, y)?;
            ratio(on, x, y)
        }),
    );
    for it in results.into_iter().map(stray) {
        let expected = (StrayKind::NaN, 4321, line_of("ratio"));
        assert_eq!((it.kind, it.element, it.line), expected);
    }
    tuned_ratio(on, &zeros, &mut y)?;
    assert_eq!(stream.clone_dtoh(&y)?, [1.0; 5000]);
    Ok(())
}

pub fn a_guarded_call_has_every_mode(stream: Arc<CudaStream>) -> Outcome {
    let on = LaunchOptions::on(&stream).find_nan().find_uninitialized();
    let (x, mut out) = (
        stream.clone_htod(&[1.0, f32::NAN])?,
        stream.alloc_zeros(300)?,
    );
    let mut gather = |index| {
        let ids = Vec::from_iter((0..300).map(|i| if i == 123 { index } else { 0 }));
        guarded(on, &x, &stream.clone_htod(&ids)?, &mut out)
    };
    gather(0)?;
    assert_eq!(found(gather(1)), (StrayKind::NaN, "out".to_owned(), 123));
    assert_eq!(
        found(gather(2)),
        (StrayKind::OutOfBounds, "x".to_owned(), 2)
    );

    #[kernel(image = "tests/gpu/kernels/bounded.ptx", bounded, over = out.len())]
    fn own_array(
        x: &[f32],
        ids: &[i32],
        out: &mut [f32],
        #[value(out.len())] n: i32,
        #[value(0)] at: i32,
    );
    let mut through_array = |ids: [i32; 2]| {
        own_array(
            on.find_races(),
            &x,
            &stream.clone_htod(&ids)?,
            &mut out.slice_mut(..2),
        )
    };
    through_array([0, 7])?;
    assert_eq!(
        found(through_array([0, 1])),
        (StrayKind::NaN, "out".to_owned(), 1)
    );
    let (kind, _, element) = found(through_array([0, 8]));
    assert_eq!((kind, element), (StrayKind::OutOfBounds, 8));
    Ok(())
}

pub fn a_pools_memory_is_followed_from_launch_to_launch(stream: Arc<CudaStream>) -> Outcome {
    let test = "a_pools_memory_is_followed_from_launch_to_launch";
    if let Some(said) = rerun(test, ("OCC_DEBUG", "init"))? {
        let lines = Vec::from_iter(said.lines().filter(|it| it.contains("`init`")));
        assert!(
            matches!(lines[..], [only] if only.ends_with("too scattered")),
            "{said}"
        );
        return Ok(());
    }
    let stream = stream.context().new_stream()?;
    let pool = Pool::new(&stream);
    // SAFETY: any bytes are a float.
    let alloc = |len| unsafe { pool.alloc::<f32>(len) };
    let first_unwritten = |x: &Pooled<f32>| match add_up(&stream, x, &mut pool.zeros(1).unwrap()) {
        Ok(_) => None,
        result => Some(found(result))
            .filter(|it| it.0 == StrayKind::Uninitialized)
            .map(|it| it.2),
    };

    let mut x = alloc(1000)?;
    assert_eq!(first_unwritten(&x), Some(0));
    every(&stream, &mut x.slice_mut(..301), 1)?;
    assert_eq!(first_unwritten(&x), Some(301));
    every(&stream, &mut x.slice_mut(301..), 2)?;
    assert_eq!(first_unwritten(&x), Some(302));
    stream.memcpy_htod(&[1.0; 99], &mut x.slice_mut(301..400))?;
    assert_eq!(first_unwritten(&x), Some(400));
    pool.copy(&mut x.slice_mut(400..500), &alloc(100)?)?;
    assert_eq!(first_unwritten(&x), Some(500));
    hold(&stream, &mut x, |x| {
        Ok(stream.memset_zeros(&mut x.slice_mut(500..600))?)
    })?;
    assert_eq!(first_unwritten(&x), Some(600));
    every(&stream, &mut x, 1)?;
    assert_eq!(first_unwritten(&x), None);

    let sum = found(add_up(&stream, &x, &mut alloc(1)?));
    assert_eq!(sum, (StrayKind::Uninitialized, "total".to_owned(), 0));
    drop(x);
    assert_eq!(first_unwritten(&pool.zeros(1000)?), None);
    assert_eq!(first_unwritten(&alloc(1000)?), Some(0));

    // From the second run on, a capture takes the place of the library's work.
    let mut graph = Graph::new();
    for _ in 0..3 {
        graph.run(&stream, (), |()| {
            let mut y = alloc(100)?;
            // SAFETY: the work is always the same, and touches only this buffer.
            unsafe { library_call(&stream, (), &mut y, |y| stream.memset_zeros(y)) }?;
            add_up(&stream, &y, &mut pool.zeros(1)?)
        })?;
    }

    let mut wide = alloc(100_000)?;
    every(&stream, &mut wide, 2)?;
    assert_eq!(first_unwritten(&wide), None);
    Ok(())
}

pub fn a_sum_in_halves_gets_the_largest_block(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/contents.ptx", over = sums.len(), items_per_block = 1, max_block = cols)]
    unsafe fn sums_in_bf16(x: &[bf16], sums: &mut [f32], cols: i32);

    const ROWS: usize = 2048;
    // `vary` chooses other blocks on purpose.
    if rerun("a_sum_in_halves_gets_the_largest_block", ("OCC_DEBUG", ""))?.is_some() {
        return Ok(());
    }
    let x = stream.clone_htod(&[bf16::ONE].repeat(ROWS << 16))?;
    let mut sums = stream.alloc_zeros(ROWS)?;
    // SAFETY: `x` has that many rows.
    unsafe { sums_in_bf16(&stream, &x, &mut sums, 1 << 16) }?;
    assert_eq!(stream.clone_dtoh(&sums)?, [65536.0; ROWS]);
    Ok(())
}
