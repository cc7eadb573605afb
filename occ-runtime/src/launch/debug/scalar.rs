//! Reads an argument whose type is a built-in number.

use std::{any::TypeId, fmt};

use crate::{binding::Param, launch::call::Arg};

#[derive(Clone, Copy)]
pub(super) enum Scalar {
    Integer(i128),
    F32(f32),
    F64(f64),
    Bool(bool),
}

impl Scalar {
    /// `None` for any other type, whose bytes may include padding.
    pub fn of(param: &Param, arg: &Arg) -> Option<Self> {
        let (ty, bytes) = (param.type_id(), arg.bytes());
        if !arg.buffers().is_empty() {
            return None;
        }
        macro_rules! read {
            ($variant:ident: $($ty:ty)*) => {$(
                if ty == TypeId::of::<$ty>() && bytes.len() == size_of::<$ty>() {
                    // SAFETY: the bytes are those of a value of this type.
                    return Some(Self::$variant(unsafe { bytes.as_ptr().cast::<$ty>().read_unaligned() } as _));
                }
            )*};
        }
        read!(Integer: u8 u16 u32 u64 usize i8 i16 i32 i64 isize);
        read!(F32: f32);
        read!(F64: f64);
        read!(Bool: bool);
        None
    }

    /// No device memory lies in the lowest 4 GiB of the address space.
    pub fn may_be_address(self) -> bool {
        matches!(self, Self::Integer(value) if value > u32::MAX.into())
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::F32(value) => write!(f, "{value:?}"),
            Self::F64(value) => write!(f, "{value:?}"),
            Self::Bool(value) => write!(f, "{value}"),
        }
    }
}
