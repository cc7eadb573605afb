//! Small tools for state that threads share.

use std::{
    any::Any,
    io::{self, Write},
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

/// No lock in occ guards an invariant that a panic could break.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An identity that, unlike a handle or an address, is never reused.
pub(crate) fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Prints a line to standard error. Unlike `eprintln!`, it does not panic on a closed pipe.
pub(crate) fn warn(message: std::fmt::Arguments) {
    let _ = writeln!(io::stderr(), "occ: {message}");
}

/// State that higher layers keep with a value, which need not know them: at most one of each type. Reading takes no lock.
#[derive(Debug, Default)]
pub(crate) struct Attachments(OnceLock<Box<Attachment>>);

#[derive(Debug)]
struct Attachment {
    value: Box<dyn Any + Send + Sync>,
    next: Attachments,
}

impl Attachments {
    /// The `T`, which starts as its default.
    pub fn get<T: Any + Send + Sync + Default>(&self) -> &T {
        let first = self.0.get_or_init(|| {
            Box::new(Attachment {
                value: Box::new(T::default()),
                next: Self::default(),
            })
        });
        first
            .value
            .downcast_ref()
            .unwrap_or_else(|| first.next.get())
    }
}

// Only `dyn Any` hides these. An attachment is shared between threads, so a panic on one already leaves it usable.
impl std::panic::UnwindSafe for Attachments {}
impl std::panic::RefUnwindSafe for Attachments {}
