//! Every kind of parameter that `specialize` can name.

#![allow(dead_code, reason = "they only have to compile")]

use occ_runtime::{KernelType, kernel};

const PTX: &str = "";

type Count = u32;

#[kernel(image = PTX, over = 1, specialize)]
unsafe extern "CUDA" {
    fn by_default();

    #[kernel(batch_invariant)]
    fn invariant<T: KernelType>(x: &mut [T], scale: T);

    #[kernel(specialize(count, is_causal, cols, shape, threads))]
    fn each_kind(
        count: Count,
        is_causal: bool,
        #[from(usize)] cols: i32,
        #[spread] shape: [i64; 3],
        #[value(|plan| plan.block.x)] threads: u32,
    );
}
