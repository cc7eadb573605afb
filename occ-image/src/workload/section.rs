//! Parts of a kernel that repeat alike, and what each does.

use crate::values::Origin;

/// Further patterns of one section are left out, so that a huge kernel costs no more to plan.
const MAX_ACCESSES: usize = 12;
const MAX_SECTIONS: usize = 8;

/// The code that a launch shape makes a thread repeat equally often. Counts are for one such
/// repetition, and include the trips of loops that the shape does not affect.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Section {
    /// Whether it is in a loop that steps by the grid's size.
    pub grid_stride: bool,
    /// How a block's threads share it.
    pub deal: Deal,
    /// Issue slots of a warp scheduler.
    pub instructions: f32,
    /// How often a thread waits for global memory, counting loads that overlap as one.
    pub waits: f32,
    /// Accesses to shared memory, and shuffles.
    pub exchanges: f32,
    /// Floating-point atomics that all threads make on one address of shared memory.
    pub collisions: f32,
    /// Barriers of the whole block.
    pub barriers: f32,
    /// Accesses to global memory.
    pub accesses: Vec<Traffic>,
}

/// How the threads of a block share a section.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Deal {
    /// Each runs it.
    #[default]
    Each,
    /// They take turns at this many elements, as when they clear a table.
    Table(u32),
    /// They take turns at a number of elements that an argument gives.
    Row,
}

/// Accesses to one buffer that move alike from thread to thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traffic {
    /// What they do.
    pub kind: TrafficKind,
    /// The size of one.
    pub bytes: u32,
    /// Bytes between neighbouring threads on each axis.
    pub strides: [u32; 3],
    /// Whether different blocks reach different addresses.
    pub follows_block: bool,
    /// Whether the address comes from memory, as a histogram's bin does.
    pub follows_data: bool,
    /// Which threads make them.
    pub actors: Actors,
    /// Whether a loop moves them on to new data.
    pub advances: bool,
    /// How many a thread makes.
    pub count: f32,
    pub(super) buffer: Option<Origin>,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrafficKind {
    /// `ld`.
    Load,
    /// `st`.
    Store,
    /// `atom` or `red`.
    Atomic,
}

/// The threads of a block that reach an instruction. `threadIdx.x == 0` is one lane of one warp.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Actors {
    /// As after `if (lane == 0)`.
    pub one_lane: bool,
    /// As after `if (threadIdx.x < 32)`.
    pub one_warp: bool,
}

impl Actors {
    pub(super) const ALL: Self = Self {
        one_lane: false,
        one_warp: false,
    };

    pub(super) fn and(self, other: Self) -> Self {
        Self {
            one_lane: self.one_lane || other.one_lane,
            one_warp: self.one_warp || other.one_warp,
        }
    }

    /// The threads of two paths that meet.
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            one_lane: self.one_lane && other.one_lane,
            one_warp: self.one_warp && other.one_warp,
        }
    }
}

impl Section {
    pub(super) fn record(&mut self, access: Traffic) {
        let pattern = |access: &Traffic| Traffic {
            count: 0.0,
            ..*access
        };
        let has_room = self.accesses.len() < MAX_ACCESSES;
        let mut known = self.accesses.iter_mut();
        match known.find(|known| pattern(known) == pattern(&access)) {
            Some(known) => known.count += access.count,
            None if has_room => self.accesses.push(access),
            None => {}
        }
    }

    /// Adds it, `times` over, to the one of `sections` that repeats alike.
    pub(super) fn merge_into(self, sections: &mut Vec<Self>, times: f32) {
        let (grid_stride, deal) = (self.grid_stride, self.deal);
        let alike = |other: &Self| (other.grid_stride, other.deal) == (grid_stride, deal);
        if !sections.iter().any(alike) && sections.len() < MAX_SECTIONS {
            sections.push(Self {
                grid_stride,
                deal,
                ..Self::default()
            });
        }
        let Some(sum) = sections.iter_mut().find(|other| alike(other)) else {
            return;
        };
        sum.instructions += self.instructions * times;
        sum.waits += self.waits * times;
        sum.exchanges += self.exchanges * times;
        sum.collisions += self.collisions * times;
        sum.barriers += self.barriers * times;
        for access in self.accesses {
            sum.record(Traffic {
                count: access.count * times,
                ..access
            });
        }
    }
}
