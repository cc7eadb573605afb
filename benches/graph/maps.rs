//! A chain of kernels that load and store through tensor maps.

use std::{ptr, sync::Arc};

use occ_runtime::{
    Buffer, BufferMut, LaunchOptions, Pool, Result, TensorMap, TensorMapMut,
    cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DeviceRepr, PushKernelArg, sys},
    kernel,
};

use crate::{
    common::{Outcome, is_hopper_or_later},
    sides::{self, CUDARC, FIXED, FROZEN, GRAPH, Operation, POOL, Peer},
};

const SIDE: usize = 64;
const TILE: [u32; 2] = [32, 32];

#[kernel(image = "../examples/kernels/tiles.ptx", grid = (SIDE / 32, SIDE / 32), block = 256)]
unsafe extern "CUDA" {
    #[kernel(requires = from.tile() == TILE && to.tile() == TILE)]
    safe fn transpose_tiles(to: TensorMapMut<f32>, from: TensorMap<f32>, a: f32);
}

/// A `CUtensorMap`.
#[repr(C, align(128))]
struct RawMap([u8; 128]);

// SAFETY: it is plain data.
unsafe impl DeviceRepr for RawMap {}

impl RawMap {
    fn new(stream: &CudaStream, matrix: &CudaSlice<f32>) -> Outcome<Self> {
        let (mut map, address) = (Self([0; 128]), matrix.device_ptr(stream).0);
        let (dims, row_bytes, steps) = ([SIDE as u64; 2], [4 * SIDE as u64], [1; 2]);
        // SAFETY: the output has the size and alignment of a map, and the lists are those of two dimensions.
        unsafe {
            sys::cuTensorMapEncodeTiled(
                (&raw mut map).cast(),
                sys::CUtensorMapDataType::CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
                2,
                ptr::without_provenance_mut(address as usize),
                dims.as_ptr(),
                row_bytes.as_ptr(),
                TILE.as_ptr(),
                steps.as_ptr(),
                sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                sys::CUtensorMapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
                sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                sys::CUtensorMapFloatOOBfill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        }
        .result()?;
        Ok(map)
    }
}

/// Transposes a matrix, and adds 1.
struct Transpose(Peer);

impl Transpose {
    fn new(stream: &Arc<CudaStream>) -> Outcome<Self> {
        let zeros = || stream.alloc_zeros::<f32>(Self::ITEMS);
        let (mut y, x) = (zeros()?, zeros()?);
        let to = TensorMapMut::tiled(&mut y, [SIDE; 2], TILE)?;
        let from = TensorMap::tiled(&x, [SIDE; 2], TILE)?;
        let plan = transpose_tiles(LaunchOptions::on(stream).dry_run(), to, from, 0.0)?;
        let ptx = include_str!("../../examples/kernels/tiles.ptx");
        Peer::load(stream.context(), ptx, "transpose_tiles", &plan).map(Self)
    }
}

impl Operation for Transpose {
    const ITEMS: usize = SIDE * SIDE;

    fn with_occ(
        &self,
        pool: &Pool,
        _: usize,
        y: &mut impl BufferMut<f32>,
        x: &impl Buffer<f32>,
    ) -> Result<()> {
        let to = TensorMapMut::tiled(y, [SIDE; 2], TILE)?;
        let from = TensorMap::tiled(x, [SIDE; 2], TILE)?;
        transpose_tiles(pool.stream(), to, from, 1.0).map(drop)
    }

    fn with_cudarc(
        &self,
        stream: &Arc<CudaStream>,
        _: usize,
        y: &mut CudaSlice<f32>,
        x: &CudaSlice<f32>,
    ) -> Outcome {
        let (to, from) = (RawMap::new(stream, y)?, RawMap::new(stream, x)?);
        let mut launch = stream.launch_builder(&self.0.function);
        // SAFETY: the maps have the kernel's box and lie within their buffers, which only this stream uses.
        unsafe { launch.arg(&to).arg(&from).arg(&1f32).launch(self.0.config) }?;
        Ok(())
    }
}

pub fn compare(stream: &Arc<CudaStream>) -> Outcome {
    if !is_hopper_or_later(stream.context())? {
        return Ok(());
    }
    let ways = [GRAPH, FIXED, POOL, CUDARC, FROZEN];
    sides::compare("tensor-map kernels", stream, &ways, |_, _| {
        Transpose::new(stream)
    })
}
