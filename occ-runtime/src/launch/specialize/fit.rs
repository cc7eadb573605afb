//! The calls that one copy is right for.

use occ_image::specialized::{Assumptions, Buffer, Place, Registers};

use super::buffers::Buffers;
use crate::{base::Dim3, binding::Binding, planner::Plan};

/// What a call must have in common with the one that a copy was made for.
pub(super) struct Fit {
    integers: Box<[(usize, u64)]>,
    pub block: Dim3,
    /// How many blocks a multiprocessor holds of the original.
    blocks_per_sm: u32,
    /// With it, how many blocks a multiprocessor is given at once.
    grid: Option<(Dim3, u32)>,
    null: u64,
    /// The buffers that need not be aligned.
    unaligned: u64,
}

impl Fit {
    /// Without integers, the next call is likely to have another grid.
    pub fn exactly(plan: &Plan, integers: &[(usize, u64)], buffers: Buffers) -> Self {
        let knows_grid = !integers.is_empty() && plan.cluster.is_none();
        let share = plan.grid.count().div_ceil(plan.sm_count.into());
        let resident = share.min(plan.blocks_per_sm.into()) as u32;
        Self {
            integers: integers.into(),
            block: plan.block,
            blocks_per_sm: plan.blocks_per_sm,
            grid: knows_grid.then_some((plan.grid, resident)),
            null: buffers.null,
            unaligned: buffers.unaligned,
        }
    }

    /// Gives up what differs from an earlier copy for the same integers, so that a grid or an offset that keeps
    /// changing costs only a few copies.
    pub fn widen_beside(&mut self, earlier: &Self) {
        if self.integers == earlier.integers {
            self.unaligned |= earlier.unaligned;
            if self.grid != earlier.grid {
                self.grid = None;
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn suits(&self, plan: &Plan, integers: &[(usize, u64)], buffers: Buffers) -> bool {
        *self.integers == *integers
            && (self.block, self.blocks_per_sm) == (plan.block, plan.blocks_per_sm)
            && self.grid.is_none_or(|(grid, _)| grid == plan.grid)
            && self.null == buffers.null
            && buffers.unaligned & !self.unaligned == 0
    }

    /// How many of the copy's blocks a multiprocessor must hold, so that no call has fewer resident than with the original.
    pub fn resident(&self) -> u32 {
        self.grid
            .map_or(self.blocks_per_sm, |(_, resident)| resident)
    }

    pub fn assumptions(&self, binding: &Binding, registers: Registers) -> Assumptions {
        let buffers = binding.members().filter(|(_, param)| param.is_buffer());
        let buffers = buffers.map(|(slot, _)| {
            let is_listed = slot.offset.is_none() && slot.param < Buffers::PARAMS;
            let is_in = |set: u64| set >> slot.param & 1 == 1;
            Buffer {
                place: Place {
                    param: slot.param,
                    offset: slot.offset.unwrap_or(0),
                },
                is_mutable: slot.mutable,
                is_null: is_listed && is_in(self.null),
                is_aligned: is_listed && !is_in(self.unaligned),
            }
        });
        Assumptions {
            block: self.block.to_array(),
            grid: self.grid.map(|(grid, _)| grid.to_array()),
            integers: self.integers.to_vec(),
            buffers: buffers.collect(),
            registers,
        }
    }
}
