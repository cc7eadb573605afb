//! The stream that buffers are lent to.
//!
//! cudarc leaves a failed wait in the stream's `CudaContext`, where any thread may take it. So buffers are lent to a
//! proxy: the same driver stream, in a `CudaContext` value that only this thread knows.

use std::{
    cell::RefCell,
    mem::{self, ManuallyDrop},
    ptr,
    rc::Rc,
    sync::{Arc, Weak},
};

use cudarc::driver::{CudaContext, CudaStream, sys::CUresult};

use crate::driver;

/// The proxies that a thread keeps. With more streams than this, it starts again.
const CAPACITY: usize = 256;

thread_local! {
    static PROXIES: RefCell<Vec<Rc<Proxy>>> = const { RefCell::new(Vec::new()) };
}

pub(super) struct Proxy {
    /// Keeps the address of the real `CudaContext` from being reused.
    real: Weak<CudaContext>,
    stream: ManuallyDrop<Arc<CudaStream>>,
}

impl Proxy {
    pub fn of(stream: &CudaStream) -> Rc<Self> {
        let ctx = stream.context();
        let is_for = |proxy: &&Rc<Self>| {
            ptr::eq(proxy.real.as_ptr(), &**ctx) && proxy.stream.cu_stream() == stream.cu_stream()
        };
        if let Ok(Some(known)) =
            PROXIES.try_with(|all| all.borrow().iter().rev().find(is_for).cloned())
        {
            return known;
        }
        // SAFETY: both handles are used only while the real stream is borrowed, and `drop` keeps this value from
        // destroying the context.
        let stream =
            unsafe { Arc::new(driver::twin(ctx)).wrap_borrowed_stream(stream.cu_stream()) };
        let new = Rc::new(Self {
            real: Arc::downgrade(ctx),
            stream: ManuallyDrop::new(stream),
        });
        // A thread that is ending goes without.
        let _ = PROXIES.try_with(|all| {
            let mut all = all.borrow_mut();
            let full = all.len() >= CAPACITY;
            all.retain(|proxy| !full && proxy.real.strong_count() > 0);
            all.push(Rc::clone(&new));
        });
        new
    }

    pub fn stream(&self) -> &CudaStream {
        &self.stream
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
