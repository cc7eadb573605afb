//! From an image to a function that the driver has loaded, and the public handles to both.

mod bodies;
pub mod cluster;
mod context;
mod copy;
mod draft;
mod embedded;
mod guarded;
mod handle;
mod image;
mod kernel;
mod loaded_function;
mod loaded_module;
mod module;
mod source;
mod specialized;

pub(crate) use context::Context;
pub use context::{context, device_count, sm_count};
pub(crate) use copy::Original;
pub(crate) use draft::Draft;
pub use embedded::Embedded;
pub(crate) use guarded::{GuardedCopy, GuardedNotes};
pub(crate) use handle::DriverModule;
pub use kernel::{BestBlock, Kernel, Smem};
pub(crate) use loaded_function::LoadedFunction;
pub(crate) use loaded_module::LoadedModule;
pub use module::{ImageData, Module};
pub(crate) use source::SourceId;
pub use source::{KernelSource, Source};
pub(crate) use specialized::SpecializedCopy;
