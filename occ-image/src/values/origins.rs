//! Sets of the things that a pointer may point into.

use crate::hash::QuickMap;
use crate::ir::ObjectId;

/// A larger set becomes [`Origin::Unknown`].
const MAX_ORIGINS: usize = 64;

/// What a pointer may be an offset from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    /// A pointer in a parameter of the entry.
    Param {
        /// The parameter's position.
        index: u32,
        /// The pointer's offset within it. `None` stands for any, as when it is read at a computed place.
        offset: Option<u32>,
    },
    /// A variable.
    Object(ObjectId),
    /// A pointer from memory or from the driver. It may be one that has
    /// [escaped](super::Values::escaped), or a variable's.
    Loaded,
    /// It may be any of the others.
    Unknown,
}

/// A set of origins, as its position in [`OriginSets`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct OriginSet(u32);

impl OriginSet {
    pub const EMPTY: Self = Self(0);
    pub const LOADED: Self = Self(1);
    pub const UNKNOWN: Self = Self(2);
    /// Whatever was too much to list. Unlike what unknown code gives, it is never taken for a number.
    pub const OVERFLOW: Self = Self(3);
}

#[derive(Clone, Debug)]
pub(super) struct OriginSets {
    lists: Vec<Vec<Origin>>,
    known: QuickMap<Vec<Origin>, OriginSet>,
}

impl OriginSets {
    pub fn new() -> Self {
        let mut sets = Self {
            lists: Vec::new(),
            known: QuickMap::default(),
        };
        for list in [vec![], vec![Origin::Loaded], vec![Origin::Unknown]] {
            sets.of(list);
        }
        sets.lists.push(vec![Origin::Unknown]);
        sets
    }

    /// The origins of a set, in order.
    pub fn list(&self, set: OriginSet) -> &[Origin] {
        &self.lists[set.0 as usize]
    }

    pub fn of(&mut self, mut list: Vec<Origin>) -> OriginSet {
        list.sort_unstable();
        list.dedup();
        if list.len() > MAX_ORIGINS {
            return OriginSet::OVERFLOW;
        }
        *self.known.entry(list).or_insert_with_key(|list| {
            self.lists.push(list.clone());
            OriginSet(self.lists.len() as u32 - 1)
        })
    }

    #[inline]
    pub fn union(&mut self, a: OriginSet, b: OriginSet) -> OriginSet {
        match (a.0, b.0) {
            (0, _) | (_, 3) => b,
            (_, 0) | (3, _) => a,
            (x, y) if x == y => a,
            _ => self.of([self.list(a), self.list(b)].concat()),
        }
    }

    pub fn filter(&mut self, set: OriginSet, keep: impl Fn(&Origin) -> bool) -> OriginSet {
        if set == OriginSet::OVERFLOW || self.list(set).iter().all(&keep) {
            return set;
        }
        self.of(self.list(set).iter().copied().filter(keep).collect())
    }
}
