//! What the kernels read, and helpers for computing their results on the CPU.

use std::thread;

use crate::common::{count_bins, random_floats, random_words};

/// A kernel's three scalar arguments.
pub type Size = [usize; 3];

const MOST_ITEMS: usize = 1 << 25;
const MOST_SPARSE_ROWS: usize = 1 << 20;

pub struct Inputs {
    pub a: Vec<f32>,
    pub b: Vec<f32>,
    /// Random words, and then the row offsets of the sparse matrix.
    pub words: Vec<u32>,
}

impl Inputs {
    pub fn random() -> Self {
        thread::scope(|scope| {
            let a = scope.spawn(|| random_floats(4 * MOST_ITEMS, 1));
            let b = scope.spawn(|| random_floats(MOST_ITEMS, 2));
            Self {
                words: Self::words(),
                a: a.join().expect("no panic"),
                b: b.join().expect("no panic"),
            }
        })
    }

    fn words() -> Vec<u32> {
        let mut words = random_words(MOST_ITEMS, 3);
        let (mut rng, mut start) = (fastrand::Rng::with_seed(4), 0);
        for _ in 0..=MOST_SPARSE_ROWS {
            words.push(start);
            let longest = if rng.u32(..100) == 0 { 256 } else { 16 };
            start += rng.u32(1..=longest);
        }
        words
    }

    /// The sum of `term(value, column)` over a row of the sparse matrix.
    pub fn sparse_sum(&self, row: usize, term: impl Fn(f32, usize) -> f32) -> f32 {
        let [start, end] = [row, row + 1].map(|row| self.words[MOST_ITEMS + row] as usize);
        total((start..end).map(|entry| term(self.a[entry], self.words[entry] as usize % 65536)))
    }

    /// The histogram of the first `len` words.
    pub fn counts(&self, len: usize, bins: usize) -> Vec<f32> {
        let counts = count_bins(&self.words[..len], bins);
        counts.into_iter().map(|count| count as f32).collect()
    }
}

pub fn total(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().map(f64::from).sum::<f64>() as f32
}

pub fn sum(terms: usize, term: impl Fn(usize) -> f32) -> f32 {
    total((0..terms).map(term))
}

/// The index at `offset` from index `at`, clamped on each axis.
pub fn near(size @ [width, height, _]: Size, at: usize, offset: [isize; 3]) -> usize {
    let place = [at % width, at / width % height, at / (width * height)];
    let [x, y, z] = [0, 1, 2].map(|axis| {
        place[axis]
            .saturating_add_signed(offset[axis])
            .min(size[axis] - 1)
    });
    (z * height + y) * width + x
}
