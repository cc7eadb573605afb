//! Picks the thread that runs next.

use fastrand::Rng;

use super::Shape;

#[derive(Clone, Copy)]
enum Policy {
    /// Any thread, for up to so many turns.
    Any(usize),
    /// The lanes of one warp in turn, as on a GPU, for up to so many rounds.
    Warps(usize),
    /// Each thread as far as it gets, from the first or the last on. So blocks run one after another if they can.
    InOrder { reversed: bool },
}

pub struct Scheduler {
    pub rng: Rng,
    policy: Policy,
    shape: Shape,
    /// The threads that can run, in order.
    ready: Vec<usize>,
    /// Those that spin. They rest until the program changes a flag, or nothing else can run.
    sleepers: Vec<usize>,
    current: usize,
    /// The turns until it chooses anew.
    left: usize,
}

impl Scheduler {
    /// Any four seeds in a row give all kinds of schedule.
    pub fn new(shape: Shape, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let policy = match seed % 4 {
            0 => Policy::Any(rng.usize(1..4)),
            1 => Policy::Warps([1, 4, 40][rng.usize(..3)]),
            2 => Policy::InOrder {
                reversed: rng.bool(),
            },
            _ => Policy::Any(rng.usize(10..200)),
        };
        Self {
            rng,
            policy,
            shape,
            ready: (0..shape.blocks * shape.threads).collect(),
            sleepers: Vec::new(),
            current: 0,
            left: 0,
        }
    }

    pub fn stop(&mut self, thread: usize) {
        if let Ok(position) = self.ready.binary_search(&thread) {
            self.ready.remove(position);
        }
        if !matches!(self.policy, Policy::Warps(_)) {
            self.left = 0;
        }
    }

    pub fn resume(&mut self, thread: usize) {
        if let Err(position) = self.ready.binary_search(&thread) {
            self.ready.insert(position, thread);
        }
    }

    pub fn sleep(&mut self, thread: usize) {
        self.stop(thread);
        self.sleepers.push(thread);
    }

    pub fn wake_sleepers(&mut self) {
        while let Some(thread) = self.sleepers.pop() {
            self.resume(thread);
        }
    }

    /// `None` when no thread can run.
    pub fn next(&mut self) -> Option<usize> {
        if self.ready.is_empty() {
            self.wake_sleepers();
        }
        let (&first, &last) = (self.ready.first()?, self.ready.last()?);
        match self.policy {
            Policy::Warps(rounds) => return Some(self.next_lane(rounds)),
            _ if self.left > 1 => self.left -= 1,
            Policy::Any(turns) => {
                (self.current, self.left) = (self.any(), self.rng.usize(1..=turns))
            }
            // One that used all its turns may be waiting for another.
            Policy::InOrder { .. } if self.left == 1 => {
                (self.current, self.left) = (self.any(), 500)
            }
            Policy::InOrder { reversed } => {
                (self.current, self.left) = (if reversed { last } else { first }, 500)
            }
        }
        Some(self.current)
    }

    fn any(&mut self) -> usize {
        self.ready[self.rng.usize(..self.ready.len())]
    }

    fn next_lane(&mut self, rounds: usize) -> usize {
        let from = |it: &Self, start: usize, warp: &std::ops::Range<usize>| {
            let position = it.ready.partition_point(|&it| it < start);
            it.ready
                .get(position)
                .copied()
                .filter(|it| warp.contains(it))
        };
        let warp = self.shape.warp(self.current);
        let mut next = from(self, self.current + 1, &warp);
        if next.is_none() && self.left > 0 {
            self.left -= 1;
            next = from(self, warp.start, &warp);
        }
        self.current = next.unwrap_or_else(|| {
            let thread = self.any();
            let warp = self.shape.warp(thread);
            self.left = self.rng.usize(..rounds);
            from(self, warp.start, &warp).unwrap()
        });
        self.current
    }
}
