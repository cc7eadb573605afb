//! Code that is known only at run time.

use std::{borrow::Cow, fmt, sync::Arc};

use cudarc::driver::{CudaContext, CudaModule};

use super::{context::Context, handle::Handle, loaded_module::LoadedModule};
use crate::{
    base::{Error, Result},
    driver,
};

const LABEL: &str = "the module's image";

/// A loaded PTX, cubin or fatbin. Pass it to a binding that has no `image` key, or take a [`Kernel`](crate::Kernel) from it.
///
/// Clones share the module. It keeps its context alive, and is unloaded when the last clone and the last of its
/// kernels are dropped. Once a binding has launched from it into a graph capture, it stays loaded for the graph's sake.
#[derive(Clone)]
pub struct Module {
    pub(crate) loaded: Arc<LoadedModule>,
    pub(crate) ctx: Arc<CudaContext>,
    /// What errors call it.
    pub(crate) label: Arc<str>,
}

impl Module {
    /// Loads PTX text, or the bytes of a PTX, cubin or fatbin file. The driver compiles all of it now. From
    /// a large `image` of a binding, it compiles only the kernels that are called.
    ///
    /// # Errors
    /// [`Error::Image`] says what else the bytes look like. [`Error::PtxVersion`] and [`Error::Load`] hold the JIT log.
    pub fn load(ctx: &Arc<CudaContext>, image: impl ImageData) -> Result<Self> {
        let context = Context::enter(ctx)?;
        let loaded = LoadedModule::load(
            context.id,
            &context.device,
            &image.bytes()?,
            LABEL,
            Some(ctx),
        )?;
        Ok(Self::new(ctx, loaded, LABEL))
    }

    /// Wraps a module that cudarc loaded into `ctx`.
    ///
    /// occ cannot see its code, so it cannot be used under `bounded`. Name each kernel by its exact symbol, and repeat a
    /// `.reqntid` in a `block` key. Only the number and the sizes of the parameters are checked, and only from CUDA 12.4.
    pub fn from_cudarc(ctx: &Arc<CudaContext>, module: Arc<CudaModule>) -> Result<Self> {
        Self::wrap(ctx, Handle::CudarcModule(module))
    }

    pub(crate) fn wrap(ctx: &Arc<CudaContext>, handle: Handle) -> Result<Self> {
        let context = Context::enter(ctx)?;
        let loaded = LoadedModule::wrap(context.id, &context.device, handle);
        Ok(Self::new(ctx, loaded, "the cudarc module"))
    }

    fn new(ctx: &Arc<CudaContext>, loaded: LoadedModule, label: &str) -> Self {
        Self {
            loaded: Arc::new(loaded),
            ctx: Arc::clone(ctx),
            label: label.into(),
        }
    }

    /// The symbols of its kernels. The list is empty for a module that cudarc loaded. Before CUDA 12.4, it is also empty
    /// for a fatbin that lacks the PTX of its code.
    pub fn entries(&self) -> Vec<String> {
        self.enter()
            .ok()
            .and_then(|()| self.loaded.entry_names())
            .unwrap_or_default()
    }

    /// Makes the module's context current, after which its handles can be used.
    pub(crate) fn enter(&self) -> Result<()> {
        if driver::enter(&self.ctx)? == self.loaded.context {
            return Ok(());
        }
        Err(Error::Image {
            image: self.label.to_string(),
            reason: "its context was reset; load it again".to_owned(),
        })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("device", &self.loaded.device.name)
            .finish_non_exhaustive()
    }
}

mod sealed {
    pub trait Data {}
}

impl<D: ImageData + ?Sized> sealed::Data for &D {}
#[cfg(feature = "nvrtc")]
impl sealed::Data for cudarc::nvrtc::Ptx {}

/// What [`Module::load`] takes: text or bytes, owned or borrowed, and with the `nvrtc` feature cudarc's `Ptx`.
pub trait ImageData: sealed::Data {
    #[doc(hidden)]
    fn bytes(&self) -> Result<Cow<'_, [u8]>>;
}

macro_rules! image_data {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> sealed::Data for $ty {}
        impl<$($generics)*> ImageData for $ty {
            fn bytes(&self) -> Result<Cow<'_, [u8]>> {
                Ok(Cow::Borrowed(self[..].as_ref()))
            }
        }
    )*};
}
image_data!(
    [] str, [] String, [] Cow<'_, str>, [] Box<str>, [] Arc<str>,
    [] [u8], [] Vec<u8>, [] Cow<'_, [u8]>, [] Box<[u8]>, [] Arc<[u8]>, [const N: usize] [u8; N]
);

impl<D: ImageData + ?Sized> ImageData for &D {
    fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        D::bytes(self)
    }
}

#[cfg(feature = "nvrtc")]
impl ImageData for cudarc::nvrtc::Ptx {
    fn bytes(&self) -> Result<Cow<'_, [u8]>> {
        if let Some(compiled) = self.as_bytes() {
            return Ok(Cow::Borrowed(compiled));
        }
        if driver::is_source_text(self) {
            return Ok(Cow::Owned(self.to_src().into_bytes()));
        }
        let reason = "cudarc does not give out a `Ptx` made from a file or a binary; pass the bytes themselves";
        Err(Error::Image {
            image: LABEL.to_owned(),
            reason: reason.to_owned(),
        })
    }
}
