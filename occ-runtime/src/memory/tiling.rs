//! CUDA's rules for a tensor map, where the driver would give a bare code.

use crate::{
    base::{Error, Result},
    binding::KernelType,
    driver::{MAX_RANK, MapElement, MapFill, MapSwizzle, Tiling},
};

/// How a [`TensorMap`](crate::TensorMap) shuffles the 16-byte pieces of a box's rows in shared memory, to avoid bank conflicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Swizzle {
    /// They are not shuffled.
    None,
    /// Within spans of 32 bytes.
    Span32,
    /// Within spans of 64 bytes.
    Span64,
    /// Within spans of 128 bytes.
    Span128,
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn require(holds: bool, rule: impl FnOnce() -> String) -> Result<()> {
    #[cold]
    #[inline(never)]
    fn broken(rule: impl FnOnce() -> String) -> Error {
        Error::TensorMap { rule: rule() }
    }
    if holds { Ok(()) } else { Err(broken(rule)) }
}

#[inline]
fn element<T: KernelType>() -> Result<MapElement> {
    use MapElement::*;
    Ok(match (T::SUFFIX, size_of::<T>()) {
        ("f16", 2) => CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
        ("bf16", 2) => CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
        ("f32", 4) => CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
        ("f64", 8) => CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
        ("i32", 4) => CU_TENSOR_MAP_DATA_TYPE_INT32,
        ("i64", 8) => CU_TENSOR_MAP_DATA_TYPE_INT64,
        (_, 1) => CU_TENSOR_MAP_DATA_TYPE_UINT8,
        (_, 2) => CU_TENSOR_MAP_DATA_TYPE_UINT16,
        (_, 4) => CU_TENSOR_MAP_DATA_TYPE_UINT32,
        (_, 8) => CU_TENSOR_MAP_DATA_TYPE_UINT64,
        (name, size) => {
            return Err(Error::TensorMap {
                rule: format!("an element has 1, 2, 4 or 8 bytes, but `{name}` has {size}"),
            });
        }
    })
}

/// The strides of a tensor with no gaps.
#[inline]
pub(crate) fn dense<const N: usize>(dims: [usize; N]) -> [usize; N] {
    std::array::from_fn(|axis| {
        dims[axis + 1..]
            .iter()
            .fold(1, |all: usize, &dim| all.saturating_mul(dim))
    })
}

impl Tiling {
    /// For a view of `len` elements. The lists have the outermost dimension first, and count elements.
    ///
    /// It is inlined, since the box is most often a constant, and little then remains of its rules.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new<T: KernelType, const N: usize>(
        len: usize,
        dims: [usize; N],
        strides: [usize; N],
        tile: [u32; N],
    ) -> Result<Self> {
        const {
            assert!(
                1 <= N && N <= MAX_RANK,
                "a tensor map has 1 to 5 dimensions"
            )
        };
        let (element, size) = (element::<T>()?, size_of::<T>() as u128);
        let mut tiling = Self {
            element,
            rank: N,
            dims: [1; _],
            strides: [0; _],
            tile: [1; _],
            steps: [1; _],
            swizzle: MapSwizzle::CU_TENSOR_MAP_SWIZZLE_NONE,
            fill: MapFill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        };
        let mut last = 0;
        for (at, axis) in (0..N).rev().enumerate() {
            let (dim, stride, side) = (dims[axis] as u128, strides[axis] as u128, tile[axis]);
            let bytes = stride * size;
            require((1..=1 << 32).contains(&dim), move || {
                format!("a dimension has 1 to 2^32 elements, but dimension {axis} has {dim}")
            })?;
            require((1..=256).contains(&side), move || {
                format!("a side of the box has 1 to 256 elements, but side {axis} has {side}")
            })?;
            require(at > 0 || stride == 1, move || {
                format!("the last dimension is contiguous, but its stride is {stride}")
            })?;
            require(
                at == 0 || bytes.is_multiple_of(16) && bytes < 1 << 40,
                move || {
                    format!(
                        "a stride is a multiple of 16 bytes below 2^40, but that of dimension {axis} is {bytes}; pad the rows"
                    )
                },
            )?;
            (tiling.dims[at], tiling.strides[at], tiling.tile[at]) =
                (dim as u64, bytes as u64, side);
            last += (dim - 1) * stride;
        }
        let row = tiling.row_bytes();
        require(row.is_multiple_of(16), move || {
            format!("a row of the box is a multiple of 16 bytes, but has {row}")
        })?;
        require(last < len as u128, move || {
            format!("the tensor lies inside its view, but reaches element {last} of {len}")
        })?;
        Ok(tiling)
    }

    /// The hardware clips a store only to whole 16 bytes, so it would write past the end of any other row.
    #[inline]
    pub(crate) fn check_stores(&self) -> Result<()> {
        let row = self.dims[0] * self.strides[0];
        require(row.is_multiple_of(16), move || {
            format!(
                "a row that is stored to is a multiple of 16 bytes, but has {row}; pad the rows"
            )
        })
    }

    #[inline]
    fn row_bytes(&self) -> u64 {
        u64::from(self.tile[0]) * self.strides[0]
    }

    /// The shared memory that a box takes. Under a swizzle, each row takes the whole span.
    pub(crate) fn box_bytes(&self) -> u64 {
        use MapSwizzle::*;
        let row = match self.swizzle {
            CU_TENSOR_MAP_SWIZZLE_NONE => self.row_bytes(),
            CU_TENSOR_MAP_SWIZZLE_32B => 32,
            CU_TENSOR_MAP_SWIZZLE_64B => 64,
            _ => 128,
        };
        let sides = (1..self.rank).map(|at| u64::from(self.tile[at].div_ceil(self.steps[at])));
        row * sides.product::<u64>()
    }

    pub(crate) fn swizzled(self, swizzle: Swizzle) -> Result<Self> {
        use MapSwizzle::*;
        let (swizzle, span) = match swizzle {
            Swizzle::None => (CU_TENSOR_MAP_SWIZZLE_NONE, u64::MAX),
            Swizzle::Span32 => (CU_TENSOR_MAP_SWIZZLE_32B, 32),
            Swizzle::Span64 => (CU_TENSOR_MAP_SWIZZLE_64B, 64),
            Swizzle::Span128 => (CU_TENSOR_MAP_SWIZZLE_128B, 128),
        };
        let row = self.row_bytes();
        require(row <= span, || {
            format!("a row of the box fits the swizzle's span of {span} bytes, but has {row}")
        })?;
        Ok(Self { swizzle, ..self })
    }

    pub(crate) fn stepped(mut self, steps: &[u32]) -> Result<Self> {
        let (rank, given) = (self.rank, steps.len());
        require(given == rank, || {
            format!(
                "there is an element stride for each of the {rank} dimensions, but {given} were given"
            )
        })?;
        for (at, &step) in steps.iter().rev().enumerate() {
            require((1..=8).contains(&step), || {
                format!("an element stride is 1 to 8, but one is {step}")
            })?;
            require(at > 0 || step == 1, || {
                format!("the last dimension's element stride is 1, but {step} was given")
            })?;
            self.steps[at] = step;
        }
        Ok(self)
    }

    pub(crate) fn filled_with_nan<T: KernelType>(self) -> Result<Self> {
        let is_float = matches!(T::SUFFIX, "f16" | "bf16" | "f32" | "f64");
        require(is_float, || {
            format!(
                "only floats are filled with NaN, but the elements are `{}`",
                T::SUFFIX
            )
        })?;
        Ok(Self {
            fill: MapFill::CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
            ..self
        })
    }
}
