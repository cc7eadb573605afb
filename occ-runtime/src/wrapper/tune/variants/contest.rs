//! Tries the untried variants of a size class: checks their outputs, and times them against the best so far.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::{
    family::Family,
    heats::{self, Entry},
    keys::{Keys, visit},
    ledger::Ledger,
    lists::{Variant, rules_out_one},
    outputs::Output,
    standings::{Seen, Shared, Standings},
};
use crate::{
    base::{Checks, Error, Result, lock},
    driver,
    launch::{
        bounded::{Trial, trials},
        directly, release,
    },
    memory::Lender,
    planner::{Origin, Work},
    prepare::Local,
    wrapper::{
        argument::{self, Argument, PlanValues},
        code::Code,
        tune::{
            best::{Best, Specializer, specialized},
            plans::{Found, Shaped},
            record::Winner,
            results::Choice,
            trial::Bench,
            tuner::Tuner,
        },
    },
};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It has lost before, and runs only to show what the outputs should be.
    Reference,
    /// The best so far.
    Incumbent,
    New,
    /// It was dropped, but for differing from another first variant.
    Retrial,
}

struct Entrant<V> {
    variant: Variant,
    label: String,
    role: Role,
    kernel: Local,
    work: Work,
    /// The first is the one that it enters with.
    shapes: Vec<Shaped<V>>,
}

#[derive(Default)]
struct Outcome {
    /// Those that were timed, the fastest first.
    ranked: Vec<(Variant, Choice)>,
    dropped: Vec<(Variant, String)>,
}

/// The variants that one call measures.
pub struct Contest<'a, V> {
    stream: &'a CudaStream,
    shared: Arc<Shared>,
    /// How many contests the class had had.
    after: u32,
    /// The first is the one that the others must agree with.
    entrants: Vec<Entrant<V>>,
    tolerance: Option<f64>,
    ledger: Option<Ledger>,
}

