//! The readings of a module's entries.
//!
//! Reading a body takes several times as long as loading its code from the driver's cache. So once a program has asked
//! for two entries of a large file, spare cores read the next ones. They never call the driver, and a reading is the
//! same whoever makes it.

use std::{
    collections::{BTreeSet, HashSet},
    num::NonZero,
    sync::{Arc, LazyLock, Mutex, OnceLock, Weak},
    thread,
};

use occ_image::{
    ptx::{ItemKind, Module},
    reading::Reading,
};

use crate::base::lock;

/// All of a smaller file is read in some tens of milliseconds.
const MIN_FILE_BYTES: usize = 256 << 10;
/// A program that asks for fewer entries starts no thread.
const MIN_ASKED: usize = 2;
/// For each byte of PTX that a program asks for, this many may be read ahead.
const BYTES_PER_ASKED: usize = 8;
/// An entry that is larger, with the functions that it calls, takes too much memory to read on a guess.
const MAX_ENTRY_BYTES: usize = 512 << 10;
const MAX_THREADS: usize = 12;

/// One core is left to the caller.
static THREADS: LazyLock<usize> = LazyLock::new(|| {
    (thread::available_parallelism().map_or(1, NonZero::get) - 1).min(MAX_THREADS)
});

#[derive(Debug)]
pub(super) struct Bodies {
    pub module: Arc<Module>,
    /// By item. A caller waits here for a thread that has begun its entry.
    readings: Vec<OnceLock<Reading>>,
    queue: Mutex<Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    /// The entries that nobody has begun. Empty for a small file.
    unread: BTreeSet<usize>,
    /// The number of entries that were asked for, and the last of them.
    asked: usize,
    last: usize,
    /// The bytes that may still be read ahead.
    credit: usize,
    threads: usize,
}

impl Queue {
    fn has_work(&self) -> bool {
        self.asked >= MIN_ASKED && self.credit > 0 && !self.unread.is_empty()
    }

    /// The entry to read ahead. Programs tend to go through a file in its order.
    fn next(&mut self) -> Option<usize> {
        self.has_work().then_some(())?;
        let next = *self
            .unread
            .range(self.last..)
            .next()
            .or(self.unread.first())?;
        self.unread.take(&next)
    }
}

impl Bodies {
    pub fn new(module: Module) -> Arc<Self> {
        let items = module.items();
        let is_large = module.text().len() >= MIN_FILE_BYTES;
        let entries =
            (0..items.len()).filter(|&item| is_large && items[item].kind == ItemKind::Entry);
        Arc::new(Self {
            readings: vec![OnceLock::new(); items.len()],
            queue: Mutex::new(Queue {
                unread: entries.collect(),
                ..Queue::default()
            }),
            module: Arc::new(module),
        })
    }

    /// The reading of the entry `symbol`.
    pub fn get(self: &Arc<Self>, symbol: &str) -> Reading {
        let read = || Reading::new(Arc::clone(&self.module), symbol);
        let Some(item) = self.module.find(symbol) else {
            return read();
        };
        self.note_asked(item);
        self.add_thread();
        self.readings[item].get_or_init(read).clone()
    }

    fn note_asked(&self, item: usize) {
        let mut queue = lock(&self.queue);
        queue.unread.remove(&item);
        (queue.asked, queue.last) = (queue.asked + 1, item);
        if !queue.unread.is_empty() {
            queue.credit += BYTES_PER_ASKED * self.bytes_to_read(item);
        }
    }

    /// Each new thread adds the next, so that the caller pays for one.
    fn add_thread(self: &Arc<Self>) {
        {
            let mut queue = lock(&self.queue);
            if !queue.has_work() || queue.threads >= *THREADS {
                return;
            }
            queue.threads += 1;
        }
        let bodies = Arc::downgrade(self);
        let builder = thread::Builder::new().name("occ-read-ahead".to_owned());
        // A thread that cannot start stays counted, so there are few tries. Callers then read for themselves.
        let _ = builder.spawn(move || Self::work(&bodies));
    }

