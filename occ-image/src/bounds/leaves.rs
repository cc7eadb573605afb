//! What the leaves of expressions are to a binding.

use super::atoms::Level;
use super::interface::{Buffer, Call, Number};
use crate::hash::QuickMap;
use crate::ir::{Kernel, Special};
use crate::values::{Expr, Exprs, Node, Operator, Sign};

/// A verdict depends on no more of a buffer's address than its remainder by this, and whether it is 0.
pub(super) const MAX_ALIGN: u32 = 256;

/// What some bytes of the parameters are.
pub(super) enum Argument {
    Number(Number),
    Buffer(usize),
    /// Part of a buffer's address.
    Other,
}

/// The buffers of a binding, and the numbers that a proof reads.
#[derive(Clone, Debug)]
pub(super) struct Arguments {
    pub buffers: Vec<Buffer>,
    pub numbers: Vec<Number>,
}

impl Arguments {
    pub fn at(&self, index: u32, offset: u32, size: u8) -> Argument {
        let (param, offset, size) = (index as usize, offset as usize, usize::from(size));
        let mut places =
            (self.buffers.iter().enumerate()).filter_map(|(at, it)| Some((at, it.place?)));
        let overlapped = places.find(|(_, it)| {
            it.param == param && it.offset < offset + size && offset < it.offset + 8
        });
        match overlapped {
            None => Argument::Number(Number {
                param,
                offset,
                size,
            }),
            Some((buffer, place)) if place.offset == offset && size == 8 => {
                Argument::Buffer(buffer)
            }
            Some(_) => Argument::Other,
        }
    }

    /// The position of a number among those that a call gives.
    pub fn require(&mut self, number: Number) -> usize {
        self.numbers
            .iter()
            .position(|&it| it == number)
            .unwrap_or_else(|| {
                self.numbers.push(number);
                self.numbers.len() - 1
            })
    }

    /// Asks each call for the numbers in an expression.
    pub fn require_all(&mut self, exprs: &Exprs, expr: Expr) {
        exprs.each_leaf(expr, &mut |leaf| {
            if let Node::Param {
                index,
                offset,
                size,
            } = *leaf
                && let Argument::Number(number) = self.at(index, offset, size)
            {
                self.require(number);
            }
        });
    }

    /// The bits of a leaf that is the same for all threads.
    pub fn value(&self, leaf: &Node, call: &Call<'_>) -> Option<u64> {
        Some(match *leaf {
            Node::Special(Special::Ntid(axis)) => call.block[usize::from(axis)].into(),
            Node::Special(Special::Nctaid(axis)) => call.grid[usize::from(axis)].into(),
            Node::Special(Special::DynamicSmemSize) => call.smem.into(),
            Node::Param {
                index,
                offset,
                size,
            } => {
                let (param, offset, size) = (index as usize, offset as usize, size.into());
                match self.numbers.iter().position(|&it| {
                    it == Number {
                        param,
                        offset,
                        size,
                    }
                }) {
                    Some(position) => call.numbers[position],
                    None => {
                        let is_there = |it: &Buffer| {
                            it.place
                                .is_some_and(|it| (it.param, it.offset) == (param, offset))
                        };
                        call.buffers[self.buffers.iter().position(is_there)?].address
                    }
                }
            }
            _ => return None,
        })
    }

    /// Whether the call's numbers decide an expression. It may ask whether a buffer is null or aligned.
    pub fn is_uniform(&self, exprs: &Exprs, expr: Expr) -> bool {
        self.is_decided(exprs, expr, false)
    }

    fn is_decided(&self, exprs: &Exprs, expr: Expr, only_low_bits: bool) -> bool {
        let node = exprs.node(expr);
        let keeps_low = match *node {
            Node::Constant(_)
            | Node::Special(Special::Ntid(_) | Special::Nctaid(_) | Special::DynamicSmemSize) => {
                return true;
            }
            Node::Special(_)
            | Node::Address(_)
            | Node::Window(_)
            | Node::Iteration(_)
            | Node::Opaque(_) => return false,
            Node::Param {
                index,
                offset,
                size,
            } => {
                return only_low_bits
                    || matches!(self.at(index, offset, size), Argument::Number(_));
            }
            Node::Equal(a, b)
                if exprs.as_constant(b) == Some(0)
                    && matches!(exprs.node(a), Node::Param { size: 8, .. }) =>
            {
                return true;
            }
            Node::Binary(Operator::Rem(Sign::Unsigned), _, b)
                if (exprs.as_constant(b))
                    .is_some_and(|it| it > 0 && i64::from(MAX_ALIGN) % it == 0) =>
            {
                true
            }
            Node::Sum(..) | Node::Truncate(_) | Node::Binary(Operator::Or, ..) => only_low_bits,
            _ => false,
        };
        let mut all = true;
        node.each_operand(|operand| all = all && self.is_decided(exprs, operand, keeps_low));
        all
    }

    /// When an expression gets its value.
    pub fn level(&self, kernel: &Kernel, exprs: &Exprs, expr: Expr) -> Level {
        if self.is_uniform(exprs, expr) {
            return Level::Call;
        }
        let mut level = Level::Thread;
        exprs.each_leaf(expr, &mut |leaf| {
            level = level.max(match *leaf {
                Node::Special(Special::Ctaid(_)) => Level::Block,
                Node::Iteration(of) => Level::Code(kernel[of].header.0, false),
                Node::Opaque(value) => Level::Code(kernel[value].block.0, true),
                _ => Level::Thread,
            });
        });
        level
    }
}

/// How to read each leaf as a number: unsigned if some operation takes it so, and none as signed. Either is sound.
pub(super) fn readings(exprs: &Exprs) -> QuickMap<Expr, Sign> {
    let mut signs = QuickMap::default();
    for node in exprs.nodes() {
        use Operator::{Div, Max, Min, MulHi, Rem, Shr};
        let (Node::Extend(sign, _)
        | Node::Less(sign, ..)
        | Node::Binary(
            Div(sign) | Rem(sign) | Min(sign) | Max(sign) | MulHi(sign) | Shr(sign),
            ..,
        )) = *node
        else {
            continue;
        };
        node.each_operand(|operand| {
            if matches!(exprs.node(operand), Node::Param { .. } | Node::Opaque(_))
                && signs.get(&operand) != Some(&Sign::Signed)
            {
                signs.insert(operand, sign);
            }
        });
    }
    signs
}
