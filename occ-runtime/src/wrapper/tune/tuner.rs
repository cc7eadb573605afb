//! A call of a `tune` binding: use what is known, or find out.

use cudarc::driver::CudaStream;

use super::{
    results::{Choice, Results},
    store, trial,
};
use crate::{
    base::{Error, Result},
    binding::quietly,
    driver,
    launch::{Call, Why, call_directly, debug, release},
    memory::Lender,
    planner::{Candidate, Origin, Plan, Work},
    prepare::{self, LaunchOptions, Prepared, Request},
    wrapper::{
        argument::{self, Argument, PlanValues},
        code::{Code, Original},
        dispatch::{Mode, Next, Planned},
        steer::accepted,
    },
};

/// Plans the calls of a `tune` binding.
pub struct Tuner {
    /// Whether a `RawBuffer` is passed as `&[T]`, and as `&mut [T]`. Others may be using it, so trials must not write to it.
    untracked: [bool; 2],
}

/// A planned call, and the other plans that are to be measured against it.
pub struct Tuned<'a, V> {
    planned: Planned<'a, V>,
    trials: Option<Box<Trials<V>>>,
}

struct Trials<V> {
    work: Work,
    others: Vec<(Candidate, Plan, V)>,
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
        Self { untracked }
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
        let is_tunable =
            !request.work.is_empty() && !request.work.batch_invariant && !debug::words().vary;
        let Some(stream) = options.plain_stream().filter(|_| is_tunable) else {
            return Ok(Tuned {
                planned: request.plan_where(*options, keys)?,
                trials: None,
            });
        };
        let (mut kernel, work) = (prepare::find(request, stream)?, &{ request.work });
        let results = Results::of(&kernel, work);
        let known = results.known();
        let tuned = known.and_then(|choice| choice.plan(&kernel, work));
        let (plan, values) = match tuned.map(|plan| (plan, quietly(|| keys(&plan)))) {
            Some((plan, Ok(values))) => (plan, values),
            // A key that sees the plan may turn the tuned one down.
            None | Some((_, Err(Error::Requires { .. } | Error::Value { .. }))) => {
                let usual = kernel.planner.plan(work)?;
                let (plan, values) = match accepted(&kernel.planner, work, usual, &mut keys) {
                    Err(Error::Requires { .. }) if request.override_flat(&kernel.planner) => {
                        return self.plan_anew(request, options, keys);
                    }
                    other => other?,
                };
                // A measurement that kept the untuned plan kept this one.
                let kept = known.filter(|choice| choice.shape.is_none());
                (
                    Plan {
                        origin: kept.map_or(plan.origin, |choice| choice.origin),
                        ..plan
                    },
                    values,
                )
            }
            Some((_, Err(error))) => return Err(error),
        };
        let measures = known.is_none()
            && !options.dry_run
            && self.may_measure(&kernel, stream)?
            && results.is_time_to_measure();
        let trials = measures.then(|| {
            let candidates = kernel.planner.candidates(work, &plan).into_iter();
            let others = candidates
                .filter_map(|(shape, plan)| Some((shape, plan, keys(&plan).ok()?)))
                .collect();
            Box::new(Trials {
                work: *work,
                others,
            })
        });
        // The keys may have made another context current.
        if kernel.binding.sees_plan || measures {
            driver::enter(stream.context())?;
        }
        // The plan is kept for later calls only once it is the tuned one.
        kernel.set_plan(
            &plan,
            Some(work).filter(|_| tuned.is_some() && !request.binding.sees_plan),
        );
        let next = Next::on(stream, kernel, work, options);
        Ok(Tuned {
            planned: Planned { next, values },
            trials,
        })
    }

    fn may_measure(&self, kernel: &Prepared, stream: &CudaStream) -> Result<bool> {
        let is_capturing =
            || driver::is_capturing(stream).map_err(|fault| fault.of(kernel.binding.name));
        let [read, written] = self.untracked;
        let is_written = written || read && kernel.remedies.buffers.iter().any(|rule| rule.written);
        Ok(!is_written && store::measuring_is_on() && !is_capturing()?)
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
                    trials.measure(planned, arguments.map(|it| it as &mut dyn Argument))
                }
                None => planned.submit_as(arguments, code),
            }
        }
    }
}

impl<V: PlanValues> Trials<V> {
    /// # Safety
    /// As for [`Tuned::submit`].
    #[cold]
    unsafe fn measure<const N: usize>(
        &self,
        planned: Planned<V>,
        arguments: [&mut dyn Argument; N],
    ) -> Result<Plan> {
        let Next::Stream(stream, kernel, mode) = &planned.next else {
            unreachable!("a preview has no trials");
        };
        let (plan, checked) = (planned.next.plan(), *mode == Mode::Checked);
        // SAFETY: the caller vouches for it.
        call_directly(stream, (kernel.binding.name, Why::Measured), || unsafe {
            self.run((&plan, &planned.values), kernel, stream, arguments, checked)
        })
    }

    /// # Safety
    /// As for [`Tuned::submit`].
    unsafe fn run<const N: usize>(
        &self,
        (untuned, values): (&Plan, &V),
        kernel: &Prepared,
        stream: &CudaStream,
        mut arguments: [&mut dyn Argument; N],
        checked: bool,
    ) -> Result<Plan> {
        let Self { work, others } = self;
        argument::check_erased(&arguments, kernel)?;
        let lender = Lender::new(stream, kernel.binding.name);
        lender.check_context()?;
        let mut usual = argument::lend(&mut arguments, values, lender)?;
        argument::apply(kernel, untuned, &mut usual)?;
        let mut trials = vec![(None, untuned, usual)];
        for (shape, plan, values) in others {
            let mut args = usual;
            values.fill(&mut args);
            trials.push((Some(*shape), plan, args));
        }
        let calls: Vec<_> = trials
            .iter()
            .map(|(_, plan, args)| Call::new(kernel, plan, args))
            .collect();

        let measured = Results::of(kernel, work).measure(|| {
            // SAFETY: each call has a plan that the keys allow, and the same lent buffers; the caller vouches for the rest.
            let fastest = unsafe { trial::fastest(&calls, work, stream, checked) };
            fastest.map(|index| {
                Some(Choice {
                    shape: trials[index?].0,
                    origin: Origin::Measured,
                })
            })
        });
        // Measuring that failed may still have queued work on the buffers.
        let released = release(calls[0], stream);
        let chosen = measured
            .and_then(|choice| released.map(|()| choice))?
            .and_then(|choice| {
                let index = trials
                    .iter()
                    .position(|(shape, ..)| *shape == choice.shape)?;
                Some((index, choice.origin))
            });
        let (index, origin) = chosen.unwrap_or((0, untuned.origin));
        let plan = Plan {
            origin,
            ..*calls[index].plan
        };
        // SAFETY: as above.
        unsafe {
            debug::launch(
                Call {
                    plan: &plan,
                    ..calls[index]
                },
                stream,
                &mut [std::ptr::null_mut(); N],
                checked,
            )
        }?;
        Ok(plan)
    }
}
