//! Finds a case's best shape in three stages, each more careful and on fewer shapes, and times the policies beside it.

use std::time::Instant;

use occ_runtime::{Resources, Smem};

use crate::{
    case::Case,
    common::{Outcome, median},
    cubins::Cubins,
    replay::{Player, Replay},
    rig::{Mode, Rig, Shape},
    shapes,
};

/// The last three use a grid that covers the extent. In more dimensions, 1024 threads are 32x32 and 256 are 16x16.
pub const POLICIES: [&str; 6] = [
    "occ",
    "occ, tuned",
    "occ, from a cubin",
    "for_num_elems",
    "256 threads",
    "driver's block",
];
pub const UNTUNED: usize = 0;
pub const TUNED: usize = 1;
pub const FROM_CUBIN: usize = 2;
pub const FOR_NUM_ELEMS: usize = 3;

/// About what a single launch's time includes besides the kernel.
const LAUNCH_US: f64 = 4.0;
/// A replay repeats a short kernel until it lasts about this long: in the sweep, and in the final.
const SWEEP_US: f64 = 60.0;
const FINAL_US: f64 = 200.0;
/// The sweep ranks a kernel that takes longer than this by single launches.
const LONG_US: f64 = 100.0;
/// The sweep's leaders are timed again beside the policies, so that no lucky timing counts as the best.
const LEADERS: usize = 5;
const FINAL_ROUNDS: usize = 5;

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
    pub policies: [Option<Timing>; POLICIES.len()],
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

pub fn measure<'a>(
    rig: &mut Rig,
    cubins: Option<&Cubins>,
    case: &'a Case,
    tune: bool,
) -> Outcome<Measured<'a>> {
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
    // Only the shape comes from the cubin, so that every policy is timed on the same code.
    let from_cubin = cubins.map(|cubins| rig.call_in(cubins.of(case.group), case, Mode::DryRun));
    let from_cubin = from_cubin.transpose()?.map(Shape::from);
    let loaded = rig.load(case)?;
    let [full, quarter, drivers] = shapes::hand_written(case, &loaded)?.map(Some);
    let policies = [
        Some(untuned.into()),
        tuned,
        from_cubin,
        full,
        quarter,
        drivers,
    ];

    let singles = launch_each_once(rig, case, &loaded, &policies)?;
    let player = Player {
        rig,
        case,
        loaded: &loaded,
    };
    let replays = replay_the_hopeful(&player, &singles)?;
    let leaders = if replays.is_empty() {
        &singles
    } else {
        &replays
    };
    let of_policies = singles
        .iter()
        .filter(|timing| policies.contains(&Some(timing.shape)));
    let finals = time_finalists(&player, leaders.iter().take(LEADERS).chain(of_policies))?;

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
fn replay_the_hopeful(player: &Player, singles: &[Timing]) -> Outcome<Vec<Timing>> {
    let best_us = singles[0].us;
    let launches = (SWEEP_US / (best_us - LAUNCH_US).max(1.0)).clamp(1.0, 24.0) as u32;
    let is_hopeful = |single: &&Timing| best_us < LONG_US && !is_hopeless(single.us, best_us);
    let hopeful = singles.iter().filter(is_hopeful);
    let shapes: Vec<_> = hopeful.clone().map(|single| single.shape).collect();
    let times = hopeful.zip(player.time_shapes(&shapes, launches)?);
    let timings = times.map(|(single, us)| Timing {
        stage: Stage::Replay,
        us,
        ..*single
    });
    Ok(fastest_first(timings.collect()))
}

/// The first finalist is the leader. Those near it get as many launches per replay, so that they compare fairly.
fn time_finalists<'a>(
    player: &Player,
    entrants: impl Iterator<Item = &'a Timing>,
) -> Outcome<Vec<Timing>> {
    let mut finalists: Vec<(Timing, Replay, usize)> = Vec::new();
    for &entrant in entrants {
        if finalists
            .iter()
            .any(|(seen, ..)| seen.shape == entrant.shape)
        {
            continue;
        }
        let leader_us = finalists
            .first()
            .map_or(entrant.us, |(leader, ..)| leader.us);
        let is_near = !is_hopeless(entrant.us - 2.0 * LAUNCH_US, leader_us);
        let launches = (FINAL_US / if is_near { leader_us } else { entrant.us }).clamp(1.0, 100.0);
        // A long launch varies little, and would take most of the run.
        let rounds = match entrant.us > 5.0 * FINAL_US {
            false => FINAL_ROUNDS,
            true if is_near => 3,
            true => 1,
        };
        finalists.push((
            entrant,
            player.record(entrant.shape, launches as u32)?,
            rounds,
        ));
    }
    let turns: Vec<usize> = (0..FINAL_ROUNDS)
        .flat_map(|round| (0..finalists.len()).map(move |index| (round, index)))
        .filter_map(|(round, index)| (round < finalists[index].2).then_some(index))
        .collect();
    let replays: Vec<_> = turns.iter().map(|&index| &finalists[index].1).collect();
    let mut times = vec![Vec::new(); finalists.len()];
    for (&index, us) in turns.iter().zip(player.time_in_turn(&replays)?) {
        times[index].push(us);
    }
    let timings = finalists
        .iter()
        .zip(times)
        .map(|(&(entrant, ..), times)| Timing {
            stage: Stage::Final,
            us: median(times),
            ..entrant
        });
    Ok(fastest_first(timings.collect()))
}
