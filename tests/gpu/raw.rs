//! The driver's own answers, asked without occ.

use std::{
    ffi::{CStr, c_int, c_uint, c_void},
    mem, ptr,
    sync::Arc,
};

use occ_runtime::{
    Kernel,
    cudarc::driver::{
        CudaContext, CudaStream, result,
        sys::{self, CUfunction, CUfunction_attribute, CUlaunchAttributeID, CUresult},
    },
};

/// Calls a function of CUDA 12.4, which the bindings in use may be too old to have.
macro_rules! newer {
    ($name:literal($($arg:expr => $ty:ty),*)) => {
        mem::transmute::<*mut c_void, unsafe extern "C" fn($($ty),*) -> CUresult>(address($name))($($arg),*)
    };
}

fn address(name: &CStr) -> *mut c_void {
    let version = if name == c"cuGreenCtxStreamCreate" {
        12050
    } else {
        12040
    };
    let mut address = ptr::null_mut();
    // SAFETY: `name` is a C string, and `address` a valid place.
    let status = unsafe {
        sys::cuGetProcAddress_v2(name.as_ptr(), &mut address, version, 0, ptr::null_mut())
    };
    assert!(
        status.result().is_ok() && !address.is_null(),
        "this test needs {name:?}, from a newer driver"
    );
    address
}

pub fn attribute(kernel: &Kernel, attribute: CUfunction_attribute) -> usize {
    // SAFETY: `kernel` keeps its handle valid.
    unsafe { result::function::get_function_attribute(kernel.cu_function(), attribute) }.unwrap()
        as usize
}

/// The offset and size of each parameter.
pub fn params(kernel: &Kernel) -> Vec<(usize, usize)> {
    let param = |index| {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: this is the function's signature; the handle and the outputs are valid.
        let status = unsafe {
            newer!(c"cuFuncGetParamInfo"(
                kernel.cu_function() => CUfunction, index => usize, &mut offset => *mut usize, &mut size => *mut usize
            ))
        };
        status.result().ok().map(|()| (offset, size))
    };
    (0..).map_while(param).collect()
}

/// The resident grid and the block.
pub fn best_block(
    kernel: &Kernel,
    callback: sys::CUoccupancyB2DSize,
    smem: usize,
    limit: c_int,
) -> (u32, u32) {
    let (mut grid, mut block) = (0, 0);
    // SAFETY: the handle and the outputs are valid.
    let status = unsafe {
        sys::cuOccupancyMaxPotentialBlockSize(
            &mut grid,
            &mut block,
            kernel.cu_function(),
            callback,
            smem,
            limit,
        )
    };
    status.result().unwrap();
    (grid as u32, block as u32)
}

pub fn active_blocks(kernel: &Kernel, threads: u32, smem: usize) -> u32 {
    let mut blocks = 0;
    // SAFETY: the handle and the output are valid.
    let status = unsafe {
        sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &mut blocks,
            kernel.cu_function(),
            threads as c_int,
            smem,
        )
    };
    status.result().unwrap();
    blocks as u32
}

/// With non-portable sizes allowed and the shared-memory limit at `smem`.
pub fn active_clusters(kernel: &Kernel, size: u32, threads: u32, smem: usize) -> u32 {
    let function = kernel.cu_function();
    let mut clusters = 0;
    // SAFETY: zeroes are valid for both structs; the handle, the attribute and the output outlive the calls.
    unsafe {
        let set = |attribute, value| {
            result::function::set_function_attribute(function, attribute, value).unwrap()
        };
        set(
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
            1,
        );
        set(
            CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            smem as i32,
        );
        let mut attribute: sys::CUlaunchAttribute = mem::zeroed();
        attribute.id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
        (
            attribute.value.clusterDim.x,
            attribute.value.clusterDim.y,
            attribute.value.clusterDim.z,
        ) = (size, 1, 1);
        let mut config: sys::CUlaunchConfig = mem::zeroed();
        (config.gridDimX, config.gridDimY, config.gridDimZ) = (size, 1, 1);
        (config.blockDimX, config.blockDimY, config.blockDimZ) = (threads, 1, 1);
        (config.sharedMemBytes, config.attrs, config.numAttrs) = (smem as u32, &mut attribute, 1);
        sys::cuOccupancyMaxActiveClusters(&mut clusters, function, &config)
            .result()
            .unwrap();
    }
    clusters as u32
}

