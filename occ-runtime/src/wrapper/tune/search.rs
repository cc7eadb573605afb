//! Finds the fastest candidate within a time budget: it screens all, times the leaders again, then confirms the best
//! against the untuned plan on fresh timings.

/// Tuning may take the time of this many launches, or this many seconds if that is more.
const BUDGET_LAUNCHES: f64 = 500.0;
const BUDGET_SECONDS: f64 = 0.05;
/// The parts of the budget after which screening and retiming stop. The rest is for confirming and cleaning up.
const SCREENING_END: f64 = 0.5;
const RETIMING_END: f64 = 0.65;

/// A timed trial repeats a short kernel until it lasts about this long, so the timer's own jitter hardly counts.
const TRIAL_SECONDS: f64 = 100e-6;
const MAX_REPEATS: u32 = 24;
const BATCH_SIZE: usize = 8;
const LEADERS: usize = 6;
const RETIMINGS: usize = 5;
const CONFIRMATIONS: usize = 7;
/// The part of the untuned plan's time that a winner must save.
const CLEAR_WIN: f64 = 0.01;

/// Where restoring disturbs the cache, trials run on colder data than real calls do, and may rank shapes wrongly. There
/// a winner must also save this part of the time that restoring takes.
const CACHE_DOUBT: f64 = 0.1;

/// Times candidates. Candidate 0 is the untuned plan.
pub(super) trait Timer {
    type Trial;
    type Error;
    /// `repeats` times restoring the buffers and launching the candidate; with `None`, only restoring.
    fn prepare(&self, candidate: Option<usize>, repeats: u32) -> Result<Self::Trial, Self::Error>;
    /// The seconds of each trial, run one after the other.
    fn time(&self, trials: &[&Self::Trial]) -> Result<Vec<f64>, Self::Error>;
    fn restoring_disturbs_the_cache(&self) -> bool;
    /// Seconds since tuning began.
    fn elapsed(&self) -> f64;
}

struct Timed<L> {
    candidate: usize,
    trial: L,
    times: Vec<f64>,
}

/// How often a trial repeats a launch that takes these seconds alone.
pub(super) fn repeats_for(seconds: f64) -> u32 {
    ((TRIAL_SECONDS / seconds).ceil() as u32).clamp(1, MAX_REPEATS)
}

pub(super) fn median(times: &[f64]) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2]
}

fn run<T: Timer>(timer: &T, leaders: &mut [Timed<T::Trial>]) -> Result<(), T::Error> {
    let times = timer.time(&leaders.iter().map(|timed| &timed.trial).collect::<Vec<_>>())?;
    leaders
        .iter_mut()
        .zip(times)
        .for_each(|(timed, time)| timed.times.push(time));
    Ok(())
}

fn rank<L>(leaders: &mut [Timed<L>]) {
    leaders.sort_by(|a, b| median(&a.times).total_cmp(&median(&b.times)));
}

