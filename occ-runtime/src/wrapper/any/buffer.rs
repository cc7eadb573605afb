//! The traits, and their implementations for the buffers that occ knows.

use std::{rc::Rc, sync::Arc};

use cudarc::driver::{
    CudaSlice, CudaView, CudaViewMut, PinnedHostSlice, UnifiedSlice, UnifiedView, UnifiedViewMut,
};

use super::view::{AnyView, AnyViewMut};
use crate::{
    binding::KernelType,
    launch::{Held, HeldView},
    memory::RawBuffer,
    wrapper::placeholder::PreviewBuffer,
};

/// A buffer whose element type is known only at run time: what the caller passes for a `&[_]` parameter.
///
/// The buffers of cudarc and of occ implement it for each [`KernelType`]. A storage type of your own forwards to them:
///
/// ```no_run
/// use occ_runtime::{AnyBuffer, AnyView, cudarc::driver::CudaSlice};
///
/// enum Ids {
///     Short(CudaSlice<u32>),
///     Long(CudaSlice<i64>),
/// }
///
/// impl AnyBuffer for Ids {
///     fn any_view(&self) -> AnyView<'_> {
///         match self {
///             Self::Short(ids) => ids.any_view(),
///             Self::Long(ids) => ids.any_view(),
///         }
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a device buffer of a `KernelType`",
    note = "pass a cudarc slice or view, or implement `AnyBuffer` for your storage type"
)]
pub trait AnyBuffer {
    /// The buffer with its element type. A binding asks once for each call.
    fn any_view(&self) -> AnyView<'_>;
}

/// As [`AnyBuffer`], for a `&mut [_]` parameter.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable device buffer of a `KernelType`",
    note = "pass a cudarc slice or mutable view, or implement `AnyBufferMut` for your storage type"
)]
pub trait AnyBufferMut: AnyBuffer {
    /// The buffer with its element type. A binding asks once for each call.
    fn any_view_mut(&mut self) -> AnyViewMut<'_>;
}

macro_rules! typed {
    ($($read:ty),*; $($written:ty),*) => {
        $(impl<T: KernelType> AnyBuffer for $read {
            fn any_view(&self) -> AnyView<'_> {
                AnyView::new::<T, _>(self)
            }
        })*
        $(typed!($written;);
        impl<T: KernelType> AnyBufferMut for $written {
            fn any_view_mut(&mut self) -> AnyViewMut<'_> {
                AnyViewMut::new::<T, _>(self)
            }
        })*
    };
}
typed!(
    CudaView<'_, T>, UnifiedView<'_, T>, HeldView<'_, T>;
    CudaSlice<T>, CudaViewMut<'_, T>, UnifiedSlice<T>, UnifiedViewMut<'_, T>, PinnedHostSlice<T>, RawBuffer<T>,
    Held<'_, T>, PreviewBuffer<T>
);

macro_rules! pointers {
    ($($shared:ty),*; $($exclusive:ty),*) => {
        $(impl<B: AnyBuffer + ?Sized> AnyBuffer for $shared {
            fn any_view(&self) -> AnyView<'_> {
                B::any_view(self)
            }
        })*
        $(pointers!($exclusive;);
        impl<B: AnyBufferMut + ?Sized> AnyBufferMut for $exclusive {
            fn any_view_mut(&mut self) -> AnyViewMut<'_> {
                B::any_view_mut(self)
            }
        })*
    };
}
pointers!(&B, Rc<B>, Arc<B>; &mut B, Box<B>);

impl AnyBuffer for AnyView<'_> {
    fn any_view(&self) -> AnyView<'_> {
        *self
    }
}

impl AnyBuffer for AnyViewMut<'_> {
    fn any_view(&self) -> AnyView<'_> {
        AnyView {
            bytes: &*self.bytes,
            elements: self.elements,
        }
    }
}

impl AnyBufferMut for AnyViewMut<'_> {
    fn any_view_mut(&mut self) -> AnyViewMut<'_> {
        AnyViewMut {
            bytes: &mut *self.bytes,
            elements: self.elements,
        }
    }
}