    /// It ends when the credit or the module does.
    fn work(bodies: &Weak<Self>) {
        bodies.upgrade().inspect(|bodies| bodies.add_thread());
        while bodies.upgrade().is_some_and(|bodies| bodies.read_next()) {}
        bodies.upgrade().inspect(|it| lock(&it.queue).threads -= 1);
    }

    /// Reads one entry ahead, if there is one to read.
    fn read_next(&self) -> bool {
        let Some(item) = lock(&self.queue).next() else {
            return false;
        };
        let bytes = self.bytes_to_read(item);
        {
            let mut queue = lock(&self.queue);
            queue.credit = queue.credit.saturating_sub(bytes);
        }
        if bytes <= MAX_ENTRY_BYTES {
            let (module, symbol) = (Arc::clone(&self.module), self.module.name(item));
            self.readings[item].get_or_init(|| Reading::new(module, symbol).condensed());
        }
        true
    }

    /// The size of an entry and of the functions that it can reach.
    fn bytes_to_read(&self, entry: usize) -> usize {
        let items = self.module.items();
        let (mut seen, mut pending, mut bytes) = (HashSet::from([entry]), vec![entry], 0);
        while let Some(item) = pending.pop() {
            if items[item].body.is_some() {
                bytes += items[item].range.len();
            }
            let mentioned = self.module.references(item);
            pending.extend(mentioned.into_iter().filter(|&other| seen.insert(other)));
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENTRIES: usize = 100;

    /// Entries of one size. Every third writes through its parameter.
    fn bodies(padding: usize) -> Arc<Bodies> {
        let entry = |number: usize| {
            let access = ["st.global.u32 [%p], %n", "ld.global.u32 %n, [%p]"][(number % 3).min(1)];
            format!(
                ".entry k{number:03}(.param .u64 p) {{ .reg .b64 %p; .reg .b32 %n; ld.param.u64 %p, [p]; {access}; }}\n"
            )
        };
        let entries = String::from_iter((0..ENTRIES).map(entry));
        let text = format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n{entries}{}",
            "\n".repeat(padding)
        );
        Bodies::new(Module::parse(text.as_bytes()).unwrap())
    }

    /// Asks for an entry, and gives how many this thread can then read ahead.
    fn read_after(bodies: &Bodies, symbol: &str) -> usize {
        bodies.note_asked(bodies.module.find(symbol).unwrap());
        (0..).take_while(|_| bodies.read_next()).count()
    }

    #[test]
    fn reading_ahead_keeps_in_step_with_what_is_asked() {
        let asked = ["k090", "k091", "k092", "k093"];
        let (small, large) = (bodies(0), bodies(MIN_FILE_BYTES));
        assert_eq!(asked.map(|symbol| read_after(&small, symbol)), [0; 4]);
        assert_eq!(
            asked.map(|symbol| read_after(&large, symbol)),
            [0, 16, 8, 8]
        );
        let is_read = |symbol| {
            large.readings[large.module.find(symbol).unwrap()]
                .get()
                .is_some()
        };
        assert_eq!(["k099", "k023", "k024"].map(is_read), [true, true, false]);
    }

    #[test]
    fn a_reading_is_the_same_whoever_makes_it() {
        let bodies = bodies(MIN_FILE_BYTES);
        let mut symbols = Vec::from_iter((0..ENTRIES).map(|number| format!("k{number:03}")));
        fastrand::Rng::with_seed(1).shuffle(&mut symbols);
        // Some are surely read ahead, and threads race this one for the others.
        symbols[..3]
            .iter()
            .for_each(|it| _ = read_after(&bodies, it));
        let answers = |it: Reading| {
            let (kernel, _) = it.analysis().unwrap();
            (
                it.facts(),
                it.workload(),
                it.suits_any_grid(),
                kernel.to_string(),
            )
        };
        for symbol in &symbols {
            let direct = Reading::new(Arc::clone(&bodies.module), symbol);
            assert_eq!(answers(bodies.get(symbol)), answers(direct), "{symbol}");
        }
    }
}
