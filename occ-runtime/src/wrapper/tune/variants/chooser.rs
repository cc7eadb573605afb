//! A call of a binding that has variants: use the best that can run, or find out which that is.

use std::rc::Rc;

use cudarc::driver::CudaStream;

use super::{
    contest::Contest,
    family::Family,
    keys::{Aim, Keys, Pick, Purpose, visit},
    ledger::Ledger,
    lists::{Variant, rules_out_one},
    standings::Seen,
};
use crate::{
    base::{Error, Result},
    binding::quietly,
    driver,
    launch::{bounded::UNBOUNDED, debug},
    planner::Plan,
    prepare::LaunchOptions,
    wrapper::{
        argument::{Argument, PlanValues},
        code::Code,
        dispatch::Planned,
        tune::{store, tuner::Tuner},
    },
};

/// One call. Its wrapper plans and submits until the call is launched.
pub struct Chooser<'a> {
    tuner: Tuner,
    options: LaunchOptions<'a>,
    has_measured: bool,
    /// The variants that need more alignment than the buffers have, or cannot be kept in bounds. That only shows when the
    /// buffers are lent.
    refused: Vec<(Variant, Error)>,
}

/// What the call does next.
pub enum Step<'a, V> {
    Launch(Variant, Planned<'a, V>),
    Measure(Box<Contest<'a, V>>),
}

impl<'a> Chooser<'a> {
    /// For a call with these options.
    #[inline]
    pub fn new(tuner: Tuner, options: LaunchOptions<'a>) -> Self {
        Self {
            tuner,
            options,
            has_measured: false,
            refused: Vec::new(),
        }
    }

    /// `keys` evaluates the keys for one variant. It is asked about each variant that is considered.
    ///
    /// It is handed the wrapper's `constants`, since a warm call would have to read from memory whatever it captured.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plan<C: Copy, V>(
        &self,
        family: Family,
        constants: C,
        mut keys: impl FnMut(C, Variant, Purpose<'_, 'a, V>) -> Result<Option<Planned<'a, V>>>,
    ) -> Result<Step<'a, V>> {
        if let Some(stream) = self.options.plain_stream()
            && self.refused.is_empty()
            && let Some(seen) = Seen::settled(&family, stream)
            && let Some(pick) = &seen.leader
            && let Ok(Some(planned)) = quietly(
                #[cfg_attr(not(debug_assertions), inline(always))]
                || {
                    let aim = Aim::Repeat(stream, &self.options, pick);
                    keys(constants, pick.variant, Purpose(aim))
                },
            )
        {
            return Ok(Step::Launch(pick.variant, planned));
        }
        self.plan_anew(&{ family }, &mut move |variant, purpose| {
            keys(constants, variant, purpose)
        })
    }

    #[inline(never)]
    fn plan_anew<V>(&self, family: &Family, keys: Keys<'_, 'a, V>) -> Result<Step<'a, V>> {
        if let Some(tolerance) = family.tolerance.filter(|it| it.is_nan() || *it < 0.0) {
            let name = family.binding.name;
            return Err(Error::value(name, "tolerance", tolerance, "0 or more"));
        }
        let Some(stream) = self.options.plain_stream().filter(|_| !debug::words().vary) else {
            let unmeasured = family.lists.variants().map(|variant| Pick {
                variant,
                choice: None,
                id: 0,
            });
            return self.first_that_runs(family, unmeasured, None, keys);
        };
        let mut seen = standings(family, stream, keys)?;
        if self.wants_contest(family, &seen, stream, keys)? {
            if let Some(contest) = Contest::new(family, &seen, (self.tuner, stream), keys)? {
                return Ok(Step::Measure(Box::new(contest)));
            }
            seen = Seen::of(family, stream)?;
        }
        self.first_that_runs(family, seen.standings.picks(), Some(&seen), keys)
    }

    /// Whether some untried variant meets its `requires`, and this call may measure. It allocates nothing.
    fn wants_contest<V>(
        &self,
        family: &Family,
        seen: &Seen,
        stream: &CudaStream,
        keys: Keys<V>,
    ) -> Result<bool> {
        if self.has_measured || self.options.dry_run || seen.is_settled(family) {
            return Ok(false);
        }
        for &variant in &seen.standings.untried {
            match quietly(|| visit(keys, variant, |request, _| Ok(request.work.is_empty()))) {
                Err(Error::Requires { .. }) => {}
                Ok(true) => return Ok(false),
                // The contest deals with any other error.
                _ => {
                    driver::enter(stream.context())?;
                    let may = self.tuner.may_measure_any(family.binding, stream)?;
                    return Ok(may && seen.shared.attempts.is_time_for_another());
                }
            }
        }
        seen.settle(family);
        Ok(false)
    }

    fn first_that_runs<V>(
        &self,
        family: &Family,
        picks: impl Iterator<Item = Pick> + Clone,
        seen: Option<&Seen>,
        keys: Keys<V>,
    ) -> Result<Step<'a, V>> {
        let picks = picks.filter(|pick| self.refused.iter().all(|it| it.0 != pick.variant));
        let mut plan = |pick: Pick| {
            let planned = visit(keys, pick.variant, |request, keys| {
                pick.plan(request, &self.options, keys)
            });
            planned.map(|planned| Step::Launch(pick.variant, planned))
        };
        for pick in picks.clone() {
            match quietly(|| plan(pick)) {
                Err(Error::Requires { .. }) => {}
                Err(error) if rules_out_one(&error) => {
                    let untried = seen.filter(|it| it.standings.untried.contains(&pick.variant));
                    untried.inspect(|seen| seen.shared.note_unable(pick.variant));
                }
                other => return other,
            }
        }

        // Once more, for the words of each error.
        let mut refusals = self.refused.clone();
        for pick in picks {
            match plan(pick) {
                Err(error) => refusals.push((pick.variant, error)),
                planned => return planned,
            }
        }
        let dropped = seen.into_iter().flat_map(|seen| &seen.standings.dropped);
        refusals.extend(dropped.map(|(variant, how)| {
            let error = Error::Unsupported {
                kernel: family.binding.name.to_owned(),
                reason: format!("has dropped it, because {how}"),
            };
            (*variant, error)
        }));
        Err(family.lists.none_can_run(family.binding, refusals))
    }

    /// Takes the step. `None` if the call is yet to be launched.
    ///
    /// # Safety
    /// `arguments` are those of the binding. In every variant and with every plan that its keys allow, the kernel is sound
    /// to run with them and changes nothing but the mutable buffers. `code` is as for [`Planned::submit_as`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn submit<V: PlanValues, const N: usize>(
        &mut self,
        step: Step<V>,
        arguments: [&mut dyn Argument; N],
        code: impl Code,
    ) -> Result<Option<Plan>> {
        match step {
            // SAFETY: the caller vouches for it.
            Step::Launch(variant, planned) => match unsafe { planned.submit_as(arguments, code) } {
                Err(error) if is_variants_fault(&error, code) => {
                    self.refused.push((variant, error));
                    Ok(None)
                }
                launched => launched.map(Some),
            },
            Step::Measure(contest) => {
                self.has_measured = true;
                let arguments = arguments.map(|it| it as &mut dyn Argument);
                // SAFETY: as above.
                unsafe { contest.run(arguments, code, self.options.checks) }.map(|()| None)
            }
        }
    }
}

/// Whether another variant may run with the arguments for which one has failed so.
#[inline]
fn is_variants_fault(error: &Error, code: impl Code) -> bool {
    match error {
        Error::Misaligned { .. } | Error::Bounds { .. } => true,
        Error::Unsupported { reason, .. } => code.is_bounded() && reason.starts_with(UNBOUNDED),
        _ => false,
    }
}

/// Those of the call's size class. While nothing is measured, each tuning file is searched once.
fn standings<V>(family: &Family, stream: &CudaStream, keys: Keys<V>) -> Result<Rc<Seen>> {
    let seen = Seen::of(family, stream)?;
    if !seen.standings.needs_search() {
        return Ok(seen);
    }
    let generation = store::generation();
    let places = Ledger::new(family, stream, keys).map(|ledger| ledger.read());
    seen.shared.update(|standings| {
        standings.searched = generation;
        if standings.ranked.is_empty() {
            standings.adopt(places.unwrap_or_default());
        }
    });
    Seen::of(family, stream)
}
