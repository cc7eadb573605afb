//! Lays out the shadow memory of one launch, and the bits of its records.

use std::ops::Range;

use super::detector::{Cells, Detector};

/// As in `device/state.cuh`.
const MAX_WATCHED: usize = 64;
const KIND_BITS: u32 = 4;
pub(super) const FINDING_WORDS: usize = 9;
const FLAG_BYTES: u64 = 16 << 16;
/// The fences of blocks that are further apart than this has room for are not told apart.
const MAX_PUBLISHED_BYTES: u64 = 16 << 20;
/// Blocks take turns with the shadows of shared memory, unless those of all fit into this.
const SMALL_BYTES: u64 = 32 << 20;
/// A slot is taken again after this many waves of blocks.
const WAVES: u64 = 4;
/// Two different stores count as the same value with a chance of one in two to the power of at least this.
const MIN_VALUE_BITS: u32 = 8;
/// A count needs two values: one to record with, and one that says that it has run out.
const MIN_COUNT_BITS: u32 = 1;

/// What a layout depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// `gridDim`.
    pub grid: [u32; 3],
    /// The blocks of a cluster.
    pub cluster: [u32; 3],
    /// The threads of a block.
    pub threads: u32,
    /// How many blocks the GPU holds at once.
    pub resident_blocks: u32,
    /// No offset in a block's shared memory reaches this.
    pub shared_bytes: u32,
    /// The addresses of each of [`Detector::watched`].
    pub watched: Vec<Range<u64>>,
}

/// The shadow memory of a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout<'d> {
    /// Its size. The host clears it all.
    pub bytes: u64,
    /// The regions that it covers only in part, or not at all.
    pub uncovered: Vec<usize>,
    pub(super) detector: &'d Detector,
    pub(super) launch: Launch,
    pub(super) record: Record,
    words: Vec<Word>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Word {
    Number(u64),
    /// An address in the shadow memory.
    Offset(u64),
}

/// Where the fields of a record start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Record {
    pub site: u32,
    pub thread: u32,
    pub block: u32,
    pub step: u32,
    epoch: u32,
    value: u32,
}

/// The bits that tell so many things apart.
fn bits_for(count: u64) -> u32 {
    count.next_power_of_two().ilog2()
}

impl Record {
    fn new(detector: &Detector, blocks: u64, threads: u32) -> Option<Self> {
        let thread = KIND_BITS + bits_for(detector.sites.len() as u64 + 1);
        let block = thread + bits_for(threads.max(32).into());
        let step = block + bits_for(blocks);
        let free = 64u32.checked_sub(step + MIN_VALUE_BITS)?.min(32);
        (free >= 2 * MIN_COUNT_BITS && blocks <= u32::MAX.into()).then_some(())?;
        let wanted = |count: Option<u32>| count.map_or(32, |it| bits_for(u64::from(it) + 2));
        let (epochs, steps) = (wanted(detector.epochs), wanted(detector.steps));
        // Each gets half, and what the other leaves.
        let steps = steps.min((free / 2).max(free.saturating_sub(epochs)));
        let epoch = step + steps;
        Some(Self {
            site: KIND_BITS,
            thread,
            block,
            step,
            epoch,
            value: epoch + epochs.min(free - steps),
        })
    }
}

impl Cells {
    /// The bytes of shadow for each cell.
    fn shadow_bytes(self) -> u64 {
        if self.has_others { 24 } else { 8 }
    }
}

