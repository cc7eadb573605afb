//! Calls that are so alike that they share one ranking of shapes.

use occ_image::workload::{Class, Workload};

use super::{
    arguments::Arguments,
    counts::{div_each, product},
    work::{IndexType, Mapping, Unit, Work},
};

/// More than this on an axis changes no ranking.
const MAX_UNITS: u64 = 1 << 32;
/// A `max_grid` of 2 to this power, or more, limits no good grid.
const NO_GRID_LIMIT: u32 = 15;

/// The largest work of a bucket, and a number that tells the bucket from all others.
pub(super) struct Bucket {
    /// Never 0.
    pub key: u64,
    /// What the arguments add to the key.
    pub arguments: Class,
    /// Its extent counts threads, warps or blocks, which have one item each.
    pub work: Work,
    /// The items that each of those really has.
    pub items: u32,
}

/// Rounds up to a number with `bits` bits after its first. Also gives that number's rank among all such.
#[inline]
fn round_up(value: u64, bits: u32) -> (u64, u64) {
    let below = value.clamp(1, MAX_UNITS) - 1;
    let shift = (below | 1).ilog2().saturating_sub(bits);
    (
        ((below >> shift) + 1) << shift,
        (u64::from(shift) << bits) + (below >> shift),
    )
}

impl Bucket {
    /// The bucket of work that is not empty, on a device of `sms` multiprocessors.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of(work: &Work, sms: u32, workload: Option<&Workload>) -> Self {
        let Mapping {
            items,
            per,
            row_length,
        } = work.mapping;
        let units = div_each(work.extent.unwrap_or([u64::MAX, 1, 1]), items);
        let rank = work.block_rank();
        // Each doubling of the extent has eight buckets in one dimension, and otherwise four on each axis.
        let [x, y, z] = match rank {
            1 => [round_up(product(units), 3), (1, 0), (1, 0)],
            _ => units.map(|units| round_up(units, 2)),
        };
        let row = (per == Unit::Block).then(|| round_up(row_length.unwrap_or(product(items)), 2));
        let items = if per == Unit::Block {
            0
        } else {
            product(items).max(1).ilog2().min(7)
        };

        let loops = work.grid_stride || work.extent.is_none();
        let max_grid = work.max_grid.max(1).ilog2().min(NO_GRID_LIMIT);
        let max_sms = if loops && work.max_sms < sms {
            work.max_sms.min(255)
        } else {
            0
        };
        let fields = [
            (
                x.1 | y.1 << 7 | (z.1 | row.map_or(0, |row| row.1)) << 14,
                21,
            ),
            (items.into(), 3),
            (rank as u64, 2),
            (per as u64, 2),
            (work.extent.is_some().into(), 1),
            (work.grid_stride.into(), 1),
            (work.cooperative.into(), 1),
            (max_grid.into(), 4),
            (max_sms.into(), 8),
        ];
        Self {
            key: fields
                .into_iter()
                .fold(1, |key, (field, bits)| key << bits | field),
            arguments: work.arguments.class(workload),
            work: Work {
                extent: work.extent.map(|_| [x.0, y.0, z.0]),
                rank,
                mapping: Mapping {
                    items: [1; 3],
                    per,
                    row_length: row.map(|row| row.0).filter(|&row| row > 1),
                },
                grid_stride: work.grid_stride,
                cooperative: work.cooperative,
                batch_invariant: false,
                index: IndexType::U64,
                max_grid: if max_grid == NO_GRID_LIMIT {
                    u64::MAX
                } else {
                    1 << max_grid
                },
                max_sms: if max_sms == 0 { u32::MAX } else { max_sms },
                max_block: None,
                arguments: Arguments::NONE,
            },
            items: 1 << items,
        }
    }
}
