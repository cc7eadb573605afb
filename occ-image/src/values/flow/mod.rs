//! What may flow into each value, even an opaque one: its inputs, and the pointers that it may hold.
//!
//! PTX does not tell a pointer from a number of 64 bits. So each such parameter or loaded value is an
//! origin, until it is scaled, or added to what is surely a pointer.

mod memory;
mod solve;
mod state;
mod transfer;

pub(super) use state::{Flows, StackPart};
