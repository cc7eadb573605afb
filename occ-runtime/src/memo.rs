//! The memo: from a call's evaluated keys to its kernel and [`Ladder`].
//!
//! Each module owns a bounded table. Each thread keeps the entries that it used last, so a warm call takes no lock
//! and writes no shared memory. A thread may keep an entry whose module is gone, but can never match it again,
//! because the identities in a key are not reused.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use crate::{
    Dim3, Result,
    binding::name::{Name, OwnedName},
    context::lock,
    driver::ContextId,
    loaded::LoadedFunction,
    planner::{Keys, Ladder, SmemRule, SmemTable},
};

/// Entries per module. A full table starts again, since an entry costs microseconds to rebuild.
const TABLE_CAPACITY: usize = 4096;
const SETS: usize = 128;
const WAYS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SourceId {
    Image { address: usize, len: usize },
    Loaded(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SmemId {
    Fixed(usize),
    /// The address of the code of a function that captures nothing.
    Function(usize),
    /// The answers of one that does; they are in [`Query::table`].
    Table,
}

/// The fixed-size part of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    pub context: ContextId,
    pub source: SourceId,
    /// The address of the `Binding` constant. Instantiations of a generic binding share one only if they are equal.
    pub binding: usize,
    pub smem: SmemId,
    pub keys: Keys,
}

/// A whole key, borrowed from the call.
pub(crate) struct Query<'a> {
    key: Key,
    name: Name<'a>,
    table: Option<&'a SmemTable>,
    hash: u64,
}

/// One round of a multiplicative hash. Keys come from the program itself, so it need not resist an attacker.
#[inline]
pub(crate) fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl<'a> Query<'a> {
    #[inline]
    pub fn new(key: Key, name: Name<'a>, table: Option<&'a SmemTable>) -> Self {
        let source = match key.source {
            SourceId::Image { address, .. } => address as u64,
            SourceId::Loaded(id) => id,
        };
        let smem = match (key.smem, table) {
            (SmemId::Fixed(word) | SmemId::Function(word), _) => word as u64,
            (SmemId::Table, table) => table.map_or(0, SmemTable::digest),
        };
        let pack = |dim: Option<Dim3>| {
            dim.map_or(0, |d| {
                u64::from(d.x) ^ (u64::from(d.y) << 11) ^ (u64::from(d.z) << 22)
            })
        };
        let shape = pack(key.keys.block)
            ^ (pack(key.keys.cluster) << 30)
            ^ (u64::from(key.keys.max_block) << 53);
        let words = [key.context.serial, source, smem, shape];
        let hash = name.digest(words.into_iter().fold(mix(0, key.binding as u64), mix));
        Self {
            key,
            name,
            table,
            hash,
        }
    }

    /// The shared memory, where the key holds it whole.
    pub fn smem(&self) -> Option<SmemRule> {
        match self.key.smem {
            SmemId::Fixed(bytes) => Some(SmemRule::Fixed(bytes)),
            _ => self.table.map(|table| SmemRule::Table(Box::new(*table))),
        }
    }

    #[inline]
    fn matches(&self, entry: &Entry) -> bool {
        self.key == entry.key
            && self.name.equals(&entry.name)
            && self.table == entry.table.as_deref()
    }

    #[inline]
    fn set(&self) -> usize {
        (self.hash >> 57) as usize % SETS
    }
}

pub(crate) struct Entry {
    key: Key,
    name: OwnedName,
    table: Option<Box<SmemTable>>,
    /// Plain data and a raw handle: it keeps neither the module nor the context alive.
    pub function: Arc<LoadedFunction>,
    pub ladder: Ladder,
    #[cfg(feature = "tune")]
    pub classes: crate::tune::Classes,
}

/// A module's entries, by hash. Two keys of one hash take turns.
#[derive(Default)]
pub(crate) struct PlanTable(Mutex<HashMap<u64, Arc<Entry>>>);

impl PlanTable {
    pub fn get(&self, query: &Query) -> Option<Arc<Entry>> {
        // Compared after the lock is released, since a name may run the user's `Display`.
        let entry = lock(&self.0).get(&query.hash).cloned();
        entry.filter(|entry| query.matches(entry))
    }

    /// Runs `build` under the lock, so threads that arrive together query the driver once. It runs no user code.
    pub fn get_or_build(
        &self,
        query: &Query,
        function: &Arc<LoadedFunction>,
        build: impl FnOnce() -> Result<Ladder>,
    ) -> Result<Arc<Entry>> {
        let name = query.name.to_owned();
        let mut entries = lock(&self.0);
        if let Some(entry) = entries.get(&query.hash)
            && (entry.key, &entry.name, entry.table.as_deref()) == (query.key, &name, query.table)
        {
            return Ok(Arc::clone(entry));
        }
        let entry = Arc::new(Entry {
            key: query.key,
            name,
            table: query.table.copied().map(Box::new),
            function: Arc::clone(function),
            ladder: build()?,
            #[cfg(feature = "tune")]
            classes: Default::default(),
        });
        if entries.len() >= TABLE_CAPACITY {
            entries.clear();
        }
        entries.insert(query.hash, Arc::clone(&entry));
        Ok(entry)
    }
}

/// Counts dropped tables, so that threads let go of their entries.
static EPOCH: AtomicU64 = AtomicU64::new(0);

impl Drop for PlanTable {
    fn drop(&mut self) {
        if !lock(&self.0).is_empty() {
            EPOCH.fetch_add(1, Ordering::Relaxed);
        }
    }
}

type Set = [Option<(u64, Arc<Entry>)>; WAYS];

struct Recent {
    epoch: u64,
    sets: [Set; SETS],
}

thread_local! {
    static RECENT: RefCell<Recent> = const { RefCell::new(Recent { epoch: 0, sets: [const { [const { None }; WAYS] }; SETS] }) };
}

/// Reads this thread's entry for `query`, if it has one.
#[inline]
pub(crate) fn recent<R>(query: &Query, read: impl FnOnce(&Arc<Entry>) -> R) -> Option<R> {
    let find = |recent: &RefCell<Recent>| {
        let recent = recent.try_borrow().ok()?;
        let mut ways = recent.sets[query.set()].iter().flatten();
        ways.find(|(hash, entry)| *hash == query.hash && query.matches(entry))
            .map(|(_, entry)| read(entry))
    };
    RECENT.try_with(find).ok().flatten()
}

/// Keeps `entry` for this thread, in place of the oldest of its set. A thread that is ending goes without.
pub(crate) fn remember(query: &Query, entry: &Arc<Entry>) {
    let _ = RECENT.try_with(|recent| {
        let Ok(mut recent) = recent.try_borrow_mut() else {
            return;
        };
        let epoch = EPOCH.load(Ordering::Relaxed);
        if recent.epoch != epoch {
            recent.epoch = epoch;
            recent.sets.as_flattened_mut().fill(None);
        }
        let set = &mut recent.sets[query.set()];
        set.rotate_right(1);
        set[0] = Some((query.hash, Arc::clone(entry)));
    });
}
