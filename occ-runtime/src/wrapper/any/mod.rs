//! Buffers whose element type is known only at run time: what the caller passes for `&[_]`.

mod argument;
mod buffer;
mod view;

pub use argument::{read_any, write_any};
pub use buffer::{AnyBuffer, AnyBufferMut};
pub use view::{AnyView, AnyViewMut};
