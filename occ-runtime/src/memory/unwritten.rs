//! The memory from `Pool::alloc` that nothing has written yet. Only `OCC_DEBUG=init` adds any.
//!
//! It goes by address, so it holds for views and held buffers too. Whatever may have written a range forgets it.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::{base::lock, driver::CUdeviceptr};

type Addresses = Range<CUdeviceptr>;

static UNWRITTEN: Mutex<Ranges> = Mutex::new(Ranges(BTreeMap::new()));
/// So that no other program takes the lock.
static IS_USED: AtomicBool = AtomicBool::new(false);

/// The end of each range by its start. They do not overlap.
#[derive(Default)]
struct Ranges(BTreeMap<CUdeviceptr, CUdeviceptr>);

impl Ranges {
    /// Those that overlap `range`, whole and from the last.
    fn touching(&self, range: &Addresses) -> Vec<Addresses> {
        let before = self
            .0
            .range(..range.end)
            .rev()
            .map(|(&start, &end)| start..end);
        (before.take_while(|it| it.end > range.start && !range.is_empty())).collect()
    }

    fn remove(&mut self, range: &Addresses) {
        for old in self.touching(range) {
            self.0.remove(&old.start);
            let rest = [old.start..range.start, range.end..old.end];
            (self.0).extend(
                rest.iter()
                    .filter(|it| !it.is_empty())
                    .map(|it| (it.start, it.end)),
            );
        }
    }
}

/// Adds a new buffer.
pub(crate) fn add(range: Addresses) {
    if !range.is_empty() {
        IS_USED.store(true, Ordering::Relaxed);
        let mut ranges = lock(&UNWRITTEN);
        ranges.remove(&range);
        ranges.0.insert(range.start, range.end);
    }
}

/// From now on, `bytes` at `address` count as written.
#[inline]
pub(crate) fn forget(address: CUdeviceptr, bytes: usize) {
    #[cold]
    fn remove(range: Addresses) {
        lock(&UNWRITTEN).remove(&range);
    }
    if IS_USED.load(Ordering::Relaxed) {
        remove(address..address.saturating_add(bytes as u64));
    }
}

/// The unwritten parts of `range`, in order.
pub(crate) fn within(range: Addresses) -> Vec<Addresses> {
    let touching = lock(&UNWRITTEN).touching(&range).into_iter().rev();
    (touching.map(|it| it.start.max(range.start)..it.end.min(range.end))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_agree_with_a_flag_for_each_byte() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (mut ranges, mut flags) = (Ranges([(0, 40), (40, 64)].into()), [true; 64]);
            for _ in 0..6 {
                let start = rng.usize(..64);
                let end = rng.usize(start..=64.min(start + 20));
                ranges.remove(&(start as u64..end as u64));
                flags[start..end].fill(false);
                let has = |at| !ranges.touching(&(at..at + 1)).is_empty();
                assert_eq!(Vec::from_iter((0..64).map(has)), flags);
            }
        }
    }
}
