//! Says how much memory a kernel needs, for people to read. No launch relies on it.
//!
//! A formula is given only if the proof holds with that much in each of many calls, and in all but the tiny ones with no less.

use super::atoms::Lent;
use super::formula::{Factor, Formula};
use super::interface::{Call, Memory, Need, Number, Span, Verdict};
use super::program::Test;
use super::proof::Proof;

const SAMPLES: usize = 48;
/// More than any sample needs.
const PLENTY: u64 = 1 << 44;

struct Sample {
    numbers: Vec<u64>,
    grid: [u32; 3],
    block: [u32; 3],
}

impl Proof {
    /// What the kernel needs, where there is a formula. `name` gives the name of a number, if it has one.
    pub fn needs(&self, name: &dyn Fn(Number) -> Option<String>) -> Vec<Need> {
        let samples = self.samples();
        if !self.takes_every_branch(&samples) {
            return Vec::new();
        }
        let buffers =
            (0..self.arguments.buffers.len()).map(|it| (Lent::Buffer(it), Memory::Buffer(it)));
        let all = buffers.chain([(Lent::DynamicShared, Memory::DynamicShared)]);
        all.filter_map(|(lent, memory)| {
            Some(Need {
                memory,
                formula: self.formula(lent, &samples, name)?,
            })
        })
        .collect()
    }

    fn formula(
        &self,
        lent: Lent,
        samples: &[Sample],
        name: &dyn Fn(Number) -> Option<String>,
    ) -> Option<String> {
        self.groups
            .iter()
            .find(|it| it.kind.reach.contains(&lent))?;
        let least: Vec<_> = samples
            .iter()
            .map(|it| self.least(lent, it))
            .collect::<Option<_>>()?;
        let mut candidates = self.formulas.iter().filter(|it| it.0 == lent);
        candidates.find_map(|(_, formula)| {
            let gaps = samples
                .iter()
                .zip(&least)
                .map(|(sample, least)| Some(least - self.value(formula, sample)?));
            let gaps: Vec<_> = gaps.collect::<Option<_>>()?;
            let constant = *gaps.iter().max()?;
            // A tiny call may need less, as one whose image is all border does.
            let is_ordinary =
                |&at: &usize| least[at] > 0 && samples[at].numbers.iter().all(|&it| it > 2);
            let ordinary = Vec::from_iter((0..SAMPLES).filter(is_ordinary));
            let is_tight =
                ordinary.len() > SAMPLES / 8 && ordinary.iter().all(|&at| gaps[at] == constant);
            let is_needed = |&at: &usize| self.is_needed(lent, &samples[at], least[at]);
            (is_tight && ordinary.iter().take(SAMPLES / 8).any(is_needed))
                .then(|| formula.show(constant, name))?
        })
    }

    /// Whether one element less makes a thread stray, or it depends on the data.
    fn is_needed(&self, lent: Lent, sample: &Sample, size: i128) -> bool {
        // Shared memory is counted in bytes, and a thread that misses only part of a word is not refused.
        let less = if lent == Lent::DynamicShared { 4 } else { 1 };
        let (buffers, smem) = self.with_size(lent, (size - less).max(0) as u64);
        match self.judge(&sample.call(&buffers, smem)) {
            Verdict::Strays(_) => true,
            _ => self
                .groups
                .iter()
                .any(|it| it.kind.reach.contains(&lent) && it.has_unwatched),
        }
    }

    /// Buffers and shared memory of which all have plenty but one.
    fn with_size(&self, lent: Lent, size: u64) -> (Vec<Span>, u32) {
        let mut buffers = self.plenty();
        let Lent::Buffer(at) = lent else {
            return (buffers, size.try_into().unwrap_or(u32::MAX));
        };
        buffers[at].bytes = size.saturating_mul(self.arguments.buffers[at].element_bytes as u64);
        (buffers, u32::MAX)
    }

    fn value(&self, formula: &Formula, sample: &Sample) -> Option<i128> {
        formula.value(|factor| match factor {
            Factor::Number(number) => {
                Some(sample.numbers[self.numbers().iter().position(|&it| it == number)?].into())
            }
            Factor::GridSize(axis) => Some(sample.grid[usize::from(axis)].into()),
            Factor::BlockSize(axis) => Some(sample.block[usize::from(axis)].into()),
        })
    }

    /// The least size with which all that may touch some memory is proved.
    fn least(&self, lent: Lent, sample: &Sample) -> Option<i128> {
        let is_enough = |size: u64| {
            let (buffers, smem) = self.with_size(lent, size);
            let mut groups = self
                .groups
                .iter()
                .filter(|it| it.kind.reach.contains(&lent));
            self.evaluate(&sample.call(&buffers, smem), |evaluation| {
                groups.all(|it| evaluation.holds(it.test))
            }) == Some(true)
        };
        is_enough(PLENTY).then_some(())?;
        let (mut low, mut high) = (0, PLENTY);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if is_enough(middle) {
                (low, middle)
            } else {
                (middle + 1, high)
            };
        }
        Some(low.into())
    }

    /// Whether no code is skipped by all the samples, as that under `n > 5000` would be.
    fn takes_every_branch(&self, samples: &[Sample]) -> bool {
        let buffers = self.plenty();
        let mut skips = (0..)
            .zip(&self.program.tests)
            .filter(|it| matches!(it.1, Test::Is(..)));
        skips.all(|(test, _)| {
            samples.iter().any(|sample| {
                self.evaluate(&sample.call(&buffers, u32::MAX), |it| it.holds(test)) == Some(false)
            })
        })
    }

    fn plenty(&self) -> Vec<Span> {
        vec![
            Span {
                address: PLENTY,
                bytes: PLENTY
            };
            self.arguments.buffers.len()
        ]
    }

    /// Calls with positive numbers of several magnitudes, and grids that cover them.
    fn samples(&self) -> Vec<Sample> {
        let mut state = 1_u64;
        let mut up_to = |most: u32| {
            state = state
                .wrapping_mul(0x5851_f42d_4c95_7f2d)
                .wrapping_add(0x1405_7b7e_f767_814f);
            1 + (state >> 33) as u32 % most
        };
        let sample = |position: usize| {
            let most = [2, 8, 30, 60, 60, 100, 30, 120][position % 8];
            let large = (position % 4 == 2).then(|| position / 4 % self.numbers().len().max(1));
            let number = |(at, it): (usize, &Number)| match large == Some(at) && it.size > 1 {
                true => u64::from(1000 + up_to(1000)),
                false => u64::from(up_to(most) + if most > 8 { 2 } else { 0 }).min(127),
            };
            Sample {
                numbers: self.numbers().iter().enumerate().map(number).collect(),
                grid: [2048 + up_to(64), 1024 + up_to(32), 1024 + up_to(32)],
                block: [16 << up_to(3), 1 << up_to(2), 2],
            }
        };
        (0..SAMPLES).map(sample).collect()
    }
}

impl Sample {
    fn call<'a>(&'a self, buffers: &'a [Span], smem: u32) -> Call<'a> {
        Call {
            numbers: &self.numbers,
            buffers,
            grid: self.grid,
            block: self.block,
            smem,
        }
    }
}
