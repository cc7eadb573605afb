//! Stray accesses are named, and do no harm.

use std::sync::Arc;

use occ_runtime::{
    Error, Graph, Module,
    StrayKind::{self, Misaligned, Null, OutOfBounds, ReadOnly},
    cudarc::driver::CudaStream,
    hold, kernel,
};

use super::rig::{N, STRAYS, checked, run, seeded, stray};
use crate::Outcome;

/// The entry and `at`; then what is wrong, whether it writes, and the parameter, element and length.
pub type Fault = (&'static str, i32, StrayKind, bool, &'static str, i64, usize);

pub const FAULTS: &[Fault] = &[
    ("load", 1000, OutOfBounds, false, "x", 1000, N),
    ("load", -1, OutOfBounds, false, "x", -1, N),
    (
        "load",
        i32::MAX,
        OutOfBounds,
        false,
        "x",
        i32::MAX as i64,
        N,
    ),
    ("store", 1000, OutOfBounds, true, "out", 1000, N),
    ("store", -1, OutOfBounds, true, "out", -1, N),
    (
        "store",
        i32::MIN,
        OutOfBounds,
        true,
        "out",
        i32::MIN as i64,
        N,
    ),
    ("gather", 1003, OutOfBounds, false, "x", 1003, N),
    ("gather", -100, OutOfBounds, false, "x", -100, N),
    ("scatter", 1000, OutOfBounds, true, "out", 1000, N),
    ("scatter", 1 << 30, OutOfBounds, true, "out", 1 << 30, N),
    ("add", 1000, OutOfBounds, true, "out", 1000, N),
    ("add", -1, OutOfBounds, true, "out", -1, N),
    ("swap", 1001, OutOfBounds, true, "out", 1001, N),
    ("into_input", 5, ReadOnly, true, "x", 5, N),
    ("either", 1000, OutOfBounds, false, "x", 1000, N),
    ("load4", 250, OutOfBounds, false, "x", 1000, N),
    ("load4", -1, OutOfBounds, false, "x", -4, N),
    ("store4", 250, OutOfBounds, true, "out", 1000, N),
    ("doubles", 500, OutOfBounds, true, "out", 1000, N),
    ("bytewise", 42, Misaligned, false, "x", 10, N),
    ("bytewise", 3998, OutOfBounds, false, "x", 1000, N),
    ("stencil", 0, OutOfBounds, false, "x", -1, N),
    ("stencil", 999, OutOfBounds, false, "x", 1000, N),
    ("unrolled", 502, OutOfBounds, false, "x", 1000, N),
    ("unrolled", -3, OutOfBounds, false, "x", -3, N),
    ("helper_load", 1000, OutOfBounds, false, "x", 1000, N),
    ("helper_store", -1, OutOfBounds, true, "out", -1, N),
    ("tile_store", 256, OutOfBounds, true, "tile", 256, 256),
    ("tile_store", -1, OutOfBounds, true, "tile", -1, 256),
    (
        "tile_load",
        100_000,
        OutOfBounds,
        false,
        "tile",
        100_000,
        256,
    ),
    ("tile_add", 256, OutOfBounds, true, "counts", 256, 256),
    ("two_tiles", 256, OutOfBounds, true, "a", 256, 256),
    ("tile_helper", 256, OutOfBounds, true, "tile", 256, 256),
    ("dynamic_store", 256, OutOfBounds, true, "dynamic", 256, 256),
    ("dynamic_load", -1, OutOfBounds, false, "dynamic", -1, 256),
    ("variable", 1000, OutOfBounds, true, "totals", 1000, N),
    ("constant", 1000, OutOfBounds, false, "weights", 1000, N),
];

pub const HOPPER_FAULTS: &[Fault] = &[
    ("copy_async", 1000, OutOfBounds, false, "x", 1000, N),
    ("copy_async", -1, OutOfBounds, false, "x", -1, N),
    ("neighbour", 256, OutOfBounds, false, "tile", 256, 256),
    ("wide_tile", 1000, OutOfBounds, false, "x", 1000, N),
];

