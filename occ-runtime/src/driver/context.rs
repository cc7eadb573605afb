//! The driver itself, its devices and its contexts.

use std::{cell::Cell, ptr};

use cudarc::driver::{
    CudaContext, result,
    sys::{self, CUdevice_attribute as Attribute, CUresult},
};

use super::newer;
use crate::{
    base::{Dim3, Error, Fault, Result, check},
    planner::{Arch, Device},
};

/// Names one driver context for the life of the process. The address alone does not: the driver reuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ContextId {
    pub address: usize,
    pub serial: u64,
}

thread_local! {
    /// The context that this thread entered last.
    static LAST: Cell<ContextId> = const { Cell::new(ContextId { address: 0, serial: 0 }) };
}

/// Makes `ctx` current on this thread and says which context it is.
#[inline]
pub(crate) fn enter(ctx: &CudaContext) -> Result<ContextId> {
    ContextId::guess(ctx)
        .filter(|id| id.is_current())
        .map_or_else(|| switch_to(ctx), Ok)
}

impl ContextId {
    /// # Safety
    /// `context` is alive.
    pub(super) unsafe fn of(context: sys::CUcontext) -> Result<Self, Fault> {
        let (address, mut serial) = (context.expose_provenance(), 0);
        // SAFETY: the caller vouches for the context; `serial` is a valid place.
        check("cuCtxGetId", unsafe {
            sys::cuCtxGetId(context, &mut serial)
        })?;
        Ok(Self { address, serial })
    }

    /// What `ctx` was when this thread last entered it, if it has entered no other since.
    #[inline]
    pub fn guess(ctx: &CudaContext) -> Option<Self> {
        Some(LAST.get()).filter(|last| last.address == ctx.cu_ctx().addr())
    }

    /// One call shows both that a guessed context is still current and that it is still the same one.
    #[inline]
    pub fn is_current(self) -> bool {
        let mut serial = 0;
        // SAFETY: null asks for the current context; `serial` is a valid place.
        let status = unsafe { sys::cuCtxGetId(ptr::null_mut(), &mut serial) };
        status == CUresult::CUDA_SUCCESS && serial == self.serial
    }
}

fn switch_to(ctx: &CudaContext) -> Result<ContextId> {
    if LAST.get().address == 0 {
        require_cuda_12()?;
    }
    // SAFETY: a `CudaContext` keeps its handle valid.
    let id = unsafe {
        check(
            "making the context current",
            sys::cuCtxSetCurrent(ctx.cu_ctx()),
        )?;
        ContextId::of(ctx.cu_ctx())?
    };
    LAST.set(id);
    Ok(id)
}

/// cudarc panics on a missing symbol, so an old driver must be turned away before any is used.
fn require_cuda_12() -> Result<()> {
    match version()? {
        version @ (..12, _) => Err(Error::OldDriver { version }),
        _ => Ok(()),
    }
}

/// The newest CUDA version that the driver supports.
pub(crate) fn version() -> Result<(u32, u32), Fault> {
    let mut version = 0;
    // SAFETY: `version` is a valid place.
    check("cuDriverGetVersion", unsafe {
        sys::cuDriverGetVersion(&mut version)
    })?;
    let version = version.unsigned_abs();
    Ok((version / 1000, version % 1000 / 10))
}

/// Whether cudarc can open the driver library; it panics on first use if not.
fn library_is_present() -> bool {
    /// Stands in when the application links the driver, which removes cudarc's function of this name.
    #[allow(dead_code)]
    unsafe fn is_culib_present() -> bool {
        true
    }
    {
        // occ cannot see cudarc's features, but a glob in an inner scope shadows the stand-in when it can.
        #[allow(unused_imports)]
        use cudarc::driver::sys::*;
        // SAFETY: it runs only the driver library's initializers, as any use of cudarc does.
        unsafe { is_culib_present() }
    }
}

pub(crate) fn device_count() -> Result<usize> {
    if !library_is_present() {
        return Err(Error::NoDriver);
    }
    match result::init() {
        Ok(()) => {}
        Err(error) if error.0 == CUresult::CUDA_ERROR_NO_DEVICE => return Ok(0),
        Err(error) if error.0 == CUresult::CUDA_ERROR_STUB_LIBRARY => return Err(Error::NoDriver),
        Err(source) => {
            return Err(Fault {
                action: "starting the CUDA driver",
                source,
            }
            .into());
        }
    }
    require_cuda_12()?;
    Ok(result::device::get_count()?.unsigned_abs() as usize)
}

/// Reads the limits that plans for `ctx` must keep.
pub(crate) fn device(ctx: &CudaContext) -> Result<Device, Fault> {
    let get = |attribute| {
        let mut value = 0;
        // SAFETY: the device comes from a live context; `value` is a valid place.
        let status = unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, ctx.cu_device()) };
        check("cuDeviceGetAttribute", status).map(|()| value.unsigned_abs())
    };
    let chip_sms = get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    // Some devices give 0 for these, which only guide the choice of a shape.
    let or_typical = |figure: f64, per_sm: f64| {
        if figure.is_normal() {
            figure
        } else {
            per_sm * f64::from(chip_sms)
        }
    };
    let l2_bytes = f64::from(get(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?);
    let bus_bytes = f64::from(get(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?) / 8.0;
    let transfers = 2.0 * f64::from(get(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?);
    let cycles = f64::from(get(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?);
    let name = result::device::get_name(ctx.cu_device());
    Ok(Device {
        name: name.map_err(|source| Fault {
            action: "cuDeviceGetName",
            source,
        })?,
        arch: Arch::new(
            get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ),
        // In a green context the device attribute still counts the whole chip.
        sm_count: newer::context_sm_count(ctx)?.unwrap_or(chip_sms),
        threads_per_sm: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        max_block: Dim3::new(
            get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ),
        max_grid: Dim3::new(
            get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ),
        default_smem: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)? as usize,
        max_smem: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? as usize,
        cooperative: get(Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
        l2_bytes: or_typical(l2_bytes, Device::L2_BYTES_PER_SM),
        dram_bytes_per_cycle: or_typical(
            bus_bytes * transfers / cycles,
            Device::DRAM_BYTES_PER_SM_CYCLE,
        ),
    })
}
