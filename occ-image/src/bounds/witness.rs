//! Looks for a thread and a trip that make a stray access, by climbing towards the ends of what an access reaches.
//!
//! The search may miss one. What it finds is certain, as it is that one thread's own arithmetic.

use std::cell::Cell;

use super::accesses::Region;
use super::atoms::Lent;
use super::interface::{Call, Fault, Witness};
use super::leaves::Arguments;
use super::program::size;
use super::suspects::{Course, MAX_LOOPS, Suspect};
use super::unwrapped::{self, Leaves};
use crate::ir::Special;
use crate::values::{Expr, Exprs, Node, Sign};

/// A loop with no count is followed no further. That is enough for one that halves or doubles.
const MAX_FOLLOWED_TRIPS: u64 = 64;
const MAX_ITERATION: u64 = 1 << 48;

/// A thread's index in the grid along each axis, and then the iteration of each loop.
type Point = [u64; 3 + MAX_LOOPS];

/// What a climb makes as large as it can.
#[derive(Clone, Copy, PartialEq)]
enum Aim {
    End,
    /// The same, but the thread is chosen before the trips.
    EndByThread,
    Start,
    /// The offset that there would be if nothing wrapped.
    Unwrapped,
}

pub(super) struct Search<'a> {
    pub exprs: &'a Exprs,
    pub arguments: &'a Arguments,
    pub call: &'a Call<'a>,
    pub suspect: &'a Suspect,
    /// How many more leaves of expressions may be evaluated, which is a measure of time.
    pub budget: &'a Cell<u32>,
    /// The first point at which a fault has shown.
    pub first_fault: Option<Point>,
}

