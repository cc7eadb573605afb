//! Entry points that came after CUDA 12.0. Each answer is `None` on a driver that lacks one.

use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    mem, ptr,
};

use cudarc::driver::{
    CudaContext,
    sys::{self, CUcontext, CUfunction, CUmodule, CUresult},
};
use occ_image::{Kind, Param};

use crate::base::{Fault, check};

/// Looks up `name` as it was in CUDA `version`.
///
/// # Safety
/// `F` is the function pointer type that the symbol had in that version.
pub(super) unsafe fn find<F: Copy>(name: &CStr, version: c_int) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
    let mut address = ptr::null_mut();
    // SAFETY: `name` is a C string, `address` a valid place, and the status output is optional.
    let status = unsafe {
        sys::cuGetProcAddress_v2(name.as_ptr(), &mut address, version, 0, ptr::null_mut())
    };
    // SAFETY: the address is that of the function, whose type the caller vouches for.
    (status == CUresult::CUDA_SUCCESS && !address.is_null())
        .then(|| unsafe { mem::transmute_copy(&address) })
}

/// `CUdevResource`, as far as its SM count. The tail is room for every later layout.
#[repr(C, align(8))]
struct SmResource {
    head: [u8; 96],
    sm_count: c_uint,
    tail: [u8; 156],
}

/// The SMs that `ctx` may use. Platforms without partitions refuse in various ways, which all count as no answer.
pub(super) fn context_sm_count(ctx: &CudaContext) -> Result<Option<u32>, Fault> {
    const RESOURCE_TYPE_SM: c_uint = 1;
    // The status stays an integer, because it may be one that older bindings have no variant for.
    type Get = unsafe extern "C" fn(CUcontext, *mut SmResource, c_uint) -> c_uint;
    let mut resource = SmResource {
        head: [0; 96],
        sm_count: 0,
        tail: [0; 156],
    };
    // SAFETY: this is the signature of CUDA 12.4.
    let Some(get) = (unsafe { find::<Get>(c"cuCtxGetDevResource", 12040) }) else {
        return Ok(None);
    };
    // SAFETY: the context is live, and `resource` outsizes the driver's struct.
    let status = unsafe { get(ctx.cu_ctx(), &mut resource, RESOURCE_TYPE_SM) };
    // These may pass, and the answer is kept for the context's life.
    for passing in [
        CUresult::CUDA_ERROR_OUT_OF_MEMORY,
        CUresult::CUDA_ERROR_UNKNOWN,
    ] {
        if status == passing as c_uint {
            check("cuCtxGetDevResource", passing)?;
        }
    }
    Ok((status == 0 && resource.sm_count > 0).then_some(resource.sm_count))
}

/// The parameters. The driver has no count but refuses the index after the last, which compute-sanitizer would report
/// as the program's error. So under that tool alone, the asking stops at the count that the image has `stated`.
///
/// # Safety
/// `function` belongs to a loaded module.
pub(super) unsafe fn params(
    function: CUfunction,
    stated: Option<usize>,
) -> Result<Option<Vec<Param>>, Fault> {
    type Get = unsafe extern "C" fn(CUfunction, usize, *mut usize, *mut usize) -> CUresult;
    // SAFETY: this is the signature of CUDA 12.4.
    let Some(get) = (unsafe { find::<Get>(c"cuFuncGetParamInfo", 12040) }) else {
        return Ok(None);
    };
    let is_sanitized = std::env::var_os("NV_SANITIZER_INJECTION_PORT_BASE").is_some();
    let most = stated.filter(|_| is_sanitized).unwrap_or(usize::MAX);
    let mut params = Vec::new();
    while params.len() < most {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the caller vouches for `function`; both outputs are valid places.
        match unsafe { get(function, params.len(), &mut offset, &mut size) } {
            CUresult::CUDA_ERROR_INVALID_VALUE => break,
            CUresult::CUDA_ERROR_NOT_SUPPORTED => return Ok(None),
            status => check("cuFuncGetParamInfo", status)?,
        }
        params.push(Param::new(offset, size, None, Kind::Untyped));
    }
    Ok(Some(params))
}

/// # Safety
/// `function` belongs to a loaded module.
pub(super) unsafe fn name(function: CUfunction) -> Option<String> {
    type Get = unsafe extern "C" fn(*mut *const c_char, CUfunction) -> CUresult;
    let mut name = ptr::null();
    // SAFETY: this is the signature of CUDA 12.3. On success `name` is a C string that lives as long as the module.
    unsafe {
        find::<Get>(c"cuFuncGetName", 12030)?(&mut name, function)
            .result()
            .ok()?;
        (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
    }
}

/// # Safety
/// `module` is loaded.
pub(super) unsafe fn entry_names(module: CUmodule) -> Option<Vec<String>> {
    type Count = unsafe extern "C" fn(*mut c_uint, CUmodule) -> CUresult;
    type List = unsafe extern "C" fn(*mut CUfunction, c_uint, CUmodule) -> CUresult;
    let mut count = 0;
    // SAFETY: these are the signatures of CUDA 12.4, and `functions` has room for `count` handles of `module`.
    unsafe {
        find::<Count>(c"cuModuleGetFunctionCount", 12040)?(&mut count, module)
            .result()
            .ok()?;
        let mut functions = vec![ptr::null_mut(); count as usize];
        find::<List>(c"cuModuleEnumerateFunctions", 12040)?(functions.as_mut_ptr(), count, module)
            .result()
            .ok()?;
        functions
            .into_iter()
            .map(|function| name(function))
            .collect()
    }
}