/// Each entry is also run with the right index, and must then give what a plain launch gives.
fn try_faults(stream: &Arc<CudaStream>, ptx: &str, faults: &[Fault]) -> Outcome {
    let module = Module::load(stream.context(), ptx)?;
    let mut missed = Vec::new();
    for &(entry, at, kind, writes, parameter, element, len) in faults {
        let faulty = run(stream, checked(stream), &module, entry, at)?;
        let expected = (
            kind,
            writes,
            Some(parameter),
            element,
            len,
            [0; 3],
            [200, 0, 0],
        );
        match &faulty.result {
            Err(Error::Stray(it))
                if (
                    it.kind,
                    it.writes,
                    it.parameter.as_deref(),
                    it.element,
                    it.len,
                    it.block,
                    it.thread,
                ) == expected => {}
            other => missed.push(format!("{entry} at {at}: {other:?}")),
        }
        if !writes && !["stencil", "unrolled"].contains(&entry) {
            assert_eq!(faulty.out[200], 1.0, "{entry} adds 1 to a read of zero");
        }
        let plain = run(stream, stream.into(), &module, entry, 200)?;
        let right = run(stream, checked(stream), &module, entry, 200)?;
        assert_eq!(right.result?, plain.result?, "{entry}");
        assert_eq!(right.out, plain.out, "{entry}");
        let changed = faulty.out.iter().zip(&plain.out).filter(|(a, b)| a != b);
        assert!(changed.count() <= 4, "the other threads of {entry}");
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
    Ok(())
}

pub fn seeded_faults_are_named_and_harm_nothing(stream: Arc<CudaStream>) -> Outcome {
    try_faults(&stream, STRAYS, FAULTS)
}

pub fn asynchronous_copies_and_clusters_are_checked(stream: Arc<CudaStream>) -> Outcome {
    try_faults(
        &stream,
        include_str!("../kernels/strays_hopper.ptx"),
        HOPPER_FAULTS,
    )
}

pub fn a_length_one_too_large_is_named_at_the_end_of_a_view(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/strays.ptx", over = n, block = 256)]
    unsafe fn store(x: &[f32], ids: &[i32], out: &mut [f32], n: i32, #[value(200)] at: i32);

    let (x, ids) = (stream.clone_htod(&[1.0; 2000])?, stream.alloc_zeros(1)?);
    let mut out = stream.alloc_zeros(2000)?;
    // SAFETY: the launch is checked.
    let result = unsafe { store(checked(&stream), &x, &ids, &mut out.slice_mut(..1000), 1001) };
    assert_eq!(
        result.unwrap_err().to_string(),
        "`store` wrote element 1000 of `out`, which has 1000 (block 3, thread 232, strays.cu:10); the write was dropped"
    );
    assert_eq!(
        stream.clone_dtoh(&out)?,
        [[1.0; 1000], [0.0; 1000]].concat()
    );
    Ok(())
}

pub fn a_null_buffer_and_a_wrong_element_type_are_named(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(over = n, block = 256, allow(types))]
    unsafe fn load(x: Option<&[u16]>, ids: &[i32], out: &mut [f32], n: i32, #[value(200)] at: i32);

    let module = Module::load(stream.context(), STRAYS)?;
    let (x, ids, mut out) = (
        stream.alloc_zeros::<u16>(1000)?,
        stream.alloc_zeros(1)?,
        stream.alloc_zeros(1000)?,
    );
    let mut call = |x| {
        // SAFETY: the launch is checked.
        stray(unsafe { load(checked(&stream), &module, x, &ids, &mut out, 1000) })
    };
    let narrow = call(Some(&x));
    assert_eq!(
        (narrow.element, narrow.block, narrow.thread),
        (1000, [1, 0, 0], [244, 0, 0])
    );
    assert!(
        narrow
            .to_string()
            .ends_with("values of 4 bytes there, and an element has 2"),
        "{narrow}"
    );
    let null = call(None);
    assert_eq!(
        (null.kind, null.parameter.as_deref(), null.element),
        (Null, Some("x"), 0)
    );
    Ok(())
}

pub fn a_triton_kernel_is_checked(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "examples/kernels/triton_lerp.ptx", over = n, items_per_block = 1024)]
    unsafe fn lerp(
        out: &mut [f32],
        start: &[f32],
        end: &[f32],
        weight: f32,
        n: i32,
        #[value(0)] a: u64,
        #[value(0)] b: u64,
    );

    let (start, end) = (
        stream.clone_htod(&[1.0; 3000])?,
        stream.clone_htod(&[3.0; 3000])?,
    );
    let mut out = stream.alloc_zeros(3000)?;
    let mut call = |len, n| {
        // SAFETY: the launch is checked.
        unsafe {
            lerp(
                checked(&stream),
                &mut out.slice_mut(..2500),
                &start,
                &end.slice(..len),
                0.5,
                n,
            )
        }
    };
    let read = stray(call(2499, 2500));
    assert_eq!(
        (read.parameter.as_deref(), read.element, read.writes),
        (Some("end"), 2499, false)
    );
    let write = stray(call(3000, 2501));
    assert_eq!(
        (write.parameter.as_deref(), write.element, write.writes),
        (Some("out"), 2500, true)
    );
    call(2500, 2500)?;
    assert_eq!(
        stream.clone_dtoh(&out)?,
        [&[2.0; 2500][..], &[0.0; 500]].concat()
    );
    Ok(())
}

