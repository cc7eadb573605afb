//! What a guarded copy tests, and a checked one does not.

use std::sync::Arc;

use occ_runtime::{
    Module, TensorMap, TensorMapMut,
    cudarc::driver::{CudaStream, DeviceRepr},
    kernel, synchronize,
};

use super::{
    rig::{N, assert_reported, assert_stray, ramp},
    seeded::{compare, run_bounded},
};
use crate::Outcome;

pub fn arrays_on_the_stack_and_in_parameters_are_guarded(stream: Arc<CudaStream>) -> Outcome {
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Eight([f32; 8]);
    // SAFETY: it is the kernel's struct.
    unsafe impl DeviceRepr for Eight {}
    #[kernel(image = "tests/gpu/kernels/bounded.ptx", bounded, over = out.len())]
    fn by_value(eight: Eight, ids: &[i32], out: &mut [f32], #[value(out.len())] n: i32);

    let module = Module::load(stream.context(), include_str!("../kernels/bounded.ptx"))?;
    for (entry, at, words) in [
        ("own_array", 8, "wrote element 8 of `__local_depot"),
        ("callers_array", -1, "wrote"),
        ("speaks", N as i32, "read element 1000 of `x`"),
    ] {
        assert_eq!(compare(&stream, &module, entry)?, None);
        let faulty = run_bounded(&stream, &module, entry, at)?;
        assert_stray(faulty.result, words);
    }

    let (ids, mut out) = (stream.clone_htod(&[7, 8, 0])?, stream.alloc_zeros(3)?);
    let eight = Eight([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
    assert_reported(
        &stream,
        by_value(&stream, eight, &ids, &mut out),
        "element 8 of `by_value_param_0`",
    );
    assert_eq!(stream.clone_dtoh(&out)?, [8.0, 0.0, 1.0]);
    Ok(())
}

pub fn an_indexed_branch_is_guarded(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/bounded.ptx", bounded, grid = 1, block = 4)]
    fn jump(ids: &[i32], out: &mut [u32]);

    let (ids, mut out) = (stream.clone_htod(&[1, 0, 2, 1])?, stream.alloc_zeros(4)?);
    assert_reported(
        &stream,
        jump(&stream, &ids, &mut out),
        "element 2 of `brx.idx`",
    );
    assert_eq!(stream.clone_dtoh(&out)?, [20, 10, 0, 20]);
    Ok(())
}

pub fn a_long_row_loses_only_its_stray_item(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/bounded.ptx", bounded, over = out.len())]
    fn sparse_rows(
        starts: &[i32],
        columns: &[i32],
        x: &[f32],
        out: &mut [f32],
        bins: &mut [i32],
        #[value(out.len())] rows: i32,
    );

    // The rows have from 0 to 99 items.
    let starts = Vec::from_iter((0..=100).map(|row| row * (row - 1) / 2));
    let (on_gpu, x) = (stream.clone_htod(&starts)?, stream.clone_htod(&ramp(N))?);
    for stray in [None]
        .into_iter()
        .chain((starts[99]..starts[100]).step_by(5).map(Some))
    {
        let column = |at| {
            if Some(at) == stray {
                N as i32
            } else {
                at * 7 % N as i32
            }
        };
        let columns = stream.clone_htod(&Vec::from_iter((0..starts[100]).map(column)))?;
        let (mut out, mut bins) = (stream.alloc_zeros(100)?, stream.alloc_zeros(4)?);
        let call = sparse_rows(&stream, &on_gpu, &columns, &x, &mut out, &mut bins);
        match stray {
            Some(_) => assert_reported(&stream, call, "read element 1000 of `x`"),
            None => call.and_then(|_| synchronize(&stream))?,
        }
        let (mut sums, mut counts) = (Vec::new(), [0; 4]);
        for row in starts.windows(2) {
            let sum: i32 = (row[0]..row[1]).map(|at| column(at) % N as i32).sum();
            sums.push(sum as f32);
            counts[sum as usize % 4] += 1;
        }
        assert_eq!(stream.clone_dtoh(&out)?, sums, "{stray:?}");
        assert_eq!(stream.clone_dtoh(&bins)?, counts, "{stray:?}");
    }
    Ok(())
}

pub fn a_barrier_of_the_grid_works_in_a_copy(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(
        image = "tests/gpu/kernels/bounded.ptx",
        bounded,
        grid = 8,
        block = 128,
        cooperative
    )]
    fn across_grid(ids: &[i32], stage: &mut [f32], out: &mut [f32]);

    let ids = stream.clone_htod(&Vec::from_iter((0..1024).rev()))?;
    let (mut stage, mut out) = (stream.alloc_zeros(1024)?, stream.alloc_zeros(1024)?);
    across_grid(&stream, &ids, &mut stage, &mut out)?;
    synchronize(&stream)?;
    assert_eq!(
        stream.clone_dtoh(&out)?,
        Vec::from_iter(ramp(1024).into_iter().rev())
    );
    Ok(())
}

pub fn a_warp_skips_a_stray_matrix_together(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/bounded.ptx", bounded, grid = 1, block = 32)]
    extern "CUDA" {
        fn copy_tile(x: &[f32], ids: &[i32], out: &mut [f32]);
        fn load_rows(ids: &[i32], out: &mut [u32]);
    }

    let (x, mut out) = (stream.clone_htod(&ramp(512))?, stream.alloc_zeros(256)?);
    copy_tile(&stream, &x, &stream.clone_htod(&[16, 32])?, &mut out)?;
    synchronize(&stream)?;
    assert_eq!(stream.clone_dtoh(&out)?[255], 511.0);
    let call = copy_tile(&stream, &x, &stream.clone_htod(&[24, 32])?, &mut out);
    assert_reported(&stream, call, "element 519 of `x`");
    assert_eq!(stream.clone_dtoh(&out)?, [0.0; 256]);

    let (mut ids, mut out) = (
        Vec::from_iter((0..32).map(|lane| lane % 8)),
        stream.alloc_zeros(32)?,
    );
    load_rows(&stream, &stream.clone_htod(&ids)?, &mut out)?;
    synchronize(&stream)?;
    assert_eq!(stream.clone_dtoh(&out)?, Vec::from_iter(1..=32));
    ids[3] = 8;
    let call = load_rows(&stream, &stream.clone_htod(&ids)?, &mut out);
    assert_reported(&stream, call, "of `rows`");
    assert_eq!(stream.clone_dtoh(&out)?, [0; 32]);
    Ok(())
}

pub fn a_box_must_fit_its_shared_memory(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/tensor_maps.ptx", bounded, grid = (2, 2), block = 128)]
    fn add_tiles(from: TensorMap<f32>, to: TensorMapMut<f32>, add: f32);

    let (from, mut to) = (stream.clone_htod(&ramp(1024))?, stream.alloc_zeros(1024)?);
    let map = TensorMap::tiled(&from, [16, 64], [8, 32])?;
    let call = add_tiles(
        &stream,
        map,
        TensorMapMut::tiled(&mut to, [16, 64], [16, 32])?,
        1.0,
    );
    assert_reported(&stream, call, "read element 511 of `box`");
    assert_eq!(stream.clone_dtoh(&to)?, [0.0; 1024]);
    add_tiles(
        &stream,
        map,
        TensorMapMut::tiled(&mut to, [16, 64], [8, 32])?,
        1.0,
    )?;
    synchronize(&stream)?;
    assert_eq!(stream.clone_dtoh(&to)?, ramp(1025)[1..]);
    Ok(())
}

pub fn a_stray_bulk_copy_still_tells_its_barrier(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(
        image = "tests/gpu/kernels/bounded_hopper.ptx",
        bounded,
        grid = 1,
        block = 32
    )]
    fn bulk(x: &[f32], ids: &[i32], out: &mut [f32]);

    let (x, mut out) = (stream.clone_htod(&ramp(64))?, stream.alloc_zeros(32)?);
    bulk(&stream, &x, &stream.clone_htod(&[32, 32])?, &mut out)?;
    synchronize(&stream)?;
    assert_eq!(stream.clone_dtoh(&out)?, ramp(64)[32..]);
    for (ids, words) in [
        ([36, 32], "element 67 of `x`"),
        ([0, 36], "element 35 of `tile`"),
    ] {
        assert_reported(
            &stream,
            bulk(&stream, &x, &stream.clone_htod(&ids)?, &mut out),
            words,
        );
        assert_eq!(stream.clone_dtoh(&out)?, [-1.0; 32], "{words}");
    }
    Ok(())
}
