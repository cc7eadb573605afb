//! Repeats the pass until the flows settle, and finds the pointers and what escapes.

use std::collections::BTreeSet;

use super::state::{Flow, Flows, Propagation, StackPart};
use crate::hash::QuickMap;
use crate::ir::{Kernel, ObjectId, Op, Value};
use crate::values::origins::{Origin, OriginSets};
use crate::values::solver::Solver;

/// If the answer has not settled by then, whatever goes round a cycle may be anything.
const MAX_PASSES: usize = 12;

impl Flows {
    pub fn solve(solver: &mut Solver<'_>) -> Self {
        let kernel = solver.kernel;
        let declared = (0..)
            .zip(&kernel.params)
            .filter(|(_, param)| param.is_pointer);
        let mut flows = Self {
            of: Vec::new(),
            sets: OriginSets::new(),
            cells: QuickMap::default(),
            pointers: declared
                .map(|(index, _)| Origin::Param {
                    index,
                    offset: Some(0),
                })
                .collect(),
            escaped: BTreeSet::new(),
        };
        for value in kernel.values() {
            if let Op::FromGeneric(_) = kernel[value].op
                && let Op::Param { index, offset } = kernel[kernel[value].args[0]].op
            {
                flows.pointers.insert(Origin::Param {
                    index,
                    offset: Some(offset),
                });
            }
        }
        flows.settle(solver);
        if flows.find_pointers(kernel) {
            flows.settle(solver);
        }
        flows.find_escaped(solver);
        flows
    }

    fn settle(&mut self, solver: &mut Solver<'_>) {
        let kernel = solver.kernel;
        self.of = vec![Flow::default(); kernel.instructions.len()];
        self.cells.clear();
        let has_cycles = !kernel.loops.is_empty() || kernel.is_irreducible;
        for pass in 0..=MAX_PASSES {
            let mut walk = Propagation {
                flows: self,
                solver,
                gives_up: pass == MAX_PASSES,
                has_changed: false,
            };
            for block in kernel.block_ids() {
                if walk.solver.arrivals[block.index()].is_some() {
                    kernel[block].values().for_each(|value| walk.value(value));
                }
            }
            if !walk.has_changed || !has_cycles && self.cells.is_empty() {
                return;
            }
        }
    }

    /// A parameter is a pointer if it alone can be behind an address. Says whether it found another.
    fn find_pointers(&mut self, kernel: &Kernel) -> bool {
        let known = self.pointers.len();
        for instruction in &kernel.instructions {
            if let Op::Access(_) | Op::FromGeneric(_) = instruction.op
                && let address = self.of[instruction.args[0].index()]
                && let [
                    origin @ Origin::Param {
                        offset: Some(_), ..
                    },
                ] = *self.sets.list(address.origins)
                && kernel[instruction.args[0]].ty.size == kernel.address_size
            {
                self.pointers.insert(origin);
            }
        }
        self.pointers.len() > known
    }

    fn find_escaped(&mut self, solver: &Solver<'_>) {
        let kernel = solver.kernel;
        let is_private = |origin: &Origin| matches!(*origin, Origin::Object(it) if kernel[it].is_on_stack() && !kernel[it].escapes);
        for instruction in &kernel.instructions {
            let origins = |value: &Value| self.sets.list(self.of[value.index()].origins);
            let given = match (instruction.op, &instruction.args[..]) {
                _ if solver.arrivals[instruction.block.index()].is_none() => continue,
                (Op::Access(access), [address, data @ ..]) if access.writes => {
                    let stays =
                        !origins(address).is_empty() && origins(address).iter().all(is_private);
                    if stays { continue } else { data }
                }
                (Op::Texture { writes: true }, args) => args,
                (op, args) if op.runs_unknown_code() => args,
                _ => continue,
            };
            self.escaped.extend(given.iter().flat_map(origins));
        }
        for (id, object) in (0..).zip(&kernel.objects).filter(|(_, it)| it.escapes) {
            let held = self.cells.get(&(ObjectId(id), StackPart::Whole));
            self.escaped
                .extend(held.map_or(&[][..], |it| self.sets.list(it.origins)));
            self.escaped.extend(object.param.map(|index| Origin::Param {
                index,
                offset: None,
            }));
        }
    }
}
