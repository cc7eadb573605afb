//! The kinds of field. A macro picks the kind by a type's spelling, or else through [`Probe`].

use std::marker::PhantomData;

use cudarc::driver::DeviceRepr;

use super::packer::Packer;
use crate::{
    base::Result,
    binding::{ByValue, Fit, Param, Probe},
    memory::{Buffer, BufferMut, Owner},
    wrapper::argument::{lend_to_read, lend_to_write},
};

/// A struct that a kernel takes by value, and whose fields may be buffers. Get it with `#[derive(KernelArg)]`.
///
/// The kernel gets the C struct with the same fields in the same order, and a pointer for each buffer. Those buffers are
/// checked, ordered, restored by `tune` and tracked by a [`Graph`](crate::Graph) as a `&[T]` parameter is.
///
/// | A field | In C |
/// | --- | --- |
/// | `&'a B` for any [`Buffer`], such as `&'a CudaSlice<f32>` or `&'a dyn Buffer<f32>` | `const float*` |
/// | `&'a mut B` for any [`BufferMut`] | `float*` |
/// | an `Option` of either | the pointer, or null |
/// | any `DeviceRepr`, or another `KernelArg` | the value |
/// | an array of any of these | the array |
///
/// ```no_run
/// # use occ_runtime::{Buffer, KernelArg, kernel};
/// // struct Matrix { const float* data; int rows, cols; };
/// #[derive(KernelArg)]
/// struct Matrix<'a> {
///     data: &'a dyn Buffer<f32>,
///     rows: i32,
///     cols: i32,
/// }
///
/// #[kernel(over = m.rows, requires = sums.len() == m.rows as usize)]
/// unsafe fn row_sums(sums: &mut [f32], m: Matrix<'_>);
/// ```
///
/// `#[repr(align(16))]` raises the C struct's alignment. `#[aligned(16)]` on a buffer has each call check its address.
/// `#[kernel_arg(crate = path)]` says where `occ_runtime` is. The derive adds no trait bounds, so write those that a
/// generic struct needs.
///
/// A struct of plain data that is `#[repr(C)]` or has no fields also gets `DeviceRepr` from the derive. So it can be a
/// buffer's element, a `static` or a [`KernelType`](crate::KernelType). If its fields are all
/// [`AnyBits`](crate::AnyBits), so is the struct.
///
/// A field that is an empty struct takes one byte in C++, but none in Rust. In an element or a `static`, write `u8` for it.
///
/// # Safety
/// Only the derive may implement it.
pub unsafe trait KernelArg {
    #[doc(hidden)]
    const PARAM: Param;
    #[doc(hidden)]
    fn owners(&self, visit: &mut Visit<'_>) -> Result<()>;
    #[doc(hidden)]
    fn pack<'a>(&'a mut self, at: usize, packer: &mut Packer<'a>) -> Result<()>;
}

/// Is shown each buffer's owner, unless it is `None`, and whether the buffer is writable.
pub type Visit<'v> = dyn FnMut(Option<Owner>, bool) -> Result<()> + 'v;

/// One way to put a `V` into a C struct.
#[diagnostic::on_unimplemented(
    message = "`{V}` cannot be passed to a kernel",
    note = "a kernel takes a `DeviceRepr`, a struct with `#[derive(KernelArg)]`, or a reference to a device buffer"
)]
pub trait Member<V>: Copy {
    /// What the kernel gets.
    const PARAM: Param;
    /// Shows `visit` the buffers in `value`, in order.
    fn owners(self, value: &V, visit: &mut Visit) -> Result<()>;
    /// Lends the buffers in `value`, and writes it at byte `at`.
    fn pack<'a>(self, value: &'a mut V, at: usize, packer: &mut Packer<'a>) -> Result<()>;
}

/// [`Member::PARAM`], for a field.
pub const fn field<V, M: Member<V>>(_: M, name: &'static str, text: &'static str) -> Param {
    M::PARAM.named(name, text)
}

/// Checks that `member` serves a `V`. All uses of a field go through it, so that rustc merges their errors.
pub const fn member<V, M: Member<V>>(member: M) -> impl Member<V> {
    member
}

