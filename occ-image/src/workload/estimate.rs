//! The workload of a whole kernel.

use super::guess::Guesses;
use super::section::{Deal, Section, Traffic, TrafficKind};
use super::tally;
use super::unknowns::{Amount, Class, Sizes, Unknowns};
use crate::ir::Kernel;
use crate::ptx::Module;
use crate::values::{Given, Values};

/// What one thread of a kernel does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    /// Its code, by how the launch shape repeats it.
    pub sections: Vec<Section>,
    /// Whether a loop runs longer in some blocks than in others.
    pub is_uneven: bool,
    /// The strides and loop counts that its code leaves open.
    pub unknowns: Unknowns,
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
        let (whole, unknowns) = tally::tally(&guesses);
        let mut sections = whole.inner;
        whole.own.merge_into(&mut sections);
        let workload = Self {
            sections,
            is_uneven: whole.is_uneven,
            unknowns,
        };
        let is_parallel =
            |it: &Traffic| it.strides != [Amount::fixed(0.0); 3] || it.kind == TrafficKind::Atomic;
        let is_understood = workload.accesses().any(is_parallel);
        is_understood.then_some(workload)
    }

    /// What stands in for its unknowns where nothing is known of the call.
    pub fn guessed_sizes(&self) -> Sizes {
        self.unknowns.sizes(Class::default(), None).0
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
