//! Compiles a copy that keeps as many blocks resident as the original.

use cudarc::driver::CudaStream;
use occ_image::specialized::Registers;

use super::fit::Fit;
use crate::{
    driver,
    loading::{Draft, SpecializedCopy},
    prepare::Prepared,
};

/// `Err` says why there can be none.
///
/// # Safety
/// `kernel` is loaded in the stream's context, and the result is used only while that holds.
pub(super) unsafe fn compile(
    kernel: &Prepared,
    fit: &Fit,
    stream: &CudaStream,
) -> Result<SpecializedCopy, String> {
    let function = &*kernel.function;
    driver::enter(stream.context()).map_err(|error| error.to_string())?;
    let original = function.compiled.resources;
    let threads = fit.block.count() as u32;
    let x = std::env::var("OCC_X").unwrap_or_default();
    let first = match () {
        _ if x.contains('f') => Registers::Any,
        _ if x.contains('h') && !fit.knows_grid() => Registers::Any,
        _ if x.contains('p') && fit.resident() == fit.blocks_per_sm => Registers::ForBlocks(
            (fit.resident() + 1)
                .min(2048 / threads.next_multiple_of(32))
                .min(32),
        ),
        _ => Registers::ForBlocks(fit.resident()),
    };
    for registers in [first, Registers::AtMost(original.registers)] {
        let mut assumptions = fit.assumptions(kernel.binding, registers);
        if x.contains('u') {
            assumptions
                .buffers
                .iter_mut()
                .for_each(|it| it.is_aligned = false);
        }
        // SAFETY: the caller vouches for the function, whose context is now current.
        let draft = unsafe { Draft::load(function, assumptions) }?;
        let resources = draft.resources()?;
        if resources.max_threads >= threads
            && resources.static_smem <= original.static_smem
            && (x.contains('l') || draft.active_blocks(threads)? >= fit.resident())
        {
            return draft.keep(kernel.binding.has_smem, kernel.planner.cluster.is_some());
        }
    }
    Err("its copy would keep fewer blocks resident".to_owned())
}
