//! Planning for a binding whose `requires` sees the plan, and so has a say in it.

use super::dispatch::{Next, Planned, evaluate};
use crate::{
    base::{Error, Result},
    binding::quietly,
    planner::{Plan, Planner, Work},
    prepare::{LaunchOptions, Request, Target},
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
        let values = match (&mut planned.next, options.target, options.block) {
            (Next::Stream(_, kernel, _), _, None) => {
                let (plan, values) = accepted(&kernel.planner, &self.work, usual, &mut keys)?;
                if plan != usual {
                    kernel.set_plan(&plan, None);
                }
                values
            }
            (Next::Preview(plan), Target::Preview(preview), None) => {
                let values;
                (**plan, values) = accepted(&preview.planner(self)?, &self.work, usual, &mut keys)?;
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
