//! Ranks calls that have little in common, such as a binding's variants. Each is timed, and the slow ones leave early.

use super::search::{Timer, median, repeats_for};

/// A single launch rules out what takes this many times as long as the fastest, and this many seconds more. The seconds
/// are for the host, which may not keep up with short launches.
const HOPELESS: f64 = 2.0;
const HOST_DELAY: f64 = 30e-6;
/// After each round, those that take more than this many times the leader's time leave.
const CUTS: [f64; 7] = [1.4, 1.2, 1.1, 1.05, 1.05, 1.05, 1.05];
/// The part of the first candidate's time that another must save, so that noise does not decide.
const CLEAR_WIN: f64 = 0.005;

struct Runner<L> {
    candidate: usize,
    trial: L,
    /// Seconds per launch.
    times: Vec<f64>,
}

impl<L> Runner<L> {
    fn time(&self) -> f64 {
        let favour = if self.candidate == 0 { CLEAR_WIN } else { 0.0 };
        median(&self.times) * (1.0 - favour)
    }
}

/// Every candidate with its seconds per launch, the fastest first.
pub(super) fn rank<T: Timer>(timer: &T, candidates: usize) -> Result<Vec<(usize, f64)>, T::Error> {
    let enter = |candidate| {
        Ok(Runner {
            candidate,
            trial: timer.prepare(Some(candidate), 1)?,
            times: Vec::new(),
        })
    };
    let mut runners = (0..candidates).map(enter).collect::<Result<Vec<_>, _>>()?;
    // The slowest first.
    let mut out = Vec::new();

    run(timer, &mut runners, 1, 0.0)?;
    let fastest = runners[0].time();
    cut(&mut runners, HOPELESS * fastest + HOST_DELAY, &mut out);

    if runners.len() > 1 {
        let repeats = repeats_for(fastest);
        for runner in &mut runners {
            runner.times.clear();
            if repeats > 1 {
                runner.trial = timer.prepare(Some(runner.candidate), repeats)?;
            }
        }
        let idle = timer.prepare(None, repeats)?;
        let overhead = median(&timer.time(&[&idle, &idle])?);
        for factor in CUTS {
            run(timer, &mut runners, repeats, overhead)?;
            // What restoring takes is known only roughly, so it widens the cut.
            let restoring = overhead / f64::from(repeats);
            let limit = factor * (runners[0].time() + restoring) - restoring;
            cut(&mut runners, limit, &mut out);
            if runners.len() == 1 {
                break;
            }
        }
    }
    let finishers = runners.iter().map(|it| (it.candidate, it.time()));
    Ok(finishers.chain(out.into_iter().rev()).collect())
}

/// Times each once more, and sorts them.
fn run<T: Timer>(
    timer: &T,
    runners: &mut [Runner<T::Trial>],
    repeats: u32,
    overhead: f64,
) -> Result<(), T::Error> {
    // A GPU's clock drifts under load, so every other round runs backwards.
    if runners[0].times.len() % 2 == 1 {
        runners.reverse();
    }
    let times = timer.time(&Vec::from_iter(runners.iter().map(|it| &it.trial)))?;
    for (runner, time) in runners.iter_mut().zip(times) {
        runner.times.push((time - overhead) / f64::from(repeats));
    }
    runners.sort_by(|a, b| (a.time().total_cmp(&b.time())).then(a.candidate.cmp(&b.candidate)));
    Ok(())
}

/// Moves those that are slower than `limit` to `out`, but never the leader.
fn cut<L>(runners: &mut Vec<Runner<L>>, limit: f64, out: &mut Vec<(usize, f64)>) {
    let staying = runners.partition_point(|it| it.time() <= limit).max(1);
    let leaving = runners.drain(staying..).rev();
    out.extend(leaving.map(|it| (it.candidate, it.time())));
}
