//! What loads give, and what flows through the part of the stack that did not become values.

use super::state::{Flow, Propagation, StackPart};
use crate::ir::{Access, AccessKind, ObjectId, Value};
use crate::values::expr::Node;
use crate::values::inputs::Inputs;
use crate::values::origins::{Origin, OriginSet};

const WORD: i64 = 8;

impl Propagation<'_, '_> {
    /// The words of an object that one lane of an access covers, if its place is fixed.
    fn words(
        &self,
        access: &Access,
        address: Value,
        lane: usize,
    ) -> Option<impl Iterator<Item = StackPart> + use<>> {
        let exprs = &self.solver.exprs;
        let (constant, terms) = exprs.terms(self.solver.of[address.index()]);
        let is_base = |&(term, times): &(_, i64)| {
            times == 1 && matches!(exprs.node(term), Node::Address(_) | Node::Window(_))
        };
        let is_plain = matches!(access.kind, AccessKind::Load | AccessKind::Store);
        (is_plain && terms.iter().all(is_base)).then_some(())?;
        let size = i64::from(access.ty?.size);
        let start = constant
            .checked_add(access.offset)?
            .checked_add(lane as i64 * size)?;
        Some((start / WORD..=start.checked_add(size - 1)? / WORD).map(StackPart::Word))
    }

    pub fn store(&mut self, access: &Access, args: &[Value]) {
        let address = self.flows.of[args[0].index()];
        for origin in self.flows.sets.list(address.origins).to_vec() {
            let Origin::Object(object) = origin else {
                continue;
            };
            if !self.solver.kernel[object].is_on_stack() {
                continue;
            }
            for (lane, data) in args[1..].iter().enumerate() {
                let data = self.join(
                    self.flows.of[data.index()],
                    Flow::of(address.inputs, OriginSet::EMPTY),
                );
                let words = self.words(access, args[0], lane);
                let cells = words.map_or(vec![StackPart::Anywhere], Vec::from_iter);
                for cell in cells.into_iter().chain([StackPart::Whole]) {
                    let old = self.cell(object, cell);
                    let grown = self.join(old, data);
                    self.has_changed |= grown != old;
                    self.flows.cells.insert((object, cell), grown);
                }
            }
        }
    }

    fn cell(&self, object: ObjectId, cell: StackPart) -> Flow {
        self.flows
            .cells
            .get(&(object, cell))
            .copied()
            .unwrap_or_default()
    }

    pub fn load(&mut self, access: &Access, address: Value, lane: u16) -> Flow {
        let kernel = self.solver.kernel;
        let Flow {
            inputs, origins, ..
        } = self.flows.of[address.index()];
        let elsewhere = Flow::of(inputs | Inputs::MEMORY, OriginSet::LOADED);
        let origins = self.flows.sets.list(origins).to_vec();
        let mut all = if origins.is_empty() {
            elsewhere
        } else {
            Flow::of(inputs, OriginSet::EMPTY)
        };
        for origin in origins {
            let object = match origin {
                Origin::Object(object) if kernel[object].is_on_stack() => object,
                // It may be a slot of the stack that has been lost sight of.
                Origin::Unknown if !self.flows.cells.is_empty() => return Flow::ANYTHING,
                _ => {
                    all = self.join(all, elsewhere);
                    continue;
                }
            };
            if let Some(index) = kernel[object].param {
                let origins = self.flows.sets.of(vec![Origin::Param {
                    index,
                    offset: None,
                }]);
                all = self.join(all, Flow::of(Inputs::param(index), origins));
                continue;
            }
            if self.gives_up {
                return Flow::ANYTHING;
            }
            let words = self.words(access, address, lane.into());
            for cell in words.map_or(vec![StackPart::Whole], |it| {
                it.chain([StackPart::Anywhere]).collect()
            }) {
                all = self.join(all, self.cell(object, cell));
            }
            if kernel[object].escapes {
                all = self.join(all, elsewhere);
            }
        }
        all
    }
}
