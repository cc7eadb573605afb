//! All that leans on cudarc's private fields. The manifest allows only the version that this file was written for.
//!
//! rustc gives equal lists of fields one layout, but does not promise to. So the sizes are compared at compile time, and
//! the places of the fields before the first use.

use std::{
    mem::{self, ManuallyDrop},
    ptr,
    sync::{
        Arc, Once,
        atomic::{AtomicBool, AtomicU32, AtomicUsize},
    },
};

use cudarc::driver::{CudaContext, CudaStream, sys};

/// `CudaContext`.
#[allow(dead_code, reason = "cudarc reads them")]
struct ContextFields {
    cu_device: sys::CUdevice,
    cu_ctx: sys::CUcontext,
    ordinal: usize,
    has_async_alloc: bool,
    is_primary: bool,
    num_streams: AtomicUsize,
    event_tracking: AtomicBool,
    error_state: AtomicU32,
}

/// `CudaStream`.
#[allow(dead_code, reason = "cudarc reads them")]
struct StreamFields {
    cu_stream: sys::CUstream,
    ctx: Arc<CudaContext>,
    owned: bool,
}

impl ContextFields {
    fn new(cu_device: sys::CUdevice, cu_ctx: sys::CUcontext, ordinal: usize) -> Self {
        Self {
            cu_device,
            cu_ctx,
            ordinal,
            has_async_alloc: false,
            is_primary: false,
            num_streams: AtomicUsize::new(0),
            event_tracking: AtomicBool::new(true),
            error_state: AtomicU32::new(0),
        }
    }

    /// # Safety
    /// The result is never dropped, since that would destroy the driver's context.
    unsafe fn into_context(self) -> CudaContext {
        // SAFETY: the two have the same fields.
        unsafe { mem::transmute(self) }
    }
}

/// # Panics
/// If cudarc's types are not laid out as those above, as with a patched cudarc.
fn check_layout() {
    static CHECKED: Once = Once::new();
    CHECKED.call_once(|| {
        let handle = ptr::without_provenance_mut(2);
        let fields = ContextFields {
            has_async_alloc: true,
            num_streams: AtomicUsize::new(1),
            ..ContextFields::new(0, handle, 0)
        };
        // SAFETY: it is forgotten below, and no method that is called on it reaches the driver.
        let ctx = ManuallyDrop::new(Arc::new(unsafe { fields.into_context() }));
        let stream = ctx.per_thread_stream();
        // SAFETY: the two have the same fields, of which only a number is read.
        let raw = unsafe { &*Arc::as_ptr(&stream).cast::<StreamFields>() }.cu_stream;
        let agrees = (ctx.cu_ctx(), ctx.ordinal(), ctx.is_primary()) == (handle, 0, false)
            && ctx.is_managing_stream_synchronization()
            && ctx.check_err().is_ok()
            && raw == stream.cu_stream();
        drop(stream);
        mem::forget(Arc::try_unwrap(ManuallyDrop::into_inner(ctx)));
        assert!(agrees, "occ needs cudarc 0.19.10 as it was published");
    });
}

const _: () = assert!(size_of::<StreamFields>() == size_of::<CudaStream>());

/// How many streams cudarc has created in `ctx` and not yet dropped. It orders buffers only while that is not 0, and
/// asks nothing else of the number.
#[inline]
pub(crate) fn stream_count(ctx: &CudaContext) -> &AtomicUsize {
    check_layout();
    // SAFETY: the two have the same fields, and this one is an atomic that cudarc shares between threads too.
    unsafe { &(*ptr::from_ref(ctx).cast::<ContextFields>()).num_streams }
}

/// Whether cudarc created `stream`, and so counts it.
#[inline]
pub(crate) fn is_counted(stream: &CudaStream) -> bool {
    check_layout();
    // SAFETY: the two have the same fields.
    unsafe { (*ptr::from_ref(stream).cast::<StreamFields>()).owned }
}

/// Another value for the driver's context of `ctx`, with an error state of its own. `from_raw_context` will not do:
/// when it fails, it destroys the context.
///
/// # Safety
/// The result is used only while `ctx` lives, and is never dropped.
pub(crate) unsafe fn twin(ctx: &CudaContext) -> CudaContext {
    check_layout();
    let fields = ContextFields {
        has_async_alloc: ctx.has_async_alloc(),
        ..ContextFields::new(ctx.cu_device(), ctx.cu_ctx(), ctx.ordinal())
    };
    // SAFETY: the caller never drops it.
    unsafe { fields.into_context() }
}

/// Whether `ptx` holds source text. Its `to_src` panics on a binary or a missing file, and only `Debug` tells them apart.
#[cfg(feature = "nvrtc")]
pub(crate) fn is_source_text(ptx: &cudarc::nvrtc::Ptx) -> bool {
    format!("{ptx:?}").starts_with("Ptx(Src(")
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::sync::atomic::Ordering;

    use super::*;

    #[test]
    fn cudarc_counts_its_streams_in_the_field_that_is_read() {
        let ctx = CudaContext::new(occ_sim::Gpu::new(occ_sim::Profile::h200()).ordinal()).unwrap();
        let count = || stream_count(&ctx).load(Ordering::Relaxed);
        let (default, per_thread) = (ctx.default_stream(), ctx.per_thread_stream());
        assert_eq!(count(), 0);
        let (created, forked) = (ctx.new_stream().unwrap(), default.fork().unwrap());
        // SAFETY: `created` outlives it.
        let borrowed = unsafe { ctx.wrap_borrowed_stream(created.cu_stream()) };
        assert_eq!(count(), 2);
        assert_eq!(
            [&created, &forked, &default, &per_thread, &borrowed].map(|it| is_counted(it)),
            [true, true, false, false, false]
        );
        drop((borrowed, created, forked));
        assert!(count() == 0 && !ctx.is_managing_stream_synchronization());
        stream_count(&ctx).store(1 << (usize::BITS - 1), Ordering::Relaxed);
        assert!(ctx.is_managing_stream_synchronization());
    }

    #[test]
    fn the_manifest_allows_one_version_of_cudarc() {
        let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/../Cargo.toml");
        let manifest = std::fs::read_to_string(manifest).unwrap();
        assert!(manifest.contains(r#"cudarc = { version = "=0.19.10""#));
    }
}
