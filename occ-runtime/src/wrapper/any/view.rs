//! A borrowed buffer with its element type as a value.

use std::{
    fmt,
    marker::PhantomData,
    ops::{Range, RangeBounds},
    ptr,
};

use cudarc::driver::{CudaStream, SyncOnDrop};

use crate::{
    base::Result,
    binding::{Holds, KernelType, Part, assert_truthful, is_number},
    driver::CUdeviceptr,
    launch::{Holdable, Lend, Scope, TakenRead, TakenWrite},
    memory::{Buffer, BufferMut, Owner, part_of},
};

/// A buffer that a kernel may read, whose element type is known only at run time.
///
/// This is what a binding's keys see for a `&[_]` parameter.
///
/// [`hold`](crate::hold) and [`Graph::run`](crate::Graph::run) take it by value, and give the closure another.
#[derive(Clone, Copy)]
pub struct AnyView<'a> {
    pub(super) bytes: &'a dyn Buffer<u8>,
    pub(super) elements: Elements,
}

/// As [`AnyView`], for a buffer that a kernel may write.
pub struct AnyViewMut<'a> {
    pub(super) bytes: &'a mut dyn BufferMut<u8>,
    pub(super) elements: Elements,
}

/// The elements that a view has of its buffer.
#[derive(Clone, Copy)]
pub struct Elements {
    pub(super) start: usize,
    pub(super) len: usize,
    pub(super) size: usize,
    /// The suffix and the C++ name.
    pub(super) names: &'static [&'static str; 2],
    /// Any type can claim a number's suffix, so this is told by the type itself.
    pub(super) is_number: bool,
    pub(super) holds: Holds,
}

impl Elements {
    fn of<T: KernelType>(len: usize) -> Self {
        const { assert_truthful::<T>() };
        Self {
            start: 0,
            len,
            size: size_of::<T>(),
            names: &[T::SUFFIX, T::CPP_NAME],
            is_number: is_number::<T>(),
            holds: const { Holds::of_suffix(T::SUFFIX) },
        }
    }
}

/// A buffer of `T`, measured in bytes.
#[repr(transparent)]
pub(crate) struct Bytes<T, B>(B, PhantomData<T>);

impl<T, B> Bytes<T, B> {
    pub fn of(buffer: &B) -> &Self {
        // SAFETY: it is transparent.
        unsafe { &*ptr::from_ref(buffer).cast() }
    }

    pub fn of_mut(buffer: &mut B) -> &mut Self {
        // SAFETY: it is transparent.
        unsafe { &mut *ptr::from_mut(buffer).cast() }
    }
}

// SAFETY: it is the same memory, and every method is forwarded.
unsafe impl<T, B: Buffer<T>> Buffer<u8> for Bytes<T, B> {
    fn len(&self) -> usize {
        B::len(&self.0).saturating_mul(size_of::<T>())
    }

    fn owner(&self) -> Owner<'_> {
        self.0.owner()
    }

    fn lend<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.lend(stream)
    }
}

// SAFETY: as for `Buffer`.
unsafe impl<T, B: BufferMut<T>> BufferMut<u8> for Bytes<T, B> {
    fn lend_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.lend_mut(stream)
    }
}

impl<'a> AnyView<'a> {
    /// A view of all of `buffer`.
    pub fn new<T: KernelType + 'a, B: Buffer<T>>(buffer: &'a B) -> Self {
        Self {
            elements: Elements::of::<T>(B::len(buffer)),
            bytes: Bytes::<T, B>::of(buffer),
        }
    }
}

impl<'a> AnyViewMut<'a> {
    /// A view of all of `buffer`.
    pub fn new<T: KernelType + 'a, B: BufferMut<T>>(buffer: &'a mut B) -> Self {
        Self {
            elements: Elements::of::<T>(B::len(buffer)),
            bytes: Bytes::<T, B>::of_mut(buffer),
        }
    }
}

/// A view inside a `hold`, which has the whole buffer.
pub struct Taken<H>(H, Elements);

macro_rules! views {
    ($($view:ident: $taken:ident),*) => {$(
        impl $view<'_> {
            /// The number of elements.
            pub fn len(&self) -> usize {
                self.elements.len
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.elements.len == 0
            }

            /// The element type's [`KernelType::SUFFIX`], such as `f32`.
            pub fn suffix(&self) -> &'static str {
                self.elements.names[0]
            }

            /// The bytes of one element.
            pub fn element_size(&self) -> usize {
                self.elements.size
            }

            /// Narrows the view to these of its elements.
            ///
            /// # Panics
            /// If the range is not within the view.
            #[must_use]
            #[track_caller]
            pub fn slice(mut self, range: impl RangeBounds<usize>) -> Self {
                let Range { start, end } = part_of(range, self.elements.len);
                self.elements.start += start;
                self.elements.len = end - start;
                self
            }

            /// `{name}`, between angle brackets or not.
            #[doc(hidden)]
            pub fn part(&self, in_template: bool) -> Part<'static> {
                Part::Text(self.elements.names[usize::from(in_template)])
            }
        }

        impl fmt::Debug for $view<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "[{}; {}]", self.suffix(), self.len())
            }
        }

        impl<'s> Holdable<'s, ()> for $view<'s> {
            type Taken = Taken<$taken<'s, u8>>;

            fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken> {
                Ok(Taken(Holdable::<u8>::take(self.bytes, scope)?, self.elements))
            }
        }

        impl<'h> Lend<'h> for Taken<$taken<'_, u8>> {
            type Lent = $view<'h>;

            fn lend(&'h mut self) -> Self::Lent {
                $view { bytes: Lend::lend(&mut self.0), elements: self.1 }
            }
        }
    )*};
}
views!(AnyView: TakenRead, AnyViewMut: TakenWrite);
