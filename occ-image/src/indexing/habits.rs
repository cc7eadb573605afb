//! What the threads of a block do together, and which pointers may be null.

use std::collections::{BTreeMap, BTreeSet};

use super::axes::writes;
use super::cuts::sees_blocks;
use super::formula::{Formula, Test};
use super::probe::{Index, Thread, WARP};
use crate::ir::{Comparison, Kernel, LoopId, Op, Special};
use crate::ptx::Space;
use crate::values::{Base, Expr, Exprs, Inputs, Node, Operator, Polynomial, Step, Values};

/// Signs of the block that a kernel was written for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Habits {
    /// Whether it has a barrier of more than a warp.
    pub has_barrier: bool,
    /// Whether it has shared memory of a fixed size.
    pub has_static_smem: bool,
    /// Whether it reads the registers of a barrier over the whole grid.
    pub syncs_grid: bool,
    /// Whether it works out which warp of its block a thread is in.
    pub counts_warps: bool,
    /// Whether it numbers the threads of all axes in one row, so that a block of one axis will do.
    pub is_flattened: bool,
    /// Whether its threads share the trips of a loop, which steps by `blockDim.x`.
    pub steps_by_block: bool,
    /// The argument, or else the least number, by which such a loop steps in place of `blockDim.x`.
    pub step: Option<Formula>,
    /// Whether `threadIdx.x` decides where any loop ends.
    pub has_thread_loop: bool,
    /// For each axis, whether some loop steps by `gridDim` for as long as there are items.
    pub steps_by_grid: [bool; 3],
    /// Whether data can end such a loop, as a `return` in it does. A thread's later items may then be left undone.
    pub leaves_grid_loop: bool,
    /// For each axis, whether it uses more of its block than goes into a thread's index in the grid.
    pub sees_blocks: [bool; 3],
    /// The `cols` of its first test `threadIdx.x < cols`.
    pub row_length: Option<Formula>,
    /// Whether it writes at a place that depends on `blockIdx.x`, and on no thread or loop.
    pub writes_per_block: bool,
    /// Whether each thread or warp has its own place in dynamic shared memory.
    pub has_smem_per_thread: bool,
    /// Whether a thread writes several places of its own in one shared array, which is then larger than the block.
    pub fills_smem_in_pieces: bool,
}

impl Habits {
    /// Reads them from a kernel.
    pub fn of(kernel: &Kernel, values: &Values) -> Self {
        let exprs = values.exprs();
        let [x, y] = [0, 1].map(|axis| Inputs::special(Special::Tid(axis)));
        let (tid, ntid) = (Inputs::axes(Special::Tid), Inputs::axes(Special::Ntid));
        let is_outside_loops = |offset| {
            !exprs.mentions(offset, |it| {
                matches!(it, Node::Iteration(_) | Node::Opaque(_))
            })
        };
        let is_per_block = |offset| {
            let inputs = values.inputs_of(offset);
            inputs.meets(Inputs::special(Special::Ctaid(0)))
                && !inputs.meets(tid | ntid)
                && is_outside_loops(offset)
        };
        let is_dynamic = |base| matches!(base, Base::Object(it) if kernel[it].space == Space::Shared && kernel[it].size.is_none());
        let ops = || kernel.instructions.iter().map(|it| it.op);
        let mut habits = Self {
            has_barrier: ops().any(|it| matches!(it, Op::Barrier(_))),
            has_static_smem: (kernel.objects.iter())
                .any(|it| it.space == Space::Shared && it.size.is_some()),
            syncs_grid: ops().any(|it| matches!(it, Op::Special(Special::Environment(_)))),
            counts_warps: Index::all(kernel, values, x).any(|it| it.counts_warps()),
            is_flattened: Index::all(kernel, values, y).any(|it| is_flat(&it)),
            sees_blocks: [0, 1, 2].map(|axis| sees_blocks(kernel, values, axis)),
            row_length: row_length(kernel, values),
            writes_per_block: (writes(kernel, values).into_iter())
                .any(|it| values.address(it).is_some_and(|it| is_per_block(it.offset))),
            has_smem_per_thread: values.addresses().iter().any(|(_, it)| {
                is_dynamic(it.base)
                    && values.inputs_of(it.offset).meets(tid)
                    && is_outside_loops(it.offset)
            }),
            fills_smem_in_pieces: fills_smem_in_pieces(kernel, values),
            ..Self::default()
        };
        for id in (0..kernel.loops.len() as u32).map(LoopId) {
            habits.read_loop(values, id);
        }
        habits
    }

