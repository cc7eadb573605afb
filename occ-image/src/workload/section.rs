//! Parts of a kernel that repeat alike, and what each does.

use super::unknowns::Amount;
use crate::values::{Expr, Origin};

/// Further patterns of one section are left out, so that a huge kernel costs no more to plan.
const MAX_ACCESSES: usize = 12;
const MAX_SECTIONS: usize = 16;

/// The code that a launch shape makes a thread repeat equally often. Counts are for one such
/// repetition, and include the trips of loops that are the same in every launch.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    /// Whether it is in a loop that steps by the grid's size.
    pub grid_stride: bool,
    /// How a block's threads share it.
    pub deal: Deal,
    /// Whether it is in a loop that makes a trip for each doubling of the block's size.
    pub is_tree: bool,
    /// The trips of the loops around it that arguments or data decide.
    pub trips: Amount,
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
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Deal {
    /// Each runs it.
    #[default]
    Each,
    /// They take turns at this many elements, as when they clear a table.
    Table(u32),
    /// They take turns at a number of elements that arguments or data give.
    Row(Amount),
}

/// Accesses to one buffer that move alike from thread to thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traffic {
    /// What they do.
    pub kind: TrafficKind,
    /// The size of one.
    pub bytes: u32,
    /// Bytes between neighbouring threads on each axis.
    pub strides: [Amount; 3],
    /// Whether different blocks reach different addresses.
    pub follows_block: bool,
    /// Whether the address comes from memory, as a histogram's bin does.
    pub follows_data: bool,
    /// Which threads make them.
    pub actors: Actors,
    /// Whether a loop moves them on to new data.
    pub advances: bool,
    /// Whether an earlier loop went over the same data.
    pub is_again: bool,
    /// How many a thread makes on one of its section's trips.
    pub count: f32,
    /// The places that a thread reaches on all of those trips, and the bytes from one to the next.
    pub fresh: Amount,
    /// See `fresh`.
    pub step: Amount,
    pub(super) buffer: Option<Origin>,
    /// That of the first.
    pub(super) address: Option<Expr>,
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

impl Traffic {
    /// One for each thread, whose address follows the thread's index in the grid.
    pub fn new(kind: TrafficKind, bytes: u32, strides: [Amount; 3]) -> Self {
        Self {
            kind,
            bytes,
            strides,
            follows_block: true,
            follows_data: false,
            actors: Actors::ALL,
            advances: false,
            is_again: false,
            count: 1.0,
            fresh: Amount::fixed(1.0),
            step: Amount::fixed(0.0),
            buffer: None,
            address: None,
        }
    }

    /// Whether the two differ in no more than their number.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        *self
            == Self {
                count: self.count,
                address: self.address,
                ..*other
            }
    }

    pub(super) fn is_pass_over_same(&self, other: &Self) -> bool {
        let data = |it: &Self| (it.buffer, it.strides, it.step, it.fresh, it.follows_block);
        self.buffer.is_some() && data(self) == data(other)
    }
}

impl Default for Section {
    fn default() -> Self {
        Self {
            grid_stride: false,
            deal: Deal::Each,
            is_tree: false,
            trips: Amount::fixed(1.0),
            instructions: 0.0,
            waits: 0.0,
            exchanges: 0.0,
            collisions: 0.0,
            barriers: 0.0,
            accesses: Vec::new(),
        }
    }
}

impl Section {
    pub(super) fn is_full(&self) -> bool {
        self.accesses.len() >= MAX_ACCESSES
    }

    fn counts(&mut self) -> [&mut f32; 5] {
        [
            &mut self.instructions,
            &mut self.waits,
            &mut self.exchanges,
            &mut self.collisions,
            &mut self.barriers,
        ]
    }

    pub(super) fn repeat(&mut self, times: Amount) {
        self.trips = self.trips.times(Amount {
            factor: 1.0,
            ..times
        });
        self.counts()
            .into_iter()
            .for_each(|count| *count *= times.factor);
        (self.accesses.iter_mut()).for_each(|access| access.count *= times.factor);
    }

    /// Adds it to the one of `sections` that repeats alike.
    pub(super) fn merge_into(mut self, sections: &mut Vec<Self>) {
        let pace = |it: &Self| (it.grid_stride, it.deal, it.is_tree, it.trips);
        let Some(sum) = sections.iter_mut().find(|it| pace(it) == pace(&self)) else {
            if sections.len() < MAX_SECTIONS {
                sections.push(self);
            }
            return;
        };
        for (sum, count) in sum.counts().into_iter().zip(self.counts()) {
            *sum += *count;
        }
        for access in self.accesses {
            let is_full = sum.is_full();
            match sum.accesses.iter_mut().find(|it| it.is_like(&access)) {
                Some(known) => known.count += access.count,
                None if is_full => {}
                None => sum.accesses.push(access),
            }
        }
    }
}
