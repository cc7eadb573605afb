//! Three kernels, each launched like a function and checked against the CPU.
//!
//! With no GPU, it prints the plans that the same bindings would get on an H100.

#![forbid(unsafe_code)]

use std::{error::Error, sync::Arc};

use occ_runtime::{
    cudarc::driver::CudaStream,
    kernel,
    model::{Preview, Profile},
};

#[kernel(image = "kernels/quickstart.ptx", grid_stride, bounded, strict)]
extern "CUDA" {
    /// `y += a * x`.
    #[kernel(over = x.len())]
    fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[value(x.len())] n: i32);

    /// Adds to `bins` the counts of `data`, modulo 512.
    #[kernel(smem = 2048, over = data.len())]
    fn histogram(bins: &mut [u32], data: &[u32], #[value(data.len())] n: i32);

    /// Adds the sum of `x` to `total`.
    #[kernel(smem_fn = one_float_each, pow2_block, over = x.len())]
    fn sum(total: &mut [f32], x: &[f32], #[value(x.len())] n: i32);
}

fn one_float_each(threads: u32) -> usize {
    threads as usize * size_of::<f32>()
}

const N: usize = 1_000_000;

fn main() -> Result<(), Box<dyn Error>> {
    match occ_runtime::context(0) {
        Ok(ctx) => {
            println!("On {}:", ctx.name()?);
            launch(&ctx.default_stream())
        }
        Err(reason) => {
            println!("Nothing was launched, because {reason}.");
            preview()
        }
    }
}

fn launch(stream: &Arc<CudaStream>) -> Result<(), Box<dyn Error>> {
    // Small whole numbers, so that float sums are exact in any order.
    let numbers: Vec<u32> = (0..N as u32)
        .map(|i| i.wrapping_mul(2_654_435_761) >> 7)
        .collect();
    let floats: Vec<f32> = numbers.iter().map(|&number| (number % 8) as f32).collect();
    let (data, x) = (stream.clone_htod(&numbers)?, stream.clone_htod(&floats)?);

    let mut y = stream.clone_htod(&vec![1.0f32; N])?;
    let plan = saxpy(stream, 2.0, &x, &mut y)?;
    println!("  saxpy      {plan}");
    assert!(
        stream
            .clone_dtoh(&y)?
            .into_iter()
            .eq(floats.iter().map(|x| 2.0 * x + 1.0))
    );

    let mut bins = stream.alloc_zeros::<u32>(512)?;
    let plan = histogram(stream, &mut bins, &data)?;
    println!("  histogram  {plan}");
    let mut counts = [0; 512];
    numbers
        .iter()
        .for_each(|&number| counts[number as usize % 512] += 1);
    assert_eq!(stream.clone_dtoh(&bins)?, counts);

    let mut total = stream.alloc_zeros::<f32>(1)?;
    let plan = sum(stream, &mut total, &x)?;
    println!("  sum        {plan}");
    assert_eq!(stream.clone_dtoh(&total)?, [floats.iter().sum::<f32>()]);

    println!("All three results equal the CPU's.");
    Ok(())
}

/// A `Preview` stands in for the stream: the same bindings plan, and a model answers for the driver.
fn preview() -> Result<(), Box<dyn Error>> {
    let cubin = include_bytes!("kernels/quickstart.sm_90.cubin");
    let h100 = Preview::new(&Profile::named("H100")?, cubin)?;
    let (x, data) = (Preview::buffer(N), Preview::buffer(N));

    println!("These are the plans that the kernels would get on an H100:");
    println!(
        "  saxpy      {}",
        saxpy(&h100, 2.0, &x, &mut Preview::buffer(N))?
    );
    println!(
        "  histogram  {}",
        histogram(&h100, &mut Preview::buffer(512), &data)?
    );
    println!("  sum        {}", sum(&h100, &mut Preview::buffer(1), &x)?);
    Ok(())
}
