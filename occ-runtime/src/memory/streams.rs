//! Keeps cudarc's ordering on for the streams that it would miss.
//!
//! cudarc orders buffers only while its count of the streams that it created is not 0. That misses a borrowed stream,
//! the per-thread streams of several threads, and a stream that is dropped while it is busy. But with the ordering on,
//! cudarc's own calls are slower and cannot be captured. So occ adds to the count only where it must, in its upper bits.

use std::{
    cell::RefCell,
    ffi::c_void,
    mem, ptr,
    sync::{Arc, Mutex, Once, Weak, atomic::Ordering::SeqCst},
    thread,
};

use cudarc::driver::{CudaContext, CudaStream};

use crate::{
    base::{Fault, lock, warn},
    driver::{self, is_counted, stream_count},
};

/// One for each launch that is being watched. cudarc's own count lies below it.
const WATCHED: usize = 1 << (usize::BITS - 10);
/// The ordering is on for good.
const FOR_GOOD: usize = 1 << (usize::BITS - 2);
/// Work that was queued before that, and so has no events, may still be running.
const UNSETTLED: usize = 1 << (usize::BITS - 1);

/// Watching a launch stalls its stream for a moment, so a context that goes on needing it gets `FOR_GOOD` instead.
const MAX_WATCHES: u32 = 64;

/// What occ has seen of one `CudaContext` value.
struct Seen {
    /// Keeps its address from being reused.
    ctx: Weak<CudaContext>,
    /// Whether a thread has launched on its per-thread stream.
    has_thread: bool,
    watches: u32,
}

fn with_seen<R>(ctx: &Arc<CudaContext>, change: impl FnOnce(&mut Seen) -> R) -> R {
    static SEEN: Mutex<Vec<Seen>> = Mutex::new(Vec::new());
    let mut all = lock(&SEEN);
    all.retain(|seen| seen.ctx.strong_count() > 0);
    let known = all.iter().position(|it| ptr::eq(it.ctx.as_ptr(), &**ctx));
    let at = known.unwrap_or_else(|| {
        all.push(Seen {
            ctx: Arc::downgrade(ctx),
            has_thread: false,
            watches: 0,
        });
        all.len() - 1
    });
    change(&mut all[at])
}

thread_local! {
    /// The contexts in which this thread was the first to launch on its per-thread stream.
    static FIRST_IN: RefCell<Vec<Weak<CudaContext>>> = const { RefCell::new(Vec::new()) };
}

/// Whether CUDA alone orders `stream` with all that cudarc does not count. It does for the default stream and one
/// per-thread stream.
#[inline]
pub(super) fn is_default(stream: &CudaStream) -> bool {
    let is_its = |ctx: &Weak<_>| ptr::eq(ctx.as_ptr(), &**stream.context());
    driver::is_legacy(stream)
        || driver::is_per_thread(stream)
            && FIRST_IN.try_with(|all| all.borrow().iter().any(is_its)) == Ok(true)
}

/// Whether a launch on `stream` must go without events, as in a capture that they would break. If not, the ordering is
/// on now where the stream needs it.
pub(super) fn prepare(stream: &CudaStream) -> Result<bool, Fault> {
    if driver::is_legacy(stream) || is_counted(stream) {
        return Ok(false);
    }
    let ctx = stream.context();
    let count = stream_count(ctx).load(SeqCst);
    let has_created_streams = !count.is_multiple_of(WATCHED);
    let is_settled = count & (FOR_GOOD | UNSETTLED) == FOR_GOOD;
    if has_created_streams && (is_settled || is_default(stream)) {
        return Ok(false);
    }
    if driver::is_capturing(stream)? {
        return Ok(!has_created_streams);
    }
    if is_settled || is_default(stream) {
        return Ok(false);
    }
    if driver::is_per_thread(stream)
        && !with_seen(ctx, |seen| mem::replace(&mut seen.has_thread, true))
    {
        let _ = FIRST_IN.try_with(|all| {
            let mut all = all.borrow_mut();
            all.retain(|ctx| ctx.strong_count() > 0);
            all.push(Arc::downgrade(ctx));
        });
        return Ok(false);
    }
    order_for_good(stream).map(|()| false)
}

/// If the ordering was off, it waits for the work that has no events, as cudarc does for its first stream.
#[cold]
fn order_for_good(stream: &CudaStream) -> Result<(), Fault> {
    let count = stream_count(stream.context());
    let raised = |count| count | FOR_GOOD | if count == 0 { UNSETTLED } else { 0 };
    let (Ok(before) | Err(before)) = count.fetch_update(SeqCst, SeqCst, |it| Some(raised(it)));
    if raised(before) & UNSETTLED == 0 {
        return Ok(());
    }
    if driver::synchronize_with_defaults(stream)? {
        count.fetch_and(!UNSETTLED, SeqCst);
    } else {
        // The next launch tries again.
        static SAID: Once = Once::new();
        SAID.call_once(|| {
            warn(format_args!(
                "another thread is capturing a graph, so the first launches on this stream do not wait for work \
                 from before that capture; if they share buffers with it, synchronize before the capture begins"
            ));
        });
    }
    Ok(())
}

/// Keeps the ordering on until the work that is now on `stream` has ended, even if the stream is dropped before.
/// cudarc counts the stream, and its context is current.
pub(super) fn watch(stream: &CudaStream) -> Result<(), Fault> {
    let (ctx, count) = (stream.context(), stream_count(stream.context()));
    if count.load(SeqCst) & FOR_GOOD != 0 || driver::is_capturing(stream)? {
        return Ok(());
    }
    let watches = with_seen(ctx, |seen| {
        seen.watches += 1;
        seen.watches
    });
    if watches <= MAX_WATCHES {
        count.fetch_add(WATCHED, SeqCst);
        let data = Arc::downgrade(ctx).into_raw().cast_mut().cast();
        // SAFETY: `ended` takes this pointer over, and makes no call of the driver.
        if unsafe { driver::call_when_done(stream, ended, data) }.is_ok() {
            return Ok(());
        }
    }
    count.fetch_or(FOR_GOOD, SeqCst);
    Ok(())
}

/// # Safety
/// `data` is a `Weak<CudaContext>` that is given up.
unsafe extern "C" fn ended(data: *mut c_void) {
    // SAFETY: the caller vouches for it.
    let Some(ctx) = unsafe { Weak::<CudaContext>::from_raw(data.cast_const().cast()) }.upgrade()
    else {
        return;
    };
    stream_count(&ctx).fetch_sub(WATCHED, SeqCst);
    // Dropping a context calls the driver, which is forbidden on this thread.
    if let Some(last) = Arc::into_inner(ctx).map(mem::ManuallyDrop::new) {
        let _ = thread::Builder::new().spawn(move || drop(mem::ManuallyDrop::into_inner(last)));
    }
}
