//! That occ reads a fatbin's PTX where the driver runs it, and compiles it as the driver would.

use std::sync::Arc;

use occ_image::fatbin::Source;
use occ_runtime::{Error, LaunchOptions, Module, cudarc::driver::CudaStream, kernel};

use crate::Outcome;

crate::tests! {
    9: the_source_is_that_of_the_code_that_runs, parts_are_compiled_with_the_options_of_the_whole;
}

macro_rules! packed {
    ($($name:literal),*) => {
        [$(($name, &include_bytes!(concat!("../data/fatbin/packed-", $name, ".fatbin"))[..])),*]
    };
}

#[kernel(image = image, block = 32, over = 1)]
unsafe extern "CUDA" {
    fn which(#[host] image: &'static [u8], arch: &mut [i32]);
    #[kernel(over = n)]
    fn once(#[host] image: &'static [u8], x: &mut [f32], n: i32);
}

fn the_source_is_that_of_the_code_that_runs(stream: Arc<CudaStream>) -> Outcome {
    let (major, minor) = stream.context().compute_capability()?;
    let mut wrong = Vec::new();
    for (name, image) in packed![
        "default",
        "none",
        "speed",
        "size",
        "cuda12",
        "specific",
        "specific-code",
        "specific-ptx",
        "several",
        "from-older",
        "older-ptx",
        "by-hand",
        "large"
    ] {
        let (mut arch, mut x) = (stream.alloc_zeros(1)?, stream.alloc_zeros(7)?);
        // SAFETY: it writes one number.
        unsafe { which(&stream, image, &mut arch) }.map_err(|error| format!("{name}: {error}"))?;
        let ran = stream.clone_dtoh(&arch)?[0] as u32 / 10;
        let source = Source::of(image, Some((major as u32, minor as u32))).map(|it| it.arch);
        // A checked copy is made of the PTX, so it finds the eighth thread only if there is a source.
        let n = 7 + i32::from(source.is_ok());
        // SAFETY: it stays inside `x`, or is checked. Were it not, the allocation is padded.
        let checked = unsafe { once(LaunchOptions::on(&stream).checked(), image, &mut x, n) };
        let is_right = match source {
            Ok(arch) => arch == ran && matches!(checked, Err(Error::Stray { .. })),
            Err(_) => checked.is_ok(),
        };
        if !is_right {
            wrong.push(format!(
                "{name}: ran {ran}, read {source:?}, got {checked:?}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    Ok(())
}

fn parts_are_compiled_with_the_options_of_the_whole(stream: Arc<CudaStream>) -> Outcome {
    const LARGE: &[u8] = include_bytes!("../data/fatbin/packed-large.fatbin");
    #[kernel(image = LARGE, over = 1, block = 1, loader = load_reverse)]
    unsafe fn reverse(x: &mut [f32]);

    let ctx = stream.context();
    let registers = |image: &[u8]| -> occ_runtime::Result<u32> {
        Ok(Module::load(ctx, image)?
            .kernel("reverse")?
            .resources()
            .registers)
    };
    let (part, whole) = (load_reverse(ctx)?.resources().registers, registers(LARGE)?);
    let bare = registers(&Source::of(LARGE, None)?.ptx)?;
    assert!(
        part == whole && whole < bare,
        "part {part}, whole {whole}, bare {bare}"
    );

    let numbers = Vec::from_iter((0..40).map(|number| number as f32));
    let mut x = stream.clone_htod(&numbers)?;
    // SAFETY: it touches 40 numbers.
    unsafe { reverse(&stream, &mut x) }?;
    assert!(stream.clone_dtoh(&x)?.into_iter().rev().eq(numbers));
    Ok(())
}
