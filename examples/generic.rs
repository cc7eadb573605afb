//! One generic binding for four element types, with an optional buffer.

mod common;

use std::{fmt::Debug, process::ExitCode, sync::Arc};

use half::{bf16, f16};
use occ_runtime::{KernelType, cudarc::driver::CudaStream, kernel};

#[kernel(image = "kernels/basics.ptx", strict)]
unsafe extern "CUDA" {
    #[kernel(name = "affine_{T}", over = x.len(), grid_stride, requires = bias.is_none_or(|bias| bias.len() == x.len()))]
    safe fn affine<T: KernelType>(
        x: &mut [T],
        factor: T,
        bias: Option<&[T]>,
        #[value(x.len())] n: i32,
    );
}

/// Uses whole numbers below 256, which every one of the types holds exactly.
fn try_type<T: KernelType + From<u8> + PartialEq + Debug>(
    stream: &Arc<CudaStream>,
) -> common::Outcome {
    let small: Vec<u8> = common::random_words(100_000, 1)
        .into_iter()
        .map(|word| word as u8 % 32)
        .collect();
    let times = |factor: u8| {
        small
            .iter()
            .map(|&value| T::from(value * factor))
            .collect::<Vec<_>>()
    };
    let (mut x, bias) = (stream.clone_htod(&times(1))?, stream.clone_htod(&times(1))?);

    affine(stream, &mut x, T::from(2), None)?;
    let plan = affine(stream, &mut x, T::from(3), Some(&bias))?;
    println!("affine_{}: {plan}", T::SUFFIX);

    common::check_equal(&stream.clone_dtoh(&x)?, &times(7))
}

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.default_stream();
        try_type::<f16>(&stream)?;
        try_type::<bf16>(&stream)?;
        try_type::<f32>(&stream)?;
        try_type::<f64>(&stream)
    })
}
