//! Kernels that the driver treats in surprising ways.

use std::{env, process::Command, sync::Arc};

use occ_runtime::{Module, cudarc::driver::CudaStream, kernel};

use crate::{
    Outcome,
    bindings::{PROBES, visit_loop},
};

crate::tests! {
    7: a_fault_is_blamed_on_an_earlier_kernel;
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
    const ALONE: &str = "OCC_TEST_ALONE";
    #[kernel(image = TRAP, over = 1)]
    unsafe fn fail();
    const TRAP: &str =
        ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry fail() { trap; }";

    if env::var_os(ALONE).is_none() {
        let mut command = Command::new(env::current_exe()?);
        let output = command
            .arg("a_fault_is_blamed_on_an_earlier_kernel")
            .env(ALONE, "1")
            .env_remove("OCC_DEBUG")
            .output()?;
        let said = String::from_utf8(output.stdout)?;
        assert!(said.contains(" 1 passed"), "{said}");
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
