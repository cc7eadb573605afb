//! The tuner's trials, each of which is judged as a call is.

use cudarc::driver::CudaStream;
use occ_image::{body::Answer, bounds::Undecided};

use super::{case::Case, inbox::Addressee};
use crate::{
    base::Result,
    launch::call::{Arg, Call, Guard},
    loading::GuardedCopy,
    planner::{Plan, Work},
    prepare::{Local, Prepared},
};

/// A call that owns its plan, and the last parameter of its guarded copy.
pub(crate) struct Trial<'a> {
    /// Its position among the shapes that were proposed.
    pub index: usize,
    kernel: &'a Prepared,
    plan: Plan,
    args: &'a [Arg<'a>],
    guard: Option<(&'a GuardedCopy, Vec<u64>)>,
}

impl Trial<'_> {
    pub fn call(&self) -> Call<'_> {
        Call {
            guard: (self.guard.as_ref()).map(|(copy, bounds)| Guard { copy, bounds }),
            ..Call::new(self.kernel, &self.plan, self.args)
        }
    }
}

/// Whether a trial could change what the tuner does not put back. Under `bounded`, nobody vouches that it does not.
pub(crate) fn may_write_variables(kernel: &Prepared) -> bool {
    (kernel.function.facts.as_ref())
        .is_none_or(|facts| facts.variables.iter().any(|it| it.written != Answer::No))
}

/// The `shapes` that may be timed, of which the first is the untuned one. Unless `is_bounded`, that is all of them.
///
/// Otherwise the first is steered or refused as a call would be, and the others must leave no more to test. No trial reports.
///
/// # Safety
/// `kernel` is loaded in the stream's context, and each shape has the arguments of its binding.
pub(crate) unsafe fn trials<'a>(
    (kernel, work, is_bounded): (&'a Local, &Work, bool),
    shapes: impl Iterator<Item = (&'a Plan, &'a [Arg<'a>])>,
    stream: &'a CudaStream,
) -> Result<Vec<Trial<'a>>> {
    let (mut trials, mut allowed) = (Vec::new(), Undecided::ALL);
    for (index, (plan, args)) in shapes.enumerate() {
        let mut trial = Trial {
            index,
            kernel,
            plan: *plan,
            args,
            guard: None,
        };
        if is_bounded {
            // SAFETY: the caller vouches for it.
            let mut case = unsafe { Case::open(kernel, args, stream) }?;
            let ruling = match case.rule(plan, (index == 0).then_some(work)) {
                ruling if index == 0 => ruling.inspect(|it| allowed = it.undecided)?,
                Ok(ruling) if ruling.undecided.is_within(allowed) => ruling,
                _ => continue,
            };
            trial.plan = ruling.steered.unwrap_or(*plan);
            if let Some(copy) = case.copy(trial.call(), ruling)? {
                trial.guard = Some((copy, case.bounds(copy, Addressee::Nobody)?.to_vec()));
            }
        }
        trials.push(trial);
    }
    Ok(trials)
}
