//! What is known to flow into each value and each part of the stack.

use std::collections::BTreeSet;

use crate::hash::QuickMap;
use crate::ir::ObjectId;
use crate::values::inputs::Inputs;
use crate::values::origins::{Origin, OriginSet, OriginSets};
use crate::values::solver::Solver;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::values) struct Flow {
    pub inputs: Inputs,
    pub origins: OriginSet,
    pub(super) is_pointer: bool,
    /// It may be a pointer that is divided or cut up, and that is put together again later.
    pub(super) is_divided: bool,
    /// It may be a pointer that is divided by what is no constant. No constant factor undoes that.
    pub(super) is_quotient: bool,
    /// It may be the distance from a pointer to something else, which leads there if it is added.
    pub(super) is_distance: bool,
}

impl Flow {
    pub(super) const ANYTHING: Self = Self {
        inputs: Inputs::ALL,
        origins: OriginSet::OVERFLOW,
        is_pointer: false,
        is_divided: true,
        is_quotient: true,
        is_distance: true,
    };

    pub(super) fn of(inputs: Inputs, origins: OriginSet) -> Self {
        Self {
            inputs,
            origins,
            ..Self::default()
        }
    }
}

/// A part of an object on the stack that did not become values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::values) enum StackPart {
    Word(i64),
    /// What is stored at computed places.
    Anywhere,
    /// All that is stored.
    Whole,
}

#[derive(Clone, Debug)]
pub(in crate::values) struct Flows {
    pub of: Vec<Flow>,
    pub sets: OriginSets,
    pub cells: QuickMap<(ObjectId, StackPart), Flow>,
    /// The origins in parameters that are surely pointers.
    pub pointers: BTreeSet<Origin>,
    pub escaped: BTreeSet<Origin>,
}

/// One pass over the instructions.
pub(super) struct Propagation<'w, 'k> {
    pub flows: &'w mut Flows,
    pub solver: &'w mut Solver<'k>,
    pub gives_up: bool,
    pub has_changed: bool,
}
