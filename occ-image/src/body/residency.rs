//! Finds whether a kernel that loops over its grid is as safe with more blocks than are resident.
//!
//! It is, if the grid decides only which thread takes which item. An *item* is an index such as
//! `blockIdx.x * blockDim.x + threadIdx.x + k * gridDim.x * blockDim.x`, which has passed a test against a bound that
//! does not depend on the grid. Every global address and the end of every loop must depend on the grid through items
//! alone, and on nothing that another block may write while the kernel runs.

use std::collections::{BTreeMap, BTreeSet};

use super::code::origins;
use crate::ir::{
    Access, AccessKind, BlockId, Callee, Comparison, Kernel, LoopId, Op, Special, Value,
};
use crate::ptx::Space;
use crate::values::{Expr, Exprs, Node, Operator, Origin, Values};

/// An expression with more terms is not understood.
const MAX_TERMS: usize = 128;
/// Nor is a condition that is spread over more blocks.
const MAX_BLOCKS: u32 = 256;

/// Whether a grid of any size reaches the same memory, and has no block that waits for another.
pub fn suits_any_grid(kernel: &Kernel, values: &Values) -> bool {
    let mut walk = Walk {
        kernel,
        values,
        exprs: values.exprs(),
        places: Vec::new(),
        strides: vec![false; kernel.loops.len()],
        asked: vec![false; kernel.instructions.len()],
        pending: Vec::new(),
        is_tested: vec![false; kernel.blocks.len()],
        is_for_all: vec![false; kernel.blocks.len()],
        writes: BTreeMap::new(),
        written: BTreeSet::new(),
    };
    let is_plain = !kernel.is_irreducible && !kernel.frames.iter().any(|it| it.is_shared);
    is_plain && walk.run().is_some()
}

/// How a value depends on the grid. One that does so in any other way has no `Dependence`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dependence {
    /// Through items, or not at all.
    Items,
    /// Also through the number of a thread's trips, which a larger grid only makes smaller.
    Trips,
}

/// What holds where a value is computed.
#[derive(Clone, Copy, Default)]
struct Context {
    /// The axes on which the thread's index has passed its bound.
    is_bounded: [bool; 3],
    /// Some test on the way knows the size of the grid, as the tests of an unrolled loop do.
    knows_grid: bool,
    /// It is a trip that the compiler has peeled off a loop over the grid.
    is_peeled: bool,
}

/// A product, with its coefficient.
type Term = (Vec<Expr>, i64);

struct Walk<'a> {
    kernel: &'a Kernel,
    values: &'a Values,
    exprs: &'a Exprs,
    places: Vec<Context>,
    /// Whether each loop is one over the grid.
    strides: Vec<bool>,
    /// The opaque values that matter, and those of them that are yet to be looked at.
    asked: Vec<bool>,
    pending: Vec<Value>,
    /// The blocks whose conditions have been looked at.
    is_tested: Vec<bool>,
    /// Those whose conditions are known to pick no blocks.
    is_for_all: Vec<bool>,
    /// The writes that no load which matters has been seen to read, by where they go.
    writes: BTreeMap<Origin, Vec<Value>>,
    /// All that is written.
    written: BTreeSet<Origin>,
}

