//! A number whose type is known only at run time.

use std::{fmt, mem::MaybeUninit};

use occ_image::Declared;

use crate::{
    base::Result,
    binding::{KernelType, Param, Part, assert_truthful},
    launch::Arg,
    memory::Lender,
    wrapper::argument::Argument,
};

const MAX_BYTES: usize = 16;

/// A value whose type is known only at run time: what the caller passes for a parameter that is declared `name: _`.
///
/// Any [`KernelType`] of up to 16 bytes converts to it, so most calls just pass the number. Each call checks its size,
/// and whether it is a float, against the kernel's parameter.
///
/// ```no_run
/// # use occ_runtime::{AnyScalar, kernel};
/// # const PTX: &str = "";
/// #[kernel(image = PTX, name = "fill_{value}", over = out.len(), requires = out.suffix() == value.suffix())]
/// unsafe fn fill(out: &mut [_], value: _, #[value(out.len())] n: i32);
///
/// # let stream = occ_runtime::context(0)?.default_stream();
/// # let (mut out, is_wide) = (stream.alloc_zeros::<f32>(8)?, false);
/// let one: AnyScalar = if is_wide { 1f64.into() } else { 1f32.into() };
/// unsafe { fill(&stream, &mut out, one) }?;
/// # Ok::<(), occ_runtime::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct AnyScalar {
    bytes: [MaybeUninit<u8>; MAX_BYTES],
    declared: Declared,
    /// The suffix and the C++ name.
    names: &'static [&'static str; 2],
}

impl<T: KernelType> From<T> for AnyScalar {
    #[inline]
    fn from(value: T) -> Self {
        const {
            assert_truthful::<T>();
            assert!(
                size_of::<T>() <= MAX_BYTES,
                "an `AnyScalar` has at most 16 bytes"
            );
        }
        let (own, mut bytes) = (Arg::bytes_for(&value), [MaybeUninit::new(0); MAX_BYTES]);
        bytes[..own.len()].copy_from_slice(own);
        Self {
            bytes,
            declared: Param::value::<T>("", "").declared(),
            names: &[T::SUFFIX, T::CPP_NAME],
        }
    }
}

impl AnyScalar {
    /// The type's [`KernelType::SUFFIX`], such as `f32`.
    pub fn suffix(&self) -> &'static str {
        self.names[0]
    }

    /// `{name}`, between angle brackets or not.
    #[doc(hidden)]
    pub fn part(&self, in_template: bool) -> Part<'static> {
        Part::Text(self.names[usize::from(in_template)])
    }
}

impl fmt::Debug for AnyScalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AnyScalar({})", self.suffix())
    }
}

impl Argument for AnyScalar {
    #[inline]
    fn erased(&self) -> Option<(Declared, &'static str)> {
        Some((self.declared, self.suffix()))
    }

    fn preview(&self) -> Option<Arg<'_>> {
        Some(Arg::Value(&self.bytes))
    }

    /// All the bytes, so that the driver stays inside them even where occ cannot learn the parameter's size.
    #[inline]
    fn lend<'a>(&'a mut self, _: Lender<'a>) -> Result<Arg<'a>> {
        Ok(Arg::Value(&self.bytes))
    }
}
