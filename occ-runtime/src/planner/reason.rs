//! Why a plan has its shape.

use std::fmt;

use occ_image::workload::{AccessKind, Sizes, Workload};

use super::cost::SECTOR;
use crate::base::AXIS_NAMES;

/// What weighed most in choosing a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    ContiguousX,
    ContiguousY,
    ContiguousZ,
    MixedAxes,
    Atomics,
    FixedWork,
    Uneven,
    Spread,
    FewRows,
    ManyRows,
    HalfSums,
    Streaming,
    Occupancy,
    FixedBlock,
    BatchInvariant,
    Requires,
    Bounds,
    Limit,
}

impl Reason {
    /// Those that [`Self::of_body`] gives, in the order of their numbers.
    pub(super) const OF_BODY: [Self; 7] = [
        Self::ContiguousX,
        Self::ContiguousY,
        Self::ContiguousZ,
        Self::MixedAxes,
        Self::Atomics,
        Self::FixedWork,
        Self::Uneven,
    ];

    /// What the body says, whatever the extent.
    pub fn of_body(workload: &Workload, sizes: &Sizes) -> Option<Self> {
        let once = workload
            .sections
            .iter()
            .filter(|section| !section.grid_stride);
        let mut accesses = once.flat_map(|section| &section.accesses);
        let strides = |axis: usize| {
            workload
                .accesses()
                .map(move |access| sizes.of(access.strides[axis]))
        };
        let reads = |axis: usize| strides(axis).any(|stride| stride > 0.0);
        let is_contiguous =
            |&axis: &usize| reads(axis) && strides(axis).all(|stride| stride <= SECTOR);
        if accesses.any(|access| {
            access.kind == AccessKind::Atomic && (access.follows_data || !access.follows_block)
        }) {
            Some(Self::Atomics)
        } else if reads(1) || reads(2) {
            Some(
                (0..3)
                    .find(is_contiguous)
                    .map_or(Self::MixedAxes, |axis| Self::OF_BODY[axis]),
            )
        } else if workload.has_work_per_block() {
            Some(Self::FixedWork)
        } else {
            workload.is_uneven.then_some(Self::Uneven)
        }
    }
}

/// What [`Plan::reason`](crate::Plan::reason) says of a kernel with this workload, where that does not depend on the call.
pub fn reason_of(workload: &Workload) -> Option<String> {
    Reason::of_body(workload, &workload.guessed_sizes()).map(|reason| reason.to_string())
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ContiguousX | Self::ContiguousY | Self::ContiguousZ => {
                return write!(f, "`{}` is the contiguous axis", AXIS_NAMES[*self as usize]);
            }
            Self::MixedAxes => "no axis is contiguous in every access, so the block's sides balance them",
            Self::Atomics => "blocks make atomics on the same addresses, which take turns",
            Self::FixedWork => "each block has work of its own beside its items, so few are better",
            Self::Uneven => "some threads loop longer than others, so many blocks even out the work",
            Self::Spread => "the work does not fill the GPU, so it is spread over the SMs",
            Self::FewRows => "all blocks are resident at once, so each gets many threads",
            Self::ManyRows => "there are more blocks than fit at once, so small ones hide each other's waits",
            Self::HalfSums => "it sums in 16-bit floats, so the largest block gives each thread the fewest terms to lose",
            Self::Streaming => "the work fills the GPU, and this shape keeps the SMs busy at little cost in starting blocks",
            Self::Occupancy => "the driver's occupancy and the extent decided, without the kernel's body",
            Self::FixedBlock => "the binding or the kernel allows only this block",
            Self::BatchInvariant => "`batch_invariant` asks for one block at every extent",
            Self::Requires => "this is the best shape that `requires` allows",
            Self::Bounds => "this is the best shape that is proved to stay in bounds",
            Self::Limit => "the preferred shape would break a limit",
        })
    }
}
