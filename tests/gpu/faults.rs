//! Kernels that the driver treats in surprising ways.

use std::sync::Arc;

use occ_runtime::{Module, cudarc::driver::CudaStream, kernel};

use crate::{
    Outcome,
    bindings::{PROBES, visit_loop},
    process::rerun,
};

crate::tests! {
    7: a_fault_is_blamed_on_an_earlier_kernel, a_checked_trap_says_what_it_can_be, a_checked_overflow_names_the_stack;
    9: a_grid_that_counts_clusters_stays_in_its_view;
}

fn a_grid_that_counts_clusters_stays_in_its_view(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(name = "{entry}", over = 8, items_per_block = 1, block = 128)]
    unsafe fn fill(#[host] entry: &str, out: &mut [i32]);

    let (ctx, ptx) = (stream.context(), include_str!("../data/ptx/tiles-sm90.ptx"));
    for module in [
        Module::load(ctx, ptx)?,
        Module::load(ctx, include_bytes!("../data/cubin/tiles-sm90.cubin"))?,
        Module::load(
            ctx,
            include_bytes!("../data/fatbin/tiles-compressed.fatbin"),
        )?,
        Module::from_cudarc(ctx, ctx.load_module(ptx.into())?)?,
    ] {
        for entry in ["tiles", "pairs"] {
            let mut out = stream.alloc_zeros(4096)?;
            // SAFETY: each of 8 blocks writes 128 items.
            unsafe { fill(&stream, &module, entry, &mut out.slice_mut(..1024)) }?;
            let written = stream
                .clone_dtoh(&out)?
                .iter()
                .filter(|&&item| item == 7)
                .count();
            assert_eq!(written, 1024, "{entry}");
        }
    }
    Ok(())
}

/// A fault ends the process's use of the GPU, so the test runs itself again in a process of its own.
fn a_fault_is_blamed_on_an_earlier_kernel(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = TRAP, over = 1)]
    unsafe fn fail();
    const TRAP: &str =
        ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry fail() { trap; }";

    if rerun("a_fault_is_blamed_on_an_earlier_kernel", ("OCC_DEBUG", ""))?.is_some() {
        return Ok(());
    }
    let mut x = stream.alloc_zeros(1)?;
    visit_loop(&stream, &mut x)?;
    // SAFETY: it touches no memory.
    unsafe { fail(&stream) }?;
    stream.synchronize().unwrap_err();
    for error in [
        visit_loop(&stream, &mut x).unwrap_err(),
        Module::load(stream.context(), PROBES).unwrap_err(),
    ] {
        assert!(
            error.to_string().contains("an earlier kernel faulted"),
            "{error}"
        );
    }
    Ok(())
}

fn a_checked_trap_says_what_it_can_be(stream: Arc<CudaStream>) -> Outcome {
    checked_fault(&stream, "a_checked_trap_says_what_it_can_be", -1, "a trap")
}

fn a_checked_overflow_names_the_stack(stream: Arc<CudaStream>) -> Outcome {
    checked_fault(
        &stream,
        "a_checked_overflow_names_the_stack",
        100_000,
        "CU_LIMIT_STACK_SIZE",
    )
}

fn checked_fault(stream: &Arc<CudaStream>, test: &str, depth: i32, cause: &str) -> Outcome {
    #[kernel(image = "tests/gpu/kernels/habits.ptx", over = 1, block = 1)]
    unsafe fn descend(out: &mut [i32], depth: i32);

    if rerun(test, ("OCC_DEBUG", "check"))?.is_none() {
        // SAFETY: it faults, in a process of its own.
        let error = unsafe { descend(stream, &mut stream.alloc_zeros(1)?, depth) }.unwrap_err();
        let said = error.to_string();
        assert!(
            said.contains(cause) && !said.contains("OCC_DEBUG"),
            "{said}"
        );
    }
    Ok(())
}
