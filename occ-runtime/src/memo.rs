//! The memo: from a call's evaluated keys to its kernel and [`Ladder`].
//!
//! Each module owns a bounded table. Each thread keeps the entries that it used last, so a warm call takes no lock
//! and writes no shared memory. A thread may keep an entry whose module is gone, but can never match it again,
//! because the identities in a key are not reused.

use std::{
    cell::RefCell,
    collections::HashMap,
    ptr,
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
    planner::{Keys, Ladder, SmemTable},
};

/// Entries per module. A full table starts again, since an entry costs microseconds to rebuild.
const TABLE_CAPACITY: usize = 4096;
const SETS: usize = 128;
const WAYS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SourceId {
    File { code: usize },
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

/// The fixed-size part of a key, packed so that a call compares a few words.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Key([u64; 8]);

impl Key {
    /// `binding` is the address of the `Binding` constant, which instantiations of a generic binding share only if
    /// they are equal. It stands for the keys that are flags.
    #[inline(always)]
    pub fn new(
        context: ContextId,
        source: SourceId,
        binding: usize,
        smem: SmemId,
        keys: &Keys,
    ) -> Self {
        // No image is at address 0, and none has that length.
        let source = match source {
            SourceId::File { code } => [code as u64, u64::MAX],
            SourceId::Image { address, len } => [address as u64, len as u64],
            SourceId::Loaded(id) => [0, id],
        };
        let (kind, smem) = match smem {
            SmemId::Fixed(bytes) => (0, bytes),
            SmemId::Function(code) => (1, code),
            SmemId::Table => (2, 0),
        };
        // An axis that saturates is refused, so it cannot be taken for that of an entry.
        let pack = |shape: Option<Dim3>| {
            let axis = |size: u32| u64::from(size.min(0x7fff));
            shape.map_or(0, |Dim3 { x, y, z }| {
                1 | axis(x) << 1 | axis(y) << 16 | axis(z) << 32
            })
        };
        let block = pack(keys.block) | u64::from(keys.max_block) << 48;
        let cluster = pack(keys.cluster) | kind << 48;
        Self([
            context.serial,
            context.address as u64,
            source[0],
            source[1],
            binding as u64,
            smem as u64,
            block,
            cluster,
        ])
    }

    #[inline(always)]
    pub fn hash(&self, name: Name) -> u64 {
        let [serial, _, address, id, binding, smem, block, cluster] = self.0;
        let shape = mix(mix(mix(0, block), cluster), smem);
        name.digest(mix(
            mix(shape, address ^ id.rotate_left(32)),
            binding ^ serial.rotate_left(40),
        ))
    }
}

impl PartialEq for Key {
    /// The derived form would call `memcmp` on a copy.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        (0..self.0.len()).all(|word| self.0[word] == other.0[word])
    }
}

/// A whole key, borrowed from the call.
pub(crate) struct Query<'a> {
    key: Key,
    name: Name<'a>,
    pub table: Option<&'a SmemTable>,
    pub hash: u64,
}

/// One round of a multiplicative hash. Keys come from the program itself, so it need not resist an attacker.
#[inline(always)]
pub(crate) fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl<'a> Query<'a> {
    pub fn new(key: Key, name: Name<'a>, table: Option<&'a SmemTable>) -> Self {
        let hash = key.hash(name);
        Self {
            key,
            name,
            table,
            hash: table.map_or(hash, |table| mix(hash, table.digest())),
        }
    }

    pub fn matches(&self, entry: &Entry) -> bool {
        entry.is_for(&self.key, self.name) && self.table == entry.table.as_deref()
    }
}

impl Entry {
    /// Whether all of the key is this entry's, but for the table.
    #[inline(always)]
    pub fn is_for(&self, key: &Key, name: Name) -> bool {
        self.key == *key && name.equals(&self.name)
    }
}

pub(crate) struct Entry {
    key: Key,
    name: OwnedName,
    pub table: Option<Box<SmemTable>>,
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

#[inline(always)]
fn set_of(hash: u64) -> usize {
    (hash >> (u64::BITS - SETS.ilog2())) as usize
}

/// The entry that this thread keeps under `hash`, lent to `read`.
#[inline(always)]
pub(crate) fn recent<R>(hash: u64, read: impl FnOnce(&Arc<Entry>) -> Option<R>) -> Option<R> {
    // Reading inside `try_with` would keep `read` from being inlined into the wrapper.
    let recent = RECENT.try_with(ptr::from_ref).ok()?;
    // SAFETY: the value was alive just now, and only this thread's end destroys it, which cannot come during this call.
    let recent = unsafe { &*recent }.try_borrow().ok()?;
    let (_, entry) = recent.sets[set_of(hash)]
        .iter()
        .map_while(Option::as_ref)
        .find(|(known, _)| *known == hash)?;
    read(entry)
}

/// Keeps `entry` under `hash` for this thread, in place of the oldest of its set. A thread that is ending goes without.
pub(crate) fn remember(hash: u64, entry: &Arc<Entry>) {
    let _ = RECENT.try_with(|recent| {
        let Ok(mut recent) = recent.try_borrow_mut() else {
            return;
        };
        let epoch = EPOCH.load(Ordering::Relaxed);
        if recent.epoch != epoch {
            recent.epoch = epoch;
            recent.sets.as_flattened_mut().fill(None);
        }
        let set = &mut recent.sets[set_of(hash)];
        let way = set
            .iter()
            .position(|way| way.as_ref().is_none_or(|(known, _)| *known == hash))
            .unwrap_or(WAYS - 1);
        set[..=way].rotate_right(1);
        set[0] = Some((hash, Arc::clone(entry)));
    });
}
