//! A simulated CUDA driver that the real cudarc loads.
//!
//! It answers as the H200 recorded in `tests/data/h200` does, and refuses what that driver refuses.
//! It runs no device code: a launch is checked and logged, and has the effect and the duration that
//! the test gave its [`KernelSpec`]. Work finishes before the call that enqueued it returns.
//!
//! # In a test
//!
//! [`Gpu::new`] adds a device with its own counters and log, so tests can share a process. The
//! first one must come before cudarc's first call, or cudarc finds the machine's own driver.
//!
//! ```text
//! let gpu = Gpu::new(Profile::h200());
//! let ctx = CudaContext::new(gpu.ordinal())?;
//! ```
//!
//! # Under any program
//!
//! Put [`library_path`] in `LD_PRELOAD`. These variables describe the machine:
//!
//! | Variable | Meaning | Default |
//! | --- | --- | --- |
//! | `OCC_SIM_DEVICES` | names for [`Profile::named`], separated by commas; may be empty | `h200` |
//! | `OCC_SIM_VERSION` | the driver's version; later entry points are absent | `13000` |
//! | `OCC_SIM_HIDE` | more entry points that are absent, separated by commas | none |
//!
//! The last two also apply to a test's own process.

mod abi;
mod call;
mod driver;
mod exports;
mod gpu;
mod install;
mod jit;
mod kernel;
mod log;
mod occupancy;
mod profile;
mod release;
mod world;

pub use abi::{Dim, Error};
pub use call::{Call, in_driver};
pub use gpu::{Gpu, Live};
pub use install::{install, library_path};
pub use kernel::{KernelSpec, Running};
pub use log::{GraphNode, Launch, Op};
pub use profile::Profile;
