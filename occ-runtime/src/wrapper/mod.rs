//! What a generated wrapper calls: it turns Rust arguments into the kernel's, plans or tunes, and hands the call on.

mod any;
mod argument;
mod bounded;
mod code;
mod dispatch;
mod integer;
mod packed;
mod placeholder;
mod pool;
#[doc(hidden)]
pub mod private;
mod steer;
#[cfg(feature = "tune")]
mod tune;
mod upload;

pub use any::{AnyBuffer, AnyBufferMut, AnyScalar, AnyView, AnyViewMut};
pub use packed::{KernelArg, TensorMap, TensorMapMut};
pub use placeholder::PreviewBuffer;
#[cfg(feature = "tune")]
pub use tune::set_tune_file;
