//! `OCC_DEBUG`, which a process reads once.

use std::sync::Arc;

use occ_runtime::{Module, cudarc::driver::CudaStream, kernel};

use super::rig::{STRAYS, run};
use crate::{Outcome, process::rerun};

pub fn sync_blames_the_kernel_that_faulted(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(
        image = "tests/gpu/kernels/strays.ptx",
        over = 32,
        block = 32,
        allow(axes)
    )]
    unsafe fn through_integer(out: u64, n: i32);

    if rerun("sync_blames_the_kernel_that_faulted", ("OCC_DEBUG", "sync"))?.is_none() {
        // SAFETY: nothing is mapped there, so it faults, in a process of its own.
        let error = unsafe { through_integer(&stream, 16, 1) }
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("`through_integer`: running the kernel failed"),
            "{error}"
        );
        assert!(!error.contains("earlier"), "{error}");
    }
    Ok(())
}

pub fn what_is_not_checked_is_said_once(stream: Arc<CudaStream>) -> Outcome {
    if let Some(said) = rerun("what_is_not_checked_is_said_once", ("OCC_DEBUG", "check"))? {
        let lines: Vec<_> = said
            .lines()
            .filter(|line| line.contains("checked"))
            .collect();
        assert_eq!(lines.len(), 2, "{said}");
        assert!(
            lines[0].contains("(on_heap)` is checked only in part"),
            "{said}"
        );
        assert!(
            lines[1].contains("(load)` runs unchecked, because cudarc loaded it"),
            "{said}"
        );
        return Ok(());
    }
    let ctx = stream.context();
    let (module, cudarc) = (
        Module::load(ctx, STRAYS)?,
        Module::from_cudarc(ctx, ctx.load_module(STRAYS.into())?)?,
    );
    for (module, entry) in [
        (&module, "sines"),
        (&module, "on_stack"),
        (&module, "on_heap"),
        (&cudarc, "load"),
    ] {
        for _ in 0..2 {
            run(&stream, (&stream).into(), module, entry, 200)?.result?;
        }
    }
    Ok(())
}

pub fn vary_finds_a_kernel_that_needs_one_block(stream: Arc<CudaStream>) -> Outcome {
    // Its tile is too small for a block of more than 256 threads.
    #[kernel(over = out.len(), allow(block))]
    unsafe fn tile_store(
        x: &[f32],
        ids: &[i32],
        out: &mut [f32],
        #[value(out.len())] n: i32,
        #[value(0)] at: i32,
    );

    if rerun(
        "vary_finds_a_kernel_that_needs_one_block",
        ("OCC_DEBUG", "vary,check"),
    )?
    .is_none()
    {
        let module = Module::load(stream.context(), STRAYS)?;
        let (x, ids, mut out) = (
            stream.alloc_zeros(4096)?,
            stream.alloc_zeros(1)?,
            stream.alloc_zeros(4096)?,
        );
        // SAFETY: the launches are checked.
        let passed =
            [(); 3].map(|()| unsafe { tile_store(&stream, &module, &x, &ids, &mut out) }.is_ok());
        assert!(
            passed.contains(&true) && passed.contains(&false),
            "{passed:?}"
        );
    }
    Ok(())
}
