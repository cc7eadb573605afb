//! Parses PTX, tolerantly and in linear time. What it does not know, it keeps as unknown.
//!
//! The macro runs this code unoptimised. So the hot paths match on bytes, which compiles to a
//! decision tree, and not on strings, which costs a call for each arm.

pub(super) mod declaration;
pub(super) mod function;
pub(super) mod instruction;
pub(super) mod module;
pub(super) mod operands;
pub(super) mod outline;
mod scopes;
