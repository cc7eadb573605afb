//! Sets of the things that a value is computed from.

use std::ops::{BitAnd, BitOr, BitOrAssign};

use crate::ir::Special;

/// The parameters from this position on share one bit.
const LAST_PARAM: u32 = 63;

/// What a value may be computed from. It follows operands, the predicate of a `selp`, and the address
/// of a load. It does not follow the branches that choose among a phi's arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    registers: u64,
    params: u64,
}

impl Inputs {
    /// Nothing: the value is a constant, or made of constants by control flow.
    pub const NONE: Self = Self::bit(0, 0);
    /// What is loaded from memory other than the thread's own stack.
    pub const MEMORY: Self = Self::bit(1, 62);
    /// What another thread of the warp or the block holds, as after a shuffle.
    pub const OTHER_THREADS: Self = Self::bit(1, 63);
    /// Any parameter.
    pub const PARAMS: Self = Self {
        registers: 0,
        params: u64::MAX,
    };
    /// Everything, as after code that is not known.
    pub const ALL: Self = Self {
        registers: u64::MAX,
        params: u64::MAX,
    };

    const fn bit(ones: u64, position: u8) -> Self {
        Self {
            registers: ones << position,
            params: 0,
        }
    }

    /// One special register.
    pub const fn special(special: Special) -> Self {
        let position = match special {
            Special::Tid(axis) => axis,
            Special::Ntid(axis) => 3 + axis,
            Special::Ctaid(axis) => 6 + axis,
            Special::Nctaid(axis) => 9 + axis,
            Special::ClusterId(axis) => 12 + axis,
            Special::NclusterId(axis) => 15 + axis,
            Special::ClusterCtaid(axis) => 18 + axis,
            Special::ClusterNctaid(axis) => 21 + axis,
            Special::ClusterRank => 24,
            Special::ClusterSize => 25,
            Special::LaneId => 26,
            Special::LaneMask => 27,
            Special::WarpId => 28,
            Special::DynamicSmemSize => 29,
            Special::TotalSmemSize => 30,
            Special::ReservedSmem => 31,
            Special::Environment(_) => 32,
            Special::Device => 33,
            Special::Unknown => return Self::ALL,
        };
        Self::bit(1, position)
    }

    /// A special register on all three axes, as in `Inputs::axes(Special::Tid)`.
    pub fn axes(register: fn(u8) -> Special) -> Self {
        Self::special(register(0)) | Self::special(register(1)) | Self::special(register(2))
    }

    /// One parameter.
    pub fn param(index: u32) -> Self {
        Self {
            registers: 0,
            params: 1 << index.min(LAST_PARAM),
        }
    }

    /// Whether the two have anything in common.
    pub fn meets(self, other: Self) -> bool {
        self.registers & other.registers != 0 || self.params & other.params != 0
    }

    /// Whether it has nothing that `other` lacks.
    pub fn is_within(self, other: Self) -> bool {
        self | other == other
    }
}

impl BitOr for Inputs {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self {
            registers: self.registers | other.registers,
            params: self.params | other.params,
        }
    }
}

impl BitOrAssign for Inputs {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for Inputs {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self {
            registers: self.registers & other.registers,
            params: self.params & other.params,
        }
    }
}
