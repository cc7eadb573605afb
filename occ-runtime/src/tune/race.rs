//! Finds the fastest entrant within a time budget: heats for all, a semi-final for the best, then a final against the
//! occupancy plan on fresh timings.

/// Tuning may take the time of this many launches, or this many seconds if that is more.
const BUDGET_LAUNCHES: f64 = 500.0;
const BUDGET_SECONDS: f64 = 0.05;
/// The parts of the budget after which the heats and the semi-final stop. The rest is for the final and cleaning up.
const HEATS_END: f64 = 0.5;
const SEMI_FINAL_END: f64 = 0.65;

/// A timed lap repeats a short kernel until it lasts about this long, so the timer's own jitter hardly counts.
const LAP_SECONDS: f64 = 100e-6;
const MAX_ROUNDS: u32 = 16;
const HEAT_SIZE: usize = 8;
const SEMI_FINALISTS: usize = 6;
const SEMI_FINAL_LAPS: usize = 5;
const FINAL_LAPS: usize = 7;
/// The part of the occupancy plan's time that a winner must save.
const CLEAR_WIN: f64 = 0.01;

/// Where restoring disturbs the cache, trials run on colder data than real calls do, and may rank shapes wrongly. There
/// a winner must also save this part of the time that restoring takes.
const CACHE_DOUBT: f64 = 0.1;

/// Where entrants are timed. Entrant 0 is the occupancy plan.
pub(super) trait Track {
    type Lap;
    type Error;
    /// `rounds` times restoring the buffers and launching the entrant; with `None`, only restoring.
    fn prepare(&self, entrant: Option<usize>, rounds: u32) -> Result<Self::Lap, Self::Error>;
    /// The seconds of each lap, run one after the other.
    fn time(&self, laps: &[&Self::Lap]) -> Result<Vec<f64>, Self::Error>;
    fn restoring_disturbs_the_cache(&self) -> bool;
    /// Seconds since tuning began.
    fn elapsed(&self) -> f64;
}

struct Runner<L> {
    entrant: usize,
    lap: L,
    times: Vec<f64>,
}

fn median(times: &[f64]) -> f64 {
    let mut sorted = times.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2]
}

fn run<T: Track>(track: &T, runners: &mut [Runner<T::Lap>]) -> Result<(), T::Error> {
    let times = track.time(&runners.iter().map(|runner| &runner.lap).collect::<Vec<_>>())?;
    runners
        .iter_mut()
        .zip(times)
        .for_each(|(runner, time)| runner.times.push(time));
    Ok(())
}

fn rank<L>(runners: &mut [Runner<L>]) {
    runners.sort_by(|a, b| median(&a.times).total_cmp(&median(&b.times)));
}

