//! Launch a CUDA kernel like a function.
//!
//! Declare the kernel under [`#[kernel]`](kernel). Such a declaration is a *binding*. It becomes a function that checks
//! its arguments against the compiled kernel, chooses a grid and a block, and launches.
//!
//! ```cuda
//! extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
//!     for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] += a * x[i];
//! }
//! ```
//!
//! ```no_run
//! # const PTX: &str = "";
//! #[occ_runtime::kernel(image = PTX, over = x.len(), grid_stride, bounded)]
//! fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[value(x.len())] n: i32);
//!
//! let stream = occ_runtime::context(0)?.default_stream();
//! let x = stream.clone_htod(&[1.0f32; 1000])?;
//! let mut y = stream.alloc_zeros::<f32>(1000)?;
//!
//! let plan = saxpy(&stream, 2.0, &x, &mut y)?;
//! println!("{plan}"); // the grid, the block and the occupancy
//! # Ok::<(), occ_runtime::Error>(())
//! ```
//!
//! `image` is the compiled kernel. `over` says how many items there are, and `grid_stride` says that the kernel loops over
//! them. `#[value]` computes an argument. `bounded` keeps the kernel inside its buffers, so the call is safe.
//!
//! Most bindings name a file, as in `image = "kernels/blas.cu"`, and are then checked at compile time. The crate
//! `occ-build` compiles such a file from a build script.
//!
//! The repository's `docs` folder has a tutorial and the manual.
//!
//! | To | Use |
//! | --- | --- |
//! | choose a block, spare some SMs, or plan without launching | [`LaunchOptions`] |
//! | load code that is known only at run time | [`Module`] |
//! | get the compiled bytes of a `.cu` file, as for cudarc's own launches | [`image!`] |
//! | ask occupancy questions without the macro | [`Kernel`] |
//! | launch a sequence of small kernels quickly | [`Graph`], [`hold`] |
//! | allocate outputs and call libraries inside such a sequence | [`Pool`], [`library_call`] |
//! | find an access outside a buffer | [`LaunchOptions::checked`], or `OCC_DEBUG=check` |
//! | find a race, a read of unwritten memory or the first NaN | [`LaunchOptions::find_races`], [`find_uninitialized`](LaunchOptions::find_uninitialized), [`find_nan`](LaunchOptions::find_nan), or `OCC_DEBUG=race,init,nan` |
//! | wait for a stream, and learn whether a `bounded` kernel had a bad index | [`synchronize`] |
//! | pass a struct that holds buffers | [`KernelArg`](trait@KernelArg) |
//! | pass a buffer whose element type is known at run time | [`AnyBuffer`], and for a number [`AnyScalar`] |
//! | pass a tensor map | [`TensorMap`] |
//! | set a `__constant__` or `__device__` variable | [`Global`] |
//! | pass memory that cudarc does not own | [`RawBuffer`] |
//! | see what a context can run at once | [`sm_count`], [`cluster`] |
//! | work out occupancy and plans with no GPU | [`model`] |
//!
//! # Features
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `tune` | the `tune` key and the tuning file |
//! | `f16`, `f8` | [`KernelType`] for the types of `half` and `float8`, and cudarc's features of these names |
//! | `tracing` | an event of the target `occ` for each launch |
//! | `nvrtc` | cudarc's `nvrtc` module, whose `Ptx` [`Module::load`] then takes |
//!
//! Your application chooses cudarc's CUDA version and link mode. If it chooses neither, the driver is loaded at run time.

mod base;
mod binding;
mod driver;
mod launch;
mod loading;
mod memory;
pub mod model;
mod planner;
mod prepare;
mod wrapper;

pub use base::{Dim3, Error, Resources, Result, Rival, Shape, Stray, StrayKind};
pub use binding::{AnyBits, KernelType};
pub use cudarc;
pub use launch::{
    Global, Graph, GraphReport, Held, HeldView, Holdable, hold, library_call, synchronize, try_hold,
};
pub use loading::{
    BestBlock, ImageData, Kernel, KernelSource, Module, Smem, cluster, context, device_count,
    sm_count,
};
pub use memory::{
    Buffer, BufferMut, Owner, Pool, PoolUsage, Pooled, PooledView, PooledViewMut, RawBuffer,
    Swizzle,
};
pub use occ_macros::{KernelArg, kernel};
pub use planner::{Origin, Plan};
pub use prepare::LaunchOptions;
#[doc(hidden)]
pub use wrapper::private as __private;
#[cfg(feature = "tune")]
pub use wrapper::set_tune_file;
pub use wrapper::{
    AnyBuffer, AnyBufferMut, AnyScalar, AnyView, AnyViewMut, KernelArg, TensorMap, TensorMapMut,
};

const _: () = assert!(
    cudarc::driver::sys::CUDA_VERSION >= 12_000,
    "occ needs cudarc's bindings for CUDA 12.0 or later, whatever nvcc is installed; run `cargo add cudarc@0.19 --no-default-features --features cuda-12000`"
);
