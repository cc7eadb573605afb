//! Encoding a tensor map.

use std::{cell::RefCell, hash::BuildHasher, ptr};

use cudarc::driver::{
    CudaContext,
    sys::{self, CUdeviceptr, CUtensorMap},
};
use rustc_hash::FxBuildHasher;
pub(crate) use sys::{
    CUtensorMapDataType as MapElement, CUtensorMapFloatOOBfill as MapFill,
    CUtensorMapSwizzle as MapSwizzle,
};

use super::context::ContextId;
use crate::base::{Fault, check};

pub(crate) const MAX_RANK: usize = 5;

/// The arguments of `cuTensorMapEncodeTiled` but for the address. As there, the contiguous dimension comes first.
#[derive(Clone, Copy, Debug, PartialEq)]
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

/// An encoded map.
pub(crate) type Map = [u8; Tiling::BYTES];

/// A thread remembers at most this many maps, which take 76 KB.
const REMEMBERED: usize = 256;

/// A map, and all that the driver made it from. It says nothing of the memory, so it outlasts any buffer.
#[derive(Clone, Copy)]
struct Encoded {
    context: ContextId,
    address: CUdeviceptr,
    tiling: Tiling,
    map: Map,
}

thread_local! {
    /// Empty until the thread's first map. Each map has one place, which it takes from any other.
    static ENCODED: RefCell<Vec<Option<Encoded>>> = const { RefCell::new(Vec::new()) };
}

impl Tiling {
    pub const BYTES: usize = size_of::<CUtensorMap>();
    /// It differs between CUDA 12 and 13.
    pub const ALIGN: usize = align_of::<CUtensorMap>();

    /// The map of the tensor at `address`, if this thread has lately encoded it in `ctx`. It makes no driver call.
    #[inline]
    pub fn recall(&self, address: CUdeviceptr, ctx: &CudaContext) -> Option<Map> {
        let (context, place) = (ContextId::guess(ctx)?, self.place(address));
        let map = ENCODED.try_with(|all| {
            let all = all.borrow();
            let known = all.get(place)?.as_ref()?;
            let is_same =
                (known.context, known.address) == (context, address) && known.tiling == *self;
            is_same.then_some(known.map)
        });
        map.ok()?
    }

    /// Has the driver encode that map, and remembers it. `context` is current.
    pub fn encode(&self, address: CUdeviceptr, context: ContextId) -> Result<Map, Fault> {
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
        // A thread that is ending goes without.
        let _ = ENCODED.try_with(|all| {
            let mut all = all.borrow_mut();
            all.resize(REMEMBERED, None);
            all[self.place(address)] = Some(Encoded {
                context,
                address,
                tiling: *self,
                map: map.0,
            });
        });
        Ok(map.0)
    }

    /// It goes by what most often tells two maps apart.
    #[inline]
    fn place(&self, address: CUdeviceptr) -> usize {
        let ([cols, rows, ..], [width, height, ..]) = (self.dims, self.tile);
        FxBuildHasher.hash_one((cols, rows, width, height, address)) as usize % REMEMBERED
    }
}
