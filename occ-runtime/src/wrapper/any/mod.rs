//! Buffers whose element type is known only at run time: what the caller passes for `&[_]`.

mod argument;
mod buffer;
mod scalar;
mod view;

pub use argument::{read_any, require_numbers, write_any};
pub use buffer::{AnyBuffer, AnyBufferMut};
pub use scalar::AnyScalar;
pub(super) use view::Bytes;
pub use view::{AnyView, AnyViewMut};
