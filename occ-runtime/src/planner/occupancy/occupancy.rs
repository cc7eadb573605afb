//! How many blocks are resident at once, and why no more are.

use std::{fmt, iter};

use super::limits::Limits;
use crate::base::{MAX_THREADS, Resources, WARP};

/// What keeps one more block off a multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limiter {
    /// Nothing: every warp slot is taken.
    None,
    /// The free warp slots are too few for a block of this size, or no such block exists.
    BlockSize,
    /// The blocks are so small that they use up the block slots first.
    BlockSlots,
    /// The register file.
    Registers,
    /// Static plus dynamic shared memory.
    SharedMemory,
    /// Hardware barriers, which blocks draw from a common pool since `sm_90`.
    Barriers,
}

impl fmt::Display for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "nothing",
            Self::BlockSize => "block size",
            Self::BlockSlots => "block slots",
            Self::Registers => "registers",
            Self::SharedMemory => "shared memory",
            Self::Barriers => "barriers",
        })
    }
}

/// How full one kernel, at one block size, keeps a multiprocessor; see [`Limits::occupancy`].
///
/// It displays as `75% occupancy, limited by registers (at 32 registers: 100%)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Occupancy {
    /// Resident blocks; 0 if even one does not fit.
    pub blocks_per_sm: u32,
    /// Resident warps.
    pub warps_per_sm: u32,
    /// The share of warp slots in use, from 0 to 1.
    pub fraction: f32,
    /// What keeps out one more block. Of several, it is the first in [`Limiter`]'s order.
    pub limiter: Limiter,
    pub(super) limits: Limits,
    pub(super) block: Block,
}

/// What one block asks of a multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block {
    pub threads: u32,
    pub max_threads: u32,
    pub registers: u32,
    pub smem: usize,
    pub barriers: u32,
}

impl Limits {
    /// The occupancy of `kernel` in blocks of `threads`, each with `dynamic_smem` bytes.
    ///
    /// It equals `cuOccupancyMaxActiveBlocksPerMultiprocessor` once the kernel's shared-memory limit
    /// is raised to the device's. Like the driver, it does not hold `threads` to the kernel's
    /// `max_threads`. An unknown number of barriers counts as one.
    pub fn occupancy(&self, kernel: &Resources, threads: u32, dynamic_smem: usize) -> Occupancy {
        self.fill(Block {
            threads,
            max_threads: kernel.max_threads,
            registers: kernel.registers,
            smem: kernel.static_smem.saturating_add(dynamic_smem),
            barriers: kernel.barriers.unwrap_or(1),
        })
    }

    /// The largest block that keeps the most threads resident, as `(threads, blocks per SM)`, or
    /// `None` if no block fits. `smem` gives the dynamic shared memory for a number of threads.
    ///
    /// It equals `cuOccupancyMaxPotentialBlockSize`: the candidates are the largest block allowed,
    /// even if that ends in a partial warp, and all whole warps below it. As there, a `max_block`
    /// of 0 is no limit.
    pub fn best_block(
        &self,
        kernel: &Resources,
        max_block: Option<u32>,
        smem: impl Fn(u32) -> usize,
    ) -> Option<(u32, u32)> {
        let max_block = max_block.filter(|&limit| limit > 0).unwrap_or(MAX_THREADS);
        let largest = max_block.min(kernel.max_threads).min(MAX_THREADS);
        (1..largest.div_ceil(WARP))
            .map(|warps| warps * WARP)
            .chain(iter::once(largest))
            .map(|threads| {
                (
                    threads,
                    self.occupancy(kernel, threads, smem(threads)).blocks_per_sm,
                )
            })
            .filter(|&(_, blocks)| blocks > 0)
            .max_by_key(|&(threads, blocks)| (threads * blocks, threads))
    }

    pub(super) fn fill(&self, block: Block) -> Occupancy {
        let bounds = self.bounds(block);
        let (limiter, blocks_per_sm) =
            bounds.into_iter().fold(
                bounds[0],
                |least, next| if next.1 < least.1 { next } else { least },
            );
        let warps_per_sm = blocks_per_sm * block.threads.div_ceil(WARP);
        let full = warps_per_sm == self.max_warps();
        Occupancy {
            blocks_per_sm,
            warps_per_sm,
            fraction: warps_per_sm as f32 / self.max_warps().max(1) as f32,
            limiter: if full { Limiter::None } else { limiter },
            limits: *self,
            block,
        }
    }

    /// The blocks that each resource would admit if it were the only one.
    fn bounds(&self, block: Block) -> [(Limiter, u32); 5] {
        let by_registers = self.blocks_by_registers(block.registers, block.threads);
        [
            (Limiter::BlockSize, self.blocks_by_threads(block.threads)),
            (Limiter::BlockSlots, self.max_blocks_per_sm),
            (Limiter::Registers, by_registers),
            (Limiter::SharedMemory, self.blocks_by_smem(block.smem)),
            (Limiter::Barriers, self.blocks_by_barriers(block.barriers)),
        ]
    }
}

impl Occupancy {
    /// Everything that keeps out one more block: more than one where resources tie, and none at 100%.
    pub fn limiters(&self) -> impl Iterator<Item = Limiter> + use<> {
        let (full, resident) = (self.limiter == Limiter::None, self.blocks_per_sm);
        let bounds = self.limits.bounds(self.block).into_iter();
        bounds.filter_map(move |(limiter, blocks)| (!full && blocks == resident).then_some(limiter))
    }
}

impl fmt::Display for Occupancy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}% occupancy", percent(self.fraction))?;
        for (position, limiter) in self.limiters().enumerate() {
            let lead = if position == 0 {
                ", limited by"
            } else {
                " and"
            };
            write!(f, "{lead} {limiter}")?;
        }
        self.step_up().map_or(Ok(()), |step| write!(f, " ({step})"))
    }
}

pub(super) fn percent(fraction: f32) -> f32 {
    (fraction * 100.0).round()
}
