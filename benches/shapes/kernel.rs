//! A row of the tables of kernels: the binding, the sizes, and the result on the CPU.

use crate::{
    bindings::{Binding, Grid},
    inputs::{Inputs, Size},
};

pub const LINES: &[Size] = &[[20_000, 1, 1], [600_000, 1, 1], [12_000_000, 1, 1]];
pub const IMAGES: &[Size] = &[[200, 150, 1], [1024, 768, 1], [3840, 2160, 1]];
pub const VOLUMES: &[Size] = &[[24, 24, 24], [64, 64, 64], [150, 150, 150]];
/// The length of a row, and the number of rows.
pub const ROW_SIZES: &[Size] = &[[4096, 24, 1], [200, 5000, 1], [1024, 8192, 1]];
pub const SPARSE_ROWS: &[Size] = &[[5000, 1, 1], [80_000, 1, 1], [1_000_000, 1, 1]];

/// How many values of a large output are compared with the CPU's, besides the first and the last.
const SAMPLES: usize = 500;

#[derive(Clone, Copy)]
pub struct Kernel {
    pub name: &'static str,
    pub binding: Binding,
    pub sizes: &'static [Size],
    /// Bytes of dynamic shared memory per block, and more per thread.
    pub smem: (usize, usize),
    pub start: Start,
    pub is_element_wise: bool,
    is_warp_per_row: bool,
    /// Errors are judged relative to the value, or to this if it is larger.
    least_scale: f32,
    /// The output's length, if it is not one value per item.
    len: Option<fn(Size) -> usize>,
    reference: Reference,
}

/// What the output holds before a launch that is checked.
#[derive(Clone, Copy)]
pub enum Start {
    /// So that a value that is not written shows.
    Nan,
    Zero,
    CopyOfB,
}

#[derive(Clone, Copy)]
enum Reference {
    Each(fn(&Inputs, Size, usize) -> f32),
    All(fn(&Inputs, Size) -> Vec<f32>),
}

/// A kernel that writes each value of its output, and how to compute the one at an index.
pub const fn each(
    name: &'static str,
    binding: Binding,
    sizes: &'static [Size],
    value: fn(&Inputs, Size, usize) -> f32,
) -> Kernel {
    Kernel {
        name,
        binding,
        sizes,
        smem: (0, 0),
        start: Start::Nan,
        is_element_wise: false,
        is_warp_per_row: false,
        least_scale: 1e-3,
        len: None,
        reference: Reference::Each(value),
    }
}

/// A kernel that accumulates into `len` zeros, and how to compute them all.
pub const fn all(
    name: &'static str,
    binding: Binding,
    sizes: &'static [Size],
    len: fn(Size) -> usize,
    values: fn(&Inputs, Size) -> Vec<f32>,
) -> Kernel {
    Kernel {
        start: Start::Zero,
        reference: Reference::All(values),
        ..each(name, binding, sizes, |_, _, _| 0.0).len(len)
    }
}

impl Kernel {
    pub const fn smem(self, per_block: usize, per_thread: usize) -> Self {
        Self {
            smem: (per_block, per_thread),
            ..self
        }
    }

    pub const fn len(self, len: fn(Size) -> usize) -> Self {
        Self {
            len: Some(len),
            ..self
        }
    }

    /// The kernel reads its output or leaves a part of it alone.
    pub const fn updates(self) -> Self {
        Self {
            start: Start::CopyOfB,
            ..self
        }
    }

    /// A value is a difference, so it can be much smaller than its terms.
    pub const fn cancels(self) -> Self {
        Self {
            least_scale: 1.0,
            ..self
        }
    }

    /// A grid-stride loop does the same short work on each item.
    pub const fn element_wise(self) -> Self {
        Self {
            is_element_wise: true,
            ..self
        }
    }

    /// The size is the length and the number of rows, and the extent is 32 threads for each row.
    pub const fn warp_per_row(self) -> Self {
        Self {
            is_warp_per_row: true,
            ..self
        }
    }

    /// What the binding's keys call `x`, `y` and `z`.
    pub fn extent(&self, size: Size) -> Size {
        let rank = match self.binding.grid {
            _ if self.is_warp_per_row => return [32 * size[1], 1, 1],
            Grid::Covering(rank) | Grid::Stride(rank) => rank,
            Grid::BlockPerRow => 2,
        };
        std::array::from_fn(|axis| if axis < rank { size[axis] } else { 1 })
    }

    pub fn output_len(&self, size: Size) -> usize {
        match self.len {
            Some(len) => len(size),
            None if self.is_warp_per_row => size[0] * size[1],
            None => self.extent(size).iter().product(),
        }
    }

    /// Places in the output, with the CPU's values.
    pub fn expected(&self, inputs: &Inputs, size: Size) -> Vec<(usize, f32)> {
        match self.reference {
            Reference::All(values) => values(inputs, size).into_iter().enumerate().collect(),
            Reference::Each(value) => {
                let (len, mut rng) = (self.output_len(size), fastrand::Rng::with_seed(5));
                let places = (0..SAMPLES).map(|_| rng.usize(..len)).chain([0, len - 1]);
                places.map(|at| (at, value(inputs, size, at))).collect()
            }
        }
    }

    pub fn agrees(&self, gpu: f32, cpu: f32) -> bool {
        (gpu - cpu).abs() <= 1e-3 * cpu.abs().max(self.least_scale)
    }
}
