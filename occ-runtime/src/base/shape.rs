//! Extents, blocks and clusters as users write them, before their range is checked.

use std::fmt;

use super::{
    dim::Dim3,
    error::{Error, Result},
};

/// A primitive integer, widened so that any of them can be range-checked alike.
#[diagnostic::on_unimplemented(
    message = "expected an integer, found `{Self}`",
    label = "not an integer"
)]
pub trait Integer: Copy {
    /// The same number.
    fn widen(self) -> i128;
}

/// A [`Shape`] before its range is checked.
#[derive(Clone, Copy, Debug)]
pub struct Axes {
    pub(crate) values: [i128; 3],
    pub(crate) rank: usize,
}

impl Axes {
    #[inline]
    pub(crate) fn of(value: impl Integer) -> Self {
        Self {
            values: [value.widen(), 1, 1],
            rank: 1,
        }
    }

    /// Each axis as a `T`, if all fit.
    #[inline]
    pub(crate) fn narrow<T: TryFrom<i128>>(self) -> Option<[T; 3]> {
        let [x, y, z] = self.values;
        Some([x.try_into().ok()?, y.try_into().ok()?, z.try_into().ok()?])
    }

    /// As a block of `kernel`. Its upper limits are the device's, and are checked with them.
    #[inline]
    pub(crate) fn block(self, kernel: &str) -> Result<Dim3> {
        let axes = self.narrow().filter(|axes| !axes.contains(&0));
        axes.map(Dim3::from_array)
            .ok_or_else(|| Error::value(kernel, "block", self, "1 to 1024 threads"))
    }

    /// As a cluster of `kernel`. Its size is checked with the device.
    #[inline]
    pub(crate) fn cluster(self, kernel: &str) -> Result<Dim3> {
        self.narrow()
            .map(Dim3::from_array)
            .ok_or_else(|| Error::value(kernel, "cluster", self, "1 to 16 blocks"))
    }
}

impl fmt::Display for Axes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.values;
        match self.rank {
            1 => write!(f, "{x}"),
            2 => write!(f, "({x}, {y})"),
            _ => write!(f, "({x}, {y}, {z})"),
        }
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A size in up to three dimensions: an integer of any type, a tuple of two or three, or a [`Dim3`].
///
/// You write a block, a grid, a cluster or a number of items in this way.
///
/// The first axis is `x`, as in CUDA's `dim3`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a shape",
    label = "expected an integer, or a tuple of two or three"
)]
pub trait Shape: sealed::Sealed + Copy {
    #[doc(hidden)]
    fn into_axes(self) -> Axes;
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Integer for $int {
            #[inline]
            fn widen(self) -> i128 {
                self as i128
            }
        }
        impl sealed::Sealed for $int {}
        #[diagnostic::do_not_recommend]
        impl Shape for $int {
            #[inline]
            fn into_axes(self) -> Axes {
                Axes::of(self)
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

impl<X, Y> sealed::Sealed for (X, Y) {}
#[diagnostic::do_not_recommend]
impl<X: Integer, Y: Integer> Shape for (X, Y) {
    #[inline]
    fn into_axes(self) -> Axes {
        Axes {
            values: [self.0.widen(), self.1.widen(), 1],
            rank: 2,
        }
    }
}

impl<X, Y, Z> sealed::Sealed for (X, Y, Z) {}
#[diagnostic::do_not_recommend]
impl<X: Integer, Y: Integer, Z: Integer> Shape for (X, Y, Z) {
    #[inline]
    fn into_axes(self) -> Axes {
        Axes {
            values: [self.0.widen(), self.1.widen(), self.2.widen()],
            rank: 3,
        }
    }
}

impl sealed::Sealed for Dim3 {}
#[diagnostic::do_not_recommend]
impl Shape for Dim3 {
    #[inline]
    fn into_axes(self) -> Axes {
        (self.x, self.y, self.z).into_axes()
    }
}
