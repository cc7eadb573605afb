//! Launch a CUDA kernel like a function.

pub mod model;
mod resources;

pub use resources::Resources;
