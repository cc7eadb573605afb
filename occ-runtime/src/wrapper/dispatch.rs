//! The end of every wrapper: plans a request, builds the call and hands it to what the options ask for.

use std::{ffi::c_void, ptr};

use cudarc::driver::CudaStream;

use super::{
    argument::{self, Argument, PlanValues},
    bounded,
    code::{Code, Original},
};
use crate::{
    base::{Checks, Error, Result},
    driver,
    launch::{Arg, Call, bounded::is_repeated, debug, is_recording, launch, launch_inline},
    loading::SpecializedCopy,
    memory::{Lender, MemoryKind},
    planner::{Plan, Planner, Work},
    prepare::{self, LaunchOptions, Local, Previewed, Request, Target},
};

/// A call that has its plan, and the values `V` that depend on it, and waits for its other arguments.
pub struct Planned<'a, V> {
    pub(crate) next: Next<'a>,
    pub(crate) values: V,
}

/// What becomes of a call. A kernel's [`Local`] holds the plan, so that this stays a few words.
pub(crate) enum Next<'a> {
    Stream(&'a CudaStream, Local, Mode),
    Preview(Box<Previewed>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Launch,
    Checked(Checks),
    /// Its buffers are only checked, as they are when the extent is empty.
    DryRun,
}

impl Mode {
    #[inline]
    pub fn checks(self) -> Checks {
        match self {
            Self::Checked(checks) => checks,
            Self::Launch | Self::DryRun => Checks::NONE,
        }
    }
}

impl<'a> Next<'a> {
    #[inline]
    pub fn on(stream: &'a CudaStream, kernel: Local, work: &Work, options: &LaunchOptions) -> Self {
        let mode = match (options.dry_run || work.is_empty(), options.checks.any()) {
            (true, _) => Mode::DryRun,
            (false, true) => Mode::Checked(options.checks),
            (false, false) => Mode::Launch,
        };
        Self::Stream(stream, kernel, mode)
    }

    #[inline]
    pub fn plan(&self) -> Plan {
        match self {
            Self::Stream(_, kernel, _) => *kernel.plan(),
            Self::Preview(previewed) => previewed.plan,
        }
    }

    /// After keys have run, which may have made another context current.
    #[inline]
    pub fn restore_context(&self) -> Result<()> {
        match self {
            Self::Stream(stream, ..) => driver::enter(stream.context()).map(drop),
            Self::Preview(_) => Ok(()),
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
        let next = if let Some(stream) = options.plain_stream()
            && let Some((mut kernel, is_planned)) = prepare::repeated(self, stream)
        {
            if !is_planned {
                kernel = plan_and_keep(kernel, &{ self.work }, options.dry_run)?;
            }
            Next::on(stream, kernel, &self.work, &options)
        } else {
            let mut copy = *self;
            let next = copy.plan_anew(&{ options })?;
            (self.work.grid_stride, self.work.max_sms) = (copy.work.grid_stride, copy.work.max_sms);
            self.work.arguments = copy.work.arguments;
            next
        };
        Ok(Planned { next, values: () })
    }

    fn plan_anew<'a>(&mut self, options: &LaunchOptions<'a>) -> Result<Next<'a>> {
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
        Ok(match options.target {
            Target::Stream(stream) => {
                let mut kernel = prepare::find(self, stream)?;
                if block.is_some() && self.override_flat(&kernel.planner) {
                    kernel = prepare::find(self, stream)?;
                }
                let mut plan = plan_with(&kernel.planner, &self.work)?;
                if debug::words().vary && block.is_none() {
                    plan = debug::vary(&kernel, &self.work, plan, options.dry_run);
                }
                kernel.set_plan(&plan, &self.work, false);
                Next::on(stream, kernel, &self.work, options)
            }
            Target::Preview(preview) => {
                let mut previewed = preview.prepare(self)?;
                if block.is_some() && self.override_flat(&previewed.planner) {
                    previewed = preview.prepare(self)?;
                }
                previewed.plan = plan_with(&previewed.planner, &self.work)?;
                Next::Preview(previewed)
            }
        })
    }
}

fn plan_and_keep(mut kernel: Local, work: &Work, dry_run: bool) -> Result<Local> {
    let plan = kernel.planner.plan(work)?;
    if debug::words().vary {
        let plan = debug::vary(&kernel, work, plan, dry_run);
        kernel.set_plan(&plan, work, false);
    } else {
        kernel.set_plan(&plan, work, true);
    }
    Ok(kernel)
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
        let values = evaluate(&self.next.plan(), keys)?;
        self.next.restore_context()?;
        Ok(Planned {
            next: self.next,
            values,
        })
    }
}

