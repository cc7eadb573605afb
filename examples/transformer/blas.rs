//! cuBLAS, set up so that a graph can keep its calls.

use std::sync::Arc;

use occ_runtime::{
    Buffer, BufferMut, Result,
    cudarc::{
        cublas::{CudaBlas, Gemv, GemvConfig, result::CublasError, sys},
        driver::{CudaSlice, CudaStream, DevicePtr, DevicePtrMut},
    },
    library_call,
};

use crate::common::Outcome;

/// What cuBLAS recommends for Hopper.
const WORKSPACE_BYTES: usize = 32 << 20;

pub struct Blas {
    handle: CudaBlas,
    /// Without one, cuBLAS may allocate inside a capture, and such work cannot be a part of another graph.
    workspace: CudaSlice<u8>,
}

impl Blas {
    /// A handle on `stream`, if cuBLAS is installed. It must outlive every run of a graph that has its calls.
    pub fn new(stream: &Arc<CudaStream>) -> Outcome<Option<Self>> {
        let Some(handle) = crate::transformer::cublas(stream)? else {
            return Ok(None);
        };
        let workspace = stream.alloc_zeros(WORKSPACE_BYTES)?;
        let address = workspace.device_ptr(stream).0;
        // SAFETY: the workspace has that size, lives as long as the handle, and has no other user.
        unsafe { sys::cublasSetWorkspace_v2(*handle.handle(), address as _, WORKSPACE_BYTES) }
            .result()?;
        Ok(Some(Self { handle, workspace }))
    }

    /// [`Self::gemv`] as a part of the running graph, if there is one.
    pub fn project(
        &self,
        y: &mut impl BufferMut<f32>,
        matrix: &impl Buffer<f32>,
        x: &impl Buffer<f32>,
    ) -> Result<()> {
        let (stream, key) = (self.workspace.stream(), *self.handle.handle() as usize);
        // SAFETY: the work depends on the handle and the buffers alone, and touches only those and the workspace.
        unsafe {
            library_call(stream, key, (y, matrix, x), |(y, matrix, x)| {
                self.gemv(y, matrix, x)
            })
        }
    }

    /// Multiplies `x` by a matrix that is stored row by row.
    pub fn gemv(
        &self,
        y: &mut impl DevicePtrMut<f32>,
        matrix: &impl DevicePtr<f32>,
        x: &impl DevicePtr<f32>,
    ) -> Result<(), CublasError> {
        assert!(matrix.len() == y.len() * x.len() && matrix.len() < 1 << 31);
        let config = GemvConfig {
            trans: sys::cublasOperation_t::CUBLAS_OP_T,
            m: x.len() as i32,
            n: y.len() as i32,
            alpha: 1.0,
            lda: x.len() as i32,
            incx: 1,
            beta: 0.0,
            incy: 1,
        };
        // SAFETY: the sizes are those of the buffers.
        unsafe { self.handle.gemv(config, matrix, x, y) }
    }
}
