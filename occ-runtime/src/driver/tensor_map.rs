//! Encoding a tensor map.

use std::ptr;

use cudarc::driver::sys::{self, CUdeviceptr, CUtensorMap};
pub(crate) use sys::{
    CUtensorMapDataType as MapElement, CUtensorMapFloatOOBfill as MapFill,
    CUtensorMapSwizzle as MapSwizzle,
};

use crate::base::{Fault, check};

pub(crate) const MAX_RANK: usize = 5;

/// The arguments of `cuTensorMapEncodeTiled` but for the address. As there, the contiguous dimension comes first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub element: MapElement,
    pub rank: usize,
    pub dims: [u64; MAX_RANK],
    /// In bytes. The first is that of an element, which the driver is not given.
    pub strides: [u64; MAX_RANK],
    pub tile: [u32; MAX_RANK],
    pub steps: [u32; MAX_RANK],
    pub swizzle: MapSwizzle,
    pub fill: MapFill,
}

impl Tiling {
    pub const BYTES: usize = size_of::<CUtensorMap>();
    /// It differs between CUDA 12 and 13.
    pub const ALIGN: usize = align_of::<CUtensorMap>();

    pub fn encode(&self, address: CUdeviceptr) -> Result<[u8; Self::BYTES], Fault> {
        #[repr(C, align(128))]
        struct Room([u8; Tiling::BYTES]);
        let mut map = Room([0; _]);
        // SAFETY: the output is large and aligned enough, each list has `rank` items, and the driver only notes the address.
        check("cuTensorMapEncodeTiled", unsafe {
            sys::cuTensorMapEncodeTiled(
                (&raw mut map).cast(),
                self.element,
                self.rank as u32,
                ptr::without_provenance_mut(address as usize),
                self.dims.as_ptr(),
                self.strides[1..].as_ptr(),
                self.tile.as_ptr(),
                self.steps.as_ptr(),
                sys::CUtensorMapInterleave::CU_TENSOR_MAP_INTERLEAVE_NONE,
                self.swizzle,
                sys::CUtensorMapL2promotion::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                self.fill,
            )
        })?;
        Ok(map.0)
    }
}
