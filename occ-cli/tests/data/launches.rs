// Written by `occ bind`, to be edited: each TODO marks what the image does not tell.
// `image` is relative to the crate root, and an extent counts threads.
// An integer is unsigned unless a C++ symbol gives its sign; either sign passes the same bits.

use occ_runtime::{KernelArg, KernelType, kernel};

/// A value of unknown type.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C, align(8))]
pub struct Bytes16Align8(pub [u8; 16]);

#[kernel(image = "ptx/launches-sm75.ptx", bounded, strict)]
extern "CUDA" {
    /// Launches `scale_f16`, `scale_f32` or `scale_f64`.
    #[kernel(name = "scale_{T}", grid_stride)]
    pub fn scale<T: KernelType>(arg0: &mut [T], arg1: &[T], arg2: T, arg3: u32);

    /// Launches `unlike_f32`.
    #[kernel(grid_stride)]
    pub fn unlike_f32(arg0: &mut [f32], arg1: &[f32], arg2: f32, arg3: u32);

    /// Launches `unlike_f64`.
    pub fn unlike_f64(arg0: &mut [f64], arg1: &[f64], arg2: f64, arg3: u32);

    /// Launches `widen_f16_f32` or `widen_f32_f64`.
    #[kernel(name = "widen_{T}_{U}")]
    pub fn widen<T: KernelType, U: KernelType>(arg0: &[T], arg1: &mut [U]);

    /// Launches `brighten`.
    #[kernel(over = (width, height))]
    pub fn brighten(
        arg0: &mut [f32],
        arg1: u32,
        arg2: u32,
        #[host] width: usize,
        #[host] height: usize,
    );

    /// Launches `reverse`.
    #[kernel(smem = smem_bytes)]
    pub fn reverse(arg0: &mut [f32], #[host] smem_bytes: usize);

    /// Launches `by_128`.
    #[kernel(block = 128)]
    pub fn by_128(arg0: &mut [f32], arg1: u32);

    /// Launches `warp_a_row`.
    // TODO: it reads `threadIdx.y` but not `blockIdx.y`; state the `block` that it was written for
    #[kernel(block = block)]
    pub fn warp_a_row(arg0: &mut [f32], #[host] block: (u32, u32, u32));

    /// Launches `copy_bytes`.
    pub fn copy_bytes(
        // TODO: the element type
        arg0: &mut [u8],
        // TODO: the element type
        arg1: &[u8],
        // TODO: a number of 8 bytes, or a buffer: `&[T]` or `&mut [T]`
        arg2: u64,
    );

    /// Launches `halve(float*, float*)`.
    #[kernel(name = "_Z5halvePfS_")]
    pub fn halve(arg0: &mut [f32], arg1: &[f32]);
}

#[kernel(image = "ptx/launches-sm75.ptx", strict)]
unsafe extern "CUDA" {
    /// Launches `clear_span`.
    // Not `bounded`: `arg0` holds an address; declare that as a buffer.
    pub fn clear_span(
        // TODO: the fields of this struct; a pointer is at byte 8
        arg0: Bytes16Align8,
    );
}