/// A green context of `sms` multiprocessors. It is never freed, since cudarc would destroy it as an ordinary one.
pub fn green_context(ctx: &CudaContext, sms: u32) -> Arc<CudaContext> {
    let (green, mut context) = (partition(ctx, sms), ptr::null_mut());
    // SAFETY: this is the function's signature, and the context is new.
    let green = unsafe {
        let status =
            newer!(c"cuCtxFromGreenCtx"(&mut context => *mut sys::CUcontext, green => Handle));
        status.result().unwrap();
        CudaContext::from_raw_context(ctx.ordinal(), ctx.cu_device(), context).unwrap()
    };
    mem::forget(Arc::clone(&green));
    green
}

/// Lends `body` a stream on `sms` multiprocessors, wrapped into `ctx`. Its green context is destroyed afterwards.
pub fn with_green_stream<R>(
    ctx: &Arc<CudaContext>,
    sms: u32,
    body: impl FnOnce(&Arc<CudaStream>) -> R,
) -> R {
    const NON_BLOCKING: c_uint = 1;
    let (green, mut raw) = (partition(ctx, sms), ptr::null_mut());
    // SAFETY: these are the functions' signatures, and the stream is idle and unused when it is destroyed.
    unsafe {
        let status = newer!(c"cuGreenCtxStreamCreate"(
            &mut raw => *mut sys::CUstream, green => Handle, NON_BLOCKING => c_uint, 0 => c_int
        ));
        status.result().unwrap();
        let stream = ctx.wrap_borrowed_stream(raw);
        let result = body(&stream);
        stream.synchronize().unwrap();
        result::stream::destroy(raw).unwrap();
        newer!(c"cuGreenCtxDestroy"(green => Handle))
            .result()
            .unwrap();
        result
    }
}

type Handle = *mut c_void;

fn partition(ctx: &CudaContext, sms: u32) -> Handle {
    /// Room for a `CUdevResource`.
    type Resource = [u64; 32];
    const SM_RESOURCE: c_uint = 1;
    const DEFAULT_STREAM: c_uint = 1;
    let (mut all, mut part, mut parts): (Resource, Resource, _) = ([0; 32], [0; 32], 1);
    let (mut description, mut green) = (ptr::null_mut(), ptr::null_mut());
    let device = ctx.cu_device();
    // SAFETY: these are the functions' signatures, and each input comes from the call before.
    unsafe {
        let check = |status: CUresult| status.result().unwrap();
        check(
            newer!(c"cuDeviceGetDevResource"(device => c_int, &mut all => *mut Resource, SM_RESOURCE => c_uint)),
        );
        check(newer!(c"cuDevSmResourceSplitByCount"(
            &mut part => *mut Resource, &mut parts => *mut c_uint, &all => *const Resource,
            ptr::null_mut() => *mut Resource, 0 => c_uint, sms => c_uint
        )));
        check(
            newer!(c"cuDevResourceGenerateDesc"(&mut description => *mut Handle, &mut part => *mut Resource, 1 => c_uint)),
        );
        check(newer!(c"cuGreenCtxCreate"(
            &mut green => *mut Handle, description => Handle, device => c_int, DEFAULT_STREAM => c_uint
        )));
    }
    green
}

/// A context that is destroyed with the value.
pub fn own_context(ctx: &CudaContext) -> Arc<CudaContext> {
    let mut context = ptr::null_mut();
    // SAFETY: in CUDA 12.4 this name stands for `cuCtxCreate_v3`, whose signature this is; cudarc takes the context over.
    unsafe {
        newer!(c"cuCtxCreate"(
            &mut context => *mut sys::CUcontext, ptr::null_mut() => *mut c_void, 0 => c_int, 0 => c_uint,
            ctx.cu_device() => c_int
        ))
        .result()
        .unwrap();
        CudaContext::from_raw_context(ctx.ordinal(), ctx.cu_device(), context).unwrap()
    }
}
