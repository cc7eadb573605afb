//! The instructions at which threads meet, and fences.

use std::collections::BTreeSet;
use std::mem::take;
use std::ops::Range;

use super::decode::{GARBAGE, Instruction, scope};
use super::{Grid, Shape, State};
use crate::compute::compute;
use crate::model::Knowledge;

/// Set in the key of a cluster's barrier.
const CLUSTER: u64 = 1 << 63;

#[derive(Default)]
pub struct Barrier {
    /// The threads that it has counted, and the number that it needs, unless that is all.
    count: usize,
    needed: Option<usize>,
    waiting: Vec<usize>,
    known: Knowledge,
}

impl Shape {
    /// The threads of a thread's warp.
    pub fn warp(self, thread: usize) -> Range<usize> {
        let start = thread - thread % self.threads % 32;
        start..(start + 32).min(self.block(thread).end)
    }

    fn block(self, thread: usize) -> Range<usize> {
        let start = thread - thread % self.threads;
        start..start + self.threads
    }

    fn cluster(self, thread: usize) -> Range<usize> {
        let start = thread - thread % (self.threads * self.cluster);
        start..start + self.threads * self.cluster
    }
}

impl Grid<'_> {
    pub(super) fn other(&mut self, thread: usize, instruction: &Instruction<'_>, values: &[u64]) {
        let statement = instruction.statement;
        match statement.opcode {
            "membar" | "fence" if instruction.line.is_some() => {
                self.model.fence(thread, scope(statement))
            }
            "membar" | "fence" => {}
            "nanosleep" => self.scheduler.sleep(thread),
            "activemask" => self.threads[thread].state = State::Gathering,
            "cp" => self.copy(thread, instruction, values),
            "mbarrier" => self.mbarrier(thread, instruction, values),
            "barrier" if statement.has("cluster") => self.cluster_barrier(thread, instruction),
            "bar" | "barrier" if !statement.has("warp") => {
                self.stop(thread, State::Arriving(values[0]));
                self.arrive(thread);
            }
            "trap" => panic!("a trap: {}", self.describe(thread)),
            _ => {
                let mask = *values.last().unwrap() as u32;
                let lane = thread - self.shape.warp(thread).start;
                assert!(
                    mask >> lane & 1 == 1,
                    "not in its mask: {}",
                    self.describe(thread)
                );
                self.stop(thread, State::InWarp(mask));
                self.meet(thread);
            }
        }
    }

    fn stop(&mut self, thread: usize, state: State) {
        self.threads[thread].state = state;
        self.scheduler.stop(thread);
    }

    pub(super) fn resume(&mut self, thread: usize, results: &[u64]) {
        for (&target, &result) in self.current(thread).targets.iter().zip(results) {
            self.threads[thread].registers[target] = result;
        }
        self.threads[thread].state = State::Running;
        self.scheduler.resume(thread);
    }

    /// An operand of the instruction that a thread waits at.
    fn source(&self, thread: usize, position: usize) -> u64 {
        self.threads[thread].registers[self.current(thread).sources[position]]
    }

    fn has_exited(&self, thread: usize) -> bool {
        matches!(self.threads[thread].state, State::Exited)
    }

    /// Nothing waits for a thread that has exited.
    pub(super) fn exit(&mut self, thread: usize) {
        self.stop(thread, State::Exited);
        self.wait_for_copies(thread, u64::MAX, false);
        self.shape.warp(thread).for_each(|lane| self.meet(lane));
        self.arrive(thread);
        let block = thread / self.shape.threads;
        let keys = self
            .barriers
            .keys()
            .filter(|it| it.0 == block && it.1 < CLUSTER);
        for number in BTreeSet::from_iter(keys.map(|it| it.1)) {
            self.complete(thread, number);
        }
    }

    /// The active lanes are those that have come to the same `activemask` by the time that one of them goes on.
    pub(super) fn gather(&mut self, thread: usize) {
        let (warp, own) = (self.shape.warp(thread), &self.threads[thread]);
        let lanes = Vec::from_iter(warp.clone().filter(|&lane| {
            let it = &self.threads[lane];
            it.state == State::Gathering && it.next == own.next && it.returns == own.returns
        }));
        let mask = lanes.iter().map(|lane| 1 << (lane - warp.start)).sum();
        lanes
            .into_iter()
            .for_each(|lane| self.resume(lane, &[mask]));
    }

    /// Runs the warp's instruction that a thread waits at, if all lanes of its mask are at one of that kind.
    fn meet(&mut self, thread: usize) {
        let state @ State::InWarp(mask) = self.threads[thread].state else {
            return;
        };
        let (warp, instruction) = (self.shape.warp(thread), self.current(thread));
        let statement = instruction.statement;
        let named = || {
            warp.clone()
                .filter(|lane| mask >> (lane - warp.start) & 1 == 1)
        };
        let is_here = |lane: usize| self.threads[lane].state == state || self.has_exited(lane);
        // The lanes after this one are the likeliest to be missing.
        if !named().filter(|&it| it > thread).all(is_here) || !named().all(is_here) {
            return;
        }
        let lanes = Vec::from_iter(named().filter(|&it| !self.has_exited(it)));
        let is_alike = |&lane: &usize| {
            let other = self.current(lane).statement;
            (other.opcode, &other.modifiers) == (statement.opcode, &statement.modifiers)
        };
        if !lanes.iter().all(is_alike) {
            return;
        }
        let results = Vec::from_iter(lanes.iter().map(|&it| self.warp_results(it, &lanes)));
        if instruction.line.is_some() {
            let mut known = Knowledge::default();
            named().for_each(|lane| self.model.arrive(lane, &mut known));
            lanes
                .iter()
                .for_each(|&lane| self.model.depart(lane, &known));
        }
        for (&lane, results) in lanes.iter().zip(results) {
            self.resume(lane, &results);
        }
    }

    fn warp_results(&self, thread: usize, lanes: &[usize]) -> [u64; 2] {
        let (statement, first) = (
            self.current(thread).statement,
            self.shape.warp(thread).start,
        );
        let value = |lane| match statement.has("b64") {
            true => self.source(lane, 0),
            false => self.source(lane, 0) as u32 as u64,
        };
        let those = |test: &dyn Fn(usize) -> bool| -> u64 {
            lanes
                .iter()
                .filter(|&&it| test(it))
                .map(|it| 1 << (it - first))
                .sum()
        };
        let (all, set) = (|| those(&|_| true), || those(&|it| value(it) != 0));
        let alike = || those(&|it| value(it) == value(thread));
        match statement.opcode {
            "bar" => [0; 2],
            "vote" if statement.has("ballot") => [set(), 0],
            "vote" if statement.has("any") => [(set() != 0).into(), 0],
            "vote" if statement.has("all") => [(set() == all()).into(), 0],
            "match" if statement.has("any") => [alike(), 0],
            "match" if alike() == all() => [all(), 1],
            "match" => [0; 2],
            "redux" => {
                let combine = |a, b| compute(statement, statement.modifiers[1], &[a, b]).unwrap();
                [
                    lanes.iter().map(|&it| value(it)).reduce(combine).unwrap(),
                    0,
                ]
            }
            "shfl" => {
                let (lane, by, limits) = (
                    (thread - first) as i32,
                    self.source(thread, 1) as i32 & 31,
                    self.source(thread, 2) as i32,
                );
                let segment = limits >> 8 & 31;
                let bound = lane & segment | limits & 31 & !segment;
                let (from, is_valid) = match statement.modifiers[1] {
                    "up" => (lane - by, lane - by >= bound),
                    "down" => (lane + by, lane + by <= bound),
                    "bfly" => (lane ^ by, lane ^ by <= bound),
                    _ => (
                        lane & segment | by & !segment,
                        lane & segment | by & !segment <= bound,
                    ),
                };
                let from = first + if is_valid { from } else { lane } as usize;
                [
                    if lanes.contains(&from) {
                        value(from)
                    } else {
                        GARBAGE
                    },
                    is_valid.into(),
                ]
            }
            _ => panic!("{statement:?} is not modelled"),
        }
    }

    /// A warp arrives at a barrier as a whole, once its lanes that still run are all there.
    fn arrive(&mut self, thread: usize) {
        let warp = self.shape.warp(thread);
        let lanes = || warp.clone().filter(|&it| !self.has_exited(it));
        let Some(state @ State::Arriving(number)) = lanes().next().map(|it| self.threads[it].state)
        else {
            return;
        };
        if !lanes().rev().all(|it| self.threads[it].state == state) {
            return;
        }
        let lanes = Vec::from_iter(lanes());
        let (instruction, key) = (
            self.current(lanes[0]),
            (thread / self.shape.threads, number),
        );
        let mut barrier = self.barriers.remove(&key).unwrap_or_default();
        let has_count = instruction.sources.len() > 1 + instruction.targets.len();
        barrier.needed = has_count.then(|| self.source(lanes[0], 1) as u32 as usize);
        barrier.count += 32;
        if instruction.line.is_some() {
            warp.for_each(|lane| self.model.arrive(lane, &mut barrier.known));
        }
        for lane in lanes {
            if instruction.statement.has("arrive") {
                self.resume(lane, &[]);
            } else {
                self.threads[lane].state = State::Waiting;
                barrier.waiting.push(lane);
            }
        }
        self.barriers.insert(key, barrier);
        self.complete(thread, number);
    }

    /// Lets go of those who wait at a barrier of a thread's block, if it has counted enough.
    fn complete(&mut self, thread: usize, number: u64) {
        let (block, key) = (
            self.shape.block(thread),
            (thread / self.shape.threads, number),
        );
        let barrier = &self.barriers[&key];
        let is_live = |&first: &usize| !self.shape.warp(first).all(|it| self.has_exited(it));
        let live = || 32 * block.clone().step_by(32).filter(is_live).count();
        if barrier.count < barrier.needed.unwrap_or_else(live) {
            return;
        }
        let mut barrier = self.barriers.remove(&key).unwrap();
        for other in block.filter(|_| barrier.needed.is_none()) {
            if self.has_exited(other) {
                self.model.arrive(other, &mut barrier.known);
            }
        }
        let vote = |&it: &usize| self.source(it, self.current(it).sources.len() - 1) as usize;
        let votes = barrier.waiting.iter().map(vote).sum::<usize>();
        for &waiter in &barrier.waiting {
            let instruction = self.current(waiter);
            let result = match () {
                _ if instruction.statement.has("and") => (votes == barrier.waiting.len()).into(),
                _ if instruction.statement.has("or") => (votes > 0).into(),
                _ => votes as u64,
            };
            if instruction.line.is_some() {
                self.model.depart(waiter, &barrier.known);
            }
            self.resume(waiter, &[result]);
        }
    }

    /// No thread of a cluster may exit while others have such a barrier before them.
    fn cluster_barrier(&mut self, thread: usize, instruction: &Instruction<'_>) {
        let (cluster, arrives) = (
            self.shape.cluster(thread),
            instruction.statement.has("arrive"),
        );
        self.threads[thread].cluster_phase += u64::from(arrives);
        let key = (
            cluster.start / self.shape.threads,
            CLUSTER | self.threads[thread].cluster_phase,
        );
        let mut barrier = self.barriers.remove(&key).unwrap_or_default();
        if !arrives {
            barrier.waiting.push(thread);
            self.stop(thread, State::Waiting);
        } else if instruction.line.is_some() {
            self.model.arrive(thread, &mut barrier.known);
        }
        barrier.count += usize::from(arrives);
        if barrier.count == cluster.len() {
            for waiter in take(&mut barrier.waiting) {
                self.model.depart(waiter, &barrier.known);
                self.resume(waiter, &[]);
            }
        }
        self.barriers.insert(key, barrier);
    }
}
