//! A process that launches some of the cases.

use std::{
    io,
    time::{Duration, Instant},
};

use occ_runtime::LaunchOptions;

use super::protocol::{PLAIN, WAYS};
use crate::{
    case::Case,
    common::Outcome,
    rig::{Mode, Rig},
};

/// The least of this many launches counts.
const LAUNCHES: usize = 3;
/// Under racecheck, no case starts later than this.
const RACECHECK_LIMIT: Duration = Duration::from_secs(12);

#[derive(Clone, Copy)]
pub enum Role {
    /// Verifies the cases, waits for its turn, and times them in each way.
    Check,
    /// Times a plain launch of each kernel's middle size.
    Racecheck,
}

impl Role {
    pub const CHECK: &str = "--as-worker";
    pub const RACECHECK: &str = "--as-racecheck-worker";

    pub fn play(self, rig: &mut Rig, cases: &[Case]) -> Outcome {
        match self {
            Self::Check => check(rig, cases),
            Self::Racecheck => racecheck(rig, cases),
        }
    }
}

fn check(rig: &mut Rig, cases: &[Case]) -> Outcome {
    let mut right = Vec::new();
    for case in cases {
        match verify(rig, case) {
            Ok(()) => {
                eprintln!("right");
                right.push(case);
            }
            Err(error) => eprintln!("FAILED {case}: {error}"),
        }
        // It fails if the context is lost.
        rig.stream.synchronize()?;
    }
    eprintln!("ready");
    io::stdin().read_line(&mut String::new())?;
    for case in right {
        for way in 0..WAYS.len() {
            (0..LAUNCHES).try_for_each(|_| time(rig, case, way))?;
        }
    }
    Ok(())
}

fn verify(rig: &mut Rig, case: &Case) -> Outcome {
    rig.checked(case, |rig| {
        call(rig, case, |on| {
            on.find_races().find_uninitialized().find_nan()
        })
    })?;
    WAYS.iter().try_for_each(|&(name, options)| {
        let checked = rig.checked(case, |rig| call(rig, case, options));
        checked.map_err(|error| format!("under {name}: {error}").into())
    })
}

fn racecheck(rig: &mut Rig, cases: &[Case]) -> Outcome {
    let start = Instant::now();
    for sizes in cases.chunk_by(|a, b| a.kernel.name == b.kernel.name) {
        if start.elapsed() > RACECHECK_LIMIT {
            break;
        }
        // Loading and patching the kernel stay out of the time.
        rig.reset(&sizes[0])?;
        call(rig, &sizes[0], WAYS[PLAIN].1)?;
        time(rig, &sizes[sizes.len() / 2], PLAIN)?;
    }
    Ok(())
}

fn time(rig: &mut Rig, case: &Case, way: usize) -> Outcome {
    rig.reset(case)?;
    rig.stream.synchronize()?;
    let us = rig.time(|rig| call(rig, case, WAYS[way].1))?;
    eprintln!("called\t{case}\t{way}\t{us}");
    Ok(())
}

fn call(rig: &mut Rig, case: &Case, options: fn(LaunchOptions) -> LaunchOptions) -> Outcome {
    rig.call_with(case, Mode::Untuned, rig.lens(case), options)?;
    Ok(())
}
