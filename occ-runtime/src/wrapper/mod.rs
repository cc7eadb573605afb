//! What a generated wrapper calls: it turns Rust arguments into the kernel's, plans or tunes, and hands the call on.

mod any;
mod argument;
mod dispatch;
mod packed;
mod placeholder;
#[doc(hidden)]
pub mod private;
mod steer;
#[cfg(feature = "tune")]
mod tune;

pub use any::{AnyBuffer, AnyBufferMut, AnyView, AnyViewMut};
pub use packed::KernelArg;
pub use placeholder::PreviewBuffer;
#[cfg(feature = "tune")]
pub use tune::set_tune_file;
