//! Timing ways against each other.

use std::time::Instant;

use crate::common::{Outcome, median};

const WARM_ROUNDS: usize = 3;

/// The way that the others are compared with.
pub const GRAPH: &str = "Graph::run";

/// Times `run(way, round)`, which returns once the GPU is done, and prints the time for one of its `sequences`. The
/// ways take turns, so that drift meets them alike. The first is [`GRAPH`].
pub fn compare<W: Copy>(
    title: &str,
    ways: &[(&str, W)],
    (rounds, sequences): (usize, usize),
    mut run: impl FnMut(W, usize) -> Outcome,
) -> Outcome {
    let mut times = vec![Vec::new(); ways.len()];
    for round in 0..WARM_ROUNDS + rounds {
        for (&(_, way), times) in ways.iter().zip(&mut times) {
            let start = Instant::now();
            run(way, round)?;
            if round >= WARM_ROUNDS {
                times.push(start.elapsed().as_secs_f64() * 1e6 / sequences as f64);
            }
        }
    }
    let times = Vec::from_iter(times.into_iter().map(median));
    println!(
        "\n{title:<46} {:>8} {:>12} {:>12}",
        "us", "way / occ", "occ / way"
    );
    for ((name, _), time) in ways.iter().zip(&times) {
        println!(
            "  {name:<44} {time:>8.1} {:>12.2} {:>12.2}",
            time / times[0],
            times[0] / time
        );
    }
    Ok(())
}
