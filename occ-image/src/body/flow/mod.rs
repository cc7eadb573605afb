//! Follows values from an entry's parameters to its accesses, through calls and the stack.
//!
//! `lower` turns the instructions into a `graph` of steps between `value`s, which is solved without
//! regard to their order. So a register stands for everything that is ever put into it.

mod arithmetic;
mod builder;
pub(super) mod calls;
pub(super) mod computed;
pub(super) mod graph;
pub(super) mod lower;
mod memory;
mod opcodes;
pub(super) mod origins;
pub(super) mod program;
pub(super) mod value;
