//! Images, and the modules and kernels that the driver has made of them.

mod function;
mod handle;
mod image;
mod module;

pub(crate) use function::LoadedFunction;
pub(crate) use handle::{DriverModule, Handle};
pub(crate) use module::LoadedModule;
