//! The handle of a pool, and what needs no launch.

use std::{
    fmt,
    sync::{Arc, atomic::Ordering},
};

use cudarc::driver::{CudaSlice, CudaStream, DeviceRepr};

use super::{
    arena::Arena,
    blocks::{Block, PoolUsage},
    lender::Lender,
    pooled::Pooled,
};
use crate::base::Result;

/// A caching allocator for one stream, whose buffers a [`Graph`](crate::Graph) can follow.
///
/// A buffer that is dropped goes back to the pool at once, and the same sequence of allocations soon gets the same
/// addresses. So code that allocates each output runs in a graph that needs no updates.
///
/// ```no_run
/// # use occ_runtime::{Graph, Pool, Pooled, Result, kernel};
/// # const PTX: &str = "";
/// # #[kernel(image = PTX, over = x.len(), requires = out.len() == x.len())]
/// # unsafe extern "CUDA" { safe fn relu_f32(out: &mut [f32], x: &[f32], #[value(x.len())] n: i32); }
/// fn relu(pool: &Pool, x: &Pooled<f32>) -> Result<Pooled<f32>> {
///     let mut out = pool.zeros(x.len())?;
///     relu_f32(pool.stream(), &mut out, x)?;
///     Ok(out)
/// }
///
/// let stream = occ_runtime::context(0)?.new_stream()?;
/// let (pool, mut graph) = (Pool::new(&stream), Graph::new());
/// let x = pool.upload(&[-1.0, 2.0])?;
/// let y = graph.run(&stream, (), |()| relu(&pool, &relu(&pool, &x)?))?;
/// assert_eq!(stream.clone_dtoh(&y)?, [0.0, 2.0]);
/// # Ok::<(), occ_runtime::Error>(())
/// ```
///
/// Clones share the pool, and any thread may use them. Its memory goes back to the driver once the last clone and the
/// last buffer are dropped.
///
/// # Errors
/// When the device is full, or the limit is reached, the pool frees what it has cached and tries again. Then it gives
/// [`Error::OutOfMemory`](crate::Error::OutOfMemory). It cannot grow during a graph capture of your own.
#[derive(Clone)]
pub struct Pool(Arc<Arena>);

impl Pool {
    /// An empty pool for `stream`. If that is the per-thread stream, the pool belongs to the calling thread's.
    #[must_use]
    pub fn new(stream: &Arc<CudaStream>) -> Self {
        Self(Arena::new(stream))
    }

    /// The pool's stream.
    #[inline]
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.0.stream
    }

    /// [`alloc`](Self::alloc), for a buffer that `OCC_DEBUG=init` need not follow.
    ///
    /// # Safety
    /// As for that.
    pub(crate) unsafe fn take<T: DeviceRepr>(&self, len: usize) -> Result<Pooled<T>> {
        const {
            assert!(
                align_of::<T>() <= 256,
                "device memory is aligned to 256 bytes"
            )
        };
        let block = match len.saturating_mul(size_of::<T>()) {
            0 => Block {
                bytes: 0,
                address: 0,
            },
            bytes => self.0.take(bytes)?,
        };
        Ok(Pooled::new(&self.0, block, len))
    }

    /// Takes over the memory of `slice` with its contents, as for a model's weights. Nothing is copied.
    ///
    /// # Errors
    /// [`Error::Foreign`](crate::Error::Foreign) if it belongs to another context. The slice is then dropped.
    pub fn adopt<T>(&self, mut slice: CudaSlice<T>) -> Result<Pooled<T>> {
        let (len, bytes) = (slice.len(), slice.num_bytes() as u64);
        let (home, stream) = (Arc::clone(slice.stream()), self.stream());
        let (address, _) = Lender::new(stream, "Pool::adopt").write("slice", &mut slice)?;
        // With no events, as when tracking is off, its own stream is the one that has used it.
        if *home != **stream {
            stream.join(&home)?;
        }
        if self.0.order(stream)? {
            self.0.rejoin(stream)?;
        }
        if bytes == 0 {
            return Ok(Pooled::new(&self.0, Block { bytes, address: 0 }, len));
        }
        let block = Block { bytes, address };
        slice.leak();
        self.0.adopt(block);
        Ok(Pooled::new(&self.0, block, len))
    }

    /// How much memory the pool has.
    pub fn usage(&self) -> PoolUsage {
        self.0.usage()
    }

    /// Frees each of the pool's allocations that holds no buffer, and resets the peaks of [`usage`](Self::usage).
    pub fn trim(&self) -> Result<()> {
        self.0.trim()
    }

    /// Keeps the pool from growing past `bytes`. This frees nothing that it has already.
    pub fn set_limit(&self, bytes: usize) {
        self.0.limit.store(bytes, Ordering::Relaxed);
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.0).finish()
    }
}
