//! The nearest change that raises occupancy.

use std::fmt;

use super::occupancy::{Block, Occupancy, percent};
use crate::base::{MAX_THREADS, WARP};

/// Changes that together raise occupancy; see [`Occupancy::step_up`]. What is `None` stays as it is.
///
/// It displays as `at 32 registers: 100%`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct StepUp {
    /// Threads per block.
    pub threads: Option<u32>,
    /// The most registers per thread.
    pub registers: Option<u32>,
    /// The most bytes of shared memory per block, static plus dynamic.
    pub smem: Option<usize>,
    /// The most barriers per block.
    pub barriers: Option<u32>,
    /// The occupancy after the changes, from 0 to 1.
    pub fraction: f32,
}

impl Occupancy {
    /// The nearest change that makes more warps resident, or `None` if there is none.
    ///
    /// That is the least cut, in every resource that is short, which admits one more block. Where no
    /// cut can, it is the nearest other block size, at the same shared memory per block.
    pub fn step_up(&self) -> Option<StepUp> {
        let Block {
            threads,
            max_threads,
            ..
        } = self.block;
        self.step_at(threads).or_else(|| {
            (1..=max_threads.min(MAX_THREADS) / WARP)
                .filter_map(|warps| self.step_at(warps * WARP))
                .min_by_key(|step| {
                    (
                        step.cuts(),
                        step.threads.map(|other| other.abs_diff(threads)),
                    )
                })
        })
    }

    /// The least cuts with which blocks of `threads` beat this occupancy.
    fn step_at(&self, threads: u32) -> Option<StepUp> {
        let (limits, now) = (&self.limits, self.block);
        let wanted = self.warps_per_sm.checked_div(threads.div_ceil(WARP))? + 1;
        if wanted
            > limits
                .blocks_by_threads(threads)
                .min(limits.max_blocks_per_sm)
        {
            return None;
        }
        let then = Block {
            threads,
            registers: most(now.registers, |n| {
                limits.blocks_by_registers(n, threads) >= wanted
            })?,
            smem: most(now.smem.try_into().unwrap_or(u32::MAX), |n| {
                limits.blocks_by_smem(n as usize) >= wanted
            })? as usize,
            barriers: most(now.barriers, |n| limits.blocks_by_barriers(n) >= wanted)?,
            ..now
        };
        Some(StepUp {
            threads: changed(now.threads, then.threads),
            registers: changed(now.registers, then.registers),
            smem: changed(now.smem, then.smem),
            barriers: changed(now.barriers, then.barriers),
            fraction: limits.fill(then).fraction,
        })
    }
}

/// The largest amount up to `now` that `fits`, given that less always fits better.
fn most(now: u32, fits: impl Fn(u32) -> bool) -> Option<u32> {
    let (mut low, mut high) = (0, now);
    while low < high {
        let middle = low + (high - low).div_ceil(2);
        if fits(middle) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    fits(low).then_some(low)
}

fn changed<T: PartialEq>(now: T, then: T) -> Option<T> {
    (now != then).then_some(then)
}

impl StepUp {
    fn cuts(&self) -> u8 {
        u8::from(self.registers.is_some())
            + u8::from(self.smem.is_some())
            + u8::from(self.barriers.is_some())
    }
}

impl fmt::Display for StepUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let barriers = if self.barriers == Some(1) {
            "barrier"
        } else {
            "barriers"
        };
        let changes = [
            self.threads.map(|n| (n as usize, "threads")),
            self.registers.map(|n| (n as usize, "registers")),
            self.smem.map(|n| (n, "B of shared memory")),
            self.barriers.map(|n| (n as usize, barriers)),
        ];
        for (position, (amount, unit)) in changes.into_iter().flatten().enumerate() {
            let lead = if position == 0 { "at" } else { " and" };
            write!(f, "{lead} {amount} {unit}")?;
        }
        write!(f, ": {}%", percent(self.fraction))
    }
}
