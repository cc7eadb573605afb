//! The captured work of a `Graph`'s library calls.

use std::{
    any::{Any, TypeId},
    hash::{BuildHasher, Hash},
    panic::AssertUnwindSafe,
    sync::Arc,
};

use cudarc::driver::CudaStream;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::report::Why;
use crate::{
    base::next_id,
    driver::{self, Captured, Outline, Placement},
    launch::call::BufferArg,
};

/// A table with so many entries, or with so many nodes in them, starts again.
const CAPACITY: usize = 4096;
const MAX_NODES: usize = 32_768;

/// One call of `library_call`.
pub(crate) struct LibraryCall<'a, K> {
    /// The type of its closure, which stands for its place in the program.
    pub site: TypeId,
    pub key: K,
    pub buffers: &'a [BufferArg<'a>],
}

/// What a closure queued for one key and one set of buffers.
pub(super) struct Capture {
    pub id: u64,
    /// Equal for captures that a graph's update can turn into each other.
    pub kernels: u64,
    pub work: Captured,
}

struct Entry {
    site: TypeId,
    // It is only compared, so a panic cannot leave it broken.
    key: AssertUnwindSafe<Box<dyn Any + Send + Sync>>,
    buffers: Vec<(u64, usize)>,
    placement: Placement,
    /// `None` if it cannot be captured.
    capture: Option<Arc<Capture>>,
}

#[derive(Default)]
pub(super) struct Libraries {
    /// By hash. Two calls of one hash take turns.
    entries: FxHashMap<u64, Entry>,
    /// Those captured since the table was empty.
    nodes: usize,
    /// The number for each list of kernels. It outlasts the entries, so that the graphs stay in use.
    kernels: FxHashMap<Vec<Outline>, u64>,
}

impl Libraries {
    /// The capture for `call`. If there is none yet, `work` runs in one, and says whether it succeeded.
    pub fn find<K: Hash + Eq + Send + Sync + 'static>(
        &mut self,
        call: LibraryCall<K>,
        stream: &CudaStream,
        work: impl FnOnce() -> bool,
    ) -> Result<Arc<Capture>, Why> {
        if driver::is_legacy(stream) {
            return Err(Why::DefaultStream);
        }
        let LibraryCall { site, key, buffers } = call;
        let placement = Placement::of(stream).or(Err(Why::Refused))?;
        let ranges = || buffers.iter().map(|buffer| (buffer.address, buffer.bytes));
        let hash = ranges().fold(FxBuildHasher.hash_one((site, &key)), |hash, range| {
            FxBuildHasher.hash_one((hash, range))
        });
        let known = self.entries.get(&hash).filter(|entry| {
            (entry.site, entry.placement) == (site, placement)
                && entry.key.0.downcast_ref() == Some(&key)
                && ranges().eq(entry.buffers.iter().copied())
        });
        if let Some(entry) = known {
            return entry.capture.clone().ok_or(Why::NotCapturable);
        }

        let capture = Captured::of(stream, work).map(|work| {
            Arc::new(Capture {
                id: next_id(),
                kernels: self.number_for(&work.nodes),
                work,
            })
        });
        if capture.is_none() {
            // cudarc leaves the errors of a broken capture here, and the closure is about to run again without one.
            let _ = stream.context().check_err();
        }
        let nodes = capture
            .as_ref()
            .map_or(0, |capture| capture.work.nodes.len());
        if self.entries.len() >= CAPACITY || self.nodes + nodes > MAX_NODES {
            self.entries.clear();
            self.nodes = 0;
        }
        self.nodes += nodes;
        let entry = Entry {
            site,
            key: AssertUnwindSafe(Box::new(key)),
            buffers: ranges().collect(),
            placement,
            capture: capture.clone(),
        };
        self.entries.insert(hash, entry);
        capture.ok_or(Why::NotCapturable)
    }

    fn number_for(&mut self, nodes: &[Outline]) -> u64 {
        if let Some(&known) = self.kernels.get(nodes) {
            return known;
        }
        if self.kernels.keys().map(Vec::len).sum::<usize>() + nodes.len() > MAX_NODES {
            self.kernels.clear();
        }
        *self.kernels.entry(nodes.to_vec()).or_insert(next_id())
    }
}
