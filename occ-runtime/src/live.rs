//! The profile of a GPU that is present.

use std::sync::Arc;

use cudarc::driver::CudaContext;

use crate::occupancy::Profile;
use crate::{Result, context::Context};

impl Profile {
    /// The device of `ctx`, with the SMs that the context can use. Its architecture may be one that the model does
    /// not know, which [`Arch::limits`](crate::model::Arch::limits) then says.
    pub fn of(ctx: &Arc<CudaContext>) -> Result<Self> {
        let device = &Context::enter(ctx)?.device;
        Ok(Self::new(device.name.clone(), device.arch, device.sm_count))
    }
}
