//! What both versions of the launch code share: the storage, and the types that describe an operation.

use std::fmt;

use half::{bf16, f16};
use occ_runtime::{KernelArg, cudarc::driver::CudaSlice};

pub enum Storage {
    F16(CudaSlice<f16>),
    BF16(CudaSlice<bf16>),
    F32(CudaSlice<f32>),
    F64(CudaSlice<f64>),
}

/// Evaluates `$body` with `$slice` bound to the storage's typed slice.
macro_rules! with_slice {
    ($storage:expr, $slice:ident => $body:expr) => {
        match $storage {
            Storage::F16($slice) => $body,
            Storage::BF16($slice) => $body,
            Storage::F32($slice) => $body,
            Storage::F64($slice) => $body,
        }
    };
}
pub(crate) use with_slice;

#[derive(Clone, Copy)]
pub enum Unary {
    Relu,
    /// The cubic whose coefficients are in the constant table.
    Poly,
}

impl fmt::Display for Unary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Relu => "relu",
            Self::Poly => "poly",
        })
    }
}

/// Where the elements of a matrix lie in its storage.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Layout {
    pub shape: [u32; 2],
    pub strides: [u32; 2],
}

impl Layout {
    /// Whether it takes `to` elements out of a storage of `from`.
    pub fn maps(&self, from: usize, to: usize) -> bool {
        let ([rows, cols], [down, across]) =
            (self.shape.map(u128::from), self.strides.map(u128::from));
        rows * cols == to as u128
            && (to == 0 || (rows - 1) * down + (cols - 1) * across < from as u128)
    }
}
