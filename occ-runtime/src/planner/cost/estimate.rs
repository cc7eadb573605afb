//! What a launch asks of memory, whatever its shape.

use occ_image::workload::{Access, Deal, Section, Sizes, Workload};

use super::{
    constants::*,
    runs::{Pattern, SECTOR},
};
use crate::{
    base::MAX_THREADS,
    planner::{bucket::Bucket, device::Device, work::Unit},
};

/// One workload at one size.
pub(in crate::planner) struct Estimate<'a> {
    pub(super) device: &'a Device,
    pub(super) workload: &'a Workload,
    pub sizes: Sizes,
    /// Whether the lengths of its loops are guesses, and with them what the caches must hold.
    pub(super) is_guessed: bool,
    pub(super) bucket: &'a Bucket,
    /// The threads that the work needs on each axis; its blocks on `x` if a block has an item.
    pub(super) needed: [f64; 3],
    /// What the whole launch reads and writes, and how much of that a block reads again.
    pub(super) bytes: f64,
    pub(super) reread: f64,
    /// The share of it that the L2 cache does not hold from one launch to the next.
    pub(super) misses: f64,
}

pub(super) fn volume(sides: [f64; 3]) -> f64 {
    sides.into_iter().product()
}

/// The share of some data that a cache loses, if the data is this many times its size.
pub(super) fn lost(fullness: f64, (kept, range): (f64, f64)) -> f64 {
    ((fullness - kept) / range).clamp(0.0, 1.0)
}

impl<'a> Estimate<'a> {
    pub fn new(
        device: &'a Device,
        workload: &'a Workload,
        (sizes, is_guessed): (Sizes, bool),
        bucket: &'a Bucket,
    ) -> Self {
        let mut needed = bucket
            .work
            .extent
            .unwrap_or([1 << 30, 1, 1])
            .map(|units| units as f64);
        if bucket.work.mapping.per == Unit::Warp {
            needed[0] *= 32.0;
        }
        let mut model = Self {
            device,
            workload,
            sizes,
            is_guessed,
            bucket,
            needed,
            bytes: 0.0,
            reread: 0.0,
            misses: 0.0,
        };
        for section in &workload.sections {
            for access in &section.accesses {
                let bytes = model.bytes_of(section, access);
                if !access.is_again {
                    model.bytes += bytes;
                } else if !is_guessed || section.deal != Deal::Each {
                    model.reread += bytes * model.passes(section, access);
                }
            }
        }
        model.misses = lost(model.bytes / device.l2_bytes, L2_STAYS_WARM);
        model
    }

    pub(super) fn has_block_per_item(&self) -> bool {
        self.bucket.work.mapping.per == Unit::Block
    }

    /// The elements that a block's threads share out in this section.
    pub(super) fn dealt(&self, section: &Section) -> Option<f64> {
        match section.deal {
            Deal::Each => None,
            Deal::Table(len) => Some(len.max(1).into()),
            Deal::Row(len) => Some(self.sizes.of(len)),
        }
    }

    pub(super) fn pattern(&self, access: &Access) -> Pattern {
        let mut pattern = Pattern::of(access, &self.sizes);
        // Places beyond the next thread's are its neighbours', as in a stencil.
        let is_past = |&stride: &f64| stride > 0.0 && stride < pattern.step * pattern.places;
        if !access.advances && pattern.strides.iter().any(is_past) {
            (pattern.places, pattern.step) = (1.0, 0.0);
        }
        // A thread with several items reaches each, mostly a block apart.
        let items = f64::from(access.count).min(self.bucket.items.into());
        match items > pattern.places {
            true => Pattern {
                places: items,
                step: pattern.element * f64::from(MAX_THREADS),
                ..pattern
            },
            false => pattern,
        }
    }

    /// How often a thread makes an access at each of its places.
    pub(super) fn passes(&self, section: &Section, access: &Access) -> f64 {
        f64::from(access.count) * self.sizes.of(section.trips) / self.pattern(access).places
    }

    /// The distinct bytes of an access in the whole launch. What all blocks share is too little to count.
    pub(super) fn bytes_of(&self, section: &Section, access: &Access) -> f64 {
        let is_line = self.needed[0] == volume(self.needed);
        let pattern = self.pattern(access);
        let elements = if !access.follows_block {
            0.0
        } else if self.has_block_per_item() {
            self.needed[0] * self.dealt(section).unwrap_or(1.0)
        } else {
            let moves = |axis: usize| is_line || pattern.strides[axis] > 0.0;
            let threads =
                volume([0, 1, 2].map(|axis| if moves(axis) { self.needed[axis] } else { 1.0 }));
            if access.actors.one_lane {
                threads / 32.0
            } else {
                threads
            }
        };
        // A gap between elements is fetched with them, unless other blocks fill it.
        let gaps = pattern.strides.into_iter().chain([pattern.step]);
        let gap = gaps
            .filter(|&gap| gap > 0.0 && !self.has_block_per_item())
            .reduce(f64::min);
        let places = if pattern.slides_along().is_some() {
            1.0
        } else {
            pattern.places
        };
        elements * places * gap.unwrap_or(0.0).min(SECTOR).max(pattern.element)
    }
}