pub fn a_stray_tuned_call_is_never_measured(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(over = n, tune)]
    unsafe fn add(x: &[f32], ids: &[i32], out: &mut [f32], n: i32, at: i32);

    let module = Module::load(stream.context(), STRAYS)?;
    let (x, ids) = (stream.clone_htod(&[1.0; 1000])?, stream.alloc_zeros(1)?);
    let mut out = stream.alloc_zeros(1001)?;
    for at in [1000, 1000, 1000, 200, 200, 200] {
        // SAFETY: the launch is checked, and changes only `out`.
        let result = unsafe {
            add(
                checked(&stream),
                &module,
                &x,
                &ids,
                &mut out.slice_mut(..1000),
                1000,
                at,
            )
        };
        assert_eq!(result.is_ok(), at == 200, "{result:?}");
    }
    let out = stream.clone_dtoh(&out)?;
    assert_eq!((out[0], out[200], out[1000]), (6.0, 3.0, 0.0));
    Ok(())
}

pub fn a_fault_is_named_inside_a_hold(stream: Arc<CudaStream>) -> Outcome {
    let stream = stream.context().new_stream()?;
    let module = Module::load(stream.context(), STRAYS)?;
    let (x, ids) = (stream.clone_htod(&[1.0; N])?, stream.alloc_zeros(N)?);
    let mut out = stream.alloc_zeros(N)?;
    let found = hold(&stream, (&x, &ids, &mut out), |(x, ids, out)| {
        // SAFETY: the first index is right, and the second launch is checked.
        unsafe {
            seeded(&stream, &module, "store", 256, x, ids, out, 200)?;
            Ok(stray(seeded(
                checked(&stream),
                &module,
                "add",
                256,
                x,
                ids,
                out,
                -1,
            )))
        }
    })?;
    assert_eq!(found.element, -1);
    assert_eq!(stream.clone_dtoh(&out)?[199..202], [2.0, 1.0, 2.0]);
    Ok(())
}

pub fn a_checked_launch_keeps_its_place_in_a_graph(stream: Arc<CudaStream>) -> Outcome {
    let stream = stream.context().new_stream()?;
    let module = Module::load(stream.context(), STRAYS)?;
    let (mut a, mut b) = (stream.alloc_zeros(N)?, stream.alloc_zeros(N)?);
    let (ids, mut graph) = (stream.alloc_zeros(N)?, Graph::new());
    for _ in 0..4 {
        graph.run(&stream, (&mut a, &mut b, &ids), |(a, b, ids)| {
            for step in 0..20 {
                // SAFETY: the first index is right, and the second launch is checked.
                unsafe {
                    seeded(&stream, &module, "load", 256, a, ids, b, 200)?;
                    if step == 10 {
                        let found = stray(seeded(
                            checked(&stream),
                            &module,
                            "load",
                            256,
                            b,
                            ids,
                            a,
                            1000,
                        ));
                        assert_eq!(found.element, 1000);
                    } else {
                        seeded(&stream, &module, "load", 256, b, ids, a, 200)?;
                    }
                }
            }
            Ok(())
        })?;
    }
    // Each launch adds 1. Item 200 started again from the read of zero.
    assert_eq!(stream.clone_dtoh(&a)?[199..202], [160.0, 19.0, 160.0]);
    Ok(())
}
