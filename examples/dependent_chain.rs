//! A chain of short kernels, each allowed to start before the last has ended, timed beside plain launches.

mod common;

use std::{process::ExitCode, time::Instant};

use occ_runtime::{hold, kernel};

#[kernel(image = "kernels/hopper.ptx", strict, name = "advance", over = state.len(), grid_stride)]
unsafe extern "CUDA" {
    safe fn advance(state: &mut [u32], #[value(state.len())] n: i32);

    #[kernel(dependent_launch)]
    safe fn advance_early(state: &mut [u32], #[value(state.len())] n: i32);
}

const LINKS: usize = 500;
const ROUNDS: usize = 11;

fn main() -> ExitCode {
    common::run(|ctx| {
        if !common::is_hopper_or_later(ctx)? {
            return Ok(());
        }
        let stream = ctx.new_stream()?;
        let seeds = common::random_words(1 << 20, 1);
        let mut state = stream.clone_htod(&seeds)?;

        let mut times = [Vec::new(), Vec::new()];
        for early in [false, true].repeat(ROUNDS) {
            stream.synchronize()?;
            let start = Instant::now();
            // An event between two kernels would keep them from overlapping.
            hold(&stream, &mut state, |state| {
                for _ in 0..LINKS {
                    if early {
                        advance_early(&stream, state)
                    } else {
                        advance(&stream, state)
                    }?;
                }
                Ok(())
            })?;
            stream.synchronize()?;
            times[usize::from(early)].push(start.elapsed().as_secs_f64() * 1e6 / LINKS as f64);
        }
        let [plain, dependent] = times.map(common::median);
        println!(
            "per link: plain {plain:.2} us, dependent {dependent:.2} us, {:.2} times as fast",
            plain / dependent
        );

        // Any number of these steps is again one multiplication and one addition.
        let step = |value: u32, add: u32| value.wrapping_mul(1_664_525).wrapping_add(add);
        let (times, plus) =
            (0..2 * ROUNDS * LINKS).fold((1, 0), |(a, b), _| (step(a, 0), step(b, 1_013_904_223)));
        let expected: Vec<u32> = seeds
            .iter()
            .map(|seed| seed.wrapping_mul(times).wrapping_add(plus))
            .collect();
        common::check_equal(&stream.clone_dtoh(&state)?, &expected)
    })
}
