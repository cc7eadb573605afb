//! The types that a kernel can fill with anything.

use std::any::TypeId;

use cudarc::driver::DeviceRepr;

/// A type for which any bytes are a valid value, so that any kernel may write it.
///
/// A `bounded` binding needs it for the elements of its `&mut` buffers, and so does a `bounded` `static`. Numbers
/// and arrays of them have it. `bool`, `char` and enums do not.
///
/// `#[derive(KernelArg)]` gives it to a `#[repr(C)]` struct whose fields all have it. So `unsafe` code must not rely on
/// the values of such a struct's fields, even private ones.
///
/// ```no_run
/// #[derive(occ_runtime::KernelArg)]
/// #[repr(C)]
/// struct Particle {
///     position: [f32; 3],
///     cell: u32,
/// }
///
/// #[occ_runtime::kernel(bounded, over = all.len())]
/// fn advance(all: &mut [Particle], #[value(all.len())] n: i32);
/// ```
///
/// # Safety
/// Every pattern of initialized bytes is a valid value, which safe code may use.
#[diagnostic::on_unimplemented(
    message = "a kernel could write bytes that are no `{Self}`",
    label = "not `AnyBits`",
    note = "use a number, such as `u8` for `bool`, or `#[derive(KernelArg)]` on a `#[repr(C)]` struct of numbers"
)]
pub unsafe trait AnyBits: DeviceRepr {}

macro_rules! numbers {
    ($($(#[$cfg:meta])? $ty:ty,)*) => {
        // SAFETY: any bytes are a number.
        $($(#[$cfg])? #[diagnostic::do_not_recommend] unsafe impl AnyBits for $ty {})*

        /// Whether it is one of the types that occ itself gives [`AnyBits`], other than an array.
        #[inline]
        pub(crate) fn is_number<T>() -> bool {
            let id = typeid::of::<T>();
            $($(#[$cfg])? if id == TypeId::of::<$ty>() {
                return true;
            })*
            false
        }
    };
}
numbers! {
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64,
    #[cfg(feature = "f16")] half::f16,
    #[cfg(feature = "f16")] half::bf16,
    #[cfg(feature = "f8")] float8::F8E4M3,
    #[cfg(feature = "f8")] float8::F8E5M2,
}

#[diagnostic::do_not_recommend]
// SAFETY: an array holds nothing but its elements.
unsafe impl<T: AnyBits, const N: usize> AnyBits for [T; N] {}

/// Compiles only if any bytes are a `T`.
#[inline]
pub const fn assert_any_bits<T: AnyBits>() {}
