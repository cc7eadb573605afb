//! A kernel's attributes, and the occupancy queries.

use std::{cell::Cell, ffi::c_int, ptr};

use cudarc::driver::{
    CudaFunction, result,
    sys::{self, CUfunction, CUfunction_attribute as Attribute, CUresult},
};
use occ_image::Param;

use super::{ContextId, LaunchFlags, check, launch::with_config, newer};
use crate::{
    Dim3, Resources,
    error::Fault,
    planner::{SmemRule, SmemTable},
};

/// A kernel's handle, which is used only while its module is loaded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawFunction(CUfunction);

// SAFETY: driver handles belong to no thread, and the driver locks around their use.
unsafe impl Send for RawFunction {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawFunction {}

thread_local! {
    /// What the callback answers. The driver passes it no data of ours, but calls it on the asking thread.
    static SMEM: Cell<SmemTable> = const { Cell::new(SmemTable::EMPTY) };
}

/// Reads a table filled beforehand, so the user's function, which may panic, never runs under a C frame.
extern "C" fn smem_callback(threads: c_int) -> usize {
    clamp_smem(SMEM.get().get(threads.unsigned_abs()))
}

/// The driver narrows sizes to an `int`, so 4 GiB would pass for 0. Any value this large fits no device.
fn clamp_smem(bytes: usize) -> usize {
    bytes.min(1 << 30)
}

fn int(value: u32) -> c_int {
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

    pub fn params(self, most: usize) -> Result<Option<Vec<Param>>, Fault> {
        // SAFETY: the handle is valid, by this type's rule.
        unsafe { newer::params(self.0, most) }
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

    /// The block of highest occupancy up to `limit` threads, or 0 if nothing fits.
    pub fn best_block(self, limit: u32, smem: &SmemRule) -> Result<u32, Fault> {
        // With any callback at all the driver ignores the fixed size.
        let (callback, fixed): (sys::CUoccupancyB2DSize, _) = match smem {
            SmemRule::Fixed(bytes) => (None, clamp_smem(*bytes)),
            SmemRule::Table(table) => {
                SMEM.set(**table);
                (Some(smem_callback), 0)
            }
        };
        let (mut grid, mut block) = (0, 0);
        // SAFETY: the handle is valid, by this type's rule; the outputs are valid places; the callback cannot panic.
        let status = unsafe {
            sys::cuOccupancyMaxPotentialBlockSize(
                &mut grid,
                &mut block,
                self.0,
                callback,
                fixed,
                int(limit),
            )
        };
        check("cuOccupancyMaxPotentialBlockSize", status)?;
        Ok(block.unsigned_abs())
    }

    pub fn active_blocks(self, threads: u32, smem: usize) -> Result<u32, Fault> {
        let mut blocks = 0;
        // SAFETY: the handle is valid, by this type's rule; `blocks` is a valid place.
        let status = unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                self.0,
                int(threads),
                clamp_smem(smem),
            )
        };
        check("cuOccupancyMaxActiveBlocksPerMultiprocessor", status)?;
        Ok(blocks.unsigned_abs())
    }

    pub fn available_smem(self, blocks_per_sm: u32, threads: u32) -> Result<usize, Fault> {
        let mut bytes = 0;
        // SAFETY: the handle is valid, by this type's rule; `bytes` is a valid place.
        let status = unsafe {
            sys::cuOccupancyAvailableDynamicSMemPerBlock(
                &mut bytes,
                self.0,
                int(blocks_per_sm),
                int(threads),
            )
        };
        check("cuOccupancyAvailableDynamicSMemPerBlock", status)?;
        Ok(bytes)
    }

    /// The most clusters that are resident at once; 0 if this size does not fit.
    pub fn active_clusters(self, block: Dim3, smem: usize, cluster: Dim3) -> Result<u32, Fault> {
        let mut clusters = 0;
        let flags = LaunchFlags {
            cluster: Some(cluster),
            ..LaunchFlags::default()
        };
        let status = with_config(
            cluster,
            block,
            clamp_smem(smem),
            flags,
            ptr::null_mut(),
            |config| {
                // SAFETY: the handle is valid, by this type's rule; `config` and `clusters` outlive the call.
                unsafe { sys::cuOccupancyMaxActiveClusters(&mut clusters, self.0, config) }
            },
        );
        if status == CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE {
            return Ok(0);
        }
        check("cuOccupancyMaxActiveClusters", status)?;
        Ok(clusters.unsigned_abs())
    }

    pub fn max_cluster_size(self, block: Dim3, smem: usize) -> Result<u32, Fault> {
        let mut size = 0;
        let status = with_config(
            Dim3::ONE,
            block,
            clamp_smem(smem),
            LaunchFlags::default(),
            ptr::null_mut(),
            |config| {
                // SAFETY: the handle is valid, by this type's rule; `config` and `size` outlive the call.
                unsafe { sys::cuOccupancyMaxPotentialClusterSize(&mut size, self.0, config) }
            },
        );
        check("cuOccupancyMaxPotentialClusterSize", status)?;
        Ok(size.unsigned_abs())
    }
}
