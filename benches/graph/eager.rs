//! Small operations as an eager tensor library launches them: each allocates its output, and may upload a shape.

use std::sync::Arc;

use occ_runtime::{
    Buffer, BufferMut, LaunchOptions, Pool, Result,
    cudarc::driver::{CudaSlice, CudaStream, PushKernelArg},
    kernel,
};

use crate::{
    chains::shift,
    common::Outcome,
    sides::{self, CUDARC, FIXED, GRAPH, Operation, POOL, Peer, UNTRACKED, Way},
};

const ITEMS: usize = 4096;

#[kernel(image = "../examples/kernels/strided.ptx", name = "shift_strided", over = y.len(), grid_stride, index = u32)]
unsafe extern "CUDA" {
    /// # Safety
    /// `shape` has as many elements as `y`, and they lie within `x`.
    pub unsafe fn with_host_shape(
        y: &mut [f32],
        x: &[f32],
        #[upload] shape: &[u64],
        a: f32,
        #[value(y.len())] n: u32,
    );

    /// # Safety
    /// As for `with_host_shape`.
    unsafe fn with_device_shape(
        y: &mut [f32],
        x: &[f32],
        shape: &[u64],
        a: f32,
        #[value(y.len())] n: u32,
    );
}

/// Adds 1 to this many items.
pub struct Shift<const N: usize>(Peer);

impl<const N: usize> Shift<N> {
    pub fn new(stream: &Arc<CudaStream>) -> Outcome<Self> {
        let (mut y, x) = (stream.alloc_zeros(N)?, stream.alloc_zeros(N)?);
        let plan = shift(LaunchOptions::on(stream).dry_run(), &mut y, &x, 0.0)?;
        let ptx = include_str!("../../examples/kernels/links.ptx");
        Peer::load(stream.context(), ptx, "shift", &plan).map(Self)
    }
}

impl<const N: usize> Operation for Shift<N> {
    const ITEMS: usize = N;

    fn with_occ(
        &self,
        pool: &Pool,
        _: usize,
        y: &mut impl BufferMut<f32>,
        x: &impl Buffer<f32>,
    ) -> Result<()> {
        shift(pool.stream(), y, x, 1.0).map(drop)
    }

    fn with_cudarc(
        &self,
        stream: &Arc<CudaStream>,
        _: usize,
        y: &mut CudaSlice<f32>,
        x: &CudaSlice<f32>,
    ) -> Outcome {
        let (mut launch, n) = (stream.launch_builder(&self.0.function), N as i32);
        launch.arg(y).arg(x).arg(&1f32).arg(&n);
        // SAFETY: both have `n` items.
        unsafe { launch.launch(self.0.config) }?;
        Ok(())
    }
}

/// Transposes a matrix, and adds 1.
struct Transpose {
    peer: Peer,
    /// Whether occ's side uses `Pool::upload` in place of `#[upload]`.
    uploads_to_pool: bool,
}

impl Transpose {
    fn new(stream: &Arc<CudaStream>, uploads_to_pool: bool) -> Outcome<Self> {
        let (mut y, x) = (stream.alloc_zeros(ITEMS)?, stream.alloc_zeros(ITEMS)?);
        let dry = LaunchOptions::on(stream).dry_run();
        // SAFETY: nothing is launched.
        let plan = unsafe { with_host_shape(dry, &mut y, &x, &Self::shape(0), 0.0) }?;
        let ptx = include_str!("../../examples/kernels/strided.ptx");
        Ok(Self {
            peer: Peer::load(stream.context(), ptx, "shift_strided", &plan)?,
            uploads_to_pool,
        })
    }

    /// Seven shapes take turns. Each has `ITEMS` elements with no gaps.
    fn shape(at: usize) -> [u64; 4] {
        let rows = 4 << (at % 7);
        [rows, ITEMS as u64 / rows, 1, rows]
    }
}

impl Operation for Transpose {
    const ITEMS: usize = ITEMS;

    fn with_occ(
        &self,
        pool: &Pool,
        at: usize,
        y: &mut impl BufferMut<f32>,
        x: &impl Buffer<f32>,
    ) -> Result<()> {
        let (stream, shape) = (pool.stream(), Self::shape(at));
        // SAFETY: the shape covers exactly the buffers' items.
        unsafe {
            match self.uploads_to_pool {
                true => with_device_shape(stream, y, x, &pool.upload(&shape)?, 1.0).map(drop),
                false => with_host_shape(stream, y, x, &shape, 1.0).map(drop),
            }
        }
    }

    fn with_cudarc(
        &self,
        stream: &Arc<CudaStream>,
        at: usize,
        y: &mut CudaSlice<f32>,
        x: &CudaSlice<f32>,
    ) -> Outcome {
        let (shape, n) = (stream.clone_htod(&Self::shape(at))?, ITEMS as u32);
        let mut launch = stream.launch_builder(&self.peer.function);
        launch.arg(y).arg(x).arg(&shape).arg(&1f32).arg(&n);
        // SAFETY: as above.
        unsafe { launch.launch(self.peer.config) }?;
        Ok(())
    }
}

pub fn compare_allocations(stream: &Arc<CudaStream>) -> Outcome {
    let ways = [GRAPH, FIXED, POOL, CUDARC, UNTRACKED];
    sides::compare("each operation allocates", stream, &ways, |_, _| {
        Shift::<ITEMS>::new(stream)
    })
}

pub fn compare_uploads(stream: &Arc<CudaStream>) -> Outcome {
    const TO_POOL: [(&str, Way); 2] = [
        ("Pool::upload in Graph::run", Way::Graph),
        ("Pool::upload and no graph", Way::Pool),
    ];
    let ways = [
        GRAPH, FIXED, POOL, TO_POOL[0], TO_POOL[1], CUDARC, UNTRACKED,
    ];
    let title = "each allocates, and uploads a shape";
    sides::compare(title, stream, &ways, |name, _| {
        Transpose::new(stream, TO_POOL.iter().any(|way| way.0 == name))
    })
}
