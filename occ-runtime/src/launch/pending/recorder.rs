//! Which run this thread is inside, and what it asks of that run.

use std::{
    cell::Cell,
    hash::Hash,
    marker::PhantomData,
    mem::{self, ManuallyDrop},
    sync::{Arc, Mutex, TryLockError},
};

use cudarc::driver::CudaStream;

use super::{
    libraries::LibraryCall,
    report::Why,
    run::{Recorder, Run},
};
use crate::{
    base::{Error, Result, lock, thread_id},
    driver,
    launch::call::Call,
    memory::Pending,
};

/// A run, as the pools that it uses know it. Another thread may launch its calls, to put its own work after them.
struct Shared {
    thread: u64,
    /// `None` once it has ended.
    run: Mutex<Option<Run>>,
}

impl Pending for Shared {
    fn thread(&self) -> u64 {
        self.thread
    }

    fn launch(&self) -> Result<()> {
        let mut run = match self.run.try_lock() {
            Ok(run) => run,
            // A library's closure has panicked. The error holds the lock.
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            // A library's work is being captured, to follow the pending calls.
            Err(TryLockError::WouldBlock) if self.thread == thread_id() && IS_CAPTURING.get() => {
                return Ok(());
            }
            Err(TryLockError::WouldBlock) => lock(&self.run),
        };
        let _current = driver::Current::save()?;
        run.as_mut().map_or(Ok(()), Run::interrupt)
    }
}

impl Shared {
    #[inline]
    fn with<R>(
        self: &Arc<Self>,
        body: impl FnOnce(&mut Run, &dyn Fn() -> Arc<dyn Pending>) -> R,
    ) -> R {
        let mut run = lock(&self.run);
        body(run.as_mut().expect("a thread's run has not ended"), &|| {
            Arc::clone(self) as _
        })
    }
}

thread_local! {
    /// The innermost run. It is taken out while it is used, and is always empty when the thread ends.
    static RUN: Cell<ManuallyDrop<Option<Arc<Shared>>>> = const { Cell::new(ManuallyDrop::new(None)) };
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static IS_CAPTURING: Cell<bool> = const { Cell::new(false) };
}

/// Makes `run` this thread's, and gives the one that was.
#[inline]
fn exchange(run: Option<Arc<Shared>>) -> Option<Arc<Shared>> {
    IS_ON.set(run.is_some());
    ManuallyDrop::into_inner(RUN.replace(ManuallyDrop::new(run)))
}

/// This thread's run, which is put back on drop. Meanwhile calls are launched at once.
struct Paused(Option<Arc<Shared>>);

impl Paused {
    #[inline]
    fn new() -> Self {
        Self(exchange(None))
    }

    /// Launches what is pending, ahead of work on `stream`. That work is a `call` of the run, or else interrupts it.
    fn before(stream: &CudaStream, call: Option<(&'static str, Why)>) -> Result<Self> {
        let paused = Self::new();
        if let Some(shared) = &paused.0 {
            shared.with(|run, _| run.make_way(stream, call))?;
        }
        Ok(paused)
    }
}

impl Drop for Paused {
    #[inline]
    fn drop(&mut self) {
        exchange(self.0.take());
    }
}

/// Whether this thread is inside `Graph::run`.
#[inline]
pub(crate) fn is_recording() -> bool {
    IS_ON.get()
}

/// Runs `work`, whose launches and other uses of `stream` take effect at once and in order, even inside `Graph::run`.
///
/// If a pending call cannot be launched, that is the error, and `work` does not run.
#[inline]
pub(crate) fn directly<R>(stream: &CudaStream, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let _paused = is_recording()
        .then(|| Paused::before(stream, None))
        .transpose()?;
    work()
}

/// [`directly`] for a call of the binding `name`, which the run's report then explains.
pub(crate) fn call_directly<R>(
    stream: &CudaStream,
    (name, why): (&'static str, Why),
    work: impl FnOnce() -> Result<R>,
) -> Result<R> {
    let _paused = Paused::before(stream, Some((name, why)))?;
    work()
}

/// Keeps `call` for a graph and says so, or else launches what is pending so that the caller can launch it.
///
/// # Safety
/// The buffers are lent to `stream`, and the kernel is sound to run with these arguments and this plan.
pub(crate) unsafe fn defer(call: Call, stream: &CudaStream) -> Result<bool> {
    let paused = Paused::new();
    (paused.0.as_ref()).map_or(Ok(false), |shared| {
        // SAFETY: the caller vouches for it.
        shared.with(|run, this| unsafe { run.defer(call, stream, this) })
    })
}

/// The same for a library's `work`, which is captured if it is new, and says whether it succeeded.
///
/// # Safety
/// As for `library_call`, and the buffers are lent to `stream`.
pub(crate) unsafe fn defer_library<K: Hash + Eq + Send + Sync + 'static>(
    call: LibraryCall<K>,
    stream: &CudaStream,
    work: impl FnOnce() -> bool,
) -> Result<bool> {
    struct Capturing(bool);
    impl Drop for Capturing {
        fn drop(&mut self) {
            IS_CAPTURING.set(self.0);
        }
    }
    let (paused, _capturing) = (Paused::new(), Capturing(IS_CAPTURING.replace(true)));
    (paused.0.as_ref()).map_or(Ok(false), |shared| {
        // SAFETY: the caller vouches for it.
        shared.with(|run, this| unsafe { run.defer_library(call, stream, work, this) })
    })
}

/// While it lives, this thread's calls on one stream may be deferred. It must not be leaked.
pub(crate) struct Recording<'a> {
    home: &'a mut Recorder,
    /// The run that this one is inside. `None` once this one has ended.
    outer: Option<Paused>,
    /// Borrows the stream, and stays on its thread.
    borrow: PhantomData<(&'a CudaStream, *const ())>,
}

impl<'a> Recording<'a> {
    pub fn begin(recorder: &'a mut Recorder, stream: &'a CudaStream) -> Result<Self> {
        let outer = Paused::before(stream, None)?;
        recorder.move_to(stream.context())?;
        // A call of the outer run was as late as one of this.
        let has_unconfined = (outer.0.as_ref())
            .is_some_and(|outer| outer.with(|run, _| run.has_unconfined_on(stream)));
        // SAFETY: the run ends with this value, which borrows the stream.
        let run = unsafe { Run::new(mem::take(recorder), stream, has_unconfined) };
        exchange(Some(Arc::new(Shared {
            thread: thread_id(),
            run: Mutex::new(Some(run)),
        })));
        Ok(Self {
            home: recorder,
            outer: Some(outer),
            borrow: PhantomData,
        })
    }

    /// Launches what is pending. It fails if any call of the run was lost.
    pub fn end(&mut self) -> Result<()> {
        let Some(_outer) = self.outer.take() else {
            return Ok(());
        };
        let shared = exchange(None).expect("a run is its thread's until it ends");
        // Under the lock, so that no other thread takes the run for ended before its calls are launched.
        let (launched, run) = {
            let mut run = lock(&shared.run);
            (run.as_mut().map_or(Ok(()), Run::flush), run.take())
        };
        if let Some(run) = run {
            *self.home = run.end(&*shared);
        }
        launched
    }
}

impl Drop for Recording<'_> {
    /// The calls before a panic run, as they do in a `hold`. A failure is left where cudarc leaves its own.
    fn drop(&mut self) {
        if let (Err(Error::Driver { source, .. }), Some(ctx)) = (self.end(), self.home.context()) {
            ctx.record_err::<()>(Err(source));
        }
    }
}
