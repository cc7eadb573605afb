//! The device's copies of `#[upload]` slices.
//!
//! A copy is complete before its address is given out and never changes, so any stream, graph or thread may read it with
//! no ordering. Copies are laid one after another in a chunk. A full chunk is freed once no call can reach it.

use std::{
    cell::RefCell,
    mem,
    rc::Rc,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use cudarc::driver::{CudaContext, CudaStream, DeviceRepr};
use rustc_hash::FxHashMap;

use crate::{
    base::{Fault, Result, lock},
    driver::{self, CUdeviceptr, ContextId, WeakContext, memory::Constants, push_words},
    loading::Context,
};

/// The most bytes of one slice.
pub(crate) const MAX_UPLOAD_BYTES: usize = 64 << 10;
const CHUNK_BYTES: usize = 1 << 20;
/// Each copy starts at a multiple of this, which also bounds how many a chunk has.
const ALIGN: usize = 256;
/// A thread keeps the copies of this many contexts.
const MAX_CONTEXTS: usize = 16;

pub(crate) struct Chunk {
    memory: Constants,
    context: WeakContext,
    /// A graph that the user captured may read it. Nothing says when that graph ends, so it is never freed.
    captured: AtomicBool,
}

impl Drop for Chunk {
    fn drop(&mut self) {
        if !*self.captured.get_mut() {
            // SAFETY: its context is current, and no call that is still to be launched can reach it.
            self.context.if_alive(|| unsafe { self.memory.free() });
        }
    }
}

/// A context's newest chunk, and how much of it is used.
#[derive(Default)]
struct Newest(Mutex<Option<(Arc<Chunk>, usize)>>);

/// A thread's hold on a chunk. Unlike the `Arc`, it is cloned without writing what other threads read.
pub(crate) type Lease = Rc<Arc<Chunk>>;

/// What one thread has put into one chunk, by its words.
struct Copies {
    context: ContextId,
    chunk: Lease,
    known: FxHashMap<Box<[u64]>, CUdeviceptr>,
}

thread_local! {
    static COPIES: RefCell<Vec<Copies>> = const { RefCell::new(Vec::new()) };
    static WORDS: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// The address of a copy of `values`, which has at most [`MAX_UPLOAD_BYTES`]. It stays while its chunk is kept, and
/// for the work that is queued by then.
pub(crate) fn upload<T: DeviceRepr>(
    values: &[T],
    stream: &CudaStream,
) -> Result<(CUdeviceptr, Lease)> {
    const { assert!(align_of::<T>() <= ALIGN) };
    let (ctx, mut words) = (
        stream.context(),
        WORDS.try_with(RefCell::take).unwrap_or_default(),
    );
    let context = driver::enter(ctx)?;
    words.clear();
    push_words(&mut words, driver::bytes_of(values));
    let recall = |all: &RefCell<Vec<Copies>>| {
        let all = all.borrow();
        let copies = all.iter().find(|copies| copies.context == context)?;
        Some((*copies.known.get(&words[..])?, Rc::clone(&copies.chunk)))
    };
    let (address, chunk) = match COPIES.try_with(recall) {
        Ok(Some(known)) => known,
        _ => copy(&words, ctx)?,
    };
    let _ = WORDS.try_with(|spare| spare.replace(words));
    if !driver::is_legacy(stream) && driver::is_capturing(stream)? {
        chunk.captured.store(true, Ordering::Relaxed);
    }
    Ok((address, chunk))
}

#[cold]
fn copy(words: &[u64], ctx: &Arc<CudaContext>) -> Result<(CUdeviceptr, Lease)> {
    let context = Context::enter(ctx)?;
    let (chunk, offset) = reserve(&context, ctx, size_of_val(words))?;
    // SAFETY: this part of the chunk is ours alone, and has room.
    let address = unsafe { chunk.memory.write(offset, words) }?;
    let lease = Rc::new(chunk);
    // What is returned may be a chunk's last holder, and is dropped once the list is no longer borrowed.
    let _ = COPIES.try_with(|all| {
        let mut all = all.borrow_mut();
        let at = all.iter().position(|copies| copies.context == context.id);
        let old = at
            .or((all.len() == MAX_CONTEXTS).then_some(0))
            .map(|at| all.remove(at));
        let (mut copies, stale) = match old {
            Some(old) if Arc::ptr_eq(&old.chunk, &lease) => (old, None),
            stale => (
                Copies {
                    context: context.id,
                    chunk: Rc::clone(&lease),
                    known: FxHashMap::default(),
                },
                stale,
            ),
        };
        copies.known.insert(words.into(), address);
        all.push(copies);
        stale
    });
    Ok((address, lease))
}

/// A chunk, and the offset of `bytes` in it.
fn reserve(
    context: &Context,
    ctx: &Arc<CudaContext>,
    bytes: usize,
) -> Result<(Arc<Chunk>, usize), Fault> {
    let bytes = bytes.max(1).next_multiple_of(ALIGN);
    let mut newest = lock(&context.attachments.get::<Newest>().0);
    if let Some((chunk, used)) = newest
        .as_mut()
        .filter(|(_, used)| used + bytes <= CHUNK_BYTES)
    {
        return Ok((Arc::clone(chunk), mem::replace(used, *used + bytes)));
    }
    let chunk = Arc::new(Chunk {
        memory: Constants::new(CHUNK_BYTES)?,
        context: WeakContext::new(ctx, context.id),
        captured: AtomicBool::new(false),
    });
    *newest = Some((Arc::clone(&chunk), bytes));
    Ok((chunk, 0))
}
