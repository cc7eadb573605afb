//! What is known of a type at compile time and at run time.

use std::{any::TypeId, marker::PhantomData};

use occ_image::{
    Declared, DeclaredKind,
    body::{Element, ElementClass, Expected, Passed},
};

/// What the checks know of a type.
#[derive(Clone, Copy)]
pub struct Fit {
    pub(super) declared: Declared,
    number: Option<Element>,
    /// `CUdeviceptr` is `u64`.
    may_be_address: bool,
}

impl Fit {
    pub(super) const fn sized(size: usize, align: usize) -> Self {
        Self {
            declared: Declared {
                size,
                align,
                kind: DeclaredKind::Other,
            },
            number: None,
            may_be_address: false,
        }
    }

    const fn of<T>(kind: DeclaredKind, class: Option<ElementClass>, may_be_address: bool) -> Self {
        let size = size_of::<T>();
        let number = match class {
            Some(class) if size <= 8 => Some(Element { class, size }),
            _ => None,
        };
        Self {
            declared: Declared {
                size,
                align: align_of::<T>(),
                kind,
            },
            number,
            may_be_address,
        }
    }

    pub(super) const fn passed(self, is_buffer: bool) -> Passed {
        match self.number {
            number if is_buffer => Passed::Buffer(number),
            Some(number) if !self.may_be_address => Passed::Number(number),
            _ => Passed::Other,
        }
    }

    /// Whether a value of this type, or a buffer of them, is what the image leads one to expect.
    pub const fn is(self, expected: Expected, is_buffer: bool) -> bool {
        expected.fits(self.passed(is_buffer))
    }
}

/// `Probe::<T>::NAME` is an inherent constant for the types that need one, through aliases too, and else `Unprobed`'s.
pub struct Probe<T: ?Sized>(PhantomData<T>);

impl<T> Probe<[T]> {
    /// A buffer.
    pub const FIT: Fit = Fit::of::<u64>(DeclaredKind::Buffer, None, true);
}

macro_rules! primitives {
    ($($(#[$cfg:meta])? $ty:ty: $kind:ident $class:ident,)*) => {
        $($(#[$cfg])? impl Probe<$ty> {
            /// This primitive.
            pub const FIT: Fit = Fit::of::<$ty>(
                DeclaredKind::$kind,
                Some(ElementClass::$class),
                matches!(stringify!($ty).as_bytes(), b"u64"),
            );
        })*

        pub(super) fn primitive(id: TypeId) -> Option<Fit> {
            $($(#[$cfg])? if id == TypeId::of::<$ty>() {
                return Some(Probe::<$ty>::FIT);
            })*
            None
        }
    };
}
primitives! {
    bool: Integer Unsigned,
    u8: Integer Unsigned, u16: Integer Unsigned, u32: Integer Unsigned, u64: Integer Unsigned,
    u128: Integer Unsigned, usize: Integer Unsigned,
    i8: Integer Signed, i16: Integer Signed, i32: Integer Signed, i64: Integer Signed,
    i128: Integer Signed, isize: Integer Signed,
    f32: Float Float, f64: Float Float,
    // Compilers declare a half in several ways.
    #[cfg(feature = "f16")] half::f16: Other Float,
    #[cfg(feature = "f16")] half::bf16: Other BFloat,
}