impl Search<'_> {
    pub fn run(&mut self, may_underrun: bool) -> Option<Witness> {
        let start = self.start()?;
        let may_wrap =
            matches!(self.suspect.region, Region::Lent(Lent::Buffer(_))) && self.size() > 1 << 31;
        // A long loop may rule out the last thread, as in a triangle.
        let has_both = !self.suspect.loops.is_empty() && self.suspect.axes.contains(&true);
        for (aim, is_tried) in [
            (Aim::End, true),
            (Aim::Start, may_underrun),
            (Aim::Unwrapped, may_wrap),
            (Aim::EndByThread, has_both),
        ] {
            let Some(top) = is_tried.then(|| self.climb(start, aim)).flatten() else {
                continue;
            };
            let at_fault = |point| Some((point, self.fault(&point)?));
            let wraps = || {
                self.wrap(&top)
                    .filter(|_| aim == Aim::Unwrapped)
                    .map(|it| (top, it))
            };
            if let Some((point, fault)) = at_fault(top)
                .or_else(|| at_fault(self.first_fault?))
                .or_else(wraps)
            {
                return self.witness(&point, fault);
            }
        }
        None
    }

    fn leaf(&self, leaf: &Node, point: &Point) -> Option<u64> {
        self.budget.set(self.budget.get().saturating_sub(1));
        let threads = |axis: usize| u64::from(self.call.block[axis]);
        let tid = |axis: usize| point[axis] % threads(axis);
        match *leaf {
            Node::Special(Special::Tid(axis)) => Some(tid(axis.into())),
            Node::Special(Special::Ctaid(axis)) => {
                Some(point[usize::from(axis)] / threads(axis.into()))
            }
            Node::Special(Special::LaneId) => {
                Some((tid(0) + threads(0) * (tid(1) + threads(1) * tid(2))) % 32)
            }
            Node::Iteration(of) => {
                Some(point[3 + self.suspect.loops.iter().position(|it| it.0 == of)?])
            }
            _ => self.arguments.value(leaf, self.call),
        }
    }

    fn value(&self, expr: Expr, point: &Point) -> Option<u64> {
        self.exprs
            .evaluate(expr, &mut |leaf| self.leaf(leaf, point))
    }

    /// Whether the thread gets to that trip of the loop at this depth.
    fn makes_trip(&self, depth: usize, point: &Point) -> bool {
        let iteration = point[3 + depth];
        let stays = |tests: &[Expr], earlier| {
            let mut point = *point;
            point[3 + depth] = earlier;
            // The test of an exit from an inner loop speaks of all that loop's trips, not of this point's.
            let leaves = &mut |leaf: &Node| match *leaf {
                Node::Iteration(of)
                    if self.suspect.loops[depth + 1..].iter().any(|it| it.0 == of) =>
                {
                    None
                }
                _ => self.leaf(leaf, &point),
            };
            tests
                .iter()
                .all(|&it| self.exprs.evaluate(it, leaves) == Some(1))
        };
        iteration == 0
            || match &self.suspect.loops[depth].1 {
                Course::Until(last) => self.value(*last, point) >= Some(iteration),
                Course::While(tests) => {
                    iteration <= MAX_FOLLOWED_TRIPS && (0..iteration).all(|it| stays(tests, it))
                }
                Course::Unknown => false,
            }
    }

    /// Whether each of the things holds that together make the access certain.
    fn requirements(&self, point: &Point) -> impl Iterator<Item = bool> {
        let Suspect {
            conditions,
            loops,
            hazards,
            ..
        } = self.suspect;
        let passes = conditions[1]
            .iter()
            .map(|&it| self.value(it, point) == Some(1));
        let trips = (0..loops.len()).map(|depth| self.makes_trip(depth, point));
        let avoids = hazards
            .iter()
            .map(|tests| tests.iter().any(|&it| self.value(it, point) == Some(0)));
        passes.chain(trips).chain(avoids)
    }

    /// The coordinates that matter, each with its greatest value: the loops from the outermost, and then the axes.
    fn coordinates(&self) -> impl Iterator<Item = (usize, u64)> + use<> {
        let (Call { grid, block, .. }, axes) = (*self.call, self.suspect.axes);
        let loops = (0..self.suspect.loops.len()).map(|depth| (3 + depth, MAX_ITERATION));
        let last = move |axis: usize| (axis, u64::from(grid[axis]) * u64::from(block[axis]) - 1);
        loops.chain((0..3).rev().filter(move |&axis| axes[axis]).map(last))
    }

    fn spend(&self) -> Option<()> {
        self.budget.set(self.budget.get().checked_sub(1)?);
        Some(())
    }

    /// Some point at which the access is made.
    fn start(&self) -> Option<Point> {
        let failures =
            |search: &Self, point: &Point| search.requirements(point).filter(|it| !it).count();
        let mut point = Point::default();
        (self.suspect.conditions[0]
            .iter()
            .all(|&it| self.value(it, &point) == Some(1)))
        .then_some(())?;
        let mut fewest = failures(self, &point);
        for (at, last) in self.coordinates().chain(self.coordinates()) {
            let powers = (2..if at < 3 { 32 } else { 8 }).map(|it| 1 << it);
            for value in (1..4)
                .chain(powers)
                .chain([31, last / 2, last])
                .filter(|&it| it <= last)
            {
                if fewest == 0 {
                    return Some(point);
                }
                self.spend()?;
                let mut other = point;
                other[at] = value;
                let own = failures(self, &other);
                if own < fewest {
                    (point, fewest) = (other, own);
                }
            }
        }
        (fewest == 0).then_some(point)
    }

    fn offset(&self, point: &Point) -> Option<i128> {
        let offset = self.suspect.offset;
        Some(Sign::Signed.read(
            self.value(offset, point)?.cast_signed(),
            self.exprs.bits(offset),
        ))
    }

    /// `None` if the access is not surely made there.
    fn height(&mut self, point: &Point, aim: Aim) -> Option<i128> {
        self.spend()?;
        self.requirements(point).all(|it| it).then_some(())?;
        let offset = self.offset(point)?;
        if self.first_fault.is_none() && self.fault_at(offset).is_some() {
            self.first_fault = Some(*point);
        }
        match aim {
            Aim::End | Aim::EndByThread => Some(offset),
            Aim::Start => Some(-offset),
            Aim::Unwrapped => unwrapped::value(self.exprs, self.suspect.offset, &|leaf| {
                self.leaf(leaf, point)
            }),
        }
    }

    fn climb(&mut self, mut point: Point, aim: Aim) -> Option<Point> {
        let mut best = self.height(&point, aim)?;
        // The second round also crosses level ground, which may lengthen a loop for the third.
        let mut before = point;
        for (round, crosses) in [false, true, false].into_iter().enumerate() {
            if std::mem::replace(&mut before, point) == point && round == 2 {
                break;
            }
            let skipped = if aim == Aim::EndByThread && round == 0 {
                self.suspect.loops.len()
            } else {
                0
            };
            for (at, last) in self.coordinates().skip(skipped) {
                let last = self.reach(&point, at).min(last);
                let whole_blocks = self
                    .call
                    .block
                    .get(at)
                    .map(|&it| u64::from(it))
                    .filter(|it| !it.is_power_of_two());
                for unit in whole_blocks.into_iter().chain([1]) {
                    let room = last.saturating_sub(point[at]) / unit;
                    for bit in (0..u64::BITS - room.leading_zeros()).rev() {
                        let mut other = point;
                        other[at] += unit << bit;
                        let height = (other[at] <= last)
                            .then(|| self.height(&other, aim))
                            .flatten();
                        if let Some(height) =
                            height.filter(|&it| it > best || crosses && it == best)
                        {
                            (point, best) = (other, height);
                        }
                    }
                }
            }
        }
        Some(point)
    }

    /// How far a coordinate can go while the others stay.
    fn reach(&self, point: &Point, at: usize) -> u64 {
        match at.checked_sub(3).map(|depth| &self.suspect.loops[depth].1) {
            None => u64::MAX,
            Some(Course::Until(last)) => self.value(*last, point).unwrap_or(0),
            Some(Course::While(_)) => MAX_FOLLOWED_TRIPS,
            Some(Course::Unknown) => 0,
        }
    }

    fn size(&self) -> u64 {
        match self.suspect.region {
            Region::Lent(of) => size(of, self.call),
            Region::Variable(_, size) => size,
        }
    }

    fn is_inside(&self, offset: i128) -> bool {
        (0..=i128::from(self.size()) - i128::from(self.suspect.needed_bytes)).contains(&offset)
    }

    fn fault(&self, point: &Point) -> Option<Fault> {
        self.fault_at(self.offset(point)?)
    }

    fn fault_at(&self, offset: i128) -> Option<Fault> {
        let Suspect {
            region,
            access,
            is_read_only,
            align,
            ..
        } = *self.suspect;
        let bytes = access.bytes?;
        let (address, modulus) = match region {
            Region::Lent(Lent::Buffer(buffer)) => match self.call.buffers[buffer].address {
                0 => return Some(Fault::Null),
                address => (address, u64::from(bytes)),
            },
            _ => (0, align.clamp(1, bytes.into())),
        };
        let is_aligned = address.wrapping_add(offset as u64).is_multiple_of(modulus);
        match self.is_inside(offset) {
            false => Some(Fault::Outside),
            true if access.writes && is_read_only => Some(Fault::ReadOnly),
            true => (!is_aligned).then_some(Fault::Misaligned(bytes)),
        }
    }

    /// At the furthest point that the kernel means to reach, which is inside, a product has wrapped.
    fn wrap(&self, point: &Point) -> Option<Fault> {
        let leaves: Leaves<'_> = &|leaf| self.leaf(leaf, point);
        let meant = unwrapped::value(self.exprs, self.suspect.offset, leaves)?;
        let is_moved =
            self.budget.get() > 0 && self.is_inside(meant) && meant != self.offset(point)?;
        (is_moved && unwrapped::overflow(self.exprs, self.suspect.offset, leaves).is_some())
            .then_some(Fault::Wraps(meant))
    }

    fn witness(&self, point: &Point, fault: Fault) -> Option<Witness> {
        let Suspect { access, region, .. } = *self.suspect;
        let element_bytes = match region {
            Region::Lent(Lent::Buffer(buffer)) => {
                self.arguments.buffers[buffer].element_bytes as u64
            }
            _ => access.ty.map_or(4, |ty| ty.size.into()),
        };
        let product = unwrapped::overflow(self.exprs, self.suspect.offset, &|leaf| {
            self.leaf(leaf, point)
        });
        let split = |axis: usize| (point[axis], u64::from(self.call.block[axis]));
        Some(Witness {
            fault,
            access: self.suspect.value,
            memory: self.suspect.memory.clone(),
            size: self.size(),
            element_bytes,
            offset: self.offset(point)?,
            bytes: access.bytes?.into(),
            writes: access.writes,
            line: self.suspect.line.clone(),
            block: [0, 1, 2]
                .map(split)
                .map(|(index, threads)| (index / threads) as u32),
            thread: [0, 1, 2]
                .map(split)
                .map(|(index, threads)| (index % threads) as u32),
            product: product.and_then(|it| it.show(self.exprs, &|leaf| self.leaf(leaf, point))),
        })
    }
}
