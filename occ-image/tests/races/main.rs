//! Runs seeded programs and their copies on an interpreted grid, and compares what the race detector reports with what a
//! plain model of happens-before finds in the same run. `OCC_SEEDS=0..1000` replaces each test's few seeds.

mod compiled;
#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../differential/machine/compute.rs"]
mod compute;
mod contents;
mod generate;
mod grid;
mod judge;
mod launch;
mod model;
#[allow(dead_code, reason = "it is shared with other tests")]
#[path = "../differential/machine/parse.rs"]
mod parse;
#[path = "../differential/seeds.rs"]
mod seeds;

use fastrand::Rng;

use generate::idioms::{Fault, IDIOMS, Idiom, twins};
use generate::{Program, random};
use judge::{Demand, Judge};
use seeds::seeds;

#[test]
fn each_idiom_is_right_until_it_is_weakened() {
    let mut judge = Judge::default();
    for seed in seeds(2) {
        for (idiom, salt) in IDIOMS.iter().zip(0..) {
            let seed = seed * 101 + salt;
            let (right, wrong, fault) = twins(&[*idiom], seed);
            let is_exact = idiom.is_simple || fault == Fault::Fence && !idiom.repeats_fences;
            judge.examine(idiom.name, seed, &right, Demand::SameResults);
            judge.examine(
                idiom.name,
                seed,
                &wrong,
                if is_exact {
                    Demand::Report
                } else {
                    Demand::Nothing
                },
            );
        }
    }
    judge.conclude(80);
}

#[test]
fn idioms_in_a_row() {
    let mut judge = Judge::default();
    for seed in seeds(4) {
        let mut rng = Rng::with_seed(seed);
        let idioms: [Idiom; 3] = std::array::from_fn(|_| IDIOMS[rng.usize(..IDIOMS.len())]);
        let (right, wrong, _) = twins(&idioms, seed);
        let name = idioms.map(|it| it.name).join(", ");
        judge.examine(&name, seed, &right, Demand::SameResults);
        judge.examine(&name, seed, &wrong, Demand::Nothing);
    }
    judge.conclude(50);
}

#[test]
fn random_programs_with_barriers_of_blocks_and_warps() {
    random_programs(true, Demand::Report).conclude(0);
}

#[test]
fn random_programs_with_any_synchronization() {
    random_programs(false, Demand::Nothing).conclude(50);
}

/// A random program has many races, so it is also tried with none, and with those of one step.
fn random_programs(is_simple: bool, demand: Demand) -> Judge {
    let mut judge = Judge::default();
    for seed in seeds(16) {
        let whole = random::program(seed, is_simple);
        let right = without_races(&whole, seed);
        judge.examine("no race", seed, &right, Demand::Nothing);
        let dropped = (0..whole.steps.len()).filter(|&it| right.steps[it] != whole.steps[it]);
        if let Some(step) = Rng::with_seed(seed).choice(Vec::from_iter(dropped)) {
            let mut wrong = right;
            wrong.steps[step] = whole.steps[step].clone();
            judge.examine("one race", seed, &wrong, demand);
        }
        if seed % 4 == 0 {
            judge.examine("many races", seed, &whole, demand);
        }
    }
    judge
}

/// Drops the later step of each race that one schedule shows.
fn without_races(program: &Program, seed: u64) -> Program {
    let mut program = program.clone();
    loop {
        let model = program.call().original(seed).model;
        let mut pairs = Vec::from_iter(
            model
                .races()
                .map(|pair| pair.map(|it| generate::step(it.1))),
        );
        if pairs.is_empty() {
            return program;
        }
        pairs.sort_by_key(|&[a, b]| a.max(b));
        for [a, b] in pairs {
            if !program.steps[a.min(b)].is_empty() {
                program.steps[a.max(b)].clear();
            }
        }
    }
}
