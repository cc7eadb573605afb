//! Bindings that must compile without a warning, from rustc or clippy, and mean what they say.
//!
//! They launch on the simulated driver, which records the arguments.

#![cfg(target_os = "linux")]
#![deny(warnings)]

mod forms;
mod hygiene;
mod lints;
mod macro_rules;
mod quoting;
mod specialize;
mod values;
mod variants;

use std::sync::Arc;

use occ_runtime::{
    Error, Module, Plan, Result,
    cudarc::driver::{CudaContext, CudaStream},
};
use occ_sim::{Gpu, Launch, Profile};

const PTX: &str = include_str!("../ui/kernels/stats.ptx");

/// A device of the test's own, with [`PTX`] loaded.
struct Rig {
    gpu: Gpu,
    stream: Arc<CudaStream>,
    module: Module,
}

impl Rig {
    fn new() -> Self {
        let gpu = Gpu::new(Profile::h200());
        let ctx = CudaContext::new(gpu.ordinal()).unwrap();
        Self {
            gpu,
            stream: ctx.default_stream(),
            module: Module::load(&ctx, PTX).unwrap(),
        }
    }

    /// The one launch that a call made.
    #[track_caller]
    fn launched(&self, result: Result<Plan>) -> Launch {
        result.unwrap();
        let [launch] = self.gpu.take_launches().try_into().unwrap();
        launch
    }
}

/// The condition that a refused call quotes.
#[track_caller]
fn unmet(result: Result<Plan>) -> &'static str {
    match result {
        Err(Error::Requires { condition, .. }) => condition,
        other => panic!("expected an unmet condition, got {other:?}"),
    }
}

/// Exported with no Safety section, and with more parameters than clippy likes.
#[forbid(clippy::missing_safety_doc)]
#[occ_runtime::kernel]
pub unsafe fn exported(a: u32, b: u32, c: u32, d: u32, e: u32);
