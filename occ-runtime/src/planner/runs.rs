//! How much memory a box of threads touches with one access.

use occ_image::workload::Access;

/// The unit in which memory moves between caches, and the unit in which they look it up.
pub(super) const SECTOR: f64 = 32.0;
pub(super) const LINE: f64 = 128.0;
/// The share of runs that do not start on a boundary.
const UNALIGNED: f64 = 0.25;
/// Rows may be shorter than they are guessed to be, so they count as less far apart than planes, which start here.
const ROWS_APART: f64 = 0.85;
const PLANE: u32 = 4096;

/// Separate runs of neighbouring addresses.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    pub count: f64,
    pub bytes: f64,
    element: f64,
    unit: f64,
}

impl Runs {
    /// The runs of `threads` on each axis. A gap of less than `unit` bytes does not end a run.
    pub fn of(access: &Access, threads: [f64; 3], unit: f64) -> Self {
        let mut axes = [0, 1, 2].map(|axis| (access.strides[axis], threads[axis]));
        axes.sort_unstable_by_key(|&(stride, _)| stride);
        let has_planes = axes[2].0 >= PLANE;
        let element = f64::from(access.bytes);
        let mut runs = Self {
            count: 1.0,
            bytes: element,
            element,
            unit,
        };
        for (stride, threads) in axes {
            if f64::from(stride) <= runs.bytes.max(unit) {
                runs.bytes += f64::from(stride) * (threads - 1.0);
            } else {
                let apart = if has_planes && stride < PLANE {
                    ROWS_APART
                } else {
                    1.0
                };
                runs.count *= 1.0 + (threads - 1.0) * apart;
            }
        }
        runs
    }

    /// Whether no two threads are neighbours in memory.
    pub fn are_single(self) -> bool {
        self.bytes == self.element
    }

    /// How many units they touch.
    pub fn units(self) -> f64 {
        let aligned = (self.bytes / self.unit).ceil();
        let unaligned = 1.0 + (self.bytes - self.element) / self.unit;
        self.count * (aligned + UNALIGNED * (unaligned - aligned))
    }
}
