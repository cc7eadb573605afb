//! An entry, in all the forms in which it was read.

use crate::body::Line;
use crate::ir::{Kernel, ObjectId, Reachable, Value};
use crate::ptx::{Function, Space, Statement};
use crate::values::{Expr, Node, Values};

#[derive(Clone, Copy)]
pub(super) struct Entry<'r> {
    pub reachable: &'r Reachable<'r>,
    pub kernel: &'r Kernel,
    pub values: &'r Values,
}

impl<'r> Entry<'r> {
    pub fn function(self, position: usize) -> &'r Function<'r> {
        &self.reachable.functions[position].1
    }

    /// The position of the function that declares a variable of the stack.
    pub fn owner(self, object: ObjectId) -> Option<usize> {
        self.reachable.position(self.kernel[object].item)
    }

    pub fn can_name(self, object: ObjectId) -> bool {
        crate::checked::can_name(self.reachable, self.kernel, object)
    }

    pub fn statement(self, value: Value) -> Option<&'r Statement<'r>> {
        let (function, at) = self.kernel.position(self.kernel[value].source);
        self.function(function).statements.get(at)
    }

    pub fn line(self, statement: &Statement<'_>) -> Option<Line> {
        Line::at(self.reachable.module, statement.loc?)
    }

    /// The variable and the offset of an address that is the same for every thread. `None` is the generic space.
    pub fn fixed(self, address: Expr, space: Option<Space>) -> Option<(ObjectId, usize)> {
        let exprs = self.values.exprs();
        let (offset, terms) = exprs.terms(address);
        let (mut object, mut window) = (None, None);
        for (term, times) in terms {
            match (exprs.node(term), times) {
                (&Node::Address(it), 1) if object.is_none() => object = Some(it),
                (&Node::Window(it), 1) if window.is_none() => window = Some(it),
                _ => return None,
            }
        }
        let own = self.kernel[object?].space;
        let is_in_space = match space {
            Some(space) => space == own && window.is_none(),
            None => window.unwrap_or(Space::Global) == own && exprs.bits(address) == 64,
        };
        is_in_space.then_some((object?, usize::try_from(offset).ok()?))
    }
}
