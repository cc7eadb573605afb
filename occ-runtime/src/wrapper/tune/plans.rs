//! The plan that a call gets from what is known, and the plans that may be measured against it.

use cudarc::driver::CudaStream;

use super::results::Choice;
use crate::{
    base::{Error, Result},
    binding::quietly,
    driver,
    launch::debug,
    planner::{Candidate, Plan, Work},
    prepare::{self, LaunchOptions, Local, Prepared, Request},
    wrapper::{
        dispatch::{Next, Planned},
        steer::accepted,
    },
};

/// The stream of a call that may get a tuned shape.
#[inline]
pub(super) fn tunable_stream<'a>(
    work: &Work,
    options: &LaunchOptions<'a>,
) -> Option<&'a CudaStream> {
    let is_tunable = !work.is_empty() && !work.batch_invariant && !debug::words().vary;
    options.plain_stream().filter(|_| is_tunable)
}

/// A plan, and the values that depend on it.
pub(super) struct Shaped<V> {
    /// `None` for the untuned plan.
    pub shape: Option<Candidate>,
    pub plan: Plan,
    pub values: V,
}

/// A call's kernel, with its tuned plan if one is known and suits the call, and else the untuned one.
pub(super) struct Found<V> {
    pub kernel: Local,
    pub work: Work,
    pub known: Option<Choice>,
    pub shaped: Shaped<V>,
    /// Whether the next call of the same work and size class may take the plan unseen.
    is_repeatable: bool,
}

impl<V> Found<V> {
    /// `keys` evaluates the keys that see the plan.
    pub fn new(
        request: &mut Request,
        stream: &CudaStream,
        keys: &mut impl FnMut(&Plan) -> Result<V>,
        look_up: &impl Fn(&Prepared, &Work) -> Option<Choice>,
    ) -> Result<Self> {
        let (kernel, work) = (prepare::find(request, stream)?, request.work);
        let known = look_up(&kernel, &work);
        let tuned = known.and_then(|choice| choice.plan(&kernel, &work));
        let shaped = match tuned.map(|plan| (plan, quietly(|| keys(&plan)))) {
            Some((plan, Ok(values))) => Shaped {
                shape: known.and_then(|choice| choice.winner.shape),
                plan,
                values,
            },
            // A key that sees the plan may turn the tuned one down.
            None | Some((_, Err(Error::Requires { .. } | Error::Value { .. }))) => {
                let usual = kernel.planner.plan(&work)?;
                let (plan, values) = match accepted(&kernel.planner, &work, usual, keys) {
                    Err(Error::Requires { .. }) if request.override_flat(&kernel.planner) => {
                        return Self::new(request, stream, keys, look_up);
                    }
                    other => other?,
                };
                // A measurement that kept the untuned plan kept this one.
                let kept = known.filter(|choice| choice.winner.shape.is_none());
                let origin = kept.map_or(plan.origin, |choice| choice.origin);
                let keeps_original = known.is_some_and(|it| it.winner.keeps_original);
                Shaped {
                    shape: None,
                    plan: Plan {
                        origin,
                        keeps_original,
                        ..plan
                    },
                    values,
                }
            }
            Some((_, Err(error))) => return Err(error),
        };
        Ok(Self {
            is_repeatable: tuned.is_some() && !request.binding.sees_plan,
            kernel,
            work,
            known,
            shaped,
        })
    }

    /// The other plans that are worth timing and that the keys accept.
    pub fn rivals(&self, keys: &mut impl FnMut(&Plan) -> Result<V>) -> Vec<Shaped<V>> {
        let candidates = self
            .kernel
            .planner
            .candidates(&self.work, &self.shaped.plan);
        let accept = |(shape, plan)| {
            Some(Shaped {
                shape: Some(shape),
                values: keys(&plan).ok()?,
                plan,
            })
        };
        candidates.into_iter().filter_map(accept).collect()
    }

    /// Makes it the call's plan. `tuned_for` stands for all but the work that decided it.
    pub fn adopt<'a>(
        mut self,
        stream: &'a CudaStream,
        options: &LaunchOptions,
        tuned_for: u64,
    ) -> Result<Planned<'a, V>> {
        // The keys may have made another context current.
        if self.kernel.binding.sees_plan {
            driver::enter(stream.context())?;
        }
        self.kernel
            .set_plan(&self.shaped.plan, &self.work, self.is_repeatable);
        self.kernel.tuned_for().set(tuned_for);
        Ok(Planned {
            next: Next::on(stream, self.kernel, &self.work, options),
            values: self.shaped.values,
        })
    }
}
