//! The finished analysis, and the questions that it answers.

use std::collections::BTreeSet;

use super::address::Address;
use super::arrival::Arrival;
use super::expr::{Expr, Exprs, Node};
use super::flow::{Flows, StackPart};
use super::given::Given;
use super::inputs::Inputs;
use super::origins::Origin;
use super::solver::Solver;
use super::trips::Trips;
use crate::ir::{BlockId, Kernel, LoopId, ObjectId, Value};

/// The analysis of one kernel.
#[derive(Clone, Debug)]
pub struct Values {
    exprs: Exprs,
    of: Vec<Expr>,
    arrivals: Vec<Option<Arrival>>,
    /// For each block, the nearest on its way, itself included, whose condition is not just true.
    nearest_test: Vec<Option<BlockId>>,
    trips: Vec<Trips>,
    flows: Flows,
    addresses: Vec<(Value, Address)>,
}

impl Values {
    /// Analyses a kernel, in time linear in its size, for the launches that agree with `given`.
    pub fn analyse(kernel: &Kernel, given: &Given) -> Self {
        let mut solver = Solver::solve(kernel, given);
        let flows = Flows::solve(&mut solver);
        let mut addresses = Vec::new();
        for (value, access) in kernel.accesses() {
            let guard = kernel[value].guard.map(|guard| solver.of[guard.index()]);
            let is_skipped = guard.is_some_and(|it| solver.exprs.as_truth(it) == Some(false));
            if solver.arrivals[kernel[value].block.index()].is_some() && !is_skipped {
                addresses.push((value, Address::of(&mut solver, &flows, value, access)));
            }
        }
        let mut nearest_test: Vec<Option<BlockId>> = Vec::new();
        for (block, arrival) in kernel.block_ids().zip(&solver.arrivals) {
            nearest_test.push(arrival.and_then(|Arrival { after, condition }| {
                match condition.and_then(|it| solver.exprs.as_truth(it)) {
                    Some(true) => nearest_test[after?.index()],
                    _ => Some(block),
                }
            }));
        }
        Self {
            exprs: solver.exprs,
            of: solver.of,
            arrivals: solver.arrivals,
            nearest_test,
            trips: solver.trips,
            flows,
            addresses,
        }
    }

    /// Its expressions.
    pub fn exprs(&self) -> &Exprs {
        &self.exprs
    }

    /// The expression of a value.
    pub fn of(&self, value: Value) -> Expr {
        self.of[value.index()]
    }

    /// The accesses that a thread may make, in order.
    pub fn addresses(&self) -> &[(Value, Address)] {
        &self.addresses
    }

    /// The address of an access. `None` if no thread makes it.
    pub fn address(&self, access: Value) -> Option<&Address> {
        let position = self.addresses.binary_search_by_key(&access, |it| it.0);
        Some(&self.addresses[position.ok()?].1)
    }

    /// How a thread gets to a block. `None` if none does.
    pub fn arrival(&self, block: BlockId) -> Option<Arrival> {
        self.arrivals[block.index()]
    }

    /// Whether a thread may run an instruction: its block is reached, and its guard may hold.
    pub fn may_run(&self, kernel: &Kernel, value: Value) -> bool {
        let guard = kernel[value]
            .guard
            .and_then(|it| self.exprs.as_truth(self.of(it)));
        self.arrival(kernel[value].block).is_some() && guard != Some(false)
    }

    /// The conditions on the way to a block, from the nearest, each with the block that it leads to.
    /// `None` stands for one that is not known. There may be as many as there are blocks.
    ///
    /// They do not say that a loop gets as far as its iteration; its [`trips`](Self::trips) do.
    pub fn conditions(&self, block: BlockId) -> impl Iterator<Item = (BlockId, Option<Expr>)> {
        let before = |test: &BlockId| self.nearest_test[self.arrival(*test)?.after?.index()];
        std::iter::successors(self.nearest_test[block.index()], before)
            .map(|test| (test, self.arrival(test).and_then(|it| it.condition)))
    }

    /// The predicates that are known to hold whenever an instruction runs, from the nearest.
    pub fn guards(&self, kernel: &Kernel, value: Value) -> impl Iterator<Item = Expr> {
        let own = kernel[value].guard.map(|guard| self.of(guard));
        let on_the_way = self.conditions(kernel[value].block).filter_map(|it| it.1);
        own.into_iter()
            .chain(on_the_way)
            .flat_map(|it| self.exprs.conjuncts(it))
    }

    /// What is known of a loop's trips.
    pub fn trips(&self, of: LoopId) -> &Trips {
        &self.trips[of.index()]
    }

    /// What a value may be computed from.
    pub fn inputs(&self, value: Value) -> Inputs {
        self.flows.of[value.index()].inputs
    }

    /// What an expression may be computed from. An iteration counts as nothing.
    pub fn inputs_of(&self, expr: Expr) -> Inputs {
        let mut all = Inputs::NONE;
        self.exprs.each_leaf(expr, &mut |leaf| {
            all |= match *leaf {
                Node::Special(special) => Inputs::special(special),
                Node::Param { index, .. } => Inputs::param(index),
                Node::Opaque(value) => self.inputs(value),
                _ => Inputs::NONE,
            };
        });
        all
    }

    /// What a value may point into, if it is a pointer. A number of 64 bits may have origins too.
    pub fn origins(&self, value: Value) -> &[Origin] {
        self.flows.sets.list(self.flows.of[value.index()].origins)
    }

    /// The origins of all that is stored in an object on the stack, such as the arguments of `printf`.
    pub fn held_in(&self, object: ObjectId) -> &[Origin] {
        let held = self.flows.cells.get(&(object, StackPart::Whole));
        held.map_or(&[], |it| self.flows.sets.list(it.origins))
    }

    /// The origins in parameters that are surely pointers: declared or converted as such, or alone
    /// behind an address.
    pub fn pointers(&self) -> &BTreeSet<Origin> {
        &self.flows.pointers
    }

    /// The origins that may be stored in memory that others can read, or given to code that is not known.
    pub fn escaped(&self) -> &BTreeSet<Origin> {
        &self.flows.escaped
    }
}
