//! What a multiprocessor holds, and how many blocks each of its resources admits.

use crate::base::{MAX_THREADS, WARP};

/// The same on every architecture that the model knows.
const REGISTERS_PER_SM: u32 = 65_536;
/// A warp lives in one quarter of the register file, so each quarter wastes its own remainder.
const REGISTER_BANKS: u32 = 4;
/// A thread's registers are granted in multiples of this.
const REGISTER_UNIT: u32 = 8;
const MAX_REGISTERS: u32 = 256;

/// What one multiprocessor (SM) of an architecture holds; see [`Arch::limits`](super::Arch::limits).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Resident threads.
    pub max_threads_per_sm: u32,
    /// Resident blocks.
    pub max_blocks_per_sm: u32,
    /// 32-bit registers.
    pub registers_per_sm: u32,
    /// Bytes of shared memory, at the largest carve-out.
    pub smem_per_sm: usize,
    /// Bytes of static plus dynamic shared memory that one block may opt in to.
    pub max_smem_per_block: usize,
    /// Bytes of shared memory that the system takes for each block.
    reserved_smem: u16,
    /// Shared memory is granted in multiples of this.
    smem_unit: u16,
    /// Before Hopper, every block slot has all the barriers that it can name.
    barriers_per_sm: Option<u32>,
}

/// Columns: compute capability, then threads, blocks, KiB of shared memory and barriers, each per SM.
pub(super) const KNOWN: [((u32, u32), Limits); 16] = [
    row((7, 0), 2048, 32, 96, None),
    row((7, 2), 2048, 32, 96, None),
    row((7, 5), 1024, 16, 64, None),
    row((8, 0), 2048, 32, 164, None),
    row((8, 6), 1536, 16, 100, None),
    row((8, 7), 1536, 16, 164, None),
    row((8, 8), 1536, 16, 100, None),
    row((8, 9), 1536, 24, 100, None),
    row((9, 0), 2048, 32, 228, Some(64)),
    row((10, 0), 2048, 32, 228, Some(64)),
    // CUDA 12's name for sm_110.
    row((10, 1), 1536, 24, 228, Some(24)),
    row((10, 3), 2048, 32, 228, Some(32)),
    // Without its oversized mode, which a kernel must ask for.
    row((10, 7), 1024, 16, 228, Some(16)),
    row((11, 0), 1536, 24, 228, Some(24)),
    row((12, 0), 1536, 24, 100, Some(24)),
    row((12, 1), 1536, 24, 100, Some(24)),
];

const fn row(
    (major, minor): (u32, u32),
    threads: u32,
    blocks: u32,
    smem_kib: usize,
    barriers: Option<u32>,
) -> ((u32, u32), Limits) {
    let (reserved_smem, smem_unit) = if major < 8 { (0, 256) } else { (1024, 128) };
    let limits = Limits {
        max_threads_per_sm: threads,
        max_blocks_per_sm: blocks,
        registers_per_sm: REGISTERS_PER_SM,
        smem_per_sm: smem_kib * 1024,
        max_smem_per_block: smem_kib * 1024 - reserved_smem as usize,
        reserved_smem,
        smem_unit,
        barriers_per_sm: barriers,
    };
    ((major, minor), limits)
}

/// The warps that a register file of this size holds; `None` if they use no registers.
fn warps_by_registers(file: u32, registers: u32) -> Option<u32> {
    let per_warp = registers.next_multiple_of(REGISTER_UNIT) * WARP;
    Some((file / REGISTER_BANKS).checked_div(per_warp)? * REGISTER_BANKS)
}

/// The largest block that a register count allows.
pub(crate) fn register_bound(registers: u32) -> u32 {
    warps_by_registers(REGISTERS_PER_SM, registers.min(REGISTERS_PER_SM))
        .map_or(MAX_THREADS, |warps| (warps * WARP).min(MAX_THREADS))
}

/// Each `blocks_by_*` is `u32::MAX` where its resource sets no bound, and never grows with its argument.
impl Limits {
    pub(super) fn max_warps(&self) -> u32 {
        self.max_threads_per_sm / WARP
    }

    pub(super) fn blocks_by_threads(&self, threads: u32) -> u32 {
        match threads {
            1..=MAX_THREADS => self.max_warps() / threads.div_ceil(WARP),
            _ => 0,
        }
    }

    pub(super) fn blocks_by_registers(&self, registers: u32, threads: u32) -> u32 {
        if registers > MAX_REGISTERS {
            return 0;
        }
        warps_by_registers(self.registers_per_sm, registers)
            .and_then(|warps| warps.checked_div(threads.div_ceil(WARP)))
            .unwrap_or(u32::MAX)
    }

    pub(super) fn blocks_by_smem(&self, bytes: usize) -> u32 {
        let granted = bytes
            .checked_add(self.reserved_smem.into())
            .and_then(|bytes| bytes.checked_next_multiple_of(self.smem_unit.into()));
        match granted {
            Some(granted) if bytes <= self.max_smem_per_block => {
                (self.smem_per_sm.checked_div(granted))
                    .and_then(|blocks| blocks.try_into().ok())
                    .unwrap_or(u32::MAX)
            }
            _ => 0,
        }
    }

    pub(super) fn blocks_by_barriers(&self, barriers: u32) -> u32 {
        self.barriers_per_sm
            .and_then(|pool| pool.checked_div(barriers))
            .unwrap_or(u32::MAX)
    }
}
