// Written by `occ bind`, to be edited: each TODO marks a guess, or what the image does not tell.
// `image` is relative to the crate root.
// TODO: `u32`, `usize` and the like may stand for any integer of their size. The bits are the same.

use occ_runtime::{KernelArg, KernelType, kernel};

/// A value of unknown type.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C, align(8))]
pub struct Bytes16Align8(pub [u8; 16]);

#[kernel(image = "ptx/launches-sm75.ptx", bounded, strict)]
extern "CUDA" {
    /// Launches one of 3 kernels.
    /// - `T`: `f16`, `f32`, `f64`
    #[kernel(name = "scale_{T}", over = arg3, grid_stride)]
    pub fn scale<T: KernelType>(arg0: &mut [T], arg1: &[T], arg2: T, arg3: u32);

    /// Launches one of 2 kernels.
    /// - `T`: `f32`, `f64`
    #[kernel(name = "unlike_{T}", over = arg3)]
    pub fn unlike<T: KernelType>(arg0: &mut [T], arg1: &[T], arg2: T, arg3: u32);

    /// Launches one of 2 kernels. Not every combination exists.
    /// - `T`: `f16`, `f32`
    /// - `U`: `f32`, `f64`
    // TODO: its threads share the items of a block, in a way that does not show their number; pass
    //   or state the `block` that it was written for
    #[kernel(name = "widen_{T}_{U}", grid = 1, block = block)]
    pub fn widen<T: KernelType, U: KernelType>(arg0: &[T], arg1: &mut [U], #[host] block: u32);

    /// Launches `brighten`.
    #[kernel(over = (arg1, arg2))]
    pub fn brighten(arg0: &mut [f32], arg1: u32, arg2: u32);

    /// Launches `reverse`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    // TODO: its dynamic shared memory grows with the block; pass or state the `block` that it was
    //   written for
    #[kernel(block = block, smem = smem_bytes)]
    pub fn reverse(arg0: &mut [f32], #[host] block: u32, #[host] smem_bytes: usize);

    /// Launches `by_128`.
    #[kernel(over = arg1, block = 128)]
    pub fn by_128(arg0: &mut [f32], arg1: u32);

    /// Launches `warp_a_row`.
    // TODO: state `over`, or else the caller passes an `extent` of rows
    // TODO: its threads share the items of a block, in a way that does not show their number; pass
    //   or state the `block` that it was written for
    #[kernel(items_per_block = block.1, block = block)]
    pub fn warp_a_row(arg0: &mut [f32], #[host] block: (u32, u32));

    /// Launches `copy_bytes`.
    // TODO: its threads share the items of a block, in a way that does not show their number; pass
    //   or state the `block` that it was written for
    #[kernel(grid = 1, block = block)]
    pub fn copy_bytes(
        // TODO: the element type
        arg0: &mut [u8],
        // TODO: the element type
        arg1: &[u8],
        // TODO: a number of 8 bytes, or a buffer: `&[T]` or `&mut [T]`
        arg2: u64,
        #[host] block: u32,
    );

    /// Launches `halve(float*, float*)`.
    // TODO: its threads share the items of a block, in a way that does not show their number; pass
    //   or state the `block` that it was written for
    #[kernel(grid = 1, block = block)]
    pub fn halve(arg0: &mut [f32], arg1: &[f32], #[host] block: u32);
}

#[kernel(image = "ptx/launches-sm75.ptx", strict)]
unsafe extern "CUDA" {
    /// Launches `clear_span`.
    // Not `bounded`: `arg0` holds an address; declare that as a buffer.
    // TODO: its threads share the items of a block, in a way that does not show their number; pass
    //   or state the `block` that it was written for
    #[kernel(grid = 1, block = block)]
    pub fn clear_span(
        // TODO: the fields of this struct; a pointer is at byte 8
        arg0: Bytes16Align8,
        #[host] block: u32,
    );
}