/// The entrant to use, of two or more.
pub(super) fn winner<T: Track>(track: &T, entrants: usize) -> Result<usize, T::Error> {
    let once = track.prepare(Some(0), 1)?;
    let first = median(&track.time(&[&once, &once])?);
    // The first wait includes whatever the stream was busy with, which is not tuning's time.
    let waited = (track.elapsed() - 3.0 * first - BUDGET_SECONDS / 10.0).max(0.0);
    let rounds = ((LAP_SECONDS / first).ceil() as u32).clamp(1, MAX_ROUNDS);

    let (usual, idle) = (
        track.prepare(Some(0), rounds)?,
        track.prepare(None, rounds)?,
    );
    let times = track.time(&[&usual, &idle, &usual, &idle])?;
    let (lap, overhead) = (times[0].min(times[2]), times[1].min(times[3]));
    let kernel = (lap - overhead).max(0.0);
    let budget = BUDGET_SECONDS.max(BUDGET_LAUNCHES * kernel / f64::from(rounds));
    // How many more laps fit before that part of the budget is spent.
    let laps_left = |end: f64| {
        ((end * budget + waited - track.elapsed()) / lap.max(f64::MIN_POSITIVE)) as usize
    };

    let mut runners: Vec<Runner<T::Lap>> = Vec::new();
    let mut waiting = 1..entrants;
    while !waiting.is_empty() {
        // However dear restoring is, one rival is tried.
        let size = laps_left(HEATS_END)
            .min(HEAT_SIZE)
            .max(usize::from(runners.is_empty()));
        if size == 0 {
            break;
        }
        let enter = |entrant| {
            Ok(Runner {
                entrant,
                lap: track.prepare(Some(entrant), rounds)?,
                times: Vec::new(),
            })
        };
        let mut heat = waiting
            .by_ref()
            .take(size)
            .map(enter)
            .collect::<Result<Vec<_>, _>>()?;
        run(track, &mut heat)?;
        runners.append(&mut heat);
        rank(&mut runners);
        runners.truncate(SEMI_FINALISTS);
    }

    for _ in 0..SEMI_FINAL_LAPS {
        if runners.len() == 1 || laps_left(SEMI_FINAL_END) <= runners.len() {
            break;
        }
        run(track, &mut runners)?;
    }
    rank(&mut runners);

    // The best of many noisy timings flatters its owner, so only new ones count.
    let best = &runners[0];
    let pairs = (laps_left(0.85) / 2).clamp(1, FINAL_LAPS);
    let times = track.time(&[&usual, &best.lap].repeat(pairs))?;
    let savings: Vec<f64> = times.chunks(2).map(|pair| pair[0] - pair[1]).collect();
    let holds = savings.iter().filter(|&&saved| saved > 0.0).count() * 3 > savings.len() * 2;
    let doubt = if track.restoring_disturbs_the_cache() {
        CACHE_DOUBT * overhead
    } else {
        0.0
    };
    Ok(if holds && median(&savings) > CLEAR_WIN * kernel + doubt {
        best.entrant
    } else {
        0
    })
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, convert::Infallible};

    use super::*;

    /// Entrants of known speed, on a clock that only they advance.
    struct Paper<F> {
        /// Seconds for an entrant, given how many laps were timed before.
        kernel: F,
        restore: f64,
        laps: Cell<usize>,
        clock: Cell<f64>,
    }

    impl<F: Fn(usize, usize) -> f64> Track for Paper<F> {
        type Lap = (Option<usize>, u32);
        type Error = Infallible;

        fn prepare(&self, entrant: Option<usize>, rounds: u32) -> Result<Self::Lap, Infallible> {
            Ok((entrant, rounds))
        }

        fn time(&self, laps: &[&Self::Lap]) -> Result<Vec<f64>, Infallible> {
            let time = |&&(entrant, rounds): &&Self::Lap| {
                let kernel = entrant.map_or(0.0, |entrant| (self.kernel)(entrant, self.laps.get()));
                let seconds = f64::from(rounds) * (self.restore + kernel);
                self.laps.set(self.laps.get() + 1);
                self.clock.set(self.clock.get() + seconds);
                seconds
            };
            time(&laps[0]);
            Ok(laps.iter().map(time).collect())
        }

        fn restoring_disturbs_the_cache(&self) -> bool {
            false
        }

        fn elapsed(&self) -> f64 {
            self.clock.get()
        }
    }

    fn race(entrants: usize, restore: f64, kernel: impl Fn(usize, usize) -> f64) -> (usize, f64) {
        let track = Paper {
            kernel,
            restore,
            laps: Cell::new(0),
            clock: Cell::new(0.0),
        };
        let Ok(winner) = winner(&track, entrants);
        (winner, track.elapsed())
    }

    #[test]
    fn the_fastest_entrant_wins_wherever_it_starts() {
        for fastest in 0..40 {
            assert_eq!(
                race(40, 2e-6, |entrant, _| if entrant == fastest {
                    4e-6
                } else {
                    5e-6
                })
                .0,
                fastest
            );
        }
    }

    #[test]
    fn a_narrow_win_keeps_the_occupancy_plan() {
        assert_eq!(
            race(10, 2e-6, |entrant, _| if entrant == 3 {
                99.5e-6
            } else {
                100e-6
            })
            .0,
            0
        );
    }

    #[test]
    fn a_win_that_does_not_repeat_keeps_the_occupancy_plan() {
        let lucky = |entrant, laps| {
            if entrant == 1 && laps < 10 {
                1e-6
            } else if entrant == 0 {
                5e-6
            } else {
                6e-6
            }
        };
        assert_eq!(race(2, 0.0, lucky).0, 0);
    }

    #[test]
    fn slow_rivals_and_dear_copies_stay_within_the_budget() {
        for (kernel, restore) in [(1e-3, 2e-3), (1e-3, 10e-3), (20e-6, 500e-6)] {
            let (_, seconds) = race(60, restore, |entrant, _| {
                if entrant == 0 { kernel } else { 4.0 * kernel }
            });
            assert!(
                seconds <= BUDGET_SECONDS.max(BUDGET_LAUNCHES * kernel),
                "{seconds} s for {kernel} and {restore}"
            );
        }
    }
}