    fn read_loop(&mut self, values: &Values, id: LoopId) {
        let (exprs, trips) = (values.exprs(), values.trips(id));
        let [x, width] = [Special::Tid(0), Special::Ntid(0)].map(Inputs::special);
        let ends = trips.exits.iter().filter_map(|exit| exit.stays);
        let ends = Vec::from_iter(
            ends.flat_map(|it| exprs.conjuncts(it))
                .map(|it| values.inputs_of(it)),
        );
        let is_by_thread = ends.iter().any(|it| it.meets(x));
        // A loop that ends after so many trips cannot make up for a smaller grid.
        let is_open = ends.iter().all(|it| !it.is_within(Inputs::PARAMS));
        let is_by_data = ends.iter().any(|it| it.meets(Inputs::MEMORY));
        self.has_thread_loop |= is_by_thread;
        for counter in &trips.counters {
            let Step::Add(step) = counter.step else {
                continue;
            };
            let inputs = values.inputs_of(step);
            for (axis, steps) in (0..).zip(&mut self.steps_by_grid) {
                *steps |= is_open && inputs.meets(Inputs::special(Special::Nctaid(axis)));
            }
            self.leaves_grid_loop |= is_by_data && inputs.meets(Inputs::axes(Special::Nctaid));
            if !is_by_thread || !values.inputs_of(counter.start).meets(x) {
                continue;
            }
            self.steps_by_block |=
                inputs.meets(width) && inputs.is_within(Inputs::axes(Special::Ntid));
            if exprs
                .plain(counter.start)
                .is_some_and(|it| is_tid(exprs, &it))
            {
                let found = exprs.plain(step).and_then(|it| Formula::of(exprs, &it));
                // A compiler that unrolls a loop leaves another for the rest, which has the true step.
                let rank = |step: &Formula| match *step {
                    Formula::Param { .. } => Some(0),
                    Formula::Number(step) if step % WARP == 0 => Some(step),
                    _ => None,
                };
                let steps = self.step.take().into_iter().chain(found);
                self.step = steps.filter(|it| rank(it).is_some()).min_by_key(rank);
            }
        }
    }
}

fn fills_smem_in_pieces(kernel: &Kernel, values: &Values) -> bool {
    let mut places = BTreeMap::new();
    let writes = kernel.accesses().filter(|it| it.1.writes);
    let mut addresses = writes.filter_map(|(value, _)| values.address(value));
    addresses.any(|it| match it.base {
        Base::Object(array) if kernel[array].space == Space::Shared => {
            (values.inputs_of(it.offset)).meets(Inputs::special(Special::Tid(0)))
                && *places.entry(array).or_insert(it.offset) != it.offset
        }
        _ => false,
    })
}

/// Whether the next row of a block starts where the last has ended.
fn is_flat(index: &Index<'_>) -> bool {
    Thread::firsts().into_iter().all(|first| {
        let [right, down] = [0, 1].map(|axis| index.rise(first, first.at(axis, 1)));
        let row = index.rise(first, first.at(0, first.ntid[0]));
        let is_by_warps = down == Some(first.ntid[0] / WARP);
        down > Some(0) && down == row && (right > Some(0) || is_by_warps)
    })
}

fn is_tid(exprs: &Exprs, terms: &Polynomial) -> bool {
    let tid = Node::Special(Special::Tid(0));
    let is_it = |factors: &[Expr]| matches!(*factors, [it] if *exprs.node(it) == tid);
    terms.len() == 1 && terms.iter().all(|(it, &times)| times == 1 && is_it(it))
}

fn row_length(kernel: &Kernel, values: &Values) -> Option<Formula> {
    let exprs = values.exprs();
    let conditions = (kernel.block_ids()).filter_map(|block| values.arrival(block)?.condition);
    conditions
        .flat_map(|condition| exprs.conjuncts(condition))
        .filter_map(|predicate| Test::of(exprs, predicate))
        .filter(|test| test.constant == 0 && is_tid(exprs, &test.index))
        .find_map(|test| Formula::of(exprs, &test.bound))
}

/// The 64 bits of a parameter that a kernel compares with 0, by its position and their offset in it.
pub fn tested_for_null(kernel: &Kernel, values: &Values) -> BTreeSet<(usize, usize)> {
    let (exprs, mut tested) = (values.exprs(), Vec::new());
    for value in kernel.values().filter(|&it| values.may_run(kernel, it)) {
        if let (Op::Compare(Comparison::Eq | Comparison::Ne, _), &[a, b]) =
            (kernel[value].op, &kernel[value].args[..])
        {
            let sides = [(a, b), (b, a)].into_iter();
            let null = sides.filter(|&(_, it)| exprs.as_constant(values.of(it)) == Some(0));
            tested.extend(null.map(|(it, _)| values.of(it)));
        }
    }
    let mut params = BTreeSet::new();
    while let Some(expr) = tested.pop() {
        match *exprs.node(expr) {
            Node::Param {
                index,
                offset,
                size: 8,
            } => _ = params.insert((index as usize, offset as usize)),
            // A compiler tests several pointers at once.
            Node::Binary(Operator::Or, a, b) => tested.extend([a, b]),
            _ => {}
        }
    }
    params
}
