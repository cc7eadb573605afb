//! One parameter as a binding declares it, and what is known of its type at compile time and at run time.

use std::{any::TypeId, marker::PhantomData};

use occ_image::{
    Declared, DeclaredKind,
    body::{Element, ElementClass, Expected, Passed, Slot},
};

/// A parameter that is sent to the kernel.
#[derive(Clone, Copy, Debug)]
pub struct Param {
    name: &'static str,
    /// The type as it was written, for messages.
    text: &'static str,
    role: Role,
    /// Of a value, or of a buffer's element.
    size: usize,
    align: usize,
    /// A generic type cannot be told in a constant, but it can at run time.
    identify: fn() -> (TypeId, &'static str),
    /// `#[aligned]`, or 1.
    aligned: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Value,
    Read,
    Write,
}

impl Param {
    /// A `T` that is passed by value.
    pub const fn value<T>(name: &'static str, text: &'static str) -> Self {
        Self {
            name,
            text,
            role: Role::Value,
            size: size_of::<T>(),
            align: align_of::<T>(),
            identify: || (typeid::of::<T>(), std::any::type_name::<T>()),
            aligned: 1,
        }
    }

    /// `&[T]`, optional or not.
    pub const fn read<T>(name: &'static str, text: &'static str) -> Self {
        Self {
            role: Role::Read,
            ..Self::value::<T>(name, text)
        }
    }

    /// `&mut [T]`, optional or not.
    pub const fn write<T>(name: &'static str, text: &'static str) -> Self {
        Self {
            role: Role::Write,
            ..Self::value::<T>(name, text)
        }
    }

    /// `#[aligned(bytes)]`.
    #[track_caller]
    pub const fn aligned(self, bytes: usize) -> Self {
        assert!(bytes.is_power_of_two(), "`#[aligned]` takes a power of two");
        Self {
            aligned: bytes,
            ..self
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn type_id(&self) -> TypeId {
        (self.identify)().0
    }

    pub(crate) fn is_buffer(&self) -> bool {
        self.role != Role::Value
    }

    /// What a launch must check, if the kernel is known to need `needed`. A buffer is always aligned for its element.
    pub(crate) fn alignment_to_check(&self, needed: usize) -> usize {
        self.aligned
            .max(if needed > self.align { needed } else { 1 })
    }

    /// With a generic resolved, where that is a value.
    pub(super) fn type_name(&self) -> &'static str {
        if self.is_buffer() {
            self.text
        } else {
            (self.identify)().1
        }
    }

    fn primitive(&self) -> Fit {
        primitive((self.identify)().0).unwrap_or(Fit::sized(self.size, self.align))
    }

    pub(crate) fn declared(&self) -> Declared {
        if self.is_buffer() {
            Probe::<[()]>::FIT
        } else {
            self.primitive()
        }
        .declared
    }

    /// As the findings take it, when it is the kernel's parameter `param`.
    pub(super) fn slot(&self, param: usize) -> Slot<'static> {
        Slot {
            name: self.name,
            spelled: self.text,
            param,
            offset: None,
            passed: self.primitive().passed(self.is_buffer()),
            mutable: self.role == Role::Write,
        }
    }
}

/// What the checks know of a type.
#[derive(Clone, Copy)]
pub struct Fit {
    pub(super) declared: Declared,
    number: Option<Element>,
    /// `CUdeviceptr` is `u64`.
    may_be_address: bool,
}

impl Fit {
    const fn sized(size: usize, align: usize) -> Self {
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

    const fn passed(self, is_buffer: bool) -> Passed {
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

/// `Probe::<T>::FIT` is an inherent constant for the primitive types, through aliases too, and else [`Unprobed`]'s.
pub struct Probe<T: ?Sized>(PhantomData<T>);

/// Covers every type that is no primitive.
pub trait Unprobed {
    /// Fits any kind of parameter of its size and alignment.
    const FIT: Fit;
}

impl<T> Unprobed for Probe<T> {
    const FIT: Fit = Fit::sized(size_of::<T>(), align_of::<T>());
}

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

        fn primitive(id: TypeId) -> Option<Fit> {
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
