//! What the detector found in one launch.

use super::detector::code;
use super::layout::{FINDING_WORDS, Layout};

/// The first fault of a launch, and where the detector lost track.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// `None` if it found none.
    pub fault: Option<Fault>,
    /// Each may hide a race.
    pub gaps: Vec<Gap>,
}

/// What was wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Nothing orders two accesses to a place. The first is the one that ran first.
    Race(Place, [Side; 2]),
    /// The first waited at a barrier, and the second was at another, or past all.
    DivergentBarrier([Side; 2]),
    /// It is not in its own mask.
    OutsideMask(Side),
    /// Its shuffle reads this thread of its block, which is not in the mask or has exited.
    AbsentLane(Side, u32),
}

/// A byte of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// One of a region.
    Region {
        /// Its position among the regions of the checked copy.
        region: usize,
        /// Bytes from its start.
        offset: u64,
    },
    /// This offset in shared memory, before all variables.
    Shared(u64),
}

/// One thread at one site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Side {
    /// Its position in [`Detector::sites`](super::detector::Detector::sites).
    pub site: usize,
    /// Whether it is a store or an atomic that writes.
    pub writes: bool,
    /// `blockIdx`.
    pub block: [u32; 3],
    /// The thread's number in its block, with `x` running fastest.
    pub thread: u32,
}

/// A limit that the detector reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// A thread synchronized more often than a record can count.
    ClockRanOut,
    /// A thread had more asynchronous copies in flight than are followed.
    TooManyCopies,
    /// Two blocks ran at once with one shadow of shared memory.
    SlotWasShared,
}

impl Finding {
    /// `words` are the first [`Layout::finding_words`] of the shadow memory.
    pub fn read(layout: &Layout<'_>, words: &[u64]) -> Self {
        let (fixed, variables) = words.split_at(FINDING_WORDS);
        let &[fault, first, second, address, is_shared, ref gaps @ ..] = fixed else {
            unreachable!("a finding has more words");
        };
        let side = |record| side(layout, record);
        let place = || match is_shared {
            0 => in_global(layout, address),
            _ => in_shared(layout, variables, address & 0xff_ffff),
        };
        let all = [Gap::ClockRanOut, Gap::TooManyCopies, Gap::SlotWasShared];
        Self {
            fault: match fault {
                1 => Some(Fault::Race(place(), [first, second].map(side))),
                2 => Some(Fault::DivergentBarrier([first, second].map(side))),
                3 => Some(Fault::OutsideMask(side(first))),
                4 => Some(Fault::AbsentLane(
                    side(first),
                    side(first).thread / 32 * 32 + second as u32,
                )),
                _ => None,
            },
            gaps: (all.into_iter().zip(gaps))
                .filter_map(|(gap, &word)| (word != 0).then_some(gap))
                .collect(),
        }
    }
}

fn in_global(layout: &Layout<'_>, address: u64) -> Place {
    let all = layout.detector.watched.iter().zip(&layout.launch.watched);
    // A cell may start before a view that is not aligned.
    let (watched, range) = all
        .filter(|it| address < it.1.end)
        .min_by_key(|it| it.1.start.saturating_sub(address))
        .expect("only watched memory has cells");
    Place::Region {
        region: watched.0,
        offset: address.saturating_sub(range.start),
    }
}

fn in_shared(layout: &Layout<'_>, starts: &[u64], offset: u64) -> Place {
    let all = layout.detector.shared_regions.iter().zip(starts);
    match all.filter(|it| *it.1 <= offset).max_by_key(|it| it.1) {
        Some((&region, start)) => Place::Region {
            region,
            offset: offset - start,
        },
        None => Place::Shared(offset),
    }
}

fn side(layout: &Layout<'_>, record: u64) -> Side {
    let (fields, launch) = (layout.record, &layout.launch);
    let field = |start: u32, end: u32| ((record & ((1 << end) - 1)) >> start) as u32;
    // The blocks of a cluster are numbered together.
    let (number, size) = (
        field(fields.block, fields.step),
        launch.cluster.iter().product::<u32>(),
    );
    let position = |number: u32, [x, y, _]: [u32; 3]| [number % x, number / x % y, number / x / y];
    let clusters = std::array::from_fn(|axis| launch.grid[axis] / launch.cluster[axis]);
    let (cluster, rank) = (
        position(number / size, clusters),
        position(number % size, launch.cluster),
    );
    Side {
        site: field(fields.site, fields.thread) as usize - 1,
        writes: record & u64::from(code::WRITES) != 0,
        block: std::array::from_fn(|axis| cluster[axis] * launch.cluster[axis] + rank[axis]),
        thread: field(fields.thread, fields.block),
    }
}
