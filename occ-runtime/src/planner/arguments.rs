//! The integer arguments of a call, as far as they decide its kernel's strides and loop counts.

use occ_image::workload::{Class, MAX_ARGUMENTS};

use super::table::Planner;

/// Stands for an argument that is no integer, or that depends on the plan.
pub const NO_INTEGER: i32 = i32::MIN;

/// The arguments that a kernel's workload depends on, in its order. So a seed or an offset is not among them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arguments([i32; MAX_ARGUMENTS]);

impl Arguments {
    pub const NONE: Self = Self([NO_INTEGER; MAX_ARGUMENTS]);

    /// Each that the call knows, in the order of [`Planner::positions`].
    #[cfg(feature = "tune")]
    #[inline]
    pub fn values(&self) -> [Option<i32>; MAX_ARGUMENTS] {
        self.0.map(|value| (value != NO_INTEGER).then_some(value))
    }

    /// Whether the two are equal. The derived comparison would not be inlined into wrappers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is(&self, other: &Self) -> bool {
        self.0
            .iter()
            .zip(other.0)
            .fold(0, |differences, (a, b)| differences | (a ^ b))
            == 0
    }
}

impl Planner {
    /// Picks them from a call's `integers`, which are by the parameter's position.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn arguments(&self, integers: &[i32]) -> Arguments {
        let pick = |position: u32| integers.get(position as usize).map_or(NO_INTEGER, |&it| it);
        Arguments(self.positions.map(pick))
    }

    /// What the calls share whose arguments rank the shapes alike.
    #[inline]
    pub(super) fn class_of(&self, Arguments(values): &Arguments) -> Class {
        match &self.kernel.workload {
            Some(workload) if self.positions[0] != u32::MAX => workload.unknowns.class(|at| {
                Some(values[at])
                    .filter(|&it| it != NO_INTEGER)
                    .map(i64::from)
            }),
            _ => Class::default(),
        }
    }
}