impl Walk<'_> {
    fn run(&mut self) -> Option<()> {
        let (kernel, values) = (self.kernel, self.values);
        for block in kernel.block_ids() {
            let place = self.place(block);
            self.places.push(place);
            if let Some(id) = kernel.loop_at(block) {
                self.strides[id.index()] = self.is_over_grid(id, place);
            }
            self.places[block.index()].is_peeled &= !kernel
                .loops_around(block)
                .any(|it| self.strides[it.index()]);
        }
        for id in (0..kernel.loops.len() as u32).map(LoopId) {
            for exit in &values.trips(id).exits {
                for test in self.exprs.conjuncts(exit.stays?) {
                    let place = self.places[exit.from.index()];
                    if !self.bounds(test, place).contains(&true) {
                        self.dependence(test, place)?;
                    }
                }
            }
        }
        for value in kernel.values().filter(|&it| values.may_run(kernel, it)) {
            self.effect(value)?;
        }
        self.written = self.writes.keys().copied().collect();
        while let Some(value) = self.pending.pop() {
            self.opaque(value)?;
        }
        Some(())
    }

    fn place(&mut self, block: BlockId) -> Context {
        let arrival = self.values.arrival(block);
        let before = arrival.and_then(|it| self.places.get(it.after?.index()));
        let mut place = before.copied().unwrap_or_default();
        let condition = arrival.and_then(|it| it.condition);
        for test in condition.map_or(Vec::new(), |it| self.exprs.conjuncts(it)) {
            let bounds = self.bounds(test, place);
            place.is_bounded = [0, 1, 2].map(|axis| place.is_bounded[axis] || bounds[axis]);
            if self.mentions(test, Special::Nctaid) {
                place.knows_grid = true;
                place.is_peeled |= self.dependence(test, place) == Some(Dependence::Trips);
            }
        }
        place
    }

    fn is_over_grid(&mut self, id: LoopId, place: Context) -> bool {
        let exits = self.values.trips(id).exits.iter();
        let ends = exits
            .filter(|it| it.is_on_every_trip)
            .filter_map(|it| it.stays);
        let is_own_trip = |factor: &Expr| *self.exprs.node(*factor) == Node::Iteration(id);
        let tests: Vec<_> = (ends.flat_map(|it| self.exprs.conjuncts(it)))
            .map(|test| {
                let counter = self
                    .exprs
                    .as_comparison(test)
                    .and_then(|it| self.terms(it.2));
                let steps = |(factors, _): &Term| {
                    factors.iter().any(is_own_trip)
                        && factors
                            .iter()
                            .any(|&it| self.axis(it, Special::Nctaid).is_some())
                };
                (test, counter.is_some_and(|terms| terms.iter().any(steps)))
            })
            .collect();
        tests.into_iter().any(|(test, steps)| match steps {
            true => self.bounds(test, place).contains(&true),
            // What is left of an unrolled loop counts its trips down.
            false => {
                self.mentions(test, Special::Nctaid)
                    && self.dependence(test, place) == Some(Dependence::Trips)
            }
        })
    }

    /// The axes whose index a test holds below a bound that does not depend on the grid.
    fn bounds(&mut self, test: Expr, place: Context) -> [bool; 3] {
        let mut axes = [false; 3];
        if self.mentions(test, Special::Ctaid)
            && let Some((Comparison::Lt | Comparison::Le, _, index, bound)) =
                self.exprs.as_comparison(test)
            && let Some(terms) = self.terms(index)
            && self.dependence(bound, place) == Some(Dependence::Items)
        {
            for (factors, times) in terms {
                let axis = factors.iter().find_map(|&it| self.axis(it, Special::Ctaid));
                let is_step = factors
                    .iter()
                    .any(|&it| self.axis(it, Special::Nctaid).is_some());
                let is_known = |it: Expr| {
                    self.axis(it, Special::Ctaid)
                        .or(self.axis(it, Special::Nctaid))
                        .is_some()
                        || self.dependence(it, place).is_some()
                };
                if (axis.is_some() || is_step) && times < 0 || !factors.into_iter().all(is_known) {
                    return [false; 3];
                }
                axis.into_iter().for_each(|axis| axes[axis] = true);
            }
        }
        axes
    }

    /// Looks at what an instruction does that others can see.
    fn effect(&mut self, value: Value) -> Option<()> {
        let (kernel, instruction) = (self.kernel, &self.kernel[value]);
        match instruction.op {
            // The heap may have room for the resident threads alone.
            op if op.runs_unknown_code() || op == Op::Call(Callee::Malloc) => return None,
            Op::Texture { .. } => self.arguments(value, 0)?,
            Op::Access(access) => {
                let address = self.values.address(value)?;
                let is_private = |it: &Origin| matches!(*it, Origin::Object(it) if kernel[it].space != Space::Global);
                let reached = origins(kernel, self.values, access.space, address);
                if !reached.iter().all(is_private) {
                    self.items(address.whole, instruction.block)?;
                    (!self.picks_blocks(value)).then_some(())?;
                    let is_opaque = |leaf: &Node| matches!(leaf, Node::Opaque(_));
                    if self.is_of_grid(address.whole)
                        || self.exprs.mentions(address.whole, is_opaque)
                    {
                        self.conditions(value)?;
                    }
                }
                if matches!(access.kind, AccessKind::BulkCopy | AccessKind::TensorMap) {
                    self.arguments(value, 1)?;
                }
                for &origin in address.origins.iter().filter(|_| access.writes) {
                    self.writes
                        .entry(self.aliased(origin))
                        .or_default()
                        .push(value);
                }
            }
            _ => {}
        }
        Some(())
    }

    /// One origin for all that may be the same memory.
    fn aliased(&self, origin: Origin) -> Origin {
        match origin {
            Origin::Param { index, .. } => Origin::Param {
                index,
                offset: None,
            },
            Origin::Object(it) if self.kernel[it].size.is_some() => origin,
            _ => Origin::Unknown,
        }
    }

    /// Asks that a value depend on the grid through items alone. A larger grid puts more items on a thread's first trip.
    fn items(&mut self, expr: Expr, block: BlockId) -> Option<()> {
        (self.dependence(expr, self.places[block.index()])? == Dependence::Items).then_some(())
    }

    fn arguments(&mut self, value: Value, from: usize) -> Option<()> {
        let instruction = &self.kernel[value];
        (instruction.args[from..].iter())
            .try_for_each(|&it| self.items(self.values.of(it), instruction.block))
    }

    /// Whether a test of `blockIdx` that is no upper bound leads to an access, which only a wider grid may then reach.
    fn picks_blocks(&mut self, access: Value) -> bool {
        let (values, instruction) = (self.values, &self.kernel[access]);
        let mut tests = Vec::from_iter(
            instruction
                .guard
                .map(|it| (instruction.block, values.of(it))),
        );
        for (block, condition) in values.conditions(instruction.block) {
            if std::mem::replace(&mut self.is_for_all[block.index()], true) {
                break;
            }
            tests.extend(condition.map(|it| (block, it)));
        }
        tests.into_iter().any(|(block, condition)| {
            self.exprs.conjuncts(condition).into_iter().any(|test| {
                self.mentions(test, Special::Ctaid)
                    && !self.mentions(test, Special::Nctaid)
                    && !self
                        .bounds(test, self.places[block.index()])
                        .contains(&true)
            })
        })
    }

    /// Asks that the grid have no say in which items get to an access.
    fn conditions(&mut self, access: Value) -> Option<()> {
        let (kernel, values) = (self.kernel, self.values);
        if let Some(guard) = kernel[access].guard {
            self.condition(values.of(guard), kernel[access].block)?;
        }
        for (block, condition) in values.conditions(kernel[access].block) {
            if std::mem::replace(&mut self.is_tested[block.index()], true) {
                break;
            }
            match condition {
                Some(condition) => self.condition(condition, block)?,
                None => self.branches(values.arrival(block)?.after?, block)?,
            }
        }
        Some(())
    }

    /// The same of every branch between two blocks, for want of the condition that they add up to.
    fn branches(&mut self, from: BlockId, to: BlockId) -> Option<()> {
        (to.0.checked_sub(from.0)? <= MAX_BLOCKS).then_some(())?;
        let values = self.values;
        let mut blocks = (from.0..to.0)
            .map(BlockId)
            .filter(|&it| values.arrival(it).is_some());
        blocks.try_for_each(|block| match self.kernel[block].terminator.selector() {
            Some(selector) => self.condition(self.values.of(selector), block),
            None => Some(()),
        })
    }

    fn condition(&mut self, predicate: Expr, block: BlockId) -> Option<()> {
        let place = self.places[block.index()];
        match *self.exprs.node(predicate) {
            _ if self.bounds(predicate, place).contains(&true) => Some(()),
            Node::Not(a) => self.condition(a, block),
            Node::Both(a, b) => self
                .condition(a, block)
                .and_then(|()| self.condition(b, block)),
            _ => {
                // An unrolled loop tests how many trips there will be, but never which one this is.
                let is_trip =
                    |leaf: &Node| matches!(*leaf, Node::Iteration(it) if self.strides[it.index()]);
                let is_within = self.exprs.mentions(predicate, is_trip);
                (self.dependence(predicate, place)? == Dependence::Items || !is_within)
                    .then_some(())
            }
        }
    }

    /// Whether a load may be meant to see what other blocks do: by its kind, or because it is repeated at one address.
    fn may_poll(&self, load: Value, access: Access) -> bool {
        let (kernel, Some(address)) = (self.kernel, self.values.address(load)) else {
            return false;
        };
        let is_repeated = (kernel[kernel[load].block].in_loop)
            .is_some_and(|it| self.exprs.is_known_before(address.whole, kernel[it].header));
        let is_written = |&origin: &Origin| self.written.contains(&self.aliased(origin));
        let is_global = matches!(access.space, None | Some(Space::Global));
        is_global
            && (access.is_strong
                || access.is_uncached
                || is_repeated && address.origins.iter().any(is_written))
    }

    /// Looks at where a value that matters comes from.
    fn opaque(&mut self, value: Value) -> Option<()> {
        let kernel = self.kernel;
        match kernel[value].op {
            _ if !self.values.may_run(kernel, value) => Some(()),
            // What a thread carries from item to item shows which trip this is.
            Op::Phi
                if (kernel.loop_at(kernel[value].block))
                    .is_some_and(|it| self.strides[it.index()]) =>
            {
                None
            }
            Op::Special(special) => (special != Special::Unknown).then_some(()),
            Op::Access(access) if access.kind == AccessKind::Mbarrier && !access.in_cluster => {
                Some(())
            }
            // It may be a ticket, or the flag of another block.
            Op::Access(access) if self.may_poll(value, access) => None,
            Op::Access(_) => {
                let origins = self.values.address(value)?.origins.iter();
                let mut read: BTreeSet<_> = origins.map(|&it| self.aliased(it)).collect();
                if !read.insert(Origin::Unknown) {
                    read.extend(self.writes.keys());
                }
                let writes: Vec<_> = read
                    .iter()
                    .filter_map(|it| self.writes.remove(it))
                    .flatten()
                    .collect();
                for write in writes {
                    let Op::Access(access) = kernel[write].op else {
                        continue;
                    };
                    let is_shared = access.space == Some(Space::Shared);
                    (is_shared || access.kind == AccessKind::Store).then_some(())?;
                    self.arguments(write, 1)?;
                }
                self.arguments(value, 0)
            }
            _ => self.arguments(value, 0),
        }
    }

    fn dependence(&mut self, expr: Expr, place: Context) -> Option<Dependence> {
        let exprs = self.exprs;
        match *exprs.node(expr) {
            Node::Opaque(value) => {
                if !std::mem::replace(&mut self.asked[value.index()], true) {
                    self.pending.push(value);
                }
                Some(Dependence::Items)
            }
            Node::Iteration(of) if self.strides[of.index()] => Some(Dependence::Trips),
            Node::Special(
                Special::Tid(_) | Special::Ntid(_) | Special::LaneId | Special::DynamicSmemSize,
            ) => Some(Dependence::Items),
            Node::Special(Special::Ctaid(_)) => self.sum(expr, place),
            Node::Special(_) => None,
            Node::Sum(..) | Node::Product(_) if self.is_of_grid(expr) => self.sum(expr, place),
            Node::Count(count) if self.is_stride(count.step) => {
                (self.dependence(count.bound, place)? == Dependence::Items)
                    .then_some(Dependence::Trips)
            }
            // This is how a compiler counts the trips of a loop that it unrolls.
            Node::Binary(Operator::Div(_), left, step)
                if self.is_stride(step) && self.mentions(left, Special::Ctaid) =>
            {
                Some(Dependence::Trips)
            }
            ref node => {
                let mut all = Some(Dependence::Items);
                node.each_operand(|it| {
                    all = all.and_then(|all| Some(all.max(self.dependence(it, place)?)))
                });
                all
            }
        }
    }

    /// The dependence of a sum, whose terms that have `blockIdx` or `gridDim` must make up items.
    fn sum(&mut self, expr: Expr, place: Context) -> Option<Dependence> {
        let (mut starts, mut steps, mut all) = (Vec::new(), Vec::new(), Dependence::Items);
        for (factors, times) in self.terms(expr)? {
            let (mut index, mut size, mut scale, mut trips) = (None, None, Vec::new(), Vec::new());
            for factor in factors {
                let is_first = index.is_none() && size.is_none();
                match (
                    self.axis(factor, Special::Ctaid),
                    self.axis(factor, Special::Nctaid),
                ) {
                    (None, None) => match self.dependence(factor, place)? {
                        Dependence::Items => scale.push(factor),
                        Dependence::Trips => trips.push(factor),
                    },
                    axes if is_first => (index, size) = axes,
                    _ => return None,
                }
            }
            scale.sort_unstable();
            match (index, size) {
                (Some(axis), _) if trips.is_empty() && place.is_bounded[axis] => {
                    starts.push((axis, scale, times))
                }
                (Some(_), _) => return None,
                (_, Some(axis)) if place.knows_grid || !trips.is_empty() => {
                    steps.push((axis, scale, times, !trips.is_empty()));
                }
                (_, Some(_)) => return None,
                _ if trips.is_empty() => {}
                _ => all = Dependence::Trips,
            }
        }
        let is_step_of = |start: &(usize, Vec<Expr>, i64), step: &(usize, Vec<Expr>, i64, bool)| {
            (start.0, &start.1) == (step.0, &step.1)
                && step.2.checked_rem(start.2) == Some(0)
                && step.2.signum() == start.2.signum()
        };
        let moves =
            |start| place.is_peeled || steps.iter().any(|step| step.3 && is_step_of(start, step));
        let has_start = |step| starts.iter().any(|start| is_step_of(start, step));
        (starts.iter().all(moves) && steps.iter().all(has_start)).then_some(all)
    }

    /// The terms of an expression. Those of both sides of a choice of steps are among them.
    fn terms(&self, expr: Expr) -> Option<Vec<Term>> {
        let (mut all, mut pending) = (Vec::new(), Vec::from_iter(self.exprs.plain(expr)?));
        for _ in 0..MAX_TERMS {
            let Some((mut factors, times)) = pending.pop() else {
                return Some(all);
            };
            let choice =
                factors
                    .iter()
                    .enumerate()
                    .find_map(|(at, &it)| match *self.exprs.node(it) {
                        Node::Select(_, a, b) if self.is_stride(a) || self.is_stride(b) => {
                            Some((at, [a, b]))
                        }
                        _ => None,
                    });
            let Some((at, sides)) = choice else {
                all.push((factors, times));
                continue;
            };
            factors.remove(at);
            for side in sides {
                let terms = self.exprs.plain(side)?.into_iter();
                pending.extend(
                    terms.map(|(own, by)| ([&own[..], &factors].concat(), by.wrapping_mul(times))),
                );
            }
        }
        None
    }

    /// Whether it is a multiple of the number of blocks.
    fn is_stride(&self, expr: Expr) -> bool {
        match *self.exprs.node(expr) {
            Node::Special(Special::Nctaid(_)) => true,
            Node::Extend(_, a) | Node::Truncate(a) => self.is_stride(a),
            Node::Product(ref factors) => factors.iter().any(|&it| self.is_stride(it)),
            Node::Sum(0, ref terms) => terms.iter().all(|it| self.is_stride(it.0)),
            Node::Select(_, a, b) => [a, b]
                .into_iter()
                .all(|it| self.exprs.as_constant(it) == Some(0) || self.is_stride(it)),
            _ => false,
        }
    }

    fn axis(&self, expr: Expr, register: fn(u8) -> Special) -> Option<usize> {
        let Node::Special(special) = *self.exprs.node(expr) else {
            return None;
        };
        (0..3).position(|axis| special == register(axis))
    }

    fn mentions(&self, expr: Expr, register: fn(u8) -> Special) -> bool {
        let is_it = |special| (0..3).any(|axis| special == register(axis));
        (self.exprs).mentions(expr, |leaf| matches!(*leaf, Node::Special(it) if is_it(it)))
    }

    fn is_of_grid(&self, expr: Expr) -> bool {
        self.mentions(expr, Special::Ctaid) || self.mentions(expr, Special::Nctaid)
    }
}
