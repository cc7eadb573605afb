//! Compiles CUDA `.cu` files from a build script, for occ's `#[kernel]` to bind and check. It needs nvcc, but no GPU.
//!
//! ```no_run
//! // In `main` of build.rs:
//! occ_build::compile("kernels");
//! ```
//!
//! A binding then names its source, as in `#[kernel(image = "kernels/blas.cu")]`, and `occ_runtime::image!` gives the
//! compiled bytes. Use [`Build`] to add architectures, include folders, macros, flags or instances of templates.
//!
//! A file is compiled again when it, one of its headers, an option or nvcc has changed. Files are not linked to each
//! other: shared device functions belong in a header, and each file has its own `__constant__` and `__device__` variables.
//!
//! # Environment variables
//!
//! | Variable | Meaning |
//! | --- | --- |
//! | `NVCC` | the nvcc to run; without it, `CUDA_HOME`, `CUDA_PATH`, the `PATH` and the usual folders are searched |
//! | `CUDAARCHS`, `CUDA_COMPUTE_CAP` | architectures to make machine code for, such as `80;90`, unless the script names its own |
//! | `NVCC_CCBIN`, `CUDAHOSTCXX` | the host compiler, such as `g++-12` |
//! | `NVCC_PREPEND_FLAGS`, `NVCC_APPEND_FLAGS` | more flags for nvcc |
//! | `OCC_SHIP` | the name of a package whose images are to be copied into its `occ-images` folder, so that its users need no nvcc |

mod advice;
mod arch;
mod builder;
mod cargo;
mod compiler;
mod declarations;
mod error;
mod flags;
mod instances;
mod jobs;
mod nvcc;
mod options;
mod paths;
mod script;
mod search;
mod shipped;
mod sources;
mod stamp;
mod variables;

use std::path::Path;

pub use builder::Build;
#[doc(hidden)]
pub use {compiler::Compiled, error::Error, search::find_nvcc};

/// Compiles every `.cu` file in `folder` and below it, with the default options.
///
/// This is `Build::new().compile(folder)`; see [`Build::compile`].
pub fn compile(folder: impl AsRef<Path>) {
    Build::new().compile(folder);
}
