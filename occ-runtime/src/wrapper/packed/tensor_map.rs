//! Tensor maps as parameters. A map is encoded when its buffer is lent, unless the thread remembers it.

use std::fmt;

use super::{
    member::{KernelArg, Visit},
    packer::Packer,
};
use crate::{
    base::Result,
    binding::{KernelType, Param},
    driver::Tiling,
    memory::{Buffer, BufferMut, Swizzle, dense},
    wrapper::argument::{lend_to_read, lend_to_write},
};

/// A tensor that a kernel loads box by box through the tensor memory accelerator of sm_90 and later.
///
/// The kernel gets a `CUtensorMap` by value. The map borrows its buffer, which is checked, ordered and followed by a
/// [`Graph`](crate::Graph) as a `&[T]` is. It may also be a field of a struct that derives [`KernelArg`](trait@KernelArg).
///
/// ```no_run
/// # use occ_runtime::{Swizzle, TensorMap, TensorMapMut, kernel};
/// # const PTX: &str = "";
/// // __global__ void copy_tiles(const __grid_constant__ CUtensorMap from, const __grid_constant__ CUtensorMap to);
/// #[kernel(image = PTX, grid = (512 / 32, 1024 / 128), block = 32)]
/// unsafe fn copy_tiles(from: TensorMap<f32>, to: TensorMapMut<f32>);
///
/// # let stream = occ_runtime::context(0)?.default_stream();
/// # let (a, mut b) = (stream.alloc_zeros::<f32>(1 << 19)?, stream.alloc_zeros::<f32>(1 << 19)?);
/// let from = TensorMap::tiled(&a, [1024, 512], [128, 32])?.swizzle(Swizzle::Span128)?;
/// let to = TensorMapMut::tiled(&mut b, [1024, 512], [128, 32])?.swizzle(Swizzle::Span128)?;
/// unsafe { copy_tiles(&stream, from, to) }?;
/// # Ok::<(), occ_runtime::Error>(())
/// ```
///
/// Every list has the outermost dimension first, as in `[rows, cols]`, and counts elements. The kernel's coordinates go
/// the other way round. The box decides how much shared memory a copy fills, so a `safe fn` needs a `requires` on
/// [`tile`](Self::tile).
///
/// # Errors
/// [`Error::TensorMap`](crate::Error::TensorMap) names the rule that is broken. A launch gives
/// [`Error::Misaligned`](crate::Error::Misaligned) if the buffer does not start at a multiple of 16 bytes.
pub struct TensorMap<'a, T> {
    buffer: &'a (dyn Buffer<T> + 'a),
    tiling: Tiling,
}

/// As [`TensorMap`], for a tensor that the kernel may also store to.
///
/// Its rows must be a multiple of 16 bytes long, because a store writes whole pieces of that size.
pub struct TensorMapMut<'a, T> {
    buffer: &'a mut (dyn BufferMut<T> + 'a),
    tiling: Tiling,
}

impl<T> Clone for TensorMap<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for TensorMap<'_, T> {}

impl<T> TensorMapMut<'_, T> {
    /// Lends the map to one call, so that you can use it again afterwards.
    pub fn reborrow(&mut self) -> TensorMapMut<'_, T> {
        TensorMapMut {
            buffer: &mut *self.buffer,
            tiling: self.tiling,
        }
    }
}

macro_rules! maps {
    ($($map:ident: $bound:ident $access:ident $lend:ident $writable:literal $($mut:ident)?;)*) => {$(
        impl<'a, T: KernelType> $map<'a, T> {
            /// A contiguous tensor of the size `dims`, at the start of `buffer`. One copy moves a box of the size `tile`.
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn tiled<const N: usize>(
                buffer: &'a $($mut)? (impl $bound<T> + 'a),
                dims: [usize; N],
                tile: [u32; N],
            ) -> Result<Self> {
                Self::strided(buffer, dims, dense(dims), tile)
            }

            /// As [`tiled`](Self::tiled), with a stride for each dimension, as for padded rows. The last stride is 1.
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn strided<const N: usize>(
                buffer: &'a $($mut)? (impl $bound<T> + 'a),
                dims: [usize; N],
                strides: [usize; N],
                tile: [u32; N],
            ) -> Result<Self> {
                let tiling = Tiling::new::<T, N>(Buffer::len(&*buffer), dims, strides, tile)?;
                if $writable {
                    tiling.check_stores()?;
                }
                Ok(Self { buffer, tiling })
            }

            /// Shuffles each box in shared memory. A row of the box must fit the span.
            pub fn swizzle(self, swizzle: Swizzle) -> Result<Self> {
                Ok(Self { tiling: self.tiling.swizzled(swizzle)?, ..self })
            }

            /// Copies only every nth element along each dimension. Each stride is from 1 to 8, and the last is 1.
            pub fn element_strides<const N: usize>(self, strides: [u32; N]) -> Result<Self> {
                Ok(Self { tiling: self.tiling.stepped(&strides)?, ..self })
            }

            /// Loads NaN for the part of a box that lies outside the tensor, in place of zeros.
            pub fn fill_with_nan(self) -> Result<Self> {
                Ok(Self { tiling: self.tiling.filled_with_nan::<T>()?, ..self })
            }
        }

        impl<T> $map<'_, T> {
            /// The tensor's size, or zeros if it does not have `N` dimensions.
            pub fn dims<const N: usize>(&self) -> [usize; N] {
                outermost_first(&self.tiling.dims[..self.tiling.rank]).map(|dim| dim as usize)
            }

            /// The box's size, or zeros if it does not have `N` dimensions.
            pub fn tile<const N: usize>(&self) -> [u32; N] {
                outermost_first(&self.tiling.tile[..self.tiling.rank])
            }
        }

        // SAFETY: it lends the one buffer that `PARAM` lists, and writes as many bytes as that says.
        unsafe impl<T> KernelArg for $map<'_, T> {
            const PARAM: Param = Param::$access::<T>("", "").tensor_map(Tiling::BYTES, Tiling::ALIGN);

            fn owners(&self, visit: &mut Visit<'_>) -> Result<()> {
                visit(Some(self.buffer.owner()), $writable)
            }

            fn pack<'a>(&'a mut self, at: usize, packer: &mut Packer<'a>) -> Result<()> {
                let buffer = Some(&$($mut)? *self.buffer);
                packer.tensor_map(&self.tiling, at, |name, lender| $lend::<T, _>(name, buffer, lender))
            }
        }

        impl<T> fmt::Debug for $map<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($map)).field(&self.tiling).finish()
            }
        }
    )*};
}
maps! {
    TensorMap: Buffer read lend_to_read false;
    TensorMapMut: BufferMut write lend_to_write true mut;
}

fn outermost_first<T: Copy + Default, const N: usize>(innermost_first: &[T]) -> [T; N] {
    let mut axes = innermost_first.try_into().unwrap_or([T::default(); N]);
    axes.reverse();
    axes
}
