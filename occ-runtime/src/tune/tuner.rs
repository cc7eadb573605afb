//! A call of a `tune` binding: use what is known, or find out.

use std::{
    cell::{Cell, RefCell},
    sync::{Arc, atomic::Ordering},
};

use cudarc::driver::CudaStream;

use super::{
    Verdict,
    class::{Class, Settled, Slot},
    file::Subject,
    store,
    trial::{Arguments, Contest},
};
use crate::{
    Error, LaunchOptions, Origin, Plan, Result,
    binding::{Access, Arg, Binding, Launch, Payload, Planned, Request},
    context::lock,
    driver,
    memo::Entry,
    planner::Work,
};

/// The rest of a wrapper: the keys that see the plan, the arguments and the launch.
type Body<'b> = dyn FnMut(&Launch) -> Result<Plan> + 'b;

/// What may replace a planned call's shape. It is kept apart from the [`Launch`], which can then stay in registers.
#[derive(Default)]
pub struct Tuner<'a>(Option<State<'a>>);

enum State<'a> {
    /// This is the plan, unless a key turns it down.
    Tuned(Plan),
    Open(Search<'a>),
}

struct Search<'a> {
    binding: &'static Binding,
    entry: Arc<Entry>,
    work: Work,
    stream: &'a CudaStream,
    dry_run: bool,
}

impl Request<'_> {
    /// Plans a call of a `tune` binding.
    // Without optimization, inlining would only slow the build.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn tune<'on>(
        &self,
        options: LaunchOptions<'on>,
        tuner: &mut Tuner<'on>,
    ) -> Result<Launch<'on>> {
        let options = &options;
        let warm = self.with_warm_entry(
            options,
            #[inline(always)]
            |entry| {
                let (ladder, work) = (&entry.ladder, &self.work);
                let Settled { verdict, rung } = entry.classes.settled(Class::of(work))?;
                let plan = match verdict.winner {
                    Some(winner) => ladder.quick_candidate(work, winner, rung.as_ref()?)?,
                    None => ladder.quick_plan(work)?,
                };
                let plan = Plan {
                    origin: verdict.origin,
                    ..plan
                };
                // Only a key that sees the plan can turn it down, so only then is the occupancy plan needed too.
                Some(if self.binding.sees_plan {
                    (
                        Planned::new(self.binding, entry, ladder.quick_plan(work)?),
                        Some(plan),
                    )
                } else {
                    (Planned::new(self.binding, entry, plan), None)
                })
            },
        );
        let usual = match warm {
            Some((usual, None)) => usual,
            Some((usual, Some(tuned))) => {
                tuner.0 = Some(State::Tuned(tuned));
                usual
            }
            None => { *self }.tune_fully(&{ *options }, tuner)?,
        };
        Ok(Launch::new(self.binding, usual, options))
    }

    #[inline(never)]
    fn tune_fully<'on>(
        &mut self,
        options: &LaunchOptions<'on>,
        tuner: &mut Tuner<'on>,
    ) -> Result<Planned> {
        let Some(stream) = options.plain_stream() else {
            return self.plan_fully(options);
        };
        let (binding, work) = (self.binding, &self.work);
        let (usual, state) = self.with_entry(stream, |entry| {
            let settled = entry
                .classes
                .settled(Class::of(work))
                .filter(|_| !work.is_empty());
            // As on the warm path, a winner that suits the call needs no occupancy plan.
            if let Some(Settled {
                verdict:
                    Verdict {
                        winner: Some(winner),
                        origin,
                    },
                ..
            }) = settled
                && !binding.sees_plan
                && let Some(plan) = entry.ladder.plan_candidate(work, *winner)
            {
                return Ok((
                    Planned::new(
                        binding,
                        entry,
                        Plan {
                            origin: *origin,
                            ..plan
                        },
                    ),
                    None,
                ));
            }
            let usual = entry.ladder.plan(work)?;
            let state = if usual.is_empty() {
                None
            } else if let Some(settled) = settled {
                settled.verdict.plan(entry, work, usual).map(State::Tuned)
            } else {
                Some(State::Open(Search {
                    binding,
                    entry: Arc::clone(entry),
                    work: *work,
                    stream,
                    dry_run: options.dry_run,
                }))
            };
            Ok((Planned::new(binding, entry, usual), state))
        })?;
        tuner.0 = state;
        Ok(usual)
    }
}

impl Verdict {
    /// `None` if the winner does not suit this very extent, or never suited the binding.
    fn plan(&self, entry: &Entry, work: &Work, usual: Plan) -> Option<Plan> {
        let plan = self.winner.map_or(Some(usual), |winner| {
            entry.ladder.plan_candidate(work, winner)
        })?;
        Some(Plan {
            origin: self.origin,
            ..plan
        })
    }
}

impl Tuner<'_> {
    /// Calls `body` once to launch, and before that as often as measuring needs its arguments.
    #[inline(always)]
    pub fn run(
        &self,
        usual: Launch,
        mut body: impl FnMut(&Launch) -> Result<Plan>,
    ) -> Result<Plan> {
        match &self.0 {
            None => body(&usual),
            Some(state) => state.run(&{ usual }, &mut { body }),
        }
    }
}

impl State<'_> {
    fn run(&self, usual: &Launch, body: &mut Body) -> Result<Plan> {
        let tuned = match self {
            Self::Tuned(plan) => Some(*plan),
            Self::Open(search) => search.run(usual, body)?,
        };
        match tuned.map(|plan| body(&usual.with(plan))) {
            // A key that sees the plan turned it down, before anything was launched.
            None | Some(Err(Error::Requires { .. } | Error::Value { .. })) => body(usual),
            Some(result) => result,
        }
    }
}

