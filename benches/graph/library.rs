//! A chain in which one operation in four is a cuBLAS call.

use std::sync::Arc;

use occ_runtime::{
    Buffer, BufferMut, Pool, Pooled, Result,
    cudarc::driver::{CudaSlice, CudaStream},
};

use crate::{
    blas::Blas,
    common::Outcome,
    eager::Shift,
    sides::{self, CUDARC, FIXED, FROZEN, GRAPH, Operation, POOL, UNTRACKED},
};

const WIDTH: usize = 512;

struct Layer<'a> {
    shift: Shift<WIDTH>,
    blas: &'a Blas,
    /// The same matrix, for occ and for cudarc.
    matrix: (Pooled<f32>, CudaSlice<f32>),
}

impl Operation for Layer<'_> {
    const ITEMS: usize = WIDTH;

    fn with_occ(
        &self,
        pool: &Pool,
        at: usize,
        y: &mut impl BufferMut<f32>,
        x: &impl Buffer<f32>,
    ) -> Result<()> {
        match at % 4 {
            3 => self.blas.project(y, &self.matrix.0, x),
            _ => self.shift.with_occ(pool, at, y, x),
        }
    }

    fn with_cudarc(
        &self,
        stream: &Arc<CudaStream>,
        at: usize,
        y: &mut CudaSlice<f32>,
        x: &CudaSlice<f32>,
    ) -> Outcome {
        match at % 4 {
            3 => Ok(self.blas.gemv(y, &self.matrix.1, x)?),
            _ => self.shift.with_cudarc(stream, at, y, x),
        }
    }
}

pub fn compare(stream: &Arc<CudaStream>) -> Outcome {
    let Some(blas) = Blas::new(stream)? else {
        println!("cuBLAS is not installed, so nothing was timed.");
        return Ok(());
    };
    // It rotates a vector by one place, so the products are exact in any order of summing.
    let mut matrix = vec![0.0; WIDTH * WIDTH];
    (0..WIDTH).for_each(|row| matrix[row * WIDTH + (row + 1) % WIDTH] = 1.0);

    let ways = [GRAPH, FIXED, POOL, CUDARC, UNTRACKED, FROZEN];
    sides::compare(
        "one operation in four is cuBLAS",
        stream,
        &ways,
        |_, pool| {
            Ok(Layer {
                shift: Shift::new(stream)?,
                blas: &blas,
                matrix: (pool.upload(&matrix)?, stream.clone_htod(&matrix)?),
            })
        },
    )
}
