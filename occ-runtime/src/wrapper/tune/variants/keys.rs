//! A wrapper's closure that evaluates its keys for one variant, and what it is called for.

use cudarc::driver::CudaStream;

use super::lists::Variant;
use crate::{
    base::Result,
    binding::Part,
    loading::Source,
    planner::Plan,
    prepare::{self, LaunchOptions, Request},
    wrapper::{
        dispatch::{Next, Planned},
        tune::{
            plans::{Found, tunable_stream},
            results::Choice,
        },
    },
};

/// The keys that see the plan. They give the values that depend on it or on the variant.
pub(super) type PlanKeys<'k, V> = &'k mut dyn FnMut(&Plan) -> Result<V>;

/// The closure. It gives a plan only for [`Aim::Repeat`].
pub(super) type Keys<'k, 'a, V> =
    &'k mut dyn FnMut(Variant, Purpose<'_, 'a, V>) -> Result<Option<Planned<'a, V>>>;

/// What the closure is called for.
pub struct Purpose<'p, 'a, V>(pub(super) Aim<'p, 'a, V>);

pub(super) enum Aim<'p, 'a, V> {
    /// A warm call.
    Repeat(&'a CudaStream, &'p LaunchOptions<'a>, &'p Pick),
    Name(&'p mut dyn FnMut(Source, &[Part])),
    Visit(&'p mut dyn FnMut(&mut Request, PlanKeys<V>) -> Result<()>),
}

/// A variant with what is known of its shape.
#[derive(Clone, Copy)]
pub(super) struct Pick {
    pub variant: Variant,
    pub choice: Option<Choice>,
    /// A number that no other pick has.
    pub id: u64,
}

impl<'a, V> Purpose<'_, 'a, V> {
    /// Whether the variant's entry is all that is wanted.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ends_at(&mut self, source: Source, name: &[Part]) -> bool {
        let Aim::Name(visit) = &mut self.0 else {
            return false;
        };
        visit(source, name);
        true
    }

    /// Takes the variant's request, and its keys that see the plan.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plan(
        self,
        request: &mut Request,
        mut keys: impl FnMut(&Plan) -> Result<V>,
    ) -> Result<Option<Planned<'a, V>>> {
        match self.0 {
            Aim::Repeat(stream, options, pick) => match prepare::repeated(request, stream) {
                Some((kernel, true))
                    if !request.binding.sees_plan && kernel.tuned_for().get() == pick.id =>
                {
                    let values = keys(&kernel.plan())?;
                    let next = Next::on(stream, kernel, &request.work, options);
                    Ok(Some(Planned { next, values }))
                }
                Some((kernel, _)) => {
                    drop(kernel);
                    pick.plan(&mut { *request }, options, &mut { keys })
                        .map(Some)
                }
                // The context may not be the one that the pick was made for.
                None => Ok(None),
            },
            Aim::Name(_) => Ok(None),
            Aim::Visit(visit) => visit(&mut { *request }, &mut keys).map(|()| None),
        }
    }
}

impl Pick {
    /// The call's plan with this variant, whose `request` it is.
    #[inline(never)]
    pub fn plan<'a, V>(
        self,
        request: &mut Request,
        options: &LaunchOptions<'a>,
        mut keys: PlanKeys<V>,
    ) -> Result<Planned<'a, V>> {
        let Some(stream) = tunable_stream(&request.work, options) else {
            return request.plan_where(*options, keys);
        };
        Found::new(request, stream, &mut keys, &|_, _| self.choice)?.adopt(stream, options, self.id)
    }
}

/// Evaluates the keys of `variant`, and if they pass gives its request to `work`.
pub(super) fn visit<V, R>(
    keys: Keys<V>,
    variant: Variant,
    mut work: impl FnMut(&mut Request, PlanKeys<V>) -> Result<R>,
) -> Result<R> {
    let mut result = None;
    let mut keep =
        |request: &mut Request, keys: PlanKeys<V>| work(request, keys).map(|it| result = Some(it));
    keys(variant, Purpose(Aim::Visit(&mut keep)))?;
    Ok(result.expect("keys that pass make a request"))
}
