//! What occ keeps for each driver context: its limits and the modules of embedded images.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, Weak},
};

use cudarc::driver::CudaContext;

use super::loaded_module::LoadedModule;
use crate::{
    base::{Attachments, Error, Fault, Result, lock},
    driver::{self, ContextId},
    planner::{Device, Profile},
};

/// The number of GPUs.
///
/// # Errors
/// [`Error::NoDriver`] if no driver is installed, and [`Error::OldDriver`] if it is older than CUDA 12.0.
pub fn device_count() -> Result<usize> {
    driver::device_count()
}

/// `CudaContext::new(ordinal)`, with an error instead of a panic when there is no driver.
pub fn context(ordinal: usize) -> Result<Arc<CudaContext>> {
    let count = device_count()?;
    if ordinal >= count {
        return Err(Error::NoDevice { ordinal, count });
    }
    CudaContext::new(ordinal).map_err(|source| {
        Fault {
            action: "creating a context",
            source,
        }
        .into()
    })
}

/// How many SMs `ctx` can use. In a green context, those are the SMs of its partition.
pub fn sm_count(ctx: &Arc<CudaContext>) -> Result<u32> {
    Ok(Context::enter(ctx)?.device.sm_count)
}

impl Profile {
    /// The device of `ctx`, with the SMs that the context can use. Its architecture may be one that the model does
    /// not know, which [`Arch::limits`](crate::model::Arch::limits) then says.
    pub fn of(ctx: &Arc<CudaContext>) -> Result<Self> {
        let device = &Context::enter(ctx)?.device;
        Ok(Self::new(device.name.clone(), device.arch, device.sm_count))
    }
}

static CONTEXTS: Mutex<Vec<Arc<Context>>> = Mutex::new(Vec::new());

/// Holds no driver object alive and frees none: the driver frees a context's modules with the context.
pub(crate) struct Context {
    pub id: ContextId,
    pub device: Arc<Device>,
    lifetime: Lifetime,
    images: Mutex<Images>,
    pub attachments: Attachments,
    pub cluster_map: Mutex<Option<BTreeMap<u32, u32>>>,
}

/// How to tell that a context is gone.
enum Lifetime {
    /// The primary context of this device. Other libraries may retain it, so only a successor proves its end.
    Primary(i32),
    /// It is destroyed when this value drops.
    Owned(Weak<CudaContext>),
}

#[derive(Default)]
struct Images {
    /// By address and length. One file may be embedded at many addresses.
    by_address: BTreeMap<(usize, usize), Arc<ImageSlot>>,
    distinct: Vec<Arc<ImageSlot>>,
}

/// Has its own lock, so that compiling one image does not hold up launches from the others.
struct ImageSlot {
    bytes: &'static [u8],
    module: Mutex<Option<Arc<LoadedModule>>>,
}

impl Context {
    /// Makes `ctx` current on this thread and finds its state.
    pub fn enter(ctx: &Arc<CudaContext>) -> Result<Arc<Self>> {
        let id = driver::enter(ctx)?;
        let mut contexts = lock(&CONTEXTS);
        if let Some(known) = contexts.iter().find(|known| known.id == id) {
            return Ok(Arc::clone(known));
        }
        let lifetime = if ctx.is_primary() {
            Lifetime::Primary(ctx.cu_device())
        } else {
            Lifetime::Owned(Arc::downgrade(ctx))
        };
        let device = Arc::new(driver::device(ctx)?);
        let new = Arc::new(Self {
            id,
            device,
            lifetime,
            images: Mutex::default(),
            attachments: Attachments::default(),
            cluster_map: Mutex::default(),
        });
        contexts.retain(|old| !old.has_ended_before(&new));
        contexts.push(Arc::clone(&new));
        Ok(new)
    }

    fn has_ended_before(&self, new: &Self) -> bool {
        self.id.address == new.id.address
            || match (&self.lifetime, &new.lifetime) {
                (Lifetime::Primary(old), Lifetime::Primary(new)) => old == new,
                (Lifetime::Primary(_), Lifetime::Owned(_)) => false,
                (Lifetime::Owned(owner), _) => owner.strong_count() == 0,
            }
    }

    /// The one module of this image in this context, which is current. It is never unloaded, because graphs and
    /// `__device__` state depend on it.
    pub fn module(&self, bytes: &'static [u8], label: &str) -> Result<Arc<LoadedModule>> {
        let slot = lock(&self.images).slot(bytes);
        let mut module = lock(&slot.module);
        if let Some(module) = &*module {
            return Ok(Arc::clone(module));
        }
        let loaded = Arc::new(LoadedModule::load(
            self.id,
            &self.device,
            bytes,
            label,
            None,
        )?);
        Ok(Arc::clone(module.insert(loaded)))
    }
}

impl Images {
    fn slot(&mut self, bytes: &'static [u8]) -> Arc<ImageSlot> {
        let slot = self
            .by_address
            .entry((bytes.as_ptr().addr(), bytes.len()))
            .or_insert_with(|| {
                self.distinct
                    .iter()
                    .find(|slot| slot.bytes == bytes)
                    .cloned()
                    .unwrap_or_else(|| {
                        let slot = Arc::new(ImageSlot {
                            bytes,
                            module: Mutex::default(),
                        });
                        self.distinct.push(Arc::clone(&slot));
                        slot
                    })
            });
        Arc::clone(slot)
    }
}
