//! Whether a kernel may write any bytes to the buffers that a value holds.

use cudarc::driver::DeviceRepr;

use super::{
    member::Pointer,
    tensor_map::{TensorMap, TensorMapMut},
};
use crate::{
    binding::{AnyBits, ByValue},
    memory::BufferMut,
};

/// A parameter or a field whose writable buffers all have [`AnyBits`] elements. `Proof` keeps the implementations apart,
/// and carries the element types, which rustc infers.
///
/// # Safety
/// That holds for every writable buffer that the value lends.
#[diagnostic::on_unimplemented(
    message = "`bounded` cannot tell that a kernel may write any bytes to the buffers in `{Self}`",
    note = "each `&mut` buffer in it needs `AnyBits` elements, such as numbers"
)]
pub unsafe trait Writes<Proof> {}

/// The proof for a buffer that is only read.
pub struct Nothing;

#[diagnostic::do_not_recommend]
// SAFETY: it lends no buffer.
unsafe impl<V: DeviceRepr> Writes<ByValue> for V {}
// SAFETY: it lends no writable buffer.
unsafe impl<B: ?Sized> Writes<Nothing> for &B {}
// SAFETY: as above.
unsafe impl<B: ?Sized> Writes<Nothing> for Option<&B> {}
// SAFETY: as above.
unsafe impl<T> Writes<Nothing> for TensorMap<'_, T> {}
// SAFETY: the elements are of `T`.
unsafe impl<T: AnyBits, B: BufferMut<T> + ?Sized> Writes<Pointer<T>> for &mut B {}
// SAFETY: as above.
unsafe impl<T: AnyBits, B: BufferMut<T> + ?Sized> Writes<Pointer<T>> for Option<&mut B> {}
// SAFETY: as above.
unsafe impl<T: AnyBits> Writes<Pointer<T>> for TensorMapMut<'_, T> {}

/// Compiles only if a kernel may write any bytes to the buffers in `V`.
#[inline]
pub const fn assert_writes<V: Writes<Proof>, Proof>() {}
