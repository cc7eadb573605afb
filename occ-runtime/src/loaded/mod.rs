//! Modules and kernels that the driver has loaded.

mod function;
mod module;

use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use function::LoadedFunction;
pub(crate) use module::{Handle, LoadedModule};

/// An identity that, unlike a handle or an address, is never reused.
fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
