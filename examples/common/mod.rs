//! What the examples share.

#![allow(dead_code, reason = "each example uses a part")]

use std::{env, process::ExitCode, sync::Arc};

use occ_runtime::cudarc::driver::CudaContext;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Runs `example` on the first GPU, or says why it cannot.
pub fn run(example: impl FnOnce(&Arc<CudaContext>) -> Outcome) -> ExitCode {
    match occ_runtime::context(0).map(|ctx| example(&ctx)) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
        Err(reason) => {
            println!("Nothing was launched, because {reason}.");
            ExitCode::from(u8::from(
                env::var_os("OCC_REQUIRE_GPU").is_some_and(|value| value == "1"),
            ))
        }
    }
}

/// Whether the GPU has clusters and dependent launches. Says so if not.
pub fn is_hopper_or_later(ctx: &CudaContext) -> Outcome<bool> {
    let (major, minor) = ctx.compute_capability()?;
    if major < 9 {
        println!(
            "Nothing was launched, because this needs sm_90 and {} is sm_{major}{minor}.",
            ctx.name()?
        );
    }
    Ok(major >= 9)
}

/// Seeded values from 0 to 1.
pub fn random_floats(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.f32()).collect()
}

pub fn random_words(len: usize, seed: u64) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.u32(..)).collect()
}

/// How often each remainder modulo `bins` occurs.
pub fn count_bins(data: &[u32], bins: usize) -> Vec<u32> {
    let mut counts = vec![0; bins];
    data.iter()
        .for_each(|&value| counts[value as usize % bins] += 1);
    counts
}

/// Whether two results agree as far as float rounding allows. NaN agrees with nothing.
pub fn is_close(gpu: f32, cpu: f32, tolerance: f32) -> bool {
    (gpu - cpu).abs() <= tolerance * cpu.abs().max(1e-3)
}

pub fn check_close(gpu: &[f32], cpu: &[f32]) -> Outcome {
    check_by(gpu, cpu, |&gpu, &cpu| is_close(gpu, cpu, 1e-4))
}

pub fn check_equal<T: PartialEq + std::fmt::Debug>(gpu: &[T], cpu: &[T]) -> Outcome {
    check_by(gpu, cpu, T::eq)
}

fn check_by<T: std::fmt::Debug>(gpu: &[T], cpu: &[T], agree: impl Fn(&T, &T) -> bool) -> Outcome {
    assert_eq!(gpu.len(), cpu.len());
    if let Some(at) = (0..gpu.len()).find(|&at| !agree(&gpu[at], &cpu[at])) {
        return Err(format!(
            "item {at} is {:?} on the GPU and {:?} on the CPU",
            gpu[at], cpu[at]
        )
        .into());
    }
    println!("  {} value(s) match the CPU's", gpu.len());
    Ok(())
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
