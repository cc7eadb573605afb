//! Splits each address into a base and an offset.

use super::expr::{Expr, Node, Sign};
use super::flow::Flows;
use super::origins::Origin;
use super::solver::Solver;
use crate::ir::{Access, Object, ObjectId, Special, Value};
use crate::ptx::Space;

/// The address of one access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// All of it, in the access's state space.
    pub whole: Expr,
    /// What it is an offset from.
    pub base: Base,
    /// What it may point into, in order. It is never empty.
    pub origins: Vec<Origin>,
    /// The value of the base. It is 0 if no one part of the address is that.
    pub pointer: Expr,
    /// `whole - pointer`, in bytes.
    pub offset: Expr,
}

/// What an address is an offset from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// A pointer in a parameter of the entry.
    Param {
        /// The parameter's position.
        index: u32,
        /// The pointer's offset within it.
        offset: u32,
    },
    /// A variable.
    Object(ObjectId),
    /// A pointer from memory.
    Loaded,
    /// One of the address's origins.
    OneOf,
    /// It may be anything.
    Unknown,
}

impl Address {
    pub(super) fn of(solver: &mut Solver<'_>, flows: &Flows, at: Value, access: &Access) -> Self {
        let instruction = &solver.kernel[at];
        let start = solver.seen(instruction.args[0], instruction.block);
        let whole = solver.exprs.offset(start, access.offset);
        let bits = solver.exprs.bits(whole);

        // What has flowed into it may have cancelled out.
        let mut origins = flows
            .sets
            .list(flows.of[instruction.args[0].index()].origins)
            .to_vec();
        let holds = |solver: &Solver<'_>, expr, origin: &Origin| {
            solver.exprs.mentions(expr, |leaf| match (leaf, *origin) {
                (&Node::Opaque(value), _) => {
                    let own = flows.sets.list(flows.of[value.index()].origins);
                    own.contains(origin) || own.contains(&Origin::Unknown)
                }
                (&Node::Address(own), Origin::Object(object)) => own == object,
                (
                    &Node::Param {
                        index: own,
                        offset: at,
                        ..
                    },
                    Origin::Param { index, offset },
                ) => own == index && offset.is_none_or(|offset| offset / 8 == at / 8),
                (Node::Special(Special::Environment(_)), Origin::Loaded) => true,
                (_, origin) => origin == Origin::Unknown,
            })
        };
        origins.retain(|origin| holds(solver, whole, origin));
        if origins.is_empty() {
            origins.push(Origin::Unknown);
        }
        let base = match origins[..] {
            [.., Origin::Unknown] => Base::Unknown,
            [
                Origin::Param {
                    index,
                    offset: Some(offset),
                },
            ] => Base::Param { index, offset },
            [Origin::Object(object)] => Base::Object(object),
            [Origin::Loaded] => Base::Loaded,
            _ => Base::OneOf,
        };

        let (_, terms) = solver.exprs.terms(whole);
        let mut parts = terms.clone();
        parts.retain(|&(term, _)| matches!(solver.exprs.node(term), Node::Window(_)));
        match base {
            Base::Param { index, offset } => {
                let param = solver
                    .exprs
                    .param(index, offset, solver.kernel.address_size);
                parts.push((solver.exprs.resize(Sign::Unsigned, param, bits.max(8)), 1));
            }
            Base::Object(object) => {
                let space = match solver.kernel[object] {
                    // A function's parameter whose address is taken lies in local memory.
                    Object {
                        space: Space::Param,
                        param: None,
                        ..
                    } => Space::Local,
                    Object { space, .. } => space,
                };
                if access.space.is_none() && space != Space::Global {
                    parts = vec![(solver.window(space, bits.max(8)), 1)];
                }
                parts.push((solver.address(object, bits.max(8)), 1));
            }
            _ => {
                let is_pointer = |&&(term, times): &&(Expr, i64)| {
                    times == 1
                        && !matches!(solver.exprs.node(term), Node::Extend(..))
                        && origins
                            .iter()
                            .all(|it| *it != Origin::Unknown && holds(solver, term, it))
                };
                if let [only] = Vec::from_iter(terms.iter().filter(is_pointer))[..] {
                    parts.push(*only);
                }
            }
        }
        let pointer = solver.exprs.sum(0, &parts, bits);
        Self {
            whole,
            base,
            origins,
            pointer,
            offset: solver.exprs.sub(whole, pointer),
        }
    }
}
