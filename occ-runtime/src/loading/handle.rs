//! One of the driver's modules, and what keeps it loaded.

use std::{
    ffi::CString,
    mem,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use cudarc::driver::{CudaContext, CudaFunction, CudaModule, DevicePtr, sys::CUresult};

use crate::{
    base::{Fault, lock},
    driver::{self, CUdeviceptr, ContextId, RawFunction, RawModule},
};

/// Who owns a module.
#[derive(Debug)]
pub(crate) enum Handle {
    /// Its context, to the end. It is reached only through a live `CudaContext` that is that context.
    Resident(RawModule),
    /// This value.
    Owned(RawModule, Arc<CudaContext>),
    CudarcModule(Arc<CudaModule>),
    CudarcFunction(CudaFunction),
}

#[derive(Debug)]
pub(crate) struct DriverModule {
    handle: Handle,
    context: ContextId,
    /// A graph that the user captured may launch from it. Nothing says when that graph ends, so it is never unloaded.
    pub captured: AtomicBool,
    /// The modules of its kernels' specialized and guarded copies. They use its variables, and stay loaded just as long.
    pub copies: Mutex<Vec<RawModule>>,
}

impl DriverModule {
    pub fn new(handle: Handle, context: ContextId) -> Arc<Self> {
        Arc::new(Self {
            handle,
            context,
            captured: AtomicBool::new(false),
            copies: Mutex::default(),
        })
    }

    pub fn is_resident(&self) -> bool {
        matches!(self.handle, Handle::Resident(_))
    }

    /// The entries' symbols, where the driver lists them.
    pub fn entry_names(&self) -> Option<Vec<String>> {
        match &self.handle {
            // SAFETY: the context is alive, by the rule of either handle.
            Handle::Resident(raw) | Handle::Owned(raw, _) => unsafe { raw.entry_names() },
            _ => None,
        }
    }

    pub fn function(&self, symbol: &str) -> Result<Option<RawFunction>, Fault> {
        let Ok(c_symbol) = CString::new(symbol) else {
            return Ok(None);
        };
        // A `LoadedFunction` is used only by a holder of this module, or through a memo entry whose key has the
        // identity of this module or, for a resident one, of its context. So no handle outlives the module in use.
        let found = match &self.handle {
            // SAFETY: the context is alive, by the rule of either handle; the result is used as said above.
            Handle::Resident(raw) | Handle::Owned(raw, _) => unsafe { raw.function(&c_symbol) },
            Handle::CudarcModule(module) => module
                .load_function(symbol)
                .map_err(|source| Fault {
                    action: "cuModuleGetFunction",
                    source,
                })
                // SAFETY: the result is used as said above.
                .and_then(|function| unsafe { RawFunction::from_cudarc(&function, self.context) }),
            Handle::CudarcFunction(_) => return Ok(None),
        };
        optional(found)
    }

    /// The address and size of a variable. `ctx` is the module's context, and is current.
    pub fn variable(
        &self,
        symbol: &str,
        ctx: &Arc<CudaContext>,
    ) -> Result<Option<(CUdeviceptr, usize)>, Fault> {
        let Ok(c_symbol) = CString::new(symbol) else {
            return Ok(None);
        };
        let found = match &self.handle {
            // SAFETY: the module is loaded, by the rule of either handle.
            Handle::Resident(raw) | Handle::Owned(raw, _) => unsafe { raw.variable(&c_symbol) },
            Handle::CudarcModule(module) => {
                let stream = ctx.default_stream();
                let view = module.get_global(symbol, &stream);
                view.map(|view| (view.device_ptr(&stream).0, view.len()))
                    .map_err(|source| Fault {
                        action: "cuModuleGetGlobal",
                        source,
                    })
            }
            Handle::CudarcFunction(_) => return Ok(None),
        };
        optional(found)
    }
}

fn optional<T>(found: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match found {
        Err(fault) if fault.source.0 == CUresult::CUDA_ERROR_NOT_FOUND => Ok(None),
        found => found.map(Some),
    }
}

impl Drop for DriverModule {
    fn drop(&mut self) {
        match (&self.handle, self.captured.load(Ordering::Relaxed)) {
            // After a device reset the module is gone already, and its handle may be another's.
            (Handle::Owned(raw, ctx), false)
                if driver::enter(ctx).is_ok_and(|id| id == self.context) =>
            {
                for raw in lock(&self.copies).iter().chain([raw]) {
                    // SAFETY: the context is alive, and the last `Module` and `Kernel` that could use the module are gone.
                    ctx.record_err(unsafe { raw.unload() });
                }
            }
            (Handle::CudarcModule(module), true) => mem::forget(Arc::clone(module)),
            (Handle::CudarcFunction(function), true) => mem::forget(function.clone()),
            _ => {}
        }
    }
}
