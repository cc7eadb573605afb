//! The one call site of every launch.

use std::{ffi::c_void, mem::MaybeUninit, ptr};

use cudarc::driver::{
    CudaContext,
    sys::{
        self, CUlaunchAttribute, CUlaunchAttributeID as Id, CUlaunchAttributeValue, CUresult,
        CUstream,
    },
};

use super::{
    context::{ContextId, enter},
    function::RawFunction,
};
use crate::base::{Dim3, Fault, check};

/// The launch attributes that the driver is given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LaunchFlags {
    pub cluster: Option<Dim3>,
    pub cooperative: bool,
    pub dependent: bool,
}

/// Gives `visit` each attribute that `flags` asks for.
pub(super) fn each_attribute(
    flags: LaunchFlags,
    mut visit: impl FnMut(Id, CUlaunchAttributeValue),
) {
    let LaunchFlags {
        cluster,
        cooperative,
        dependent,
    } = flags;
    let mut push = |id, fill: &dyn Fn(&mut CUlaunchAttributeValue)| {
        let mut value = CUlaunchAttributeValue { pad: [0; 64] };
        fill(&mut value);
        visit(id, value);
    };
    if let Some(Dim3 { x, y, z }) = cluster {
        push(Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &|value| {
            (value.clusterDim.x, value.clusterDim.y, value.clusterDim.z) = (x, y, z);
        });
    }
    if cooperative {
        push(Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &|value| {
            value.cooperative = 1
        });
    }
    if dependent {
        push(
            Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            &|value| {
                value.programmaticStreamSerializationAllowed = 1;
            },
        );
    }
}

/// Lends `call` a configuration, which points at attributes on this frame.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn with_config<R>(
    grid: Dim3,
    block: Dim3,
    smem: usize,
    flags: LaunchFlags,
    stream: CUstream,
    call: impl FnOnce(&sys::CUlaunchConfig) -> R,
) -> R {
    let mut attributes = [MaybeUninit::<CUlaunchAttribute>::uninit(); 3];
    let mut count = 0;
    if flags != LaunchFlags::default() {
        each_attribute(flags, |id, value| {
            attributes[count].write(CUlaunchAttribute {
                id,
                pad: [0; 4],
                value,
            });
            count += 1;
        });
    }
    call(&sys::CUlaunchConfig {
        gridDimX: grid.x,
        gridDimY: grid.y,
        gridDimZ: grid.z,
        blockDimX: block.x,
        blockDimY: block.y,
        blockDimZ: block.z,
        sharedMemBytes: smem as u32,
        hStream: stream,
        attrs: if count == 0 {
            ptr::null_mut()
        } else {
            attributes.as_mut_ptr().cast()
        },
        numAttrs: count as u32,
    })
}

/// `ctx` is the stream's context, if it may not be current.
///
/// # Safety
/// `stream` is live, `params` points at one value of the right size for each of the kernel's parameters, and the
/// kernel is sound to run with those values in this shape.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) unsafe fn launch(
    function: RawFunction,
    (grid, block, smem): (Dim3, Dim3, usize),
    flags: LaunchFlags,
    stream: CUstream,
    params: &mut [*mut c_void],
    ctx: Option<&CudaContext>,
) -> Result<(), Fault> {
    let params = if params.is_empty() {
        ptr::null_mut()
    } else {
        params.as_mut_ptr()
    };
    let status = with_config(
        grid,
        block,
        smem,
        flags,
        stream,
        #[inline(always)]
        |config| {
            // SAFETY: the caller vouches for the kernel and its parameters, which the driver copies before it returns.
            let launch = || unsafe {
                sys::cuLaunchKernelEx(config, function.handle(), params, ptr::null_mut())
            };
            match launch() {
                status
                    if status != CUresult::CUDA_SUCCESS
                        && ctx.is_some_and(|ctx| retry_in(ctx, status)) =>
                {
                    launch()
                }
                status => status,
            }
        },
    );
    check("the launch", status)
}

/// If a launch was refused because `ctx` was not current, makes it so and says that it did.
#[cold]
fn retry_in(ctx: &CudaContext, status: CUresult) -> bool {
    use CUresult::{
        CUDA_ERROR_CONTEXT_IS_DESTROYED, CUDA_ERROR_INVALID_CONTEXT, CUDA_ERROR_INVALID_HANDLE,
    };
    matches!(
        status,
        CUDA_ERROR_INVALID_CONTEXT | CUDA_ERROR_INVALID_HANDLE | CUDA_ERROR_CONTEXT_IS_DESTROYED
    ) && !ContextId::guess(ctx).is_some_and(ContextId::is_current)
        && enter(ctx).is_ok()
}
