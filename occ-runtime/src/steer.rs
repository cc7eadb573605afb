//! Planning for a binding whose `requires` sees the plan, and so has a say in it.

use crate::{
    binding::quietly,
    dispatch::{Next, Planned, evaluate},
    driver,
    error::{Error, Result},
    options::{LaunchOptions, Target},
    plan::Plan,
    planner::{Planner, Work},
    request::Request,
};

/// The `usual` plan, or if a `requires` turns that down the best that it accepts; and the values of `keys` for it.
#[inline]
pub(crate) fn accepted<V>(
    planner: &Planner,
    work: &Work,
    usual: Plan,
    keys: &mut impl FnMut(&Plan) -> Result<V>,
) -> Result<(Plan, V)> {
    match quietly(|| keys(&usual)) {
        Err(Error::Requires { .. }) => {
            let plan = planner
                .steer(work, &usual, &mut |plan| quietly(|| keys(plan)).is_ok())
                .unwrap_or(usual);
            Ok((plan, evaluate(&plan, keys)?))
        }
        values => Ok((usual, values?)),
    }
}

impl Request<'_> {
    /// [`Self::plan`], then [`Planned::with`]; but where a `requires` is false, other shapes are tried.
    #[inline]
    pub fn plan_where<'a, V>(
        &mut self,
        options: LaunchOptions<'a>,
        mut keys: impl FnMut(&Plan) -> Result<V>,
    ) -> Result<Planned<'a, V>> {
        let planned = self.plan(options)?;
        let (plan, values) = match (&planned.next, options.target, options.block) {
            (Next::Launch(_, kernel, ..) | Next::DryRun(_, kernel, ..), _, None) => {
                accepted(&kernel.planner, &self.work, planned.plan, &mut keys)?
            }
            (_, Target::Preview(preview), None) => {
                accepted(&preview.planner(self)?, &self.work, planned.plan, &mut keys)?
            }
            _ => return planned.with(keys),
        };
        if let Next::Launch(stream, ..) = planned.next {
            // The keys may have made another context current.
            driver::enter(stream.context())?;
        }
        Ok(Planned {
            plan,
            values,
            next: planned.next,
        })
    }
}
