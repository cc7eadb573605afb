//! Structs and arrays that hold buffers. The kernel gets the C value, with an address in each buffer's place.

mod argument;
mod member;
mod packer;
mod tensor_map;
mod writes;

pub use argument::packed;
pub use member::{Each, KernelArg, Marker, Member, Visit, field, member, pointer};
pub use packer::Packer;
pub use tensor_map::{TensorMap, TensorMapMut};
pub use writes::{Writes, assert_writes};
