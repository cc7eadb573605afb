//! Numbers the things that an address can be traced to.

use super::value::{STACK, Set, UNTRACED};
use crate::ptx::declaration::Space;

/// What an address is an offset from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A pointer in a parameter of the entry.
    Param {
        /// The parameter's position.
        index: usize,
        /// The pointer's offset within it. `None` stands for any pointer of a very large one.
        offset: Option<usize>,
    },
    /// A variable of the module, or a `.shared` or `.global` one that a function declares.
    Variable {
        /// Its item, or else the item of the function.
        item: usize,
        /// Its position among that function's variables.
        local: Option<usize>,
        /// Its state space.
        space: Space,
    },
    /// A local variable, or a parameter itself.
    Stack,
}

/// The bits below this one are the constants of `value`.
const FIRST: usize = 3;
/// Parameters leave the rest to variables.
pub const MAX_PARAM_ORIGINS: usize = 96;

#[derive(Default)]
pub struct Origins {
    all: Vec<Origin>,
    pub params: Set,
    /// Whether a variable found no bit.
    pub overflowed: bool,
}

impl Origins {
    /// The bit of an origin, or `UNTRACED` when none is left.
    pub fn bit(&mut self, origin: Origin) -> Set {
        let is_param = matches!(origin, Origin::Param { .. });
        let limit = if is_param {
            MAX_PARAM_ORIGINS
        } else {
            Set::BITS as usize - FIRST
        };
        let position = self.all.iter().position(|&known| known == origin);
        let position = position.unwrap_or(self.all.len());
        if position >= limit {
            self.overflowed |= !is_param;
            return UNTRACED;
        }
        if position == self.all.len() {
            self.all.push(origin);
        }
        let bit = 1 << (FIRST + position);
        self.params |= if is_param { bit } else { 0 };
        bit
    }

    /// The origins in `set`, each with its bit.
    pub fn within(&self, set: Set) -> impl Iterator<Item = (Set, Origin)> {
        let numbered = self.all.iter().enumerate();
        numbered
            .map(|(position, &origin)| (1 << (FIRST + position), origin))
            .chain([(STACK, Origin::Stack)])
            .filter(move |(bit, _)| set & bit != 0)
    }
}
