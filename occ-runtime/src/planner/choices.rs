//! The best shape of each bucket, kept so that a warm call need not rank shapes.

use std::sync::atomic::{
    AtomicU64,
    Ordering::{Acquire, Relaxed, Release},
    fence,
};

use super::reason::Reason;
use crate::base::Dim3;

const SLOT_BITS: u32 = 9;
const PROBES: usize = 8;
/// A slot's state has its choice below this bit, and its version from there up.
const VERSION: u64 = 1 << 38;

/// Tells a bucket from all others. Its first word is never 0.
pub(super) type Key = [u64; 2];

/// A shape that suits every call of a bucket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Choice {
    pub block: Dim3,
    /// Its position in the planner's sizes, of which there are at most 32.
    pub size: usize,
    /// Which of the grid's 16 caps.
    pub cap: u32,
    /// Why, if the kernel's body says so.
    pub reason: Option<Reason>,
}

impl Choice {
    fn pack(self) -> u64 {
        let Dim3 { x, y, z } = self.block;
        let block = (x - 1) | (y - 1) << 10 | (z - 1) << 20;
        let reason = self
            .reason
            .map_or(Reason::OF_BODY.len(), |reason| reason as usize);
        u64::from(block)
            | (self.size as u64) << 26
            | u64::from(self.cap) << 31
            | (reason as u64) << 35
    }

    #[inline]
    fn unpack(state: u64) -> Self {
        let field = |shift: u32, bits: u32| (state >> shift) as u32 % (1 << bits);
        Self {
            block: Dim3::new(field(0, 10) + 1, field(10, 10) + 1, field(20, 6) + 1),
            size: field(26, 5) as usize,
            cap: field(31, 4),
            reason: Reason::OF_BODY.get(field(35, 3) as usize).copied(),
        }
    }
}

/// A sequence lock at which nobody waits: the version is odd during a write, and whoever meets one goes without.
#[derive(Debug, Default)]
struct Slot {
    state: AtomicU64,
    key: [AtomicU64; 2],
}

impl Slot {
    #[inline]
    fn read(&self, key: Key) -> Option<Choice> {
        let state = self.state.load(Acquire);
        let is_its = self.key[0].load(Relaxed) == key[0] && self.key[1].load(Relaxed) == key[1];
        fence(Acquire);
        (is_its && state & VERSION == 0 && self.state.load(Relaxed) == state)
            .then(|| Choice::unpack(state))
    }

    fn write(&self, key: Key, choice: Choice) {
        let before = self.state.fetch_or(VERSION, Acquire);
        if before & VERSION == 0 {
            fence(Release);
            self.key[0].store(key[0], Relaxed);
            self.key[1].store(key[1], Relaxed);
            let version = (before & !(VERSION - 1)).wrapping_add(2 * VERSION);
            self.state.store(version | choice.pack(), Release);
        }
    }
}

/// A table of fixed size. A bucket always has the same choice, so one that is missing costs only the time to rank it again.
#[derive(Debug)]
pub(super) struct Choices(Box<[Slot]>);

impl Default for Choices {
    fn default() -> Self {
        Self(
            (0..(1 << SLOT_BITS) + PROBES)
                .map(|_| Slot::default())
                .collect(),
        )
    }
}

#[inline]
fn hash([first, second]: Key) -> u64 {
    // 2^64 over the golden ratio spreads neighbouring keys evenly.
    const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
    (first ^ second.wrapping_mul(SPREAD).rotate_left(32)).wrapping_mul(SPREAD)
}

impl Choices {
    #[inline]
    fn slots(&self, key: Key) -> &[Slot] {
        &self.0[(hash(key) >> (u64::BITS - SLOT_BITS)) as usize..][..PROBES]
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<Choice> {
        self.slots(key).iter().find_map(|slot| slot.read(key))
    }

    /// Where the bucket's slots are all taken, it replaces another.
    pub fn insert(&self, key: Key, choice: Choice) {
        let slots = self.slots(key);
        let free = slots.iter().find(|slot| slot.key[0].load(Relaxed) == 0);
        free.unwrap_or(&slots[(hash(key) >> 32) as usize % PROBES])
            .write(key, choice);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_crowd_the_table_never_get_the_choice_of_another_bucket() {
        let choice = |[first, second]: Key| Choice {
            block: Dim3::new(first as u32 * 16, 1024 - second as u32, 64),
            size: first as usize % 32,
            cap: second as u32 % 16,
            reason: Reason::OF_BODY.get(first as usize % 8).copied(),
        };
        let choices = Choices::default();
        let hits = |seed| {
            let mut rng = fastrand::Rng::with_seed(seed);
            let keys = (0..20_000).map(|_| [rng.u64(1..=64), rng.u64(..32)]);
            keys.filter(|&key| match choices.get(key) {
                Some(found) => {
                    assert_eq!(found, choice(key));
                    true
                }
                None => {
                    choices.insert(key, choice(key));
                    false
                }
            })
            .count()
        };
        std::thread::scope(|scope| {
            for seed in 0..4 {
                scope.spawn(move || assert!(hits(seed) > 2000));
            }
        });
    }
}
