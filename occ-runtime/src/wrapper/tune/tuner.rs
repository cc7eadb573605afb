//! A call of a `tune` binding: use what is known, or find out.

use std::time::Instant;

use cudarc::driver::CudaStream;

use super::{
    best::{Best, Specializer, specialized},
    class::Size,
    plans::{Found, Shaped, tunable_stream},
    record::Winner,
    results::{Choice, Results},
    store,
    trial::Bench,
};
use crate::{
    base::{Checks, Result},
    binding::Binding,
    driver,
    launch::{
        Call, Why,
        bounded::{Trial, may_write_variables, trials},
        call_directly, debug, release,
    },
    memory::Lender,
    planner::{Origin, Plan, Work},
    prepare::{self, LaunchOptions, Local, Prepared, Request},
    wrapper::{
        argument::{self, Argument, PlanValues},
        bounded,
        code::{Code, Original},
        dispatch::{Next, Planned},
    },
};

/// Plans the calls of a `tune` binding.
#[derive(Clone, Copy)]
pub struct Tuner {
    /// Whether a `RawBuffer` is passed as `&[T]`, and as `&mut [T]`. Others may be using it, so trials must not write to it.
    untracked: [bool; 2],
    /// The class of `tune_by`, or 0.
    by: u64,
}

/// A planned call, and the other plans that are to be measured against it.
pub struct Tuned<'a, V> {
    planned: Planned<'a, V>,
    trials: Option<Box<Trials<V>>>,
}

struct Trials<V> {
    work: Work,
    by: u64,
    others: Vec<Shaped<V>>,
}

impl Tuner {
    /// For a call with these buffers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new<const N: usize>(buffers: [&dyn Argument; N]) -> Self {
        let mut untracked = [false; 2];
        for argument in buffers {
            let _ = argument.owners(&mut |_, owner, writable| {
                untracked[usize::from(writable)] |= owner.is_untracked();
                Ok(())
            });
        }
        Self { untracked, by: 0 }
    }

    /// The `tune_by` key.
    #[inline]
    pub fn by(self, size: Size) -> Self {
        Self {
            by: size.class,
            ..self
        }
    }

    /// `keys` evaluates the keys that see the plan. It is asked about each plan that is considered.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plan<'a, V>(
        self,
        request: &mut Request,
        options: LaunchOptions<'a>,
        mut keys: impl FnMut(&Plan) -> Result<V>,
    ) -> Result<Tuned<'a, V>> {
        if let Some(stream) = options
            .plain_stream()
            .filter(|_| !request.binding.sees_plan)
            && let Some((kernel, true)) = prepare::repeated(request, stream)
            && (self.by == 0 || kernel.tuned_for().get() == self.by)
        {
            let values = keys(&kernel.plan())?;
            let next = Next::on(stream, kernel, &request.work, &options);
            return Ok(Tuned {
                planned: Planned { next, values },
                trials: None,
            });
        }
        self.plan_anew(&mut { *request }, &{ options }, keys)
    }

    #[inline(never)]
    fn plan_anew<'a, V>(
        self,
        request: &mut Request,
        options: &LaunchOptions<'a>,
        mut keys: impl FnMut(&Plan) -> Result<V>,
    ) -> Result<Tuned<'a, V>> {
        let Some(stream) = tunable_stream(&request.work, options) else {
            return Ok(Tuned {
                planned: request.plan_where(*options, keys)?,
                trials: None,
            });
        };
        let known = |kernel: &Prepared, work: &Work| Results::of(kernel, work, self.by).known();
        let found = Found::new(request, stream, &mut keys, &known)?;
        let measures = found.known.is_none()
            && !options.dry_run
            && self.may_measure(&found.kernel, stream)?
            && Results::of(&found.kernel, &found.work, self.by).is_time_to_measure();
        let trials = measures.then(|| {
            Box::new(Trials {
                work: found.work,
                by: self.by,
                others: found.rivals(&mut keys),
            })
        });
        if measures {
            driver::enter(stream.context())?;
        }
        Ok(Tuned {
            planned: found.adopt(stream, options, self.by)?,
            trials,
        })
    }

    pub(super) fn may_measure(&self, kernel: &Prepared, stream: &CudaStream) -> Result<bool> {
        let writes_shared = || kernel.remedies.buffers.iter().any(|rule| rule.written);
        let leaves_traces = self.untracked[0] && writes_shared()
            || kernel.binding.bounded && may_write_variables(kernel);
        Ok(!leaves_traces && self.may_measure_any(kernel.binding, stream)?)
    }

    /// The part of [`Self::may_measure`] that does not depend on the kernel.
    pub(super) fn may_measure_any(&self, binding: &Binding, stream: &CudaStream) -> Result<bool> {
        let is_capturing = || driver::is_capturing(stream).map_err(|fault| fault.of(binding.name));
        Ok(!self.untracked[1] && store::measuring_is_on() && !is_capturing()?)
    }
}

