//! The end of every wrapper: plans a request, builds the call and hands it to what the options ask for.

use std::{ffi::c_void, ptr};

use cudarc::driver::CudaStream;

use crate::{
    argument::{self, Argument, PlanValues},
    call::{Arg, Call},
    debug, driver,
    error::{Error, Result},
    launch::{is_recording, launch_inline},
    memo::{self, Local, Recent},
    options::{LaunchOptions, Target},
    order::Lender,
    plan::Plan,
    planner::{Planner, Work},
    request::Request,
};

/// A call that has its plan, and the values `V` that depend on it, and waits for its other arguments.
pub struct Planned<'a, V> {
    pub(crate) plan: Plan,
    pub(crate) values: V,
    pub(crate) next: Next<'a>,
}

/// What becomes of a call.
pub(crate) enum Next<'a> {
    /// The flag asks for a checked launch.
    Launch(&'a CudaStream, Local, bool),
    /// Its buffers are only checked, also when the extent is empty.
    DryRun(&'a CudaStream, Local),
    Preview,
}

impl<'a> Next<'a> {
    #[inline]
    pub fn on(stream: &'a CudaStream, kernel: Local, plan: &Plan, options: &LaunchOptions) -> Self {
        if options.dry_run || plan.is_empty() {
            Self::DryRun(stream, kernel)
        } else {
            Self::Launch(stream, kernel, options.checked)
        }
    }
}

impl Request<'_> {
    /// Loads and queries if this is the first such call, then plans.
    ///
    /// It is inlined into each wrapper, where most of the request is constant. The functions that are not get copies,
    /// so that a warm call need not build the request in memory.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plan<'a>(&mut self, options: LaunchOptions<'a>) -> Result<Planned<'a, ()>> {
        if let Some(stream) = options.plain_stream()
            && let Some((kernel, is_planned)) = memo::repeated(self, stream)
        {
            if !is_planned {
                plan_and_keep(&kernel, &{ self.work }, options.dry_run)?;
            }
            return Ok(Planned::again(stream, kernel, (), &options));
        }
        let mut copy = *self;
        let Planned { plan, values, next } = copy.plan_anew(&{ options })?;
        (self.work.grid_stride, self.work.max_sms) = (copy.work.grid_stride, copy.work.max_sms);
        Ok(Planned { plan, values, next })
    }

    fn plan_anew<'a>(&mut self, options: &LaunchOptions<'a>) -> Result<Planned<'a, ()>> {
        let name = self.binding.name;
        match options.max_sms {
            Some(0) => return Err(Error::value(name, "max_sms", 0, "at least 1")),
            Some(sms) => self.work.max_sms = sms,
            None => {}
        }
        let block = options.block.map(|axes| axes.block(name)).transpose()?;
        let plan_with = |planner: &Planner, work: &Work| match block {
            Some(block) => planner.plan_with(work, block),
            None => planner.plan(work),
        };
        let (plan, next) = match options.target {
            Target::Stream(stream) => {
                let kernel = memo::find(self, stream)?;
                let mut plan = plan_with(&kernel.planner, &self.work)?;
                if debug::words().vary && block.is_none() {
                    plan = debug::vary(&kernel, &self.work, plan, options.dry_run);
                }
                (plan, Next::on(stream, kernel, &plan, options))
            }
            Target::Preview(preview) => (
                plan_with(&preview.planner(self)?, &self.work)?,
                Next::Preview,
            ),
        };
        Ok(Planned {
            plan,
            values: (),
            next,
        })
    }
}

fn plan_and_keep(kernel: &Local, work: &Work, dry_run: bool) -> Result<()> {
    let plan = kernel.planner.plan(work)?;
    match debug::words().vary {
        // It is kept for no work, so the next call comes here again.
        true => kernel.plan.set(debug::vary(kernel, work, plan, dry_run)),
        false => kernel.keep_plan(work, &plan),
    }
    Ok(())
}

impl<'a, V> Planned<'a, V> {
    /// With the plan that `kernel` has kept.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn again(
        stream: &'a CudaStream,
        kernel: Local,
        values: V,
        options: &LaunchOptions,
    ) -> Self {
        let plan = kernel.plan.get();
        Self {
            plan,
            values,
            next: Next::on(stream, kernel, &plan, options),
        }
    }
}

/// Evaluates one `|plan| …` key.
#[inline]
pub fn ask<R>(plan: &Plan, key: impl FnOnce(&Plan) -> R) -> R {
    key(plan)
}

/// Evaluates all of a wrapper's keys that see the plan.
#[inline]
pub(crate) fn evaluate<V>(plan: &Plan, keys: impl FnOnce(&Plan) -> Result<V>) -> Result<V> {
    keys(plan).map_err(|error| match error {
        Error::Requires { .. } => error.with_detail(format!("the plan is {}", plan.brief())),
        other => other,
    })
}

impl<'a> Planned<'a, ()> {
    /// Evaluates the keys that see the plan.
    #[inline]
    pub fn with<V>(self, keys: impl FnOnce(&Plan) -> Result<V>) -> Result<Planned<'a, V>> {
        let Self { plan, next, .. } = self;
        let values = evaluate(&plan, keys)?;
        if let Next::Launch(stream, ..) = next {
            // The keys may have made another context current.
            driver::enter(stream.context())?;
        }
        Ok(Planned { plan, values, next })
    }
}

impl<V: PlanValues> Planned<'_, V> {
    /// Builds the call and launches it.
    ///
    /// # Safety
    /// `arguments` are those of the binding, and the kernel is sound to run with them and this plan.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn submit<const N: usize>(
        &self,
        mut arguments: [&mut dyn Argument; N],
    ) -> Result<Plan> {
        match &self.next {
            Next::Launch(stream, kernel, checked) => {
                let lender = Lender::new(stream, kernel.binding.name);
                lender.check_context()?;
                let args = argument::lend(&mut arguments, &self.values, lender)?;
                // SAFETY: the buffers were just lent, and the caller vouches for the rest.
                unsafe {
                    if kernel.launches_plainly.get() && !checked && !is_recording() {
                        launch_inline(kernel, &self.plan, &args, stream)?;
                    } else {
                        let params = &mut [ptr::null_mut(); N];
                        launch_with_rules(
                            kernel,
                            &{ self.plan },
                            &mut { args },
                            stream,
                            params,
                            *checked,
                        )?;
                    }
                }
            }
            Next::DryRun(stream, kernel) => {
                argument::admit(&arguments, stream, kernel.binding.name)?
            }
            Next::Preview => {}
        }
        Ok(self.plan)
    }
}

/// Applies the buffers' rules and `OCC_DEBUG`. A thread's first launch of a kernel comes here, and finds out if others must.
///
/// # Safety
/// As for [`launch_inline`].
#[inline(never)]
unsafe fn launch_with_rules(
    kernel: &Recent,
    plan: &Plan,
    args: &mut [Arg],
    stream: &CudaStream,
    params: &mut [*mut c_void],
    checked: bool,
) -> Result<()> {
    let is_plain = kernel.remedies.buffers.is_empty() && !debug::may_watch();
    kernel.launches_plainly.set(is_plain);
    argument::apply(&kernel.remedies.buffers, args, kernel.binding.name)?;
    // SAFETY: the caller vouches for it.
    unsafe { debug::launch(Call { kernel, plan, args }, stream, params, checked) }
}