impl Search<'_> {
    #[cold]
    fn run(&self, usual: &Launch, body: &mut Body) -> Result<Option<Plan>> {
        let slot = self.entry.classes.slot(Class::of(&self.work));
        let verdict = match self.recall(slot, usual) {
            None if self.may_measure(slot, usual, body)? => self.measure(usual, body)?,
            known => known,
        };
        let settle = |verdict: Verdict| {
            let rung = verdict.winner.and_then(|winner| {
                self.entry
                    .ladder
                    .admit(&self.work, winner.block)
                    .ok()
                    .copied()
            });
            slot.settled
                .get_or_init(|| Settled { verdict, rung })
                .verdict
        };
        let verdict = verdict.map(settle);
        Ok(verdict.and_then(|verdict| verdict.plan(&self.entry, &self.work, usual.plan)))
    }

    /// The keys and the size class, as text.
    fn class(&self) -> (String, String) {
        let class = Class::of(&self.work);
        (
            class.keys(self.binding, &self.entry.ladder, &self.work),
            class.size(),
        )
    }

    fn subject(&self) -> Option<Subject> {
        let (function, (keys, size)) = (&self.entry.function, self.class());
        Some(Subject {
            gpu: function.device.name.clone(),
            sms: function.device.sm_count,
            image: format!("{:016x}", function.tuning.image?),
            entry: function.symbol.clone(),
            keys,
            size,
        })
    }

    /// An earlier measurement, from this process or the file. Calls that cannot measure look only once.
    fn recall(&self, slot: &Slot, usual: &Launch) -> Option<Verdict> {
        let generation = store::generation();
        if slot.searched.load(Ordering::Relaxed) == generation {
            return None;
        }
        let measured = lock(&self.entry.function.tuning.measured)
            .get(&self.class())
            .copied();
        let found = measured.or_else(|| {
            let stored = Verdict {
                winner: store::find(&self.subject()?)?,
                origin: Origin::Stored,
            };
            stored
                .plan(&self.entry, &self.work, usual.plan)
                .map(|_| stored)
        });
        if found.is_none() {
            slot.searched.store(generation, Ordering::Relaxed);
        }
        found
    }

    fn may_measure(&self, slot: &Slot, usual: &Launch, body: &mut Body) -> Result<bool> {
        if self.dry_run || !store::measuring_is_on() {
            return Ok(false);
        }
        if driver::is_capturing(self.stream).map_err(|fault| fault.of(self.binding.name))? {
            return Ok(false);
        }
        let untracked = Cell::new(false);
        body(&usual.showing(usual.plan, false, &|args| {
            let is_untracked = |arg: &Arg| {
                matches!(
                    arg.0,
                    Payload::Buffer {
                        access: Access::UntrackedWrite,
                        ..
                    }
                )
            };
            untracked.set(args.iter().any(is_untracked));
            Ok(())
        }))?;
        // After a failure, such as no memory for the copies, it is tried again less and less often.
        Ok(!untracked.get()
            && slot
                .attempts
                .fetch_add(1, Ordering::Relaxed)
                .wrapping_add(1)
                .is_power_of_two())
    }

    /// `None` if measuring failed and left the buffers as they were.
    fn measure(&self, usual: &Launch, body: &mut Body) -> Result<Option<Verdict>> {
        let others = self
            .entry
            .ladder
            .candidates(&self.work, &usual.plan)
            .into_iter();
        let (mut shapes, entrants) = (Vec::new(), RefCell::new(Vec::new()));
        for (shape, plan) in [(None, usual.plan)]
            .into_iter()
            .chain(others.map(|(shape, plan)| (Some(shape), plan)))
        {
            // The arguments may depend on the plan, and a `requires` may rule the plan out.
            let entered = body(&usual.showing(plan, false, &|args| {
                entrants.borrow_mut().push((plan, Arguments::copy(args)));
                Ok(())
            }));
            match entered {
                Ok(_) => shapes.push(shape),
                Err(error) if shape.is_none() => return Err(error),
                Err(_) => {}
            }
        }

        let results = &self.entry.function.tuning;
        let (verdict, is_new) = (Cell::new(None), Cell::new(false));
        body(&usual.showing(usual.plan, true, &|args| {
            let _alone = lock(&results.measuring);
            verdict.set(lock(&results.measured).get(&self.class()).copied());
            if verdict.get().is_none() {
                let contest = Contest {
                    stream: self.stream,
                    function: self.entry.function.raw,
                    flags: self.binding.flags(&self.entry),
                    stride_items: self
                        .work
                        .extent
                        .filter(|_| self.work.grid_stride && self.work.rank == 1)
                        .and_then(|[items, ..]| items.try_into().ok()),
                };
                // SAFETY: each entrant is a plan that the keys allow, with the arguments that the wrapper submitted
                // for it; `args` has the same buffers, lent to the stream; by `tune` the author vouches for the rest.
                let winner = unsafe { contest.run(args, entrants.take()) }
                    .map_err(|fault| fault.of(self.binding.name))?;
                verdict.set(winner.map(|winner| Verdict {
                    winner: shapes[winner],
                    origin: Origin::Measured,
                }));
                lock(&results.measured)
                    .extend(verdict.get().map(|verdict| (self.class(), verdict)));
                is_new.set(true);
            }
            Ok(())
        }))?;
        if let (true, Some(verdict), Some(subject)) = (is_new.get(), verdict.get(), self.subject())
        {
            store::save(subject, verdict.winner);
        }
        Ok(verdict.get())
    }
}
