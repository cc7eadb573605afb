//! Loading images.

use std::{
    ffi::{CStr, c_void},
    ptr,
};

use cudarc::driver::{
    DriverError,
    sys::{self, CUjit_option, CUresult},
};
use occ_image::Loadable;

use super::{function::RawFunction, newer};
use crate::base::{Fault, check};

/// A loaded module. It stays loaded until [`RawModule::unload`] or the end of its context.
#[derive(Debug)]
pub(crate) struct RawModule(sys::CUmodule);

// SAFETY: driver handles belong to no thread, and the driver locks around their use.
unsafe impl Send for RawModule {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawModule {}

pub(crate) struct LoadFailure {
    pub source: DriverError,
    /// What the JIT compiler had to say, which is the only place that names the cause.
    pub log: String,
}

impl LoadFailure {
    pub fn is_ptx_version(&self) -> bool {
        self.source.0 == CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION
    }
}

impl RawModule {
    pub fn load(image: &Loadable) -> Result<Self, LoadFailure> {
        let mut log = vec![0u8; 16 << 10];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [
            log.as_mut_ptr().cast::<c_void>(),
            ptr::without_provenance_mut(log.len() - 1),
        ];
        let mut module = ptr::null_mut();
        // SAFETY: a `Loadable` is terminated and bounds-checked; each option has its value; `log` has the stated size.
        let status = unsafe {
            sys::cuModuleLoadDataEx(
                &mut module,
                image.as_ptr().cast(),
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        };
        status.result().map(|()| Self(module)).map_err(|source| {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
            LoadFailure {
                source,
                log: log.to_string_lossy().trim().to_owned(),
            }
        })
    }

    /// # Safety
    /// The module's context is alive, and the result is used only while the module stays loaded.
    pub unsafe fn function(&self, name: &CStr) -> Result<RawFunction, Fault> {
        let mut function = ptr::null_mut();
        // SAFETY: the module is loaded, `name` is a C string, and the caller limits the handle's use.
        unsafe {
            check(
                "cuModuleGetFunction",
                sys::cuModuleGetFunction(&mut function, self.0, name.as_ptr()),
            )?;
            Ok(RawFunction::new(function))
        }
    }

    /// The address and size of a `.global` or `.const` variable.
    ///
    /// # Safety
    /// The module is loaded.
    pub unsafe fn variable(&self, name: &CStr) -> Result<(sys::CUdeviceptr, usize), Fault> {
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the module is loaded, `name` is a C string, and both places are valid.
        check("cuModuleGetGlobal", unsafe {
            sys::cuModuleGetGlobal_v2(&mut address, &mut bytes, self.0, name.as_ptr())
        })?;
        Ok((address, bytes))
    }

    /// The module that holds a function. It is loaded for as long as the function may be used.
    pub fn of(function: RawFunction) -> Result<Self, Fault> {
        let mut module = ptr::null_mut();
        // SAFETY: the handle is valid, by its type's rule; `module` is a valid place.
        check("cuFuncGetModule", unsafe {
            sys::cuFuncGetModule(&mut module, function.handle())
        })?;
        Ok(Self(module))
    }

    /// # Safety
    /// The module's context is alive.
    pub unsafe fn entry_names(&self) -> Option<Vec<String>> {
        // SAFETY: the module is loaded while its context lives.
        unsafe { newer::entry_names(self.0) }
    }

    /// # Safety
    /// The module's context is alive, and neither the module nor its functions are used again.
    pub unsafe fn unload(&self) -> Result<(), DriverError> {
        // SAFETY: the caller gives the module up.
        unsafe { sys::cuModuleUnload(self.0) }.result()
    }
}

/// Whether the driver loads a kernel at its first use. If not, as under `CUDA_MODULE_LOADING=EAGER`, a program may count
/// on no later call waiting for the kernels that are running.
pub(crate) fn loads_lazily() -> bool {
    let mut mode = sys::CUmoduleLoadingMode::CU_MODULE_EAGER_LOADING;
    // SAFETY: `mode` is a valid place. A failure leaves it as it is.
    unsafe { sys::cuModuleGetLoadingMode(&mut mode) };
    mode == sys::CUmoduleLoadingMode::CU_MODULE_LAZY_LOADING
}
