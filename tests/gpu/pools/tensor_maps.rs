//! Hopper's tensor maps, and its kernels that wait for the one before.

use std::sync::Arc;

use occ_runtime::{
    Error, Graph, Pool, Result, Swizzle, TensorMap, TensorMapMut,
    cudarc::driver::{CudaStream, result, sys},
};

use super::{assert_graphed, bindings::*};
use crate::{Outcome, graphs::programs::stir, process::has_word};

crate::tests! {
    9: boxes_are_clipped_to_the_tensor, options_reach_the_driver, maps_change_in_a_graph,
        a_mapped_buffer_is_ordered_against_another_stream, a_kernel_that_waits_is_in_the_graph,
        a_map_does_not_depend_on_the_allocation_behind_it;
}

const TILE: [u32; 2] = [8, 32];

fn ramp(len: usize) -> Vec<f32> {
    (0..len).map(|at| at as f32).collect()
}

fn boxes_are_clipped_to_the_tensor(stream: Arc<CudaStream>) -> Outcome {
    const PITCH: usize = 52;
    // A store to these rows would write up to the next multiple of 16 bytes.
    let mut odd = stream.alloc_zeros::<f32>(20 * PITCH)?;
    let error = TensorMapMut::strided(&mut odd, [13, 41], [PITCH, 1], TILE).unwrap_err();
    assert!(error.to_string().contains("stored to"), "{error}");
    for cols in [4, 40, 44] {
        let from = stream.clone_htod(&ramp(20 * PITCH))?;
        let mut to = stream.clone_htod(&[-1.0; 20 * PITCH])?;
        let (dims, strides) = ([13, cols], [PITCH, 1]);
        let mut view = to.slice_mut(..12 * PITCH + cols);
        let maps = (
            TensorMap::strided(&from, dims, strides, TILE)?,
            TensorMapMut::strided(&mut view, dims, strides, TILE)?,
        );
        // SAFETY: the boxes fit the kernel's shared memory.
        unsafe { add_tiles(&stream, maps.0, maps.1, 0.5) }?;
        for (at, found) in stream.clone_dtoh(&to)?.into_iter().enumerate() {
            let is_inside = at / PITCH < 13 && at % PITCH < cols;
            assert_eq!(
                found,
                if is_inside { at as f32 + 0.5 } else { -1.0 },
                "{at} of {cols} columns"
            );
        }
    }
    Ok(())
}

fn options_reach_the_driver(stream: Arc<CudaStream>) -> Outcome {
    let from = stream.clone_htod(&ramp(8 * 32))?;
    let show = |map: TensorMap<f32>, count| -> Result<Vec<f32>> {
        let mut out = stream.alloc_zeros(count)?;
        // SAFETY: each box below has `count` elements, which fit the kernel's shared memory.
        unsafe { show_box(&stream, map, &mut out) }?;
        Ok(stream.clone_dtoh(&out)?)
    };
    let (whole, half) = (
        TensorMap::tiled(&from, [8, 32], TILE)?,
        TensorMap::tiled(&from, [4, 32], TILE)?,
    );
    assert_eq!(show(whole, 256)?, ramp(256));
    assert_eq!(
        show(whole.swizzle(Swizzle::Span128)?, 256)?[32..37],
        [36.0, 37.0, 38.0, 39.0, 32.0]
    );
    assert_eq!(
        show(whole.element_strides([2, 1])?, 128)?[31..33],
        [31.0, 64.0]
    );
    assert_eq!(show(half, 256)?[127..129], [127.0, 0.0]);
    match show(half.fill_with_nan()?, 256) {
        Err(Error::Stray(stray)) if has_word("nan") => assert_eq!(stray.element, 128),
        shown => assert!(shown?[128].is_nan()),
    }
    Ok(())
}

/// occ remembers a map by the driver's arguments alone.
fn a_map_does_not_depend_on_the_allocation_behind_it(stream: Arc<CudaStream>) -> Outcome {
    let encode = |address: u64, rows: u64| -> Result<[u64; 16]> {
        #[repr(C, align(128))]
        struct Map([u64; 16]);
        let mut map = Map([0; _]);
        // SAFETY: `map` has the size and alignment of a map, and each list has an item for each dimension that it describes.
        let status = unsafe {
            sys::cuTensorMapEncodeTiled(
                (&raw mut map).cast(),
                sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
                2,
                address as _,
                [256, rows].as_ptr(),
                [1024].as_ptr(),
                [32, 8].as_ptr(),
                [1, 1].as_ptr(),
                sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
                sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_NONE,
                sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        };
        status.result()?;
        Ok(map.0)
    };
    stream.context().bind_to_thread()?;
    for (bytes, rows) in [(8 << 10, 8), (256 << 20, 8), (256 << 20, 1 << 18)] {
        // SAFETY: nothing touches the memory.
        let (address, allocated) = unsafe {
            let address = result::malloc_sync(bytes)?;
            let map = encode(address, rows);
            result::free_sync(address)?;
            (address, map?)
        };
        assert_eq!(encode(address, rows)?, allocated, "{bytes} bytes");
    }
    Ok(())
}

fn maps_change_in_a_graph(stream: Arc<CudaStream>) -> Outcome {
    let (pool, mut graph) = (Pool::new(&stream), Graph::new());
    for rows in [8, 8, 8, 30, 100, 9] {
        let (dims, first) = ([rows, 64], pool.upload(&ramp(rows * 64))?);
        let last = graph.run(&stream, (), |()| {
            (0..10).try_fold(first, |x, _| {
                let mut out = pool.zeros(x.len())?;
                let from = TensorMap::tiled(&x, dims, TILE)?;
                // SAFETY: the boxes fit the kernel's shared memory.
                unsafe {
                    add_tiles(
                        &stream,
                        from,
                        TensorMapMut::tiled(&mut out, dims, TILE)?,
                        1.0,
                    )
                }?;
                Ok(out)
            })
        })?;
        assert_eq!(stream.clone_dtoh(&last)?, ramp(rows * 64 + 10)[10..]);
    }
    assert_graphed(&graph, 20);
    Ok(())
}

fn a_mapped_buffer_is_ordered_against_another_stream(stream: Arc<CudaStream>) -> Outcome {
    let (own, other) = (
        stream.context().new_stream()?,
        stream.context().new_stream()?,
    );
    let (mut from, mut to) = (own.alloc_zeros::<f32>(256)?, own.alloc_zeros::<f32>(256)?);
    let mut slow = other.alloc_zeros::<u32>(1 << 26)?;
    for round in 1..20 {
        stir(&other, &mut slow, 4)?;
        fill(&other, &mut from, round as f32)?;
        let maps = (
            TensorMap::tiled(&from, [8, 32], TILE)?,
            TensorMapMut::tiled(&mut to, [8, 32], TILE)?,
        );
        // SAFETY: the boxes fit the kernel's shared memory.
        unsafe { add_tiles(&own, maps.0, maps.1, 0.0) }?;
        assert_eq!(own.clone_dtoh(&to)?, [round as f32; 256]);
    }
    Ok(())
}

fn a_kernel_that_waits_is_in_the_graph(stream: Arc<CudaStream>) -> Outcome {
    let mut graph = Graph::new();
    for _ in 0..3 {
        let mut x = stream.alloc_zeros::<u32>(1 << 20)?;
        graph.run(&stream, &mut x, |x| {
            stir(&stream, x, 4).and(stir_waiting(&stream, x, 1))
        })?;
        assert!(stream.clone_dtoh(&x)?.iter().all(|&x| x == 4 * 31 + 1));
    }
    assert_graphed(&graph, 2);
    Ok(())
}