impl<V: PlanValues> Tuned<'_, V> {
    /// Builds the call, measures if that is due, and launches.
    ///
    /// # Safety
    /// `arguments` are those of the binding. With every plan that its keys allow, the kernel is sound to run with them
    /// and changes nothing but the mutable buffers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn submit<const N: usize>(self, arguments: [&mut dyn Argument; N]) -> Result<Plan> {
        // SAFETY: the caller vouches for it.
        unsafe { self.submit_as(arguments, Original) }
    }

    /// [`Self::submit`], with a choice of the code that runs.
    ///
    /// # Safety
    /// As for that, and for [`Planned::submit_as`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn submit_as<const N: usize>(
        self,
        arguments: [&mut dyn Argument; N],
        code: impl Code,
    ) -> Result<Plan> {
        let Self { planned, trials } = self;
        // SAFETY: the caller vouches for either.
        unsafe {
            match trials {
                Some(trials) => {
                    trials.measure(planned, arguments.map(|it| it as &mut dyn Argument), code)
                }
                None => planned.submit_as(arguments, code),
            }
        }
    }
}

impl<V: PlanValues> Trials<V> {
    /// # Safety
    /// As for [`Tuned::submit_as`].
    #[cold]
    unsafe fn measure<const N: usize>(
        &self,
        planned: Planned<V>,
        arguments: [&mut dyn Argument; N],
        code: impl Code,
    ) -> Result<Plan> {
        let Next::Stream(stream, kernel, mode) = &planned.next else {
            unreachable!("a preview has no trials");
        };
        let (plan, checks) = (planned.next.plan(), mode.checks());
        // SAFETY: the caller vouches for it.
        call_directly(stream, (kernel.binding.name, Why::Measured), || unsafe {
            self.run(
                (&plan, &planned.values),
                kernel,
                stream,
                (arguments, code),
                checks,
            )
        })
    }

    /// # Safety
    /// As for [`Tuned::submit_as`].
    unsafe fn run<const N: usize>(
        &self,
        (untuned, values): (&Plan, &V),
        kernel: &Local,
        stream: &CudaStream,
        (mut arguments, code): ([&mut dyn Argument; N], impl Code),
        checks: Checks,
    ) -> Result<Plan> {
        let Self { work, by, others } = self;
        argument::check_erased(&arguments, kernel)?;
        let lender = Lender::new(stream, kernel.binding.name);
        lender.check_context()?;
        let code = (code, code.memory_kind(&arguments));
        let mut usual = argument::lend(&mut arguments, values, lender)?;
        argument::apply(kernel, untuned, &mut usual)?;
        let mut shapes = vec![(None, untuned, usual)];
        for Shaped {
            shape,
            plan,
            values,
        } in others
        {
            let mut args = usual;
            values.fill(&mut args);
            shapes.push((*shape, plan, args));
        }
        let proposed = shapes.iter().map(|(_, plan, args)| (*plan, &args[..]));
        // SAFETY: the kernel is in the stream's context, and each shape has the binding's arguments.
        let trials = unsafe { trials((kernel, work, code.0.is_bounded()), proposed, stream) }?;
        let calls = Vec::from_iter(trials.iter().map(Trial::call));

        // SAFETY: the kernel is in the stream's context, and each call has the binding's arguments.
        let specialize = |call| unsafe { specialized::<N>(call, code, stream) };
        let measured = Results::of(kernel, work, *by).measure(|| {
            // SAFETY: each call has a plan that the keys allow, and the same lent buffers; the caller vouches for the rest.
            let best = unsafe { measure(&calls, &specialize, (work, stream), checks) }?;
            Ok(best.map(|best| Choice {
                winner: Winner {
                    shape: shapes[trials[best.index].index].0,
                    keeps_original: best.keeps_original,
                },
                origin: Origin::Measured,
            }))
        });
        // Measuring that failed may still have queued work on the buffers.
        let released = release(calls[0], stream);
        let choice = measured.and_then(|choice| released.map(|()| choice))?;
        let chosen = choice.and_then(|Choice { winner, origin }| {
            let index = (trials.iter()).position(|it| shapes[it.index].0 == winner.shape)?;
            let plan = Plan {
                origin,
                keeps_original: winner.keeps_original,
                ..*calls[index].plan
            };
            Some((plan, &shapes[trials[index].index].2))
        });
        let (plan, args) = chosen.unwrap_or((*untuned, &shapes[0].2));
        if code.0.is_bounded() {
            // SAFETY: as above.
            return unsafe { bounded::run((kernel, &plan, args), code, stream, false, checks) };
        }
        let call = Call::new(kernel, &plan, args);
        // SAFETY: as above.
        unsafe {
            let call = specialized::<N>(call, code, stream).unwrap_or(call);
            debug::launch(call, stream, &mut [std::ptr::null_mut(); N], checks)
        }?;
        Ok(plan)
    }
}

/// The call to use, of which the first has the untuned plan; `None` if measuring failed. Either way the buffers are as
/// they were, but for `#[out]` ones. An error means that they could not be put back, or that a `checked` call strayed.
///
/// # Safety
/// The calls have the same buffers, which are lent to `stream`. Each is sound to launch, and changes nothing but the
/// mutable ones.
unsafe fn measure<'a>(
    calls: &[Call<'a>],
    specialize: Specializer<'_, 'a>,
    (work, stream): (&Work, &CudaStream),
    checks: Checks,
) -> Result<Option<Best<'a>>> {
    if calls.len() == 1 && specialize(calls[0]).is_none() {
        return Ok(Some(Best::at(calls, 0)));
    }
    let mut start = Instant::now();
    // SAFETY: the caller vouches for the calls and their buffers.
    unsafe {
        Bench::with((calls[0], work), false, stream, |bench| {
            if debug::rehearse(calls[0], stream, checks)? {
                bench.restore()?;
                start = Instant::now();
            }
            Ok(Best::of(calls, specialize, bench, start))
        })
    }
}
