//! `--specialize`: kernel time with each form of the `specialize` key, beside the same binding without it.

use crate::{
    case::Case,
    common::Outcome,
    kernel::Start,
    replay,
    rig::{Mode, Rig},
};

const WAYS: [(&str, Mode); 3] = [
    ("specialize", Mode::Specialized),
    ("with integers", Mode::WithIntegers),
    ("and tune", Mode::WithIntegersTuned),
];

/// For each way that is run, the speed-up of each case.
pub struct Speedups<'a> {
    ways: Vec<Vec<(f64, &'a Case)>>,
    is_timed: bool,
}

impl<'a> Speedups<'a> {
    pub fn new(tune: bool, is_timed: bool) -> Self {
        let ways = vec![Vec::new(); WAYS.len() - usize::from(!tune)];
        if is_timed {
            let labels = WAYS.map(|(label, _)| format!("{label:>15}"));
            println!(
                "{:36}{:>10}{}",
                "speed-up",
                "plain us",
                labels[..ways.len()].concat()
            );
        }
        Self { ways, is_timed }
    }

    /// Checks the result of each way, and then times them in turn.
    pub fn add(&mut self, rig: &mut Rig, case: &'a Case) -> Outcome {
        rig.checked(case, |rig| rig.call(case, Mode::Untuned))?;
        let plain = rig.output(case).to_vec();
        let ways = &WAYS[..self.ways.len()];
        for &(label, mode) in ways {
            (rig.checked(case, |rig| rig.call(case, mode)))
                .map_err(|error| format!("{label}: {error}"))?;
            // Atomics add in any order.
            let keeps_bits = mode == Mode::Specialized && !matches!(case.kernel.start, Start::Zero);
            let is_same = |(a, b): (&f32, &f32)| a.to_bits() == b.to_bits();
            if keeps_bits && !plain.iter().zip(rig.output(case)).all(is_same) {
                return Err(format!("{label}: the bits differ from the original's").into());
            }
        }
        if !self.is_timed {
            return Ok(());
        }

        let modes = [Mode::Untuned]
            .into_iter()
            .chain(ways.iter().map(|way| way.1));
        let calls = modes.map(|mode| move |rig: &mut Rig| rig.call(case, mode).map(drop));
        let us = replay::time_each(rig, case, &Vec::from_iter(calls))?;

        print!("{case:36}{:10.2}", us[0]);
        for (way, speedups) in self.ways.iter_mut().enumerate() {
            speedups.push((us[0] / us[way + 1], case));
            print!("{:15.2}", us[0] / us[way + 1]);
        }
        println!();
        Ok(())
    }

    pub fn print_summary(mut self) {
        for ((label, _), speedups) in WAYS.iter().zip(&mut self.ways) {
            speedups.sort_by(|a, b| a.0.total_cmp(&b.0));
            if let (Some(mean), [(least, slowest), .., (most, fastest)]) =
                (crate::report::geometric_mean(speedups), &speedups[..])
            {
                let middle = speedups[speedups.len() / 2].0;
                println!(
                    "{label:15} geometric mean {mean:.3}, median {middle:.3}, \
                     least {least:.2} ({slowest}), most {most:.2} ({fastest})"
                );
            }
        }
    }
}
