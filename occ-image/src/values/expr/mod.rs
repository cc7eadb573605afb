//! Integer expressions that wrap as a GPU's registers do.
//!
//! Each is stored once and in a normal form, so equal numbers mean equal expressions. No rule
//! assumes that arithmetic does not wrap, unless the ranges of its operands show it.

mod bitwise;
mod bounds;
mod division;
mod evaluate;
mod logic;
mod node;
mod plain;
mod range;
mod rewrite;
mod store;
mod sum;

pub(super) use node::bits_of;
pub use node::{Count, Expr, Node, Operator, Sign};
pub use plain::Polynomial;
pub use range::Range;
pub use store::Exprs;