impl<V: PlanValues> Planned<'_, V> {
    /// Builds the call and launches it.
    ///
    /// # Safety
    /// `arguments` are those of the binding, and the kernel is sound to run with them and this plan.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn submit<const N: usize>(self, arguments: [&mut dyn Argument; N]) -> Result<Plan> {
        // SAFETY: the caller vouches for it.
        unsafe { self.submit_as(arguments, Original) }
    }

    /// [`Self::submit`], with a choice of the code that runs.
    ///
    /// # Safety
    /// As for that, but that a `Bounded` kernel need not be known to stay in bounds. `code` is the same in every call of
    /// the binding, and its positions are those of integers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn submit_as<const N: usize>(
        self,
        mut arguments: [&mut dyn Argument; N],
        code: impl Code,
    ) -> Result<Plan> {
        let (stream, kernel, mode) = match self.next {
            Next::Stream(stream, kernel, mode) => (stream, kernel, mode),
            Next::Preview(previewed) if code.is_bounded() => {
                let arguments = arguments.map(|it| &*it as &dyn Argument);
                return bounded::preview(&previewed, arguments, &self.values);
            }
            Next::Preview(previewed) => return Ok(previewed.plan),
        };
        argument::check_erased(&arguments, &kernel)?;
        // A proof needs the buffers' addresses, which only lending gives.
        if mode == Mode::DryRun && (!code.is_bounded() || kernel.plan().is_empty()) {
            argument::admit(&arguments, stream, kernel.binding.name)?;
            return Ok(*kernel.plan());
        }
        let lender = Lender::new(stream, kernel.binding.name);
        lender.check_context()?;
        let is_plain = mode == Mode::Launch && kernel.launches_plainly().get() && !is_recording();
        let memory = code.memory_kind(&arguments);
        // The arms differ only in speed. In the first, the compiler knows that no buffer is waited for.
        if is_plain && are_ready(&arguments, lender) {
            let args = argument::lend(&mut arguments, &self.values, lender.for_ready())?;
            let plan = kernel.plan();
            if code.is_bounded() && !is_repeated(&kernel, &plan, &args) {
                // SAFETY: the buffers were just lent, and the caller vouches for the rest.
                return unsafe {
                    launch_bounded(&kernel, (code, memory), &mut { args }, stream, mode)
                };
            }
            // SAFETY: the buffers were just lent, and the caller vouches for the rest.
            unsafe {
                let copy = code.copy(&kernel, &plan, &args, memory, stream);
                let function = copy.map_or(kernel.function.raw, |copy| copy.raw);
                launch_inline(&kernel, function, &plan, &args, stream)
            }?;
        } else {
            let mut args = argument::lend(&mut arguments, &self.values, lender)?;
            if code.is_bounded() {
                // SAFETY: as above.
                return unsafe { launch_bounded(&kernel, (code, memory), &mut args, stream, mode) };
            }
            // SAFETY: as above.
            unsafe {
                let copy = code.copy(&kernel, &kernel.plan(), &args, memory, stream);
                let params = &mut [ptr::null_mut(); N];
                launch_with_rules(&kernel, copy, &mut args, stream, params, mode)
            }?;
        }
        Ok(*kernel.plan())
    }
}

/// Applies the buffers' rules and `OCC_DEBUG`. A thread's first launch of a kernel comes here, and finds out if others must.
///
/// # Safety
/// As for [`launch`].
#[inline(never)]
unsafe fn launch_with_rules(
    kernel: &Local,
    copy: Option<&SpecializedCopy>,
    args: &mut [Arg],
    stream: &CudaStream,
    params: &mut [*mut c_void],
    mode: Mode,
) -> Result<()> {
    let is_plain = mode == Mode::Launch && kernel.launches_plainly().get();
    if !is_plain {
        apply_rules(kernel, args)?;
    }
    let plan = &kernel.plan();
    let call = Call {
        copy,
        ..Call::new(kernel, plan, args)
    };
    // SAFETY: the caller vouches for either.
    unsafe {
        match is_plain {
            true => launch(call, stream, params),
            false => debug::launch(call, stream, params, mode.checks()),
        }
    }
}

/// [`launch_with_rules`] for a `bounded` binding, whose plan may change.
///
/// # Safety
/// As for [`bounded::run`].
#[inline(never)]
unsafe fn launch_bounded<const N: usize>(
    kernel: &Local,
    code: (impl Code, MemoryKind),
    args: &mut [Arg; N],
    stream: &CudaStream,
    mode: Mode,
) -> Result<Plan> {
    if !kernel.launches_plainly().get() {
        apply_rules(kernel, args)?;
    }
    let (dry_run, checks) = (mode == Mode::DryRun, mode.checks());
    // SAFETY: the caller vouches for it.
    unsafe {
        bounded::run(
            (kernel, &kernel.plan(), args),
            code,
            stream,
            dry_run,
            checks,
        )
    }
}

fn apply_rules(kernel: &Local, args: &mut [Arg]) -> Result<()> {
    kernel
        .launches_plainly()
        .set(kernel.remedies.buffers.is_empty() && !debug::may_watch());
    argument::apply(kernel, &kernel.plan(), args)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn are_ready<const N: usize>(arguments: &[&mut dyn Argument; N], lender: Lender) -> bool {
    let mut are_ready = true;
    for argument in arguments {
        let _ = argument.owners(&mut |_, owner, _| {
            are_ready &= lender.is_ready(owner);
            Ok(())
        });
    }
    are_ready
}
