//! Sizes in up to three dimensions.

use std::fmt;

/// The threads of a warp.
pub(crate) const WARP: u32 = 32;
/// The largest block of every CUDA device.
pub(crate) const MAX_THREADS: u32 = 1024;

/// The size of a grid, block or cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The width.
    pub x: u32,
    /// The height.
    pub y: u32,
    /// The depth.
    pub z: u32,
}

impl Dim3 {
    pub(crate) const ONE: Self = Self::linear(1);

    /// A size from its three axes.
    pub const fn new(x: u32, y: u32, z: u32) -> Self {
        Self { x, y, z }
    }

    /// `x * y * z`, saturating.
    #[inline]
    pub const fn count(self) -> u64 {
        (self.x as u64 * self.y as u64).saturating_mul(self.z as u64)
    }

    pub(crate) const fn linear(x: u32) -> Self {
        Self::new(x, 1, 1)
    }

    #[inline]
    pub(crate) fn axes(self) -> [u64; 3] {
        [self.x.into(), self.y.into(), self.z.into()]
    }

    pub(crate) const fn from_array([x, y, z]: [u32; 3]) -> Self {
        Self::new(x, y, z)
    }

    #[inline]
    pub(crate) const fn to_array(self) -> [u32; 3] {
        [self.x, self.y, self.z]
    }
}

impl From<Dim3> for (u32, u32, u32) {
    fn from(dim: Dim3) -> Self {
        (dim.x, dim.y, dim.z)
    }
}

/// Leaves out trailing axes of 1: `256`, `32x8`, `8x8x4`.
impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { x, y: 1, z: 1 } => write!(f, "{x}"),
            Self { x, y, z: 1 } => write!(f, "{x}x{y}"),
            Self { x, y, z } => write!(f, "{x}x{y}x{z}"),
        }
    }
}

pub(crate) const AXIS_NAMES: [char; 3] = ['x', 'y', 'z'];
