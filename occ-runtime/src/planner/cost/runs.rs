//! How much memory a box of threads touches with one access.

use occ_image::workload::{Access, Sizes};

/// The unit in which memory moves between caches, and the unit in which they look it up.
pub(crate) const SECTOR: f64 = 32.0;
pub(super) const LINE: f64 = 128.0;
/// The share of runs that do not start on a boundary.
const UNALIGNED: f64 = 0.25;

/// The addresses of an access in one call, in bytes.
#[derive(Clone, Copy)]
pub(super) struct Pattern {
    pub element: f64,
    /// Between neighbouring threads on each axis.
    pub strides: [f64; 3],
    /// How many a thread reaches, and how far apart.
    pub places: f64,
    pub step: f64,
}

/// Separate runs of neighbouring addresses.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    pub count: f64,
    pub bytes: f64,
    element: f64,
    unit: f64,
}

impl Pattern {
    pub fn of(access: &Access, sizes: &Sizes) -> Self {
        Self {
            element: access.bytes.into(),
            strides: access.strides.map(|stride| sizes.of(stride)),
            places: sizes.of(access.fresh).max(1.0),
            step: sizes.of(access.step),
        }
    }

    /// The axis along which a thread goes on to its neighbours' places, as a filter's window does.
    pub fn slides_along(&self) -> Option<usize> {
        (self.strides.iter()).position(|&stride| stride > 0.0 && stride == self.step)
    }

    /// The runs of `threads` on each axis at one place. A gap of less than `unit` bytes does not end a run.
    pub fn at_once(&self, threads: [f64; 3], unit: f64) -> Runs {
        let mut axes = [0, 1, 2].map(|axis| (self.strides[axis], threads[axis]));
        axes.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let first = Runs {
            count: 1.0,
            bytes: self.element,
            element: self.element,
            unit,
        };
        axes.into_iter().fold(first, Runs::repeated)
    }

    /// The same at all their places.
    pub fn in_all(&self, mut threads: [f64; 3], unit: f64) -> Runs {
        if let Some(axis) = self.slides_along() {
            threads[axis] += self.places - 1.0;
            return self.at_once(threads, unit);
        }
        // A walk lengthens the runs of the axes that are denser than it, and the others repeat those.
        let is_denser = |axis: usize| self.strides[axis] < self.step;
        let mut runs = self.at_once(
            [0, 1, 2].map(|axis| if is_denser(axis) { threads[axis] } else { 1.0 }),
            unit,
        );
        if self.step > 0.0 && self.step < runs.bytes {
            // Each group of threads has a row of its own.
            runs.bytes *= self.places;
        } else {
            runs = runs.repeated((self.step, self.places));
        }
        let mut axes = [0, 1, 2].map(|axis| {
            (
                self.strides[axis],
                if is_denser(axis) { 1.0 } else { threads[axis] },
            )
        });
        axes.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        axes.into_iter().fold(runs, Runs::repeated)
    }
}

impl Runs {
    fn repeated(mut self, (stride, times): (f64, f64)) -> Self {
        if stride <= self.bytes.max(self.unit) {
            self.bytes += stride * (times - 1.0);
        } else {
            self.count *= times;
        }
        self
    }

    /// How many units they touch.
    pub fn units(self) -> f64 {
        let aligned = (self.bytes / self.unit).ceil();
        let unaligned = 1.0 + (self.bytes - self.element) / self.unit;
        self.count * (aligned + UNALIGNED * (unaligned - aligned))
    }
}
