//! An eager tensor library. Each operation allocates its output and launches at once, and none knows about graphs.

use std::{ops::Add, sync::Arc};

use occ_runtime::{Pool, Pooled, Result, cudarc::driver::CudaStream, kernel};

use crate::{blas::Blas, common::Outcome, transformer as kernels};

/// # Safety
/// `shape` has as many elements as `y`, and they lie within `x`.
#[kernel(image = "kernels/strided.ptx", over = y.len(), grid_stride, index = u32)]
unsafe fn shift_strided(
    y: &mut [f32],
    x: &[f32],
    #[upload] shape: &[u64],
    a: f32,
    #[value(y.len())] n: u32,
);

pub struct Device {
    pub pool: Pool,
    pub blas: Option<Blas>,
}

impl Device {
    pub fn new(stream: &Arc<CudaStream>) -> Outcome<Self> {
        Ok(Self {
            pool: Pool::new(stream),
            blas: Blas::new(stream)?,
        })
    }

    pub fn upload(&self, values: &[f32], columns: usize) -> Result<Tensor<'_>> {
        Ok(self.tensor(self.pool.upload(values)?, columns))
    }

    pub fn zeros(&self, [rows, columns]: [usize; 2]) -> Result<Tensor<'_>> {
        Ok(self.tensor(self.pool.zeros(rows * columns)?, columns))
    }

    fn tensor(&self, data: Pooled<f32>, columns: usize) -> Tensor<'_> {
        Tensor {
            device: self,
            shape: [data.len() / columns, columns],
            data,
        }
    }
}

/// A matrix that is stored row by row. A vector has one row.
pub struct Tensor<'d> {
    device: &'d Device,
    data: Pooled<f32>,
    shape: [usize; 2],
}

impl Tensor<'_> {
    /// A new tensor, all of which `fill` writes.
    fn output<R>(
        &self,
        [rows, columns]: [usize; 2],
        fill: impl FnOnce(&CudaStream, &mut Pooled<f32>) -> Result<R>,
    ) -> Result<Self> {
        let pool = &self.device.pool;
        // SAFETY: any bytes are an `f32`, and no kernel here takes an address or an index from one.
        let mut data = unsafe { pool.alloc(rows * columns) }?;
        fill(pool.stream(), &mut data)?;
        Ok(self.device.tensor(data, columns))
    }

    pub fn row(&self, at: usize) -> Result<Self> {
        let columns = self.shape[1];
        let row = self.data.slice(at * columns..).slice(..columns);
        let shape = [1, columns as u64, columns as u64, 1];
        // SAFETY: the shape is that of both buffers.
        self.output([1, columns], |stream, y| unsafe {
            shift_strided(stream, y, &row, &shape, 0.0)
        })
    }

    pub fn set_row(&mut self, at: usize, row: &Self) -> Result<()> {
        let columns = self.shape[1];
        let mut place = self.data.slice_mut(at * columns..(at + 1) * columns);
        self.device.pool.copy(&mut place, &row.data)
    }

    pub fn relu(&self) -> Result<Self> {
        self.output(self.shape, |stream, y| kernels::relu(stream, y, &self.data))
    }

    pub fn rms_norm(&self, gain: &Self) -> Result<Self> {
        self.output(self.shape, |stream, y| {
            kernels::rms_norm(stream, y, &self.data, &gain.data)
        })
    }

    /// The product of `matrix` and this vector.
    pub fn project(&self, matrix: &Self) -> Result<Self> {
        self.output([1, matrix.shape[0]], |stream, y| match &self.device.blas {
            Some(blas) => blas.project(y, &matrix.data, &self.data),
            None => kernels::project(stream, y, &matrix.data, &self.data, f32::MIN).map(drop),
        })
    }

    /// The attention of this query to the first `rows` keys and values.
    pub fn attend(&self, keys: &Self, values: &Self, rows: usize) -> Result<Self> {
        let [keys, values] = [keys, values].map(|all| all.data.slice(..rows * all.shape[1]));
        self.output(self.shape, |stream, y| {
            kernels::attend(stream, y, &self.data, &keys, &values)
        })
    }

    pub fn to_vec(&self) -> Outcome<Vec<f32>> {
        Ok(self.device.pool.stream().clone_dtoh(&self.data)?)
    }
}

impl Add for Tensor<'_> {
    type Output = Result<Self>;

    fn add(self, other: Self) -> Result<Self> {
        self.output(self.shape, |stream, sum| {
            kernels::add(stream, sum, &self.data, &other.data)
        })
    }
}
