//! `mbarrier` and `cp.async`.

use super::Grid;
use super::decode::Instruction;
use super::memory::Space;
use crate::model::{Access, Knowledge, Strength};

#[derive(Default)]
pub struct Mbarrier {
    needed: u64,
    count: u64,
    phase: u64,
    /// What those who arrived knew, in this phase and in all that are complete.
    arriving: Knowledge,
    complete: Knowledge,
}

pub struct AsyncCopy {
    group: u64,
    /// What it has still to write, and where.
    late: Option<(u64, Vec<u8>)>,
    /// The model's numbers for its read and its write.
    accesses: [usize; 2],
}

impl Grid<'_> {
    pub(super) fn mbarrier(
        &mut self,
        thread: usize,
        instruction: &Instruction<'_>,
        values: &[u64],
    ) {
        let statement = instruction.statement;
        let address = Space::of(statement).generic(values[0].wrapping_add(values[1]));
        let barrier = self
            .mbarriers
            .entry(self.location(thread, address))
            .or_default();
        let mut result = barrier.phase;
        match statement.modifiers[0] {
            "init" => barrier.needed = values[2],
            "arrive" => {
                self.model.arrive(thread, &mut barrier.arriving);
                barrier.count += values.get(2).unwrap_or(&1);
                if barrier.count == barrier.needed {
                    (barrier.count, barrier.phase) = (0, barrier.phase + 1);
                    barrier.complete = barrier.arriving.clone();
                    self.scheduler.wake_sleepers();
                }
            }
            "test_wait" | "try_wait" => {
                result = (barrier.phase ^ values[2]) & 1;
                if result == 1 {
                    self.model.depart(thread, &barrier.complete);
                }
            }
            _ => panic!("{statement:?} is not modelled"),
        }
        self.resume(thread, &[result]);
        if result == 0 && statement.modifiers[0].ends_with("wait") {
            self.scheduler.sleep(thread);
        }
    }

    /// A copy writes at once, or as late as it may.
    pub(super) fn copy(&mut self, thread: usize, instruction: &Instruction<'_>, values: &[u64]) {
        let groups = self.threads[thread].groups;
        match instruction.statement.modifiers[1] {
            "commit_group" => self.threads[thread].groups += 1,
            "wait_group" => self.wait_for_copies(thread, groups.saturating_sub(values[0]), true),
            // It makes the phase wait for the copies, which changes nothing if they are done at once.
            "mbarrier" if !instruction.statement.has("noinc") => {
                self.wait_for_copies(thread, u64::MAX, true)
            }
            "wait_all" => self.wait_for_copies(thread, u64::MAX, true),
            _ => {
                let to = Space::Shared.generic(values[0].wrapping_add(values[1]));
                let (from, len) = (values[2].wrapping_add(values[3]), values[4] as usize);
                let bytes = self.bytes(thread, from, len).to_vec();
                // Two copies store the same value only if they have one source, whatever it holds by chance.
                let origin = Vec::from_iter((from..).take(len).map(|it| it as u8 | 128));
                let accesses = [(from, None), (to, Some(origin))].map(|(address, stored)| {
                    self.model.begin(Access {
                        thread,
                        line: instruction.line.unwrap_or(0),
                        location: self.location(thread, address),
                        len,
                        has_result: false,
                        steers: false,
                        stored,
                        updates: false,
                        strength: Strength::Plain,
                        releases: false,
                    })
                });
                let is_late = self.scheduler.rng.bool();
                if !is_late {
                    self.bytes(thread, to, len).copy_from_slice(&bytes);
                }
                let (group, late) = (groups, is_late.then_some((to, bytes)));
                self.threads[thread].copies.push(AsyncCopy {
                    group,
                    late,
                    accesses,
                });
            }
        }
    }

    /// Finishes the copies of the first `groups` groups.
    pub(super) fn wait_for_copies(&mut self, thread: usize, groups: u64, is_known: bool) {
        let copies = &mut self.threads[thread].copies;
        let count = copies.partition_point(|it| it.group < groups);
        for copy in Vec::from_iter(copies.drain(..count)) {
            if let Some((to, bytes)) = copy.late {
                self.bytes(thread, to, bytes.len()).copy_from_slice(&bytes);
            }
            if is_known {
                copy.accesses.into_iter().for_each(|it| self.model.end(it));
            }
        }
    }
}
