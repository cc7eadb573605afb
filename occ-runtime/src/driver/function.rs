//! A kernel's attributes.

use std::ffi::c_int;

use cudarc::driver::{
    CudaFunction, result,
    sys::{self, CUfunction, CUfunction_attribute as Attribute, CUresult},
};
use occ_image::Param;

use super::{context::ContextId, newer};
use crate::base::{Dim3, Fault, Resources, check};

/// A kernel's handle, which is used only while its module is loaded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawFunction(CUfunction);

// SAFETY: driver handles belong to no thread, and the driver locks around their use.
unsafe impl Send for RawFunction {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawFunction {}

/// The driver narrows sizes to an `int`, so 4 GiB would pass for 0. Any value this large fits no device.
pub(super) fn clamp_smem(bytes: usize) -> usize {
    bytes.min(1 << 30)
}

pub(super) fn int(value: u32) -> c_int {
    value.min(1 << 30) as c_int
}

impl RawFunction {
    /// # Safety
    /// The value and its copies are used only while the function's module is loaded.
    pub(super) unsafe fn new(function: CUfunction) -> Self {
        Self(function)
    }

    /// Fails unless `function` belongs to `context`, which is then current.
    ///
    /// # Safety
    /// As for [`Self::new`].
    pub unsafe fn from_cudarc(function: &CudaFunction, context: ContextId) -> Result<Self, Fault> {
        let action = "checking that a cudarc function belongs to the given context";
        // cudarc hides a function's context, but binds it to the thread for an attribute query.
        let current = function.num_regs().and_then(|_| result::ctx::get_current());
        if current
            .map_err(|source| Fault { action, source })?
            .map(<*mut _>::addr)
            != Some(context.address)
        {
            check(action, CUresult::CUDA_ERROR_INVALID_CONTEXT)?;
        }
        Ok(Self(function.cu_function()))
    }

    #[inline]
    pub fn handle(self) -> CUfunction {
        self.0
    }

    fn get(self, attribute: Attribute) -> Result<u32, Fault> {
        let mut value = 0;
        // SAFETY: the handle is valid, by this type's rule; `value` is a valid place.
        check("cuFuncGetAttribute", unsafe {
            sys::cuFuncGetAttribute(&mut value, attribute, self.0)
        })?;
        Ok(value.unsigned_abs())
    }

    fn set(self, attribute: Attribute, value: u32) -> Result<(), Fault> {
        // SAFETY: the handle is valid, by this type's rule.
        check("cuFuncSetAttribute", unsafe {
            sys::cuFuncSetAttribute(self.0, attribute, int(value))
        })
    }

    pub fn name(self) -> Option<String> {
        // SAFETY: the handle is valid, by this type's rule.
        unsafe { newer::name(self.0) }
    }

    pub fn params(self, stated: Option<usize>) -> Result<Option<Vec<Param>>, Fault> {
        // SAFETY: the handle is valid, by this type's rule.
        unsafe { newer::params(self.0, stated) }
    }

    pub fn resources(self) -> Result<Resources, Fault> {
        Ok(Resources {
            registers: self.get(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            static_smem: self.get(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as usize,
            local_bytes: self.get(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize,
            barriers: None,
            max_threads: self.get(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        })
    }

    /// The number in the `.target` of the PTX that it was compiled from.
    pub fn virtual_arch(self) -> Result<u32, Fault> {
        self.get(Attribute::CU_FUNC_ATTRIBUTE_PTX_VERSION)
    }

    /// The cluster shape that the kernel was compiled for.
    pub fn compiled_cluster(self) -> Result<Option<Dim3>, Fault> {
        let x = self.get(Attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)?;
        let y = self.get(Attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)?;
        let z = self.get(Attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)?;
        Ok((x > 0).then(|| Dim3::new(x, y.max(1), z.max(1))))
    }

    pub fn needs_cluster(self) -> Result<bool, Fault> {
        Ok(self.get(Attribute::CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET)? != 0)
    }

    pub fn set_smem_limit(self, bytes: usize) -> Result<(), Fault> {
        self.set(
            Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            clamp_smem(bytes) as u32,
        )
    }

    pub fn allow_wide_clusters(self) -> Result<(), Fault> {
        self.set(
            Attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
            1,
        )
    }
}
