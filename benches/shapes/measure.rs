//! Finds a case's best shape in three stages, each more careful and on fewer shapes, and times the policies beside it.

use std::time::Instant;

use occ_runtime::{Resources, Smem};

use crate::{
    case::Case,
    common::{Outcome, median},
    rig::{Mode, Rig, Shape},
    shapes,
};

/// The last three use a grid that covers the extent. In more dimensions, 1024 threads are 32x32 and 256 are 16x16.
pub const POLICIES: [&str; 5] = [
    "occ",
    "occ, tuned",
    "for_num_elems",
    "256 threads",
    "driver's block",
];
pub const UNTUNED: usize = 0;
pub const TUNED: usize = 1;
pub const FOR_NUM_ELEMS: usize = 2;

/// About what a single launch's time includes besides the kernel.
const LAUNCH_US: f64 = 4.0;
/// A replay repeats a short kernel until it lasts about this long: in the sweep, and in the final.
const SWEEP_US: f64 = 80.0;
const FINAL_US: f64 = 200.0;
/// The sweep's leaders are timed again beside the policies, so that no lucky timing counts as the best.
const LEADERS: usize = 5;
const FINAL_ROUNDS: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// One launch.
    Single,
    /// One replay of a graph.
    Replay,
    /// The median of several replays, taking turns with the other finalists.
    Final,
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub shape: Shape,
    pub blocks_per_sm: u32,
    pub stage: Stage,
    pub us: f64,
}

pub struct Measured<'a> {
    pub case: &'a Case,
    pub resources: Resources,
    /// In the order of [`POLICIES`]. The tuned one is absent if tuning is skipped.
    pub policies: [Option<Timing>; 5],
    pub best: Timing,
    /// Every timing of every stage.
    pub timings: Vec<Timing>,
    /// The wall-clock time of the call that tuned.
    pub tuning_us: Option<f64>,
}

impl Measured<'_> {
    pub fn ratio(&self, policy: usize) -> Option<f64> {
        Some(self.policies[policy]?.us / self.best.us)
    }
}

pub fn measure<'a>(rig: &mut Rig, case: &'a Case, tune: bool) -> Outcome<Measured<'a>> {
    let untuned = rig.checked(case, |rig| rig.call(case, Mode::Untuned))?;
    let (mut tuned, mut tuning_us) = (None, None);
    if tune {
        rig.fill_with_old_data(case)?;
        let start = Instant::now();
        rig.call(case, Mode::Tuned)?;
        rig.stream.synchronize()?;
        tuning_us = Some(start.elapsed().as_secs_f64() * 1e6);
        let plan = rig.checked(case, |rig| rig.call(case, Mode::Tuned));
        tuned = Some(plan.map_err(|error| format!("tuned: {error}"))?.into());
    }
    let loaded = rig.load(case)?;
    let [full, quarter, drivers] = shapes::hand_written(case, &loaded)?.map(Some);
    let policies = [Some(untuned.into()), tuned, full, quarter, drivers];

    let singles = launch_each_once(rig, case, &loaded, &policies)?;
    let replays = replay_the_hopeful(rig, case, &loaded, &singles)?;
    let leaders = if replays.is_empty() {
        &singles
    } else {
        &replays
    };
    let of_policies = singles
        .iter()
        .filter(|timing| policies.contains(&Some(timing.shape)));
    let finals = time_finalists(
        rig,
        case,
        &loaded,
        leaders.iter().take(LEADERS).chain(of_policies),
    )?;

    let best = finals[0];
    if !policies[..=TUNED].contains(&Some(best.shape)) {
        rig.checked(case, |rig| rig.launch(case, &loaded, best.shape))
            .map_err(|error| format!("best shape: {error}"))?;
    }
    Ok(Measured {
        case,
        resources: loaded.resources(),
        policies: policies.map(|shape| {
            finals
                .iter()
                .copied()
                .find(|timing| Some(timing.shape) == shape)
        }),
        best,
        timings: [singles, replays, finals].concat(),
        tuning_us,
    })
}

fn is_hopeless(us: f64, best_us: f64) -> bool {
    us > 2.0 * best_us + LAUNCH_US
}

fn fastest_first(mut timings: Vec<Timing>) -> Vec<Timing> {
    timings.sort_by(|a, b| a.us.total_cmp(&b.us));
    timings
}