/// What the derive may leave out of a struct. It sees only a type's name, which any type could have.
pub trait Marker {}

impl<T: ?Sized> Marker for PhantomData<T> {}

#[diagnostic::do_not_recommend]
impl<V: DeviceRepr> Member<V> for ByValue {
    const PARAM: Param = Param::value::<V>("", "").as_field();

    fn owners(self, _: &V, _: &mut Visit) -> Result<()> {
        Ok(())
    }

    fn pack<'a>(self, value: &'a mut V, at: usize, packer: &mut Packer<'a>) -> Result<()> {
        packer.value(value, at);
        Ok(())
    }
}

/// A [`KernelArg`].
#[derive(Clone, Copy)]
pub struct Derived;

impl<V: KernelArg> Probe<V> {
    /// The C struct's size and alignment.
    pub const FIT: Fit = V::PARAM.layout();
    /// Its fields.
    pub const PARAM: Param = V::PARAM;
    /// How it is passed.
    pub const MEMBER: Derived = Derived;
}

impl<V: KernelArg> Member<V> for Derived {
    const PARAM: Param = V::PARAM;

    fn owners(self, value: &V, visit: &mut Visit) -> Result<()> {
        value.owners(visit)
    }

    fn pack<'a>(self, value: &'a mut V, at: usize, packer: &mut Packer<'a>) -> Result<()> {
        value.pack(at, packer)
    }
}

/// An array of `M`.
#[derive(Clone, Copy)]
pub struct Each<M>(pub M);

impl<V, M: Member<V>, const N: usize> Member<[V; N]> for Each<M> {
    const PARAM: Param = M::PARAM.times(N);

    fn owners(self, values: &[V; N], visit: &mut Visit) -> Result<()> {
        values
            .iter()
            .try_for_each(|value| self.0.owners(value, visit))
    }

    fn pack<'a>(self, values: &'a mut [V; N], at: usize, packer: &mut Packer<'a>) -> Result<()> {
        let stride = const { M::PARAM.bytes() };
        (values.iter_mut().enumerate())
            .try_for_each(|(index, value)| self.0.pack(value, at + index * stride, packer))
    }
}

// SAFETY: it does what the derive does for a field of this type.
unsafe impl<V: KernelArg, const N: usize> KernelArg for [V; N] {
    const PARAM: Param = V::PARAM.times(N);

    fn owners(&self, visit: &mut Visit<'_>) -> Result<()> {
        Each(Derived).owners(self, visit)
    }

    fn pack<'a>(&'a mut self, at: usize, packer: &mut Packer<'a>) -> Result<()> {
        Each(Derived).pack(self, at, packer)
    }
}

/// A reference to a buffer of `T`, optional or not.
pub struct Pointer<T>(PhantomData<fn() -> T>);

/// The `Pointer`, whose element type rustc can infer.
pub const fn pointer<T>() -> Pointer<T> {
    Pointer(PhantomData)
}

impl<T> Clone for Pointer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Pointer<T> {}

macro_rules! pointers {
    ($($ty:ty: $bound:ident $access:ident $lend:ident $writable:literal |$it:ident| $shared:expr, $lent:expr;)*) => {$(
        impl<T, B: $bound<T> + ?Sized> Member<$ty> for Pointer<T> {
            const PARAM: Param = Param::$access::<T>("", "");

            fn owners(self, $it: &$ty, visit: &mut Visit) -> Result<()> {
                visit($shared.map(B::owner), $writable)
            }

            fn pack<'a>(self, $it: &'a mut $ty, at: usize, packer: &mut Packer<'a>) -> Result<()> {
                packer.buffer(at, |name, lender| $lend::<T, B>(name, $lent, lender))
            }
        }
    )*};
}
pointers! {
    &B: Buffer read lend_to_read false |it| Some(&**it), Some(&**it);
    &mut B: BufferMut write lend_to_write true |it| Some(&**it), Some(&mut **it);
    Option<&B>: Buffer read lend_to_read false |it| it.as_deref(), it.as_deref();
    Option<&mut B>: BufferMut write lend_to_write true |it| it.as_deref(), it.as_deref_mut();
}
