//! Integer expressions that wrap as a GPU's registers do.
//!
//! Each is stored once and in a normal form, so equal numbers mean equal expressions. No rule
//! assumes that arithmetic does not wrap, unless the ranges of its operands show it.

mod bitwise;
mod division;
mod evaluate;
mod logic;
mod plain;
mod range;
mod rewrite;
mod sum;

pub use plain::Polynomial;
pub use range::Range;

use crate::hash::QuickMap;
use crate::ir::{BlockId, Comparison, Kernel, LoopId, ObjectId, Special, Value};
use crate::ptx::Space;

/// No expression that is kept has more nodes, counted as a tree. That bounds all recursion here.
const MAX_SIZE: u32 = 320;
/// Nor has a sum more terms.
const MAX_TERMS: usize = 24;

/// An expression. It has a width in bits, which is 1 for a predicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Expr(u32);

impl Expr {
    /// Its position among the expressions of its analysis.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// How bits are read as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    /// From 0 up.
    Unsigned,
    /// As two's complement.
    Signed,
}

/// The top of an expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A number, extended by its sign. So a true predicate is -1.
    Constant(i64),
    /// A special register that [is fixed](Special::is_fixed).
    Special(Special),
    /// Bytes of one of the entry's parameters.
    Param {
        /// The parameter's position.
        index: u32,
        /// Bytes into it.
        offset: u32,
        /// How many bytes.
        size: u8,
    },
    /// The address of a variable, in its own state space.
    Address(ObjectId),
    /// What is added to an address of this space to make it generic.
    Window(Space),
    /// How often the thread has gone back to the loop's header since it last entered the loop.
    /// It has 64 bits, and keeps its last value after the loop.
    Iteration(LoopId),
    /// What an instruction gave when the thread last ran it.
    Opaque(Value),
    /// A constant, plus terms times their coefficients. No term is a sum or a constant.
    Sum(i64, Vec<(Expr, i64)>),
    /// A product of two factors or more.
    Product(Vec<Expr>),
    /// A narrower expression, extended.
    Extend(Sign, Expr),
    /// The low bits of a wider expression.
    Truncate(Expr),
    /// Other arithmetic.
    Binary(Operator, Expr, Expr),
    /// Whether two are equal.
    Equal(Expr, Expr),
    /// Whether the first is less than the second.
    Less(Sign, Expr, Expr),
    /// The opposite of a predicate.
    Not(Expr),
    /// Whether both predicates hold. If one is false, the other need have no value.
    Both(Expr, Expr),
    /// The second if the first holds, and otherwise the third. The other need have no value.
    Select(Expr, Expr, Expr),
    /// How often a counter passes a test. It has 64 bits.
    Count(Count),
}

/// Arithmetic that is no polynomial. The amount of a shift is unsigned, and may have any width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "these are PTX's own names")]
pub enum Operator {
    MulHi(Sign),
    Div(Sign),
    Rem(Sign),
    Min(Sign),
    Max(Sign),
    And,
    Or,
    Xor,
    Shl,
    Shr(Sign),
}

/// The least `k` for which `start + k * step` fails a test against `bound`.
///
/// It cannot be evaluated for numbers with which the counter would wrap before it fails an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Count {
    /// The first value that is tested.
    pub start: Expr,
    /// What is added to it each time.
    pub step: Expr,
    /// What it is compared with.
    pub bound: Expr,
    /// The test, with the counter on its left.
    pub test: Comparison,
    /// How the test reads its sides.
    pub sign: Sign,
    /// How the counter is extended, if it is narrower than the bound.
    pub extension: Option<Sign>,
}

impl Node {
    /// Visits the expressions that it is made of.
    pub fn each_operand(&self, mut visit: impl FnMut(Expr)) {
        match *self {
            Self::Sum(_, ref terms) => terms.iter().for_each(|term| visit(term.0)),
            Self::Product(ref factors) => factors.iter().for_each(|factor| visit(*factor)),
            Self::Extend(_, a) | Self::Truncate(a) | Self::Not(a) => visit(a),
            Self::Binary(_, a, b) | Self::Equal(a, b) | Self::Less(_, a, b) | Self::Both(a, b) => {
                visit(a);
                visit(b);
            }
            Self::Select(a, b, c) => [a, b, c].into_iter().for_each(visit),
            Self::Count(count) => [count.start, count.step, count.bound]
                .into_iter()
                .for_each(visit),
            _ => {}
        }
    }
}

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
    pub(super) fn new(kernel: &Kernel) -> Self {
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

    pub(super) fn opaque(value: Value) -> Expr {
        Expr(value.0)
    }

    pub(super) fn size(&self, expr: Expr) -> u32 {
        self.stored(expr).size
    }

    /// The expression, unless it is too large to keep.
    pub(super) fn kept(&self, expr: Expr) -> Option<Expr> {
        (self.size(expr) <= MAX_SIZE).then_some(expr)
    }

    pub(super) fn constant(&mut self, number: i64, bits: u8) -> Expr {
        let number = wrap(number, bits);
        let zeros = (number.trailing_zeros() as u8).min(bits);
        let range = Range::exactly(number);
        self.leaf(Node::Constant(number), bits, range, zeros, BlockId(0))
    }

    /// A leaf, with what is known of it. It gets its value in the block `from`.
    pub(super) fn leaf(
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
    fn intern(&mut self, node: Node, bits: u8) -> Expr {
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

/// The width of a value of this many bytes.
pub(super) fn bits_of(size: u8) -> u8 {
    match size {
        0 => 1,
        1..8 => 8 * size,
        _ => 64,
    }
}

/// Cuts a number to a width, and extends it by its sign.
#[inline(always)]
fn wrap(number: i64, bits: u8) -> i64 {
    number << (64 - bits) >> (64 - bits)
}

impl Sign {
    /// Reads the low bits of a number.
    pub fn read(self, number: i64, bits: u8) -> i128 {
        match self {
            Self::Signed => wrap(number, bits).into(),
            Self::Unsigned => (number.cast_unsigned() & u64::MAX >> (64 - bits)).into(),
        }
    }
}