/// A block's grids are followed outwards until they are hopeless and clearly getting worse.
fn launch_each_once(
    rig: &mut Rig,
    case: &Case,
    loaded: &occ_runtime::Kernel,
    policies: &[Option<Shape>],
) -> Outcome<Vec<Timing>> {
    let sweep = shapes::sweep(case, loaded, occ_runtime::sm_count(rig.stream.context())?);
    let (mut timings, mut best_us) = (Vec::<Timing>::new(), f64::INFINITY);
    // Gives the shape's time, and the best so far.
    let mut time = |shape: Shape| -> Outcome<(f64, f64)> {
        if let Some(seen) = timings.iter().find(|timing| timing.shape == shape) {
            return Ok((seen.us, best_us));
        }
        let mut us = rig.time(|rig| rig.launch(case, loaded, shape))?;
        // A pause of the host must not rule out a short launch, or give it fewer launches in the final. A policy comes
        // before there is a best to compare with, and the first launch of all finds the host cold.
        let retries = match policies.contains(&Some(shape)) {
            true if us < FINAL_US => 2,
            _ => u32::from(is_hopeless(us, best_us) && us < best_us + 100.0),
        };
        for _ in 0..retries {
            us = us.min(rig.time(|rig| rig.launch(case, loaded, shape))?);
        }
        best_us = best_us.min(us);
        let blocks_per_sm = loaded.active_blocks_per_sm(shape.block, Smem::Fixed(shape.smem))?;
        timings.push(Timing {
            shape,
            blocks_per_sm,
            stage: Stage::Single,
            us,
        });
        Ok((us, best_us))
    };
    for &shape in policies.iter().flatten() {
        time(shape)?;
    }
    for grids in sweep {
        let (first_us, _) = time(grids.first)?;
        for direction in [grids.smaller, grids.larger] {
            let mut least_us = first_us;
            for shape in direction {
                let (us, best_us) = time(shape)?;
                if is_hopeless(us, best_us) && us > 1.2 * least_us {
                    break;
                }
                least_us = least_us.min(us);
            }
        }
    }
    Ok(fastest_first(timings))
}

/// Gives nothing for a kernel that is long enough to be ranked by single launches.
fn replay_the_hopeful(
    rig: &mut Rig,
    case: &Case,
    loaded: &occ_runtime::Kernel,
    singles: &[Timing],
) -> Outcome<Vec<Timing>> {
    let best_us = singles[0].us;
    let launches = (SWEEP_US / (best_us - LAUNCH_US).max(1.0)).clamp(1.0, 24.0) as u32;
    let mut timings = Vec::new();
    for single in singles
        .iter()
        .filter(|single| best_us < FINAL_US && !is_hopeless(single.us, best_us))
    {
        let replay = rig.record(case, loaded, single.shape, launches)?;
        timings.push(Timing {
            stage: Stage::Replay,
            us: rig.time_replay(&replay)?,
            ..*single
        });
    }
    Ok(fastest_first(timings))
}

/// The first finalist is the leader. Those near it get as many launches per replay, so that they compare fairly.
fn time_finalists<'a>(
    rig: &mut Rig,
    case: &Case,
    loaded: &occ_runtime::Kernel,
    entrants: impl Iterator<Item = &'a Timing>,
) -> Outcome<Vec<Timing>> {
    let mut finalists: Vec<(Timing, _, Vec<f64>)> = Vec::new();
    for &entrant in entrants {
        if finalists
            .iter()
            .all(|(seen, ..)| seen.shape != entrant.shape)
        {
            let leader_us = finalists
                .first()
                .map_or(entrant.us, |(leader, ..)| leader.us);
            let is_near = !is_hopeless(entrant.us - 2.0 * LAUNCH_US, leader_us);
            let launches =
                (FINAL_US / if is_near { leader_us } else { entrant.us }).clamp(1.0, 100.0);
            finalists.push((
                entrant,
                rig.record(case, loaded, entrant.shape, launches as u32)?,
                Vec::new(),
            ));
        }
    }
    let leader_us = finalists[0].0.us;
    for round in 0..FINAL_ROUNDS {
        for (entrant, replay, times) in &mut finalists {
            // A long launch varies little, and would take most of the run.
            let is_long = entrant.us > 5.0 * FINAL_US;
            let rounds = if !is_long {
                FINAL_ROUNDS
            } else if is_hopeless(entrant.us, leader_us) {
                1
            } else {
                3
            };
            if round < rounds {
                times.push(rig.time_replay(replay)?);
            }
        }
    }
    let timings = finalists.into_iter().map(|(entrant, _, times)| Timing {
        stage: Stage::Final,
        us: median(times),
        ..entrant
    });
    Ok(fastest_first(timings.collect()))
}
