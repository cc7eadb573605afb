//! The workload of a whole kernel.

use super::guess::{Guesses, UNKNOWN};
use super::section::{Actors, Deal, Section, Traffic, TrafficKind};
use super::tally;
use crate::ir::Kernel;
use crate::ptx::Module;
use crate::values::{Given, Values};

/// The trips of a short loop, which is often unrolled fourfold.
const SHORT_TRIPS: f32 = 2.0;

/// What one thread of a kernel does.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    /// Its code, by how the launch shape repeats it.
    pub sections: Vec<Section>,
    /// Whether a loop runs longer in some blocks than in others.
    pub is_uneven: bool,
    /// Where arguments or data bound its loops, the sections take them to be long. This is the
    /// same kernel if they are short.
    pub with_short_loops: Option<Box<Workload>>,
}

impl Workload {
    /// Reads an entry, and gives its workload. `None` also if it cannot be read.
    pub fn of(module: &Module, symbol: &str) -> Option<Self> {
        let kernel = Kernel::read(module, symbol).ok()?;
        Self::estimate(&kernel, &Values::analyse(&kernel, &Given::default()))
    }

    /// `None` if the kernel shows no access to global memory that is atomic or differs between threads.
    pub fn estimate(kernel: &Kernel, values: &Values) -> Option<Self> {
        let guesses = Guesses::new(kernel, values);
        let with_trips = |most_trips| {
            let whole = tally::tally(&guesses, most_trips);
            let mut sections = whole.inner;
            whole.own.merge_into(&mut sections, 1.0);
            let workload = Self {
                sections,
                is_uneven: whole.is_uneven,
                with_short_loops: None,
            };
            (workload, whole.is_guessed)
        };
        let (mut workload, is_guessed) = with_trips(f32::MAX);
        workload.with_short_loops = is_guessed.then(|| Box::new(with_trips(SHORT_TRIPS).0));
        let is_parallel = |it: &Traffic| it.strides != [0; 3] || it.kind == TrafficKind::Atomic;
        let is_understood = workload.accesses().any(is_parallel);
        is_understood.then_some(workload)
    }

    /// Stands in for an unknown kernel: it copies row-major `f32` items, dealt out this way.
    pub fn copying(deal: Deal) -> Self {
        let row = 4 * UNKNOWN as u32;
        let access = |kind| Traffic {
            kind,
            bytes: 4,
            strides: [4, row, row * UNKNOWN as u32],
            follows_block: true,
            follows_data: false,
            actors: Actors::ALL,
            advances: false,
            count: 1.0,
            buffer: None,
        };
        let accesses = [TrafficKind::Load, TrafficKind::Store].map(access).into();
        let section = Section {
            deal,
            instructions: 24.0,
            waits: 1.0,
            accesses,
            ..Section::default()
        };
        Self {
            sections: vec![section],
            is_uneven: false,
            with_short_loops: None,
        }
    }

    /// Whether it has a loop that steps by the grid's size.
    pub fn loops_over_grid(&self) -> bool {
        self.sections.iter().any(|section| section.grid_stride)
    }

    /// Whether it has such a loop, and outside it a table, a barrier or an atomic.
    pub fn has_work_per_block(&self) -> bool {
        let mut outside = self.sections.iter().filter(|section| !section.grid_stride);
        let has_atomic = |section: &Section| {
            section
                .accesses
                .iter()
                .any(|access| access.kind == TrafficKind::Atomic)
        };
        self.loops_over_grid()
            && outside.any(|section| {
                section.deal != Deal::Each || section.barriers > 0.0 || has_atomic(section)
            })
    }

    /// Its accesses to global memory.
    pub fn accesses(&self) -> impl Iterator<Item = &Traffic> {
        self.sections.iter().flat_map(|section| &section.accesses)
    }
}
