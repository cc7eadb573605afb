//! Estimates a kernel's workload from the machine code in a cubin. For occ's own crates; no part of the stable interface.
//!
//! NVIDIA does not document that code. So only its commonest instructions are read, into a sketch in PTX, and the
//! sketch serves only to rank shapes that are all correct. No fact, finding or copy may come from it.

mod arithmetic;
mod estimate;
mod sketch;
mod translate;
mod word;

pub use estimate::workload;
