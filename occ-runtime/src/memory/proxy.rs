//! Closes two gaps in cudarc's ordering.
//!
//! cudarc leaves a failed wait in the stream's `CudaContext`, where any thread may take it. So buffers are lent to a
//! proxy: the same driver stream, in a `CudaContext` value that only this thread knows.
//!
//! cudarc also orders buffers only while a stream that it created is alive, which misses the per-thread stream, a
//! borrowed one, and one that is dropped with work in flight. So occ adds one to that count for good.

use std::{
    cell::{Cell, RefCell},
    mem::{self, ManuallyDrop},
    ptr,
    rc::Rc,
    sync::{Arc, Mutex, Weak},
};

use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys::CUresult};

use crate::{base::lock, driver};

/// The proxies that a thread keeps. With more streams than this, it starts again.
const CAPACITY: usize = 256;

thread_local! {
    static PROXIES: RefCell<Vec<Rc<Proxy>>> = const { RefCell::new(Vec::new()) };
}

/// The contexts whose count occ has raised.
static COUNTED: Mutex<Vec<Weak<CudaContext>>> = Mutex::new(Vec::new());

pub(super) struct Proxy {
    /// Keeps the address of the real `CudaContext` from being reused.
    real: Weak<CudaContext>,
    stream: ManuallyDrop<Arc<CudaStream>>,
    /// `None` until the count is raised; then whether cudarc ordered this stream only because of that.
    uncounted: Cell<Option<bool>>,
}

impl Proxy {
    pub fn of(stream: &CudaStream) -> Result<Rc<Self>, DriverError> {
        let ctx = stream.context();
        let is_for = |proxy: &&Rc<Self>| {
            ptr::eq(proxy.real.as_ptr(), &**ctx) && proxy.stream.cu_stream() == stream.cu_stream()
        };
        if let Ok(Some(known)) =
            PROXIES.try_with(|all| all.borrow().iter().rev().find(is_for).cloned())
        {
            return Ok(known);
        }
        // SAFETY: both handles are used only while the real stream is borrowed, and `drop` keeps this value from
        // destroying the context.
        let stream = unsafe {
            CudaContext::from_raw_context(ctx.ordinal(), ctx.cu_device(), ctx.cu_ctx())?
                .wrap_borrowed_stream(stream.cu_stream())
        };
        let new = Rc::new(Self {
            real: Arc::downgrade(ctx),
            stream: ManuallyDrop::new(stream),
            uncounted: Cell::new(None),
        });
        // A thread that is ending goes without.
        let _ = PROXIES.try_with(|all| {
            let mut all = all.borrow_mut();
            let full = all.len() >= CAPACITY;
            all.retain(|proxy| !full && proxy.real.strong_count() > 0);
            all.push(Rc::clone(&new));
        });
        Ok(new)
    }

    pub fn stream(&self) -> &CudaStream {
        &self.stream
    }

    /// Makes cudarc order `real`'s context from now on, and says whether this launch must go without events all the same.
    /// That is so in a graph capture on a stream that cudarc would not have ordered, since a wait would break it.
    pub fn prepare(&self, real: &CudaStream) -> Result<bool, DriverError> {
        let is_capturing = || driver::is_capturing(real).map_err(|fault| fault.source);
        let ctx = real.context();
        match self.uncounted.get() {
            Some(uncounted) => Ok(uncounted && is_capturing()? && counts_only_ours(ctx)),
            None if driver::is_legacy(real) => Ok(false),
            None if is_capturing()? => Ok(counts_only_ours(ctx)),
            None => {
                raise_count(ctx)?;
                self.uncounted.set(Some(counts_only_ours(ctx)));
                Ok(false)
            }
        }
    }

    /// cudarc makes no wait while its context holds an error.
    pub fn without_waits<R>(&self, lend: impl FnOnce() -> R) -> R {
        let ctx = self.stream.context();
        ctx.record_err(CUresult::CUDA_ERROR_NOT_PERMITTED.result());
        let lent = lend();
        let _ = ctx.check_err();
        lent
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let ctx = Arc::clone(self.stream.context());
        // SAFETY: the field is not used again.
        unsafe { ManuallyDrop::drop(&mut self.stream) };
        // Frees the value's memory, unless a buffer kept a clone. Dropping it would destroy the real context.
        mem::forget(Arc::try_unwrap(ctx));
    }
}

fn is_among(contexts: &[Weak<CudaContext>], ctx: &CudaContext) -> bool {
    contexts.iter().any(|known| ptr::eq(known.as_ptr(), ctx))
}

/// Whether the count would be 0 if occ had not raised it. Only `Debug` shows the number.
#[cold]
fn counts_only_ours(ctx: &CudaContext) -> bool {
    is_among(&lock(&COUNTED), ctx) && format!("{ctx:?}").contains("num_streams: 1,")
}

fn raise_count(ctx: &Arc<CudaContext>) -> Result<(), DriverError> {
    let mut counted = lock(&COUNTED);
    counted.retain(|ctx| ctx.strong_count() > 0);
    if is_among(&counted, ctx) {
        return Ok(());
    }
    // A stream that stayed alive would keep the context alive too, so it is taken apart without being counted down.
    if let Some(extra) = Arc::into_inner(ctx.new_stream()?).map(ManuallyDrop::new) {
        counted.push(Arc::downgrade(ctx));
        // SAFETY: nobody else has seen `extra`, and it is never dropped, so each of its parts is released once.
        unsafe {
            drop(ptr::read(extra.context()));
            result::stream::destroy(extra.cu_stream())?;
        }
    }
    Ok(())
}