impl<'a, V> Contest<'a, V> {
    /// Loads and plans the entrants. `None` if no untried variant can run, or nothing may be measured.
    pub(super) fn new(
        family: &Family,
        seen: &Seen,
        (tuner, stream): (Tuner, &'a CudaStream),
        keys: Keys<V>,
    ) -> Result<Option<Self>> {
        let standings = &seen.standings;
        let mut enter = |variant, role, choice: Option<Choice>| {
            let entrant = visit(keys, variant, |request, mut keys| {
                let found = Found::new(request, stream, &mut keys, &|_, _| choice)?;
                let is_searched =
                    matches!(role, Role::New | Role::Retrial) && !found.work.is_empty();
                let rivals = is_searched.then(|| found.rivals(&mut keys));
                Ok(Entrant {
                    variant,
                    label: family.lists.label(variant),
                    role,
                    kernel: found.kernel,
                    work: found.work,
                    shapes: [found.shaped]
                        .into_iter()
                        .chain(rivals.into_iter().flatten())
                        .collect(),
                })
            });
            match entrant {
                Err(error) if !rules_out_one(&error) => return Err(error),
                // Another call may meet a `requires` that comes before the plan.
                Err(Error::Requires { .. }) if visit(keys, variant, |_, _| Ok(())).is_err() => {}
                Err(_) => seen.shared.note_unable(variant),
                Ok(_) => {}
            }
            Ok(entrant.ok())
        };

        let mut entrants = Vec::new();
        for &(variant, choice) in &standings.ranked {
            if entrants.is_empty() {
                entrants.extend(enter(variant, Role::Incumbent, Some(choice))?);
            }
        }
        for variant in family.lists.variants() {
            let is_first = entrants.iter().all(|it| variant < it.variant);
            if standings.untried.contains(&variant) {
                entrants.extend(enter(variant, Role::New, None)?);
            } else if is_first && standings.ranked.iter().any(|it| it.0 == variant) {
                entrants.extend(enter(variant, Role::Reference, None)?);
            }
        }
        entrants.sort_by_key(|it| it.variant);
        if entrants.first().is_some_and(|it| it.role == Role::New) {
            for (variant, _) in &standings.dropped {
                entrants.extend(enter(*variant, Role::Retrial, None)?);
            }
        }

        // The keys may have made another context current.
        driver::enter(stream.context())?;
        for entrant in &entrants {
            if entrant.work.is_empty() || !tuner.may_measure(&entrant.kernel, stream)? {
                return Ok(None);
            }
        }
        let has_news = entrants.iter().any(|it| it.role == Role::New);
        Ok(has_news.then(|| Self {
            stream,
            shared: Arc::clone(&seen.shared),
            after: standings.contests,
            entrants,
            tolerance: family.tolerance,
            ledger: Ledger::new(family, stream, keys),
        }))
    }
}

impl<V: PlanValues> Contest<'_, V> {
    /// Measures, and if that succeeds updates the standings. Unless it fails, the buffers are as they were.
    ///
    /// # Safety
    /// `arguments` are those of the binding. In every variant and with every plan that its keys allow, the kernel is sound
    /// to run with them and changes nothing but the mutable buffers. `code` is the binding's.
    #[cold]
    pub(super) unsafe fn run<const N: usize>(
        mut self,
        arguments: [&mut dyn Argument; N],
        code: impl Code,
        checks: Checks,
    ) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        let alone = lock(&shared.measuring);
        if shared.standings().contests != self.after {
            return Ok(());
        }
        // SAFETY: the caller vouches for it.
        let measure = || unsafe { self.lend_and_measure(arguments, code, checks) };
        let Some(outcome) = directly(self.stream, measure)? else {
            return Ok(());
        };
        let incumbent = self.entrants.iter().find(|it| it.role == Role::Incumbent);
        shared.update(|standings| outcome.apply(standings, incumbent.map(|it| it.variant)));
        shared.attempts.reset();
        drop(alone);
        if let Some(ledger) = self.ledger.take() {
            ledger.write(&shared.standings());
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::run`].
    unsafe fn lend_and_measure<const N: usize>(
        &self,
        mut arguments: [&mut dyn Argument; N],
        code: impl Code,
        checks: Checks,
    ) -> Result<Option<Outcome>> {
        let (stream, first) = (self.stream, &self.entrants[0]);
        for entrant in &self.entrants {
            argument::check_erased(&arguments, &entrant.kernel)?;
        }
        let code = (code, code.memory_kind(&arguments));
        let lender = Lender::new(stream, first.kernel.binding.name);
        lender.check_context()?;
        let mut lent = argument::lend(&mut arguments, &first.shapes[0].values, lender)?;
        // A variant that needs more alignment than these buffers have stays untried.
        let aligned = Vec::from_iter(self.entrants.iter().filter(|entrant| {
            let Shaped { plan, values, .. } = &entrant.shapes[0];
            values.fill(&mut lent);
            argument::apply(&entrant.kernel, plan, &mut lent).is_ok()
        }));
        let args = Vec::from_iter(aligned.iter().map(|entrant| {
            Vec::from_iter(entrant.shapes.iter().map(|shaped| {
                let mut args = lent;
                shaped.values.fill(&mut args);
                args
            }))
        }));
        // So does one that cannot be kept in bounds.
        let admitted = aligned.iter().zip(&args).filter_map(|(entrant, args)| {
            let shapes = (entrant.shapes.iter().zip(args)).map(|(it, args)| (&it.plan, &args[..]));
            let kernel = (&entrant.kernel, &entrant.work, code.0.is_bounded());
            // SAFETY: the kernel is in the stream's context, and each shape has the binding's arguments.
            Some((*entrant, unsafe { trials(kernel, shapes, stream) }.ok()?))
        });
        let admitted = Vec::from_iter(admitted);
        if admitted.iter().all(|(it, _)| it.role != Role::New) {
            return Ok(None);
        }
        let entries = Vec::from_iter(admitted.iter().map(|(entrant, trials)| {
            Entry {
                variant: entrant.variant,
                label: &entrant.label,
                calls: trials.iter().map(Trial::call).collect(),
                shapes: trials
                    .iter()
                    .map(|it| entrant.shapes[it.index].shape)
                    .collect(),
            }
        }));

        let any = entries[0].calls[0];
        let outputs = match self.tolerance {
            Some(f64::INFINITY) => Vec::new(),
            _ if entries.len() == 1 => Vec::new(),
            tolerance => Output::all(any, tolerance),
        };
        // SAFETY: the buffers were just lent, and the caller vouches for each call.
        let outcome = unsafe {
            let specialize = |call| specialized::<N>(call, code, stream);
            Bench::with((any, &admitted[0].0.work), true, stream, |bench| {
                let dropped = heats::compare(bench, &entries, outputs, checks)?;
                Ok(dropped.and_then(|dropped| self.time(bench, entries, dropped, &specialize)))
            })
        };
        // Measuring that failed may still have queued work on the buffers.
        let released = release(any, stream);
        outcome.and_then(|outcome| released.map(|()| outcome))
    }

    /// Times the entries that are still in. `None` if the driver fails.
    ///
    /// # Safety
    /// As for [`Bench::timer`].
    unsafe fn time<'c>(
        &self,
        bench: &Bench,
        mut entries: Vec<Entry<'c>>,
        dropped: Vec<(Variant, String)>,
        specialize: Specializer<'_, 'c>,
    ) -> Option<Outcome> {
        let entrant = |entry: &Entry| {
            let own = self.entrants.iter().find(|it| it.variant == entry.variant);
            own.expect("each entry is made of an entrant")
        };
        entries.retain(|entry| {
            entrant(entry).role != Role::Reference && dropped.iter().all(|it| it.0 != entry.variant)
        });
        entries.sort_by_key(|entry| entrant(entry).role != Role::Incumbent);
        let place = |(entry, best): (&Entry, Best)| {
            let winner = Winner {
                shape: entry.shapes[best.index],
                keeps_original: best.keeps_original,
            };
            let origin = Origin::Measured;
            (entry.variant, Choice { winner, origin })
        };
        // SAFETY: the caller vouches for it.
        let ranked = unsafe { heats::rank(bench, &entries, specialize) }?;
        Some(Outcome {
            ranked: ranked.into_iter().map(place).collect(),
            dropped,
        })
    }
}

impl Outcome {
    fn apply(mut self, standings: &mut Standings, incumbent: Option<Variant>) {
        let is_timed = |variant| self.ranked.iter().any(|it| it.0 == variant);
        let is_dropped = |variant| self.dropped.iter().any(|it| it.0 == variant);
        let is_kept = |variant| !is_timed(variant) && !is_dropped(variant);
        if incumbent.is_some_and(is_dropped) {
            // The others agreed with it, so they are in doubt too.
            (standings.untried).extend(standings.ranked.drain(..).map(|it| it.0));
            standings.untried.sort();
        }
        standings.untried.retain(|&it| is_kept(it));
        standings.unable.retain(|&it| is_kept(it));
        standings.dropped.retain(|it| is_kept(it.0));

        // What has beaten the incumbent takes its place. What has not may be slower than any other, too.
        let place = |list: &[(Variant, Choice)]| list.iter().position(|it| Some(it.0) == incumbent);
        if let Some((old, new)) = place(&standings.ranked).zip(place(&self.ranked)) {
            standings
                .ranked
                .splice(old..=old, self.ranked.drain(..=new));
        }
        standings.ranked.append(&mut self.ranked);
        standings.dropped.append(&mut self.dropped);
        standings.contests += 1;
    }
}
