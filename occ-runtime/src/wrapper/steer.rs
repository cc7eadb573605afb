//! Planning for a binding whose `requires` sees the plan, and so has a say in it.

use super::dispatch::{Next, Planned, evaluate};
use crate::{
    base::{Error, Result},
    binding::quietly,
    planner::{Plan, Planner, Work},
    prepare::{LaunchOptions, Request},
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
        let mut planned = self.plan(options)?;
        let usual = planned.next.plan();
        let values = match (&mut planned.next, options.block) {
            (Next::Stream(_, kernel, _), None) => {
                let (plan, values) = match accepted(&kernel.planner, &self.work, usual, &mut keys) {
                    Err(Error::Requires { .. }) if self.override_flat(&kernel.planner) => {
                        return self.plan_where(options, keys);
                    }
                    other => other?,
                };
                if plan != usual {
                    kernel.set_plan(&plan, &self.work, false);
                }
                values
            }
            (Next::Preview(previewed), None) => {
                let (planner, values);
                planner = &previewed.planner;
                (previewed.plan, values) = match accepted(planner, &self.work, usual, &mut keys) {
                    Err(Error::Requires { .. }) if self.override_flat(planner) => {
                        return self.plan_where(options, keys);
                    }
                    other => other?,
                };
                values
            }
            _ => return planned.with(keys),
        };
        planned.next.restore_context()?;
        Ok(Planned {
            next: planned.next,
            values,
        })
    }
}