/// The best few of two or more candidates. The first is the one to use.
pub(super) fn leaders<T: Timer>(timer: &T, candidates: usize) -> Result<Vec<usize>, T::Error> {
    let once = timer.prepare(Some(0), 1)?;
    let first = median(&timer.time(&[&once, &once])?);
    // The first wait includes whatever the stream was busy with, which is not tuning's time.
    let waited = (timer.elapsed() - 3.0 * first - BUDGET_SECONDS / 10.0).max(0.0);
    let repeats = repeats_for(first);

    let (usual, idle) = (
        timer.prepare(Some(0), repeats)?,
        timer.prepare(None, repeats)?,
    );
    let times = timer.time(&[&usual, &idle, &usual, &idle])?;
    let (trial, overhead) = (times[0].min(times[2]), times[1].min(times[3]));
    let kernel = (trial - overhead).max(0.0);
    let budget = BUDGET_SECONDS.max(BUDGET_LAUNCHES * kernel / f64::from(repeats));
    // How many more trials fit before that part of the budget is spent.
    let trials_left = |end: f64| {
        ((end * budget + waited - timer.elapsed()) / trial.max(f64::MIN_POSITIVE)) as usize
    };

    let mut leaders: Vec<Timed<T::Trial>> = Vec::new();
    let mut waiting = 1..candidates;
    while !waiting.is_empty() {
        // However dear restoring is, one other candidate is tried.
        let size = trials_left(SCREENING_END)
            .min(BATCH_SIZE)
            .max(usize::from(leaders.is_empty()));
        if size == 0 {
            break;
        }
        let prepare = |candidate| {
            Ok(Timed {
                candidate,
                trial: timer.prepare(Some(candidate), repeats)?,
                times: Vec::new(),
            })
        };
        let mut batch = waiting
            .by_ref()
            .take(size)
            .map(prepare)
            .collect::<Result<Vec<_>, _>>()?;
        run(timer, &mut batch)?;
        leaders.append(&mut batch);
        rank(&mut leaders);
        leaders.truncate(LEADERS);
    }

    for _ in 0..RETIMINGS {
        if leaders.len() == 1 || trials_left(RETIMING_END) <= leaders.len() {
            break;
        }
        run(timer, &mut leaders)?;
    }
    rank(&mut leaders);

    // The best of many noisy timings flatters its owner, so only new ones count.
    let best = &leaders[0];
    let pairs = (trials_left(0.85) / 2).clamp(1, CONFIRMATIONS);
    let times = timer.time(&[&usual, &best.trial].repeat(pairs))?;
    let savings: Vec<f64> = times.chunks(2).map(|pair| pair[0] - pair[1]).collect();
    let holds = savings.iter().filter(|&&saved| saved > 0.0).count() * 3 > savings.len() * 2;
    let doubt = if timer.restoring_disturbs_the_cache() {
        CACHE_DOUBT * overhead
    } else {
        0.0
    };
    let is_beaten = holds && median(&savings) > CLEAR_WIN * kernel + doubt;
    let others = leaders.iter().map(|timed| timed.candidate);
    Ok((!is_beaten)
        .then_some(0)
        .into_iter()
        .chain(others)
        .collect())
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, convert::Infallible};

    use super::*;

    /// Candidates of known speed, on a clock that only they advance.
    struct Clock<F> {
        /// Seconds for a candidate, given how many trials were timed before.
        kernel: F,
        restore: f64,
        trials: Cell<usize>,
        clock: Cell<f64>,
    }

    impl<F: Fn(usize, usize) -> f64> Timer for Clock<F> {
        type Trial = (Option<usize>, u32);
        type Error = Infallible;

        fn prepare(
            &self,
            candidate: Option<usize>,
            repeats: u32,
        ) -> Result<Self::Trial, Infallible> {
            Ok((candidate, repeats))
        }

        fn time(&self, trials: &[&Self::Trial]) -> Result<Vec<f64>, Infallible> {
            let time = |&&(candidate, repeats): &&Self::Trial| {
                let kernel =
                    candidate.map_or(0.0, |candidate| (self.kernel)(candidate, self.trials.get()));
                let seconds = f64::from(repeats) * (self.restore + kernel);
                self.trials.set(self.trials.get() + 1);
                self.clock.set(self.clock.get() + seconds);
                seconds
            };
            time(&trials[0]);
            Ok(trials.iter().map(time).collect())
        }

        fn restoring_disturbs_the_cache(&self) -> bool {
            false
        }

        fn elapsed(&self) -> f64 {
            self.clock.get()
        }
    }

    fn search(
        candidates: usize,
        restore: f64,
        kernel: impl Fn(usize, usize) -> f64,
    ) -> (usize, f64) {
        let timer = Clock {
            kernel,
            restore,
            trials: Cell::new(0),
            clock: Cell::new(0.0),
        };
        let Ok(leaders) = leaders(&timer, candidates);
        (leaders[0], timer.elapsed())
    }

    #[test]
    fn the_fastest_candidate_wins_wherever_it_starts() {
        for best in 0..40 {
            assert_eq!(
                search(40, 2e-6, |candidate, _| if candidate == best {
                    4e-6
                } else {
                    5e-6
                })
                .0,
                best
            );
        }
    }

    #[test]
    fn a_narrow_win_keeps_the_untuned_plan() {
        assert_eq!(
            search(10, 2e-6, |candidate, _| if candidate == 3 {
                99.5e-6
            } else {
                100e-6
            })
            .0,
            0
        );
    }

    #[test]
    fn a_win_that_does_not_repeat_keeps_the_untuned_plan() {
        let lucky = |candidate, trials| {
            if candidate == 1 && trials < 10 {
                1e-6
            } else if candidate == 0 {
                5e-6
            } else {
                6e-6
            }
        };
        assert_eq!(search(2, 0.0, lucky).0, 0);
    }

    #[test]
    fn slow_candidates_and_dear_copies_stay_within_the_budget() {
        for (kernel, restore) in [(1e-3, 2e-3), (1e-3, 10e-3), (20e-6, 500e-6)] {
            let (_, seconds) = search(60, restore, |candidate, _| {
                if candidate == 0 { kernel } else { 4.0 * kernel }
            });
            assert!(
                seconds <= BUDGET_SECONDS.max(BUDGET_LAUNCHES * kernel),
                "{seconds} s for {kernel} and {restore}"
            );
        }
    }
}
