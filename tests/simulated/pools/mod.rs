//! `Pool` and `library_call`.

mod in_graphs;
mod libraries;
mod memory;
mod sharing;

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr};
use occ_runtime::{Error, Graph, Pool, Pooled, Result, hold};
use occ_sim::Call;

use crate::{
    graphs::{parents, work_of},
    support::{order::chain, *},
};

fn rig() -> (Rig, Pool) {
    let rig = Rig::tracking();
    let pool = Pool::new(&rig.stream);
    (rig, pool)
}

/// A new buffer with each word of `x` plus one, in two calls.
fn next(pool: &Pool, x: &Pooled<u32>) -> Result<Pooled<u32>> {
    // SAFETY: the copy writes all of it.
    let mut out = unsafe { pool.alloc(x.len()) }?;
    copy(pool.stream(), &mut out, x)?;
    increment(pool.stream(), &mut out)?;
    Ok(out)
}

fn read(stream: &Arc<CudaStream>, buffer: &impl DevicePtr<u32>) -> Vec<u32> {
    stream.clone_dtoh(buffer).unwrap()
}

fn address<T>(buffer: &impl DevicePtr<T>) -> u64 {
    buffer.device_ptr(buffer.stream()).0
}

fn on_a_thread<R: Send>(body: impl FnOnce() -> R + Send) -> R {
    std::thread::scope(|scope| scope.spawn(body).join().unwrap())
}
