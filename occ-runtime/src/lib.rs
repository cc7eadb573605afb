//! Launch a CUDA kernel like a function.
//!
//! Declare the kernel under [`#[kernel]`](kernel). The generated function checks its arguments against the compiled
//! code, chooses a block and a grid from what the kernel does and what the GPU can hold, and launches.
//!
//! ```no_run
//! use occ_runtime::{Module, kernel};
//!
//! #[kernel(over = x.len(), grid_stride, requires = y.len() == x.len())]
//! unsafe fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[value(x.len())] n: i32);
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let ctx = occ_runtime::context(0)?;
//! let stream = ctx.default_stream();
//! let module = Module::load(&ctx, std::fs::read("blas.ptx")?)?;
//! let x = stream.clone_htod(&[1.0f32; 1000])?;
//! let mut y = stream.alloc_zeros::<f32>(1000)?;
//!
//! // SAFETY: the kernel reads `n` items of `x` and writes `n` of `y`.
//! let plan = unsafe { saxpy(&stream, &module, 2.0, &x, &mut y) }?;
//! println!("{plan}");
//! # Ok(()) }
//! ```
//!
//! With `image = "blas.ptx"` on an `unsafe extern` block, the module parameter goes away, the signature is checked
//! at compile time, and the function may be declared `safe`.
//!
//! | To | Use |
//! | --- | --- |
//! | choose a block, spare some SMs, or plan without launching | [`LaunchOptions`] |
//! | load code that is known only at run time | [`Module`] |
//! | ask occupancy questions without the macro | [`Kernel`] |
//! | launch a sequence of small kernels quickly | [`Graph`], [`hold`] |
//! | find an access outside a buffer | [`LaunchOptions::checked`], or `OCC_DEBUG=check` |
//! | pass a struct that holds buffers | [`KernelArg`](trait@KernelArg) |
//! | pass a buffer whose element type is known at run time | [`AnyBuffer`] |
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
//! The application picks cudarc's CUDA version and link mode. occ's default features yield to that choice.

mod any;
mod argument;
mod binding;
mod buffer;
mod call;
pub mod cluster;
mod context;
mod debug;
mod dim;
mod dispatch;
mod driver;
mod error;
mod global;
mod graph;
mod hold;
mod kernel;
mod kernel_type;
mod launch;
mod loaded;
mod memo;
pub mod model;
mod module;
mod occupancy;
mod options;
mod order;
mod packed;
mod placeholder;
mod plan;
mod planner;
mod preview;
mod reason;
mod request;
mod resources;
mod review;
mod shape;
mod source;
mod steer;
mod sync;
#[cfg(feature = "tune")]
mod tune;

pub use any::{AnyBuffer, AnyBufferMut, AnyView, AnyViewMut};
pub use buffer::{Buffer, BufferMut, Owner, RawBuffer};
pub use context::{context, device_count, sm_count};
pub use cudarc;
pub use dim::Dim3;
pub use error::{Error, Result, Stray, StrayKind};
pub use global::Global;
pub use graph::Graph;
pub use hold::{Held, HeldView, Holdable, hold, try_hold};
pub use kernel::{BestBlock, Kernel, Smem};
pub use kernel_type::KernelType;
pub use module::{ImageData, Module};
pub use occ_macros::{KernelArg, kernel};
pub use options::LaunchOptions;
pub use packed::KernelArg;
pub use plan::{Origin, Plan};
pub use resources::Resources;
pub use shape::Shape;
pub use source::KernelSource;
#[cfg(feature = "tune")]
pub use tune::set_tune_file;

const _: () = assert!(
    cudarc::driver::sys::CUDA_VERSION >= 12_000,
    "occ needs cudarc's bindings for CUDA 12.0 or later, whatever nvcc is installed; run `cargo add cudarc@0.19 --no-default-features --features cuda-12000`"
);

/// What generated code calls. It is no part of the public API and changes with the macro.
#[doc(hidden)]
pub mod __private {
    pub use occ_image::{
        Kind,
        body::{Element, ElementClass, Expected, FindingKind},
        holes::Hole,
    };

    // Imported through this longer path, a wrong `crate` key fails as the wrapper's other paths do: with one error.
    pub use super::__private as __occ;
    #[cfg(feature = "tune")]
    pub use crate::tune::Tuner;
    pub use crate::{
        any::{read_any, write_any},
        argument::{FromPlan, read, read_or_null, value, write, write_or_null},
        binding::{
            Binding, Param, Part, Plain, Probe, Shown, Unprobed, Word, assert_size, deny_unless,
            laid_out,
        },
        dispatch::ask,
        global::global,
        packed::{Each, Marker, Member, Packer, Visit, field, member, packed, pointer},
        planner::IndexType,
        reason::reason_of,
        request::Request,
        source::Source,
    };
}