impl<'d> Layout<'d> {
    /// One of at most `most_bytes`. `None` if a record cannot tell the threads apart, or shared memory has no room.
    pub fn new(detector: &'d Detector, launch: Launch, most_bytes: u64) -> Option<Self> {
        let blocks = launch.grid.iter().map(|&it| u64::from(it)).product();
        let record = Record::new(detector, blocks, launch.threads)?;
        let mut layout = Self {
            bytes: 0,
            uncovered: Vec::new(),
            detector,
            launch: launch.clone(),
            record,
            words: Vec::new(),
        };
        let thread_bits = record.block - record.thread;
        layout.reserve(8 * layout.finding_words() as u64);
        let shifts = [record.site, record.thread, record.step];
        layout.numbers([thread_bits].into_iter().chain(shifts));
        layout.numbers([record.epoch - record.step]);
        let below = |bit: u32| u64::MAX >> (64 - bit);
        let of_thread = [record.block, record.thread + 5, record.thread];
        layout.numbers(of_thread.map(|start| below(record.step) ^ below(start)));
        layout.numbers([record.epoch, record.step].map(|start| below(record.value) ^ below(start)));
        layout.numbers([!below(record.value)]);
        layout.numbers(launch.cluster);
        layout.numbers([launch.cluster.iter().product::<u32>()]);

        let has_flags = u64::from(detector.flag_bytes.is_some());
        let row = 2 * 4 * ((1 << thread_bits) + 33);
        let rows = (MAX_PUBLISHED_BYTES / row).next_power_of_two();
        layout.numbers([has_flags, detector.flag_bytes.map_or(0, u32::ilog2).into()]);
        layout.reserve(has_flags * FLAG_BYTES);
        layout.reserve(has_flags * row * rows.min(blocks));

        let shared_bytes = u64::from(launch.shared_bytes.next_multiple_of(16));
        let cells = |it: Cells| shared_bytes / u64::from(it.bytes);
        let slot = 8 + (detector.shared).map_or(0, |it| cells(it) * it.shadow_bytes());
        let slots = (SMALL_BYTES / slot).max(WAVES * u64::from(launch.resident_blocks));
        let room = (most_bytes.saturating_sub(layout.bytes) / 2 / slot).checked_ilog2()?;
        let slots = slots.next_power_of_two().min(1 << room);
        layout.numbers([rows - 1, slots - 1]);
        layout.reserve(8 * slots.min(blocks));
        match detector.shared {
            Some(it) => {
                layout.numbers([shared_bytes]);
                layout.cells(it, cells(it) * slots.min(blocks));
            }
            None => layout.numbers([0u64; 4]),
        }

        layout.numbers([detector.watched.len().min(MAX_WATCHED) as u64]);
        for (nth, (&(region, it), range)) in detector.watched.iter().zip(launch.watched).enumerate()
        {
            let width = u64::from(it.bytes);
            let start = range.start - range.start % width;
            let wanted = (range.end - start).div_ceil(width);
            // Rounding up the two parts may take as much again as this leaves.
            let room = most_bytes.saturating_sub(layout.bytes + 256) / it.shadow_bytes();
            if wanted > room || nth >= MAX_WATCHED {
                layout.uncovered.push(region);
            }
            if nth < MAX_WATCHED {
                layout.numbers([start, wanted.min(room) * width]);
                layout.cells(it, wanted.min(room));
            }
        }
        Some(layout)
    }

    /// The words of [`PLAN`](super::detector::PLAN), for shadow memory at this address.
    pub fn plan(&self, address: u64) -> Vec<u64> {
        let words = self.words.iter().map(|word| match *word {
            Word::Number(number) => number,
            Word::Offset(offset) => address + offset,
        });
        words.collect()
    }

    /// How many words at the start of the shadow memory make the [`Finding`](super::finding::Finding).
    pub fn finding_words(&self) -> usize {
        FINDING_WORDS + self.detector.shared_regions.len()
    }

    fn numbers(&mut self, numbers: impl IntoIterator<Item = impl Into<u64>>) {
        (self.words).extend(numbers.into_iter().map(|it| Word::Number(it.into())));
    }

    fn reserve(&mut self, bytes: u64) {
        self.words.push(Word::Offset(self.bytes));
        self.bytes += bytes.next_multiple_of(128);
    }

    fn cells(&mut self, cells: Cells, count: u64) {
        self.numbers([cells.bytes.ilog2()]);
        self.reserve(8 * count);
        match cells.has_others {
            true => self.reserve(16 * count),
            false => self.numbers([0u64]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORDS: Cells = Cells {
        bytes: 4,
        has_others: true,
    };

    fn launch(blocks: u32, watched: Vec<Range<u64>>) -> Launch {
        Launch {
            grid: [blocks, 1, 1],
            cluster: [1; 3],
            threads: 256,
            resident_blocks: 1056,
            shared_bytes: 4096,
            watched,
        }
    }

    #[test]
    fn shadow_memory_stays_within_its_limit_and_names_what_it_leaves_out() {
        let detector = Detector {
            watched: vec![(3, WORDS), (5, WORDS), (6, WORDS)],
            shared: Some(WORDS),
            flag_bytes: Some(4),
            ..Detector::default()
        };
        let ranges = vec![0..1 << 20, 1 << 40..2 << 40, 4 << 40..(4 << 40) + 4096];
        let layout = Layout::new(&detector, launch(1 << 20, ranges.clone()), 1 << 28).unwrap();
        assert!((1 << 27..=1 << 28).contains(&layout.bytes), "{layout:?}");
        assert_eq!(layout.uncovered, [5, 6]);
        assert_eq!(Layout::new(&detector, launch(1, ranges), 1 << 20), None);
    }

    #[test]
    fn a_count_in_a_loop_gets_the_bits_that_the_other_leaves() {
        let widths = |epochs, steps, blocks| {
            let detector = Detector {
                epochs,
                steps,
                ..Detector::default()
            };
            Record::new(&detector, blocks, 1024).map(|it| (it.value - it.epoch, it.epoch - it.step))
        };
        assert_eq!(widths(Some(0), Some(0), 1), Some((1, 1)));
        assert_eq!(widths(None, Some(5), 1), Some((29, 3)));
        assert_eq!(widths(Some(2), None, 1 << 20), Some((2, 20)));
        assert_eq!(widths(None, None, 1 << 20), Some((11, 11)));
        assert_eq!(widths(None, None, 1 << 42), None);
    }
}
