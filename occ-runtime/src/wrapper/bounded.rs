//! The end of a `bounded` binding's wrapper, for a call that is not like the last.

use cudarc::driver::CudaStream;

use super::{
    argument::{Argument, PlanValues},
    code::Code,
};
use crate::{
    base::{Checks, Result},
    launch::{
        Arg, Call,
        bounded::{self, Case},
    },
    memory::MemoryKind,
    planner::Plan,
    prepare::{Local, Previewed},
};

/// Judges a call, and unless it is a `dry_run` launches it. It gives the plan, which may not be the `usual` one.
///
/// # Safety
/// `kernel` is loaded in the stream's context. `args` are those of its binding, and their buffers are lent to `stream`.
/// `code` is the binding's.
pub(super) unsafe fn run<const N: usize>(
    (kernel, usual, args): (&Local, &Plan, &[Arg; N]),
    (code, memory): (impl Code, MemoryKind),
    stream: &CudaStream,
    dry_run: bool,
    checks: Checks,
) -> Result<Plan> {
    // SAFETY: the caller vouches for it.
    let mut case = unsafe { Case::open(kernel, args, stream) }?;
    if !dry_run {
        case.collect()?;
    }
    let ruling = case.rule(usual, kernel.work().as_deref())?;
    let plan = ruling.steered.as_ref().unwrap_or(usual);
    let call = Call::new(kernel, plan, args);
    if dry_run {
        case.copy(call, ruling)?;
    } else {
        // SAFETY: the caller vouches for the kernel and the arguments, and the ruling is for this plan.
        unsafe {
            let copy = code.copy(kernel, plan, args, memory, stream);
            case.launch(Call { copy, ..call }, ruling, checks)
        }?;
    }
    Ok(*plan)
}

/// The plan or the refusal of a preview. A struct or an array of buffers has its bytes only once those are lent, so such
/// a call keeps the usual plan.
#[cold]
pub(super) fn preview<const N: usize>(
    previewed: &Previewed,
    arguments: [&dyn Argument; N],
    values: &impl PlanValues,
) -> Result<Plan> {
    let plan = &previewed.plan;
    let args: Option<Vec<_>> = arguments.iter().map(|it| it.preview()).collect();
    let Some(mut args) = args.filter(|_| !plan.is_empty()) else {
        return Ok(*plan);
    };
    values.fill(&mut args);
    let kernel = (previewed.binding, &previewed.planner, &previewed.work);
    bounded::preview(kernel, previewed.reading.as_ref(), &args, plan)
}
