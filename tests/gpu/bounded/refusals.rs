//! What a call's own numbers decide.

use std::sync::Arc;

use occ_runtime::{LaunchOptions, Module, cudarc::driver::CudaStream, kernel, synchronize};

use super::rig::{N, assert_refused};
use crate::{Outcome, debugging::rig::STRAYS};

pub fn a_kernel_with_no_guard_gets_a_block_that_fits(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/bounded.ptx", bounded, over = x.len())]
    fn no_guard(x: &mut [i32]);

    // Blocks of whole warps can make 992 threads, and not 1000.
    let mut x = stream.clone_htod(&[-1; 1024])?;
    assert_refused(
        no_guard(&stream, &mut x.slice_mut(..N)),
        "of `x` (bounded.cu:10), which has 1000",
    );
    let plan = no_guard(&stream, &mut x.slice_mut(..992))?;
    synchronize(&stream)?;
    assert_eq!(
        stream.clone_dtoh(&x)?,
        [&[0; 992][..], &[-1; 32]].concat(),
        "{plan}"
    );
    Ok(())
}

pub fn a_misaligned_row_and_too_little_smem_are_refused(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(
        image = "tests/gpu/kernels/bounded.ptx",
        bounded,
        grid = 4,
        block = 128
    )]
    fn halve_rows(x: &mut [f32], cols: i32);
    #[kernel(bounded, over = out.len(), block = 256, smem = smem)]
    fn dynamic_store(
        #[host] smem: usize,
        x: &[f32],
        ids: &[i32],
        out: &mut [f32],
        #[value(out.len())] n: i32,
        #[value(200)] at: i32,
    );

    let mut x = stream.clone_htod(&[2.0; 4004])?;
    assert_refused(halve_rows(&stream, &mut x, 1001), "aligned to 16 bytes");
    halve_rows(&stream, &mut x, 1000)?;
    assert_eq!(
        stream.clone_dtoh(&x)?,
        [&[1.0; 4000][..], &[2.0; 4]].concat()
    );

    let module = Module::load(stream.context(), STRAYS)?;
    let (ids, mut out) = (stream.alloc_zeros(1)?, stream.alloc_zeros(N)?);
    assert_refused(
        dynamic_store(&stream, &module, 1020, &x, &ids, &mut out),
        "raise `smem`",
    );
    dynamic_store(&stream, &module, 1024, &x, &ids, &mut out)?;
    synchronize(&stream)?;
    assert_eq!(stream.clone_dtoh(&out)?, [1.0; N]);
    Ok(())
}

pub fn a_wrapped_index_is_refused_with_its_product(stream: Arc<CudaStream>) -> Outcome {
    const COLS: usize = 1 << 16;
    #[kernel(image = "tests/gpu/kernels/bounded.ptx", bounded, grid = x.len() / COLS, block = 256)]
    fn bump_rows(x: &mut [u8], #[value(COLS)] cols: i32);
    #[kernel(image = "tests/gpu/kernels/bounded.ptx", name = "bump_rows", grid = x.len() / COLS, block = 256)]
    unsafe fn unbounded(x: &mut [u8], #[value(COLS)] cols: i32);

    // SAFETY: only the first row is read, after it has been written.
    let mut x = unsafe { stream.alloc::<u8>(17 << 28) }?;
    stream.memset_zeros(&mut x.slice_mut(..COLS))?;
    assert_refused(bump_rows(&stream, &mut x), "because the product ");
    // SAFETY: the launch is checked.
    let checked = unsafe { unbounded(LaunchOptions::on(&stream).checked(), &mut x) };
    assert_refused(checked, "does not fit in 32 bits");
    bump_rows(&stream, &mut x.slice_mut(..COLS))?;
    assert!(
        stream
            .clone_dtoh(&x.slice(..COLS))?
            .iter()
            .all(|&it| it == 1)
    );
    Ok(())
}
