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
    // With the first, the compiler spends what registers are spare on more loads in flight. It is only a hint.
    let limits = [
        Registers::ForBlocks(fit.resident()),
        Registers::AtMost(original.registers),
    ];
    for registers in limits {
        let assumptions = fit.assumptions(kernel.binding, registers);
        // SAFETY: the caller vouches for the function, whose context is now current.
        let draft = unsafe { Draft::specialized(function, &assumptions) }?;
        let resources = draft.resources()?;
        if resources.max_threads >= threads
            && resources.static_smem <= original.static_smem
            && draft.active_blocks(threads)? >= fit.resident()
        {
            let (id, raw) =
                draft.keep(kernel.binding.has_smem, kernel.planner.cluster.is_some())?;
            return Ok(SpecializedCopy {
                id,
                raw,
                assumptions,
            });
        }
    }
    Err("its copy would keep fewer blocks resident".to_owned())
}
