//! Stores each expression once, with what is known of it.

use super::node::{Expr, Node, bits_of, wrap};
use super::range::Range;
use crate::hash::QuickMap;
use crate::ir::{BlockId, Kernel, Value};

/// No expression that is kept has more nodes, counted as a tree. That bounds all recursion here.
const MAX_SIZE: u32 = 320;
/// Nor has a sum more terms.
pub(super) const MAX_TERMS: usize = 24;

#[derive(Clone, Debug)]
struct Stored {
    node: Node,
    bits: u8,
    range: Range,
    /// How many of its low bits are surely 0.
    zeros: u8,
    size: u32,
    /// The last block that gives a value to one of its leaves.
    latest: BlockId,
}

/// The expressions of one analysis.
#[derive(Clone, Debug)]
pub struct Exprs {
    /// It starts with the opaque expression of each value.
    all: Vec<Stored>,
    known: QuickMap<(Node, u8), Expr>,
}

impl Exprs {
    pub(in crate::values) fn new(kernel: &Kernel) -> Self {
        let opaque = |value: Value| {
            let bits = bits_of(kernel[value].ty.size);
            Stored {
                node: Node::Opaque(value),
                bits,
                range: Range::full(bits),
                zeros: 0,
                size: 1,
                latest: kernel[value].block,
            }
        };
        Self {
            all: kernel.values().map(opaque).collect(),
            known: QuickMap::default(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    /// The top of each expression.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.all.iter().map(|it| &it.node)
    }

    /// The top of an expression.
    #[inline(always)]
    pub fn node(&self, expr: Expr) -> &Node {
        &self.stored(expr).node
    }

    /// Its width. Of a value wider than 64 bits, it is 64.
    #[inline(always)]
    pub fn bits(&self, expr: Expr) -> u8 {
        self.stored(expr).bits
    }

    /// Bounds on it, read as signed, that hold for every thread of every launch.
    #[inline(always)]
    pub fn range(&self, expr: Expr) -> Range {
        self.stored(expr).range
    }

    /// How many of its low bits are surely 0.
    pub fn trailing_zeros(&self, expr: Expr) -> u8 {
        self.stored(expr).zeros
    }

    /// Its value, extended by its sign, if it is a constant.
    #[inline(always)]
    pub fn as_constant(&self, expr: Expr) -> Option<i64> {
        match self.stored(expr).node {
            Node::Constant(number) => Some(number),
            _ => None,
        }
    }

    /// Whether all its leaves have their values before a block is reached. For the header of a loop,
    /// that means that the loop does not change it.
    pub fn is_known_before(&self, expr: Expr, block: BlockId) -> bool {
        self.stored(expr).latest.0 < block.0
    }

    /// Visits its leaves other than constants, some perhaps more than once.
    pub fn each_leaf(&self, expr: Expr, visit: &mut dyn FnMut(&Node)) {
        match self.stored(expr) {
            Stored {
                node: Node::Constant(_),
                ..
            } => {}
            Stored { node, size: 1, .. } => visit(node),
            Stored { node, .. } => node.each_operand(|operand| self.each_leaf(operand, visit)),
        }
    }

    /// Whether one of its leaves passes a test.
    pub fn mentions(&self, expr: Expr, mut test: impl FnMut(&Node) -> bool) -> bool {
        let mut found = false;
        self.each_leaf(expr, &mut |leaf| found |= test(leaf));
        found
    }

    #[inline(always)]
    fn stored(&self, expr: Expr) -> &Stored {
        &self.all[expr.0 as usize]
    }

    pub(in crate::values) fn opaque(value: Value) -> Expr {
        Expr(value.0)
    }

    pub(in crate::values) fn size(&self, expr: Expr) -> u32 {
        self.stored(expr).size
    }

    /// The expression, unless it is too large to keep.
    pub(in crate::values) fn kept(&self, expr: Expr) -> Option<Expr> {
        (self.size(expr) <= MAX_SIZE).then_some(expr)
    }

    pub(in crate::values) fn constant(&mut self, number: i64, bits: u8) -> Expr {
        let number = wrap(number, bits);
        let zeros = (number.trailing_zeros() as u8).min(bits);
        let range = Range::exactly(number);
        self.leaf(Node::Constant(number), bits, range, zeros, BlockId(0))
    }

    /// A leaf, with what is known of it. It gets its value in the block `from`.
    pub(in crate::values) fn leaf(
        &mut self,
        node: Node,
        bits: u8,
        range: Range,
        zeros: u8,
        from: BlockId,
    ) -> Expr {
        let next = Expr(self.all.len() as u32);
        let expr = *self.known.entry((node.clone(), bits)).or_insert(next);
        if expr.0 == next.0 {
            self.all.push(Stored {
                node,
                bits,
                range,
                zeros,
                size: 1,
                latest: from,
            });
        }
        expr
    }

    /// Stores a node that is in normal form.
    pub(super) fn intern(&mut self, node: Node, bits: u8) -> Expr {
        let key = (node, bits);
        if let Some(&expr) = self.known.get(&key) {
            return expr;
        }
        let range = self.range_of(&key.0, bits);
        if range.min == range.max {
            return self.constant(range.min, bits);
        }
        let is_long = matches!(&key.0, Node::Sum(_, terms) if terms.len() > MAX_TERMS);
        let (mut size, mut latest) = (if is_long { MAX_SIZE } else { 1 }, 0);
        key.0.each_operand(|operand| {
            let operand = self.stored(operand);
            size = operand.size.saturating_add(size);
            latest = operand.latest.0.max(latest);
        });
        let expr = Expr(self.all.len() as u32);
        self.all.push(Stored {
            node: key.0.clone(),
            bits,
            range,
            zeros: self.zeros_of(&key.0).min(bits.into()) as u8,
            size,
            latest: BlockId(latest),
        });
        self.known.insert(key, expr);
        expr
    }
}
