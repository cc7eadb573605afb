//! Compares the detector with the model.

use std::collections::BTreeMap;

use crate::generate::Program;
use crate::launch::Outcome;

/// How many schedules each copy runs under.
const SCHEDULES: u64 = 2;
/// So many failures are shrunk and shown.
const SHOWN: usize = 3;

/// What must hold of a program, beyond that the detector reports nothing but the model's races.
#[derive(Clone, Copy, PartialEq)]
pub enum Demand {
    Nothing,
    /// The model finds no race, and the copy computes what the original does under any schedule.
    SameResults,

    /// The detector reports whenever the model finds a race, unless many threads store the value.
    Report,
}

#[derive(Default)]
pub struct Judge {
    runs: usize,
    /// By the program's name: the runs in which the detector found a race, and those in which the model did.
    found: BTreeMap<String, (usize, usize)>,
    failures: Vec<String>,
}

impl Judge {
    pub fn examine(&mut self, name: &str, seed: u64, program: &Program, demand: Demand) {
        let schedules = Vec::from_iter((0..SCHEDULES).map(|it| seed + it * (1 + seed / 4 % 3)));
        for (outcome, &schedule) in program.call().copy(&schedules).iter().zip(&schedules) {
            self.runs += 1;
            if outcome.model.races().next().is_some() {
                let (found, all) = self.found.entry(name.to_owned()).or_default();
                (*found, *all) = (*found + usize::from(outcome.race.is_some()), *all + 1);
            }
            let Some(failure) = failure(program, outcome, schedule, demand) else {
                continue;
            };
            let mut text = format!("{name}, seed {seed}, schedule {schedule}: {failure}");
            if self.failures.len() < SHOWN {
                text += &shrink(program, schedule, demand, failure);
            }
            return self.failures.push(text);
        }
    }

    /// The detector must have found at least this percentage of the races.
    pub fn conclude(self, floor: usize) {
        let (found, all) =
            (self.found.values()).fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        let mut misses = self.found;
        misses.retain(|_, it| it.0 < it.1);
        println!(
            "{} runs, {all} with a race, {found} found; in part: {misses:?}",
            self.runs
        );
        assert!(self.failures.is_empty(), "{}", self.failures.join("\n"));
        assert!(all > 0 && all < self.runs && found * 100 >= all * floor);
    }
}

fn failure(
    program: &Program,
    outcome: &Outcome,
    schedule: u64,
    demand: Demand,
) -> Option<&'static str> {
    let has_race = outcome.model.races().next().is_some();
    let is_true = |[a, b]: [_; 2]| outcome.model.races().any(|it| it == [a, b] || it == [b, a]);
    Some(match demand {
        _ if outcome.other_report.is_some() => "a report that is no race",
        _ if outcome.race.is_some() && !has_race => "a report of a right program",
        _ if outcome.race.is_some_and(|it| !is_true(it)) => "a report of the wrong pair",
        Demand::SameResults if has_race => "a race in the model",
        Demand::SameResults if outcome.buffers != program.call().original(!schedule).buffers => {
            "other results"
        }

        Demand::Report if outcome.race.is_none() && outcome.model.has_lone_race() => {
            "a missed race"
        }
        _ => return None,
    })
}

/// Describes the program without the steps that the failure does not need.
fn shrink(program: &Program, schedule: u64, demand: Demand, kind: &str) -> String {
    let run = |program: &Program| program.call().copy(&[schedule]).remove(0);
    let mut program = program.clone();
    // The first step may set registers for the others.
    for step in (1..program.steps.len()).rev() {
        if !program.steps[step].is_empty() {
            let mut smaller = program.clone();
            smaller.steps[step].clear();
            if failure(&smaller, &run(&smaller), schedule, demand) == Some(kind) {
                program = smaller;
            }
        }
    }
    let outcome = run(&program);
    let steps = program.steps.concat();
    let lines = Vec::from_iter(steps.lines().filter(|it| !it.starts_with(".loc")));
    format!(
        "\n{:?}; as (thread, line), the detector has {:?} {:?}, and the model {:?}\n{}\n",
        program.shape,
        outcome.race,
        outcome.other_report,
        outcome.model.races().next(),
        lines.join("\n")
    )
}
