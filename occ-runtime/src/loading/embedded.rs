//! The image of a `.cu` file as bytes, for code that loads it without a binding.

use std::slice;

/// The image that `occ-build` has made of a `.cu` file, as a `&'static [u8]`.
///
/// The path starts at the crate's root, as in a binding's `image` key. Use this for kernels that are still launched
/// through cudarc, whose `nvrtc` feature has `Ptx`:
///
/// ```ignore
/// use occ_runtime::cudarc::nvrtc::Ptx;
///
/// const BLAS: &[u8] = occ_runtime::image!("kernels/blas.cu");
///
/// let module = ctx.load_module(Ptx::from_binary(BLAS.to_vec()))?;
/// let saxpy = module.load_function("saxpy")?;
/// ```
///
/// The image is PTX or a fatbin, depending on the build's architectures and flags, so treat it as bytes and not as text.
/// It ends in a NUL and is aligned to 16 bytes, as `cuModuleLoadData` needs. [`Module::load`](crate::Module::load) takes
/// it too. Each load has its own `__constant__` and `__device__` variables, apart from those that bindings use.
///
/// It is a compile error if the build script does not compile the file, or if the file's shipped image is stale.
#[macro_export]
macro_rules! image {
    ($($path:tt)*) => {
        $crate::__private::Embedded::bytes(const {
            &$crate::__private::Embedded::new($crate::__private::built_image!($($path)*))
        })
    };
}

/// An image as the driver reads it: aligned, and followed by the NUL that ends PTX.
#[repr(C, align(16))]
pub struct Embedded<const N: usize> {
    image: [u8; N],
    nul: u8,
}

impl<const N: usize> Embedded<N> {
    /// Copies it while the crate compiles.
    pub const fn new(image: &[u8; N]) -> Self {
        let image = *image;
        Self { image, nul: 0 }
    }

    /// The image and its NUL.
    pub const fn bytes(&self) -> &[u8] {
        // SAFETY: under `repr(C)` the struct starts with these bytes, with no padding between them.
        unsafe { slice::from_raw_parts((&raw const *self).cast(), N + 1) }
    }
}
