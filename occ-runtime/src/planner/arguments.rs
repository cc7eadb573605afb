//! The integer arguments of a call, as far as they decide its kernel's strides and loop counts.

use occ_image::workload::{Class, MAX_ARGUMENTS, Workload};

/// Stands for an argument that is no integer, or that depends on the plan.
pub const NO_INTEGER: i32 = i32::MIN;

/// The arguments that a kernel's workload depends on, in its order. So a seed or an offset is not among them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arguments([i32; MAX_ARGUMENTS]);

impl Arguments {
    pub const NONE: Self = Self([NO_INTEGER; MAX_ARGUMENTS]);

    /// Each that the call knows, in the order of the planner's `positions`.
    #[cfg(feature = "tune")]
    #[inline]
    pub fn values(&self) -> [Option<i32>; MAX_ARGUMENTS] {
        self.0.map(|value| (value != NO_INTEGER).then_some(value))
    }

    /// Whether the two are equal. The derived comparison would not be inlined into wrappers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is(&self, other: &Self) -> bool {
        // A comparison of arrays takes their addresses, which would keep the whole request in memory.
        for at in 0..MAX_ARGUMENTS {
            if self.0[at] != other.0[at] {
                return false;
            }
        }
        true
    }

    /// Those at `positions` among a call's `integers`. The first `u32::MAX` ends the positions.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn pick(positions: &[u32; MAX_ARGUMENTS], integers: &[i32]) -> Self {
        let mut picked = Self::NONE;
        for (value, &position) in picked.0.iter_mut().zip(positions) {
            if position == u32::MAX {
                break;
            }
            *value = integers.get(position as usize).map_or(NO_INTEGER, |&it| it);
        }
        picked
    }

    /// What the calls share whose arguments rank the shapes alike.
    #[inline]
    pub(super) fn class(&self, workload: Option<&Workload>) -> Class {
        let value = |at: usize| (self.0[at] != NO_INTEGER).then(|| self.0[at].into());
        match workload {
            Some(Workload { unknowns, .. }) if !unknowns.arguments().is_empty() => {
                unknowns.class(value)
            }
            _ => Class::default(),
        }
    }
}
