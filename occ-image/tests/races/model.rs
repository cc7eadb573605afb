//! Happens-before with vector clocks. It keeps every access, and compares every pair.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

/// An address, with its block if it is in shared memory.
pub type Location = (Option<usize>, u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Block,
    Grid,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strength {
    Plain,
    Volatile,
    /// Also a volatile load that decides a branch, and a plain one that only feeds a compare-and-swap.
    Atomic(Scope),
}

#[derive(Clone, Debug)]
pub struct Access {
    /// Its number in the grid.
    pub thread: usize,
    pub line: u32,
    pub location: Location,
    pub len: usize,
    /// What it leaves, if it writes.
    pub stored: Option<Vec<u8>>,
    /// Whether it is an `atom` or a `red`.
    pub updates: bool,
    /// Whether what it reads is used, and whether that decides what the thread does.
    pub has_result: bool,
    pub steers: bool,
    pub strength: Strength,
    /// Whether it is its own fence.
    pub releases: bool,
}

impl Access {
    fn bytes(&self) -> Range<u64> {
        self.location.1..self.location.1 + self.len as u64
    }

    fn stored_at(&self, address: u64) -> Option<u8> {
        let offset = address.checked_sub(self.location.1)?;
        self.stored.as_ref()?.get(offset as usize).copied()
    }
}

/// For each thread, how many of its accesses lie in the past. Those that it lacks have none there.
#[derive(Clone, Default)]
struct Clock(Rc<Vec<u32>>);

impl Clock {
    fn get(&self, thread: usize) -> u32 {
        self.0.get(thread).copied().unwrap_or(0)
    }

    fn raise(&mut self, thread: usize, time: u32) {
        if time > self.get(thread) {
            let times = Rc::make_mut(&mut self.0);
            times.resize(times.len().max(thread + 1), 0);
            times[thread] = time;
        }
    }

    fn join(&mut self, other: &Self) {
        if self.0.is_empty() {
            return *self = other.clone();
        }
        let (times, mut thread): (&[u32], _) = (&other.0, other.0.len());
        while thread > 0 {
            thread -= 1;
            if times[thread] > 0 {
                self.raise(thread, times[thread]);
            }
        }
    }
}

/// What lies in the past, and the parts of that past which lie before a fence of either scope.
#[derive(Clone, Default)]
pub struct Knowledge {
    past: Clock,
    fenced_in_block: Clock,
    fenced_in_grid: Clock,
}

impl Knowledge {
    fn join(&mut self, other: &Self) {
        self.past.join(&other.past);
        self.fenced_in_block.join(&other.fenced_in_block);
        self.fenced_in_grid.join(&other.fenced_in_grid);
    }

    fn fence(&mut self, scope: Scope) {
        self.fenced_in_block = self.past.clone();
        if scope == Scope::Grid {
            self.fenced_in_grid = self.past.clone();
        }
    }
}

struct Event {
    access: Access,
    /// What lay in the past when it began, of other threads and of its own.
    past: Clock,
    start: u32,
    /// Its thread's time once it is known to be done.
    end: u32,
    /// The reads that steer by what it wrote, or by updates of that. It precedes them with no fence.
    seen_by: Vec<usize>,
}

/// The atomic and volatile writes that made a word's value.
#[derive(Default)]
struct Published {
    events: Vec<usize>,
    /// What the writers of each block knew.
    known: BTreeMap<usize, Knowledge>,
}

/// A thread and a line.
pub type Party = (usize, u32);

pub struct Model {
    block_size: usize,
    /// The time of each thread, which its own knowledge may lag.
    times: Vec<u32>,
    known: Vec<Knowledge>,
    published: HashMap<Location, Published>,
    events: Vec<Event>,
    /// The events that touch each piece of 16 bytes. No access spans two.
    pieces: BTreeMap<Location, Vec<usize>>,
}

impl Model {
    pub fn new(blocks: usize, block_size: usize) -> Self {
        Self {
            block_size,
            times: vec![0; blocks * block_size],
            known: vec![Knowledge::default(); blocks * block_size],
            published: HashMap::new(),
            events: Vec::new(),
            pieces: BTreeMap::new(),
        }
    }

    /// Adds what a thread knows to what a barrier has gathered.
    pub fn arrive(&self, thread: usize, gathered: &mut Knowledge) {
        gathered.join(&self.known[thread]);
        gathered.past.raise(thread, self.times[thread]);
    }

    pub fn depart(&mut self, thread: usize, gathered: &Knowledge) {
        let mut known = gathered.clone();
        known.join(&self.known[thread]);
        self.known[thread] = known;
    }

    pub fn fence(&mut self, thread: usize, scope: Scope) {
        self.known[thread].past.raise(thread, self.times[thread]);
        self.known[thread].fence(scope);
    }

    /// Starts an access that nothing is ordered after until its [`end`](Self::end).
    pub fn begin(&mut self, access: Access) -> usize {
        let (block, address) = access.location;
        let piece = self.pieces.entry((block, address / 16)).or_default();
        piece.push(self.events.len());
        self.events.push(Event {
            past: self.known[access.thread].past.clone(),
            start: self.times[access.thread],
            end: u32::MAX,
            seen_by: Vec::new(),
            access,
        });
        self.events.len() - 1
    }

    pub fn end(&mut self, event: usize) {
        let event = &mut self.events[event];
        self.times[event.access.thread] += 1;
        event.end = self.times[event.access.thread];
    }

    pub fn access(&mut self, access: Access) {
        let (thread, block) = (access.thread, access.thread / self.block_size);
        let (space, address) = access.location;
        let words = (address / 4..(address + access.len as u64).div_ceil(4)).map(|it| (space, it));
        let (number, is_strong) = (self.events.len(), access.strength != Strength::Plain);
        let mut own = self.known[thread].clone();
        if let (true, Strength::Atomic(scope)) = (access.releases, access.strength) {
            own.past.raise(thread, self.times[thread]);
            own.fence(scope);
        }
        for word in words {
            let seen = self
                .published
                .get(&word)
                .filter(|_| is_strong && access.has_result);
            for &write in seen
                .iter()
                .filter(|_| access.steers)
                .flat_map(|it| &it.events)
            {
                self.events[write].seen_by.push(number);
            }
            for (&writer, known) in seen.iter().flat_map(|it| &it.known) {
                let visible = match writer == block {
                    true => &known.fenced_in_block,
                    false => &known.fenced_in_grid,
                };
                self.known[thread].join(&Knowledge {
                    past: visible.clone(),
                    fenced_in_block: visible.clone(),
                    fenced_in_grid: known.fenced_in_grid.clone(),
                });
            }
            // An update keeps what earlier writers published, and a store does not.
            if access.stored.is_some() && !access.updates {
                self.published.remove(&word);
            }
            if access.stored.is_some() && is_strong {
                let published = self.published.entry(word).or_default();
                published.events.push(number);
                published.known.entry(block).or_default().join(&own);
            }
        }
        self.begin(access);
        self.end(number);
    }

    /// All pairs of accesses that race.
    pub fn races(&self) -> impl Iterator<Item = [Party; 2]> {
        self.racing()
            .map(|(a, b, _)| [a, b].map(|it| (it.access.thread, it.access.line)))
    }

    /// Whether there is a race whose write is not one of many unordered stores of a value.
    pub fn has_lone_race(&self) -> bool {
        self.racing().any(|(write, _, piece)| {
            let (own, mut others) = (&write.access, piece.iter().map(|&it| &self.events[it]));
            !others.any(|it| {
                let is_same = own
                    .bytes()
                    .any(|at| it.access.stored_at(at) == own.stored_at(at));
                is_same
                    && !self.are_ordered(it, write)
                    && !self.race(write, it, piece)
                    && !std::ptr::eq(it, write)
            })
        })
    }

    /// Each write, an access that it races with, and all that touch their piece.
    fn racing(&self) -> impl Iterator<Item = (&Event, &Event, &[usize])> {
        self.pieces.values().flat_map(move |piece| {
            let events = move || piece.iter().map(|&it| &self.events[it]);
            let writes = events().filter(|it| it.access.stored.is_some());
            let pairs =
                writes.flat_map(move |write| events().map(move |other| (write, other, &piece[..])));
            pairs.filter(|(write, other, piece)| self.race(write, other, piece))
        })
    }

    fn race(&self, write: &Event, other: &Event, piece: &[usize]) -> bool {
        let (a, b) = (&write.access, &other.access);
        let in_one_block = a.thread / self.block_size == b.thread / self.block_size;
        let strengths = [a.strength, b.strength];
        let are_compatible = !strengths.contains(&Strength::Plain)
            && strengths != [Strength::Volatile; 2]
            && (in_one_block || !strengths.contains(&Strength::Atomic(Scope::Block)));
        if are_compatible || std::ptr::eq(write, other) || self.are_ordered(write, other) {
            return false;
        }
        let stores_the_same = |it: &Event, address| {
            let is_alike = [it.access.strength, b.strength] == [a.strength; 2];
            let is_atomic = matches!(a.strength, Strength::Atomic(_));
            is_alike && !is_atomic && it.access.stored_at(address) == a.stored_at(address)
        };
        a.bytes()
            .filter(|it| b.bytes().contains(it))
            .any(|address| match b.stored {
                Some(_) => !stores_the_same(other, address),
                // Of unordered stores of one value, a read need follow only one.
                None => !piece.iter().map(|&it| &self.events[it]).any(|it| {
                    stores_the_same(it, address)
                        && is_before(it, other)
                        && !self.are_ordered(it, write)
                }),
            })
    }

    fn are_ordered(&self, a: &Event, b: &Event) -> bool {
        let precedes = |a: &Event, b| {
            is_before(a, b) || a.seen_by.iter().any(|&it| is_before(&self.events[it], b))
        };
        precedes(a, b) || precedes(b, a)
    }
}

fn is_before(a: &Event, b: &Event) -> bool {
    match a.access.thread == b.access.thread {
        true => a.end <= b.start,
        false => a.end <= b.past.get(a.access.thread),
    }
}
