//! From a block to a grid that covers the work, within every limit.

use super::{
    counts::{div_ceil, div_each, product},
    plan::{Origin, Plan},
    reason::Reason,
    size::BlockSize,
    table::Planner,
    work::{Unit, Work},
};
use crate::base::{AXIS_NAMES, Dim3, Error};

/// A kernel's loop often steps by a 32-bit `blockDim.x * gridDim.x`, even where its index is wider.
const MAX_LOOPING_THREADS: u64 = i32::MAX as u64;

/// Why a block cannot cover the work. It allocates nothing, because another block may be tried next.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Misfit {
    Grid {
        axis: usize,
        blocks: u64,
    },
    Index {
        reaches: u128,
    },
    NotResident {
        blocks: u64,
        resident: u32,
    },
    Indivisible {
        axis: usize,
        blocks: u64,
    },
    BelowOneCluster {
        blocks: u64,
    },
    /// Only where a finding has dropped `grid_stride`.
    PastMaxGrid {
        blocks: u64,
    },
}

#[inline]
fn each(f: impl Fn(usize) -> u64) -> [u64; 3] {
    [f(0), f(1), f(2)]
}

impl Planner {
    /// The blocks of a grid that fills the device once, or the SMs that the caller allows.
    #[inline]
    pub(crate) fn wave(&self, size: &BlockSize, work: &Work) -> u64 {
        if work.max_sms >= self.device.sm_count {
            return size.resident.into();
        }
        // Clusters may hold fewer blocks on an SM than plain launches do.
        let per_sm = size.resident.div_ceil(self.device.sm_count);
        size.resident.min(per_sm * work.max_sms).into()
    }

    /// Plans `work`, which is not empty, with this block. A kernel that loops gets at most `cap` blocks.
    pub(crate) fn cover(
        &self,
        work: &Work,
        size: &BlockSize,
        block: Dim3,
        cap: u64,
    ) -> Result<Plan, Misfit> {
        Ok(self.describe(size, self.grid(work, size, block, cap)?, block))
    }

    /// The grid of [`Self::cover`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn grid(
        &self,
        work: &Work,
        size: &BlockSize,
        block: Dim3,
        cap: u64,
    ) -> Result<Dim3, Misfit> {
        let shape = self.cluster;
        let cluster = shape.unwrap_or(Dim3::ONE).axes();
        let limits = self.device.max_grid.axes();
        let step = work.items_per_block(block);

        // Counted in clusters, which are single blocks for most kernels.
        let mut units = [u64::MAX, 1, 1];
        if let Some(extent) = work.extent {
            let blocks = div_each(extent, step);
            units = blocks;
            if shape.is_some() {
                units = div_each(blocks, cluster);
                // Such kernels take the block index for a row or a tile, and do not expect spare ones.
                if work.mapping.per == Unit::Block
                    && let Some(axis) =
                        (0..3).find(|&axis| !blocks[axis].is_multiple_of(cluster[axis]))
                {
                    return Err(Misfit::Indivisible {
                        axis,
                        blocks: blocks[axis],
                    });
                }
            }
        }
        if work.grid_stride || work.extent.is_none() {
            let resident = if work.cooperative {
                size.resident.into()
            } else {
                u64::MAX
            };
            let mut blocks = cap.min(work.max_grid).min(resident);
            if blocks.saturating_mul(block.count()) > MAX_LOOPING_THREADS {
                blocks = MAX_LOOPING_THREADS / block.count();
            }
            let (most, limits) = match shape {
                Some(shape) => (
                    blocks / shape.count(),
                    each(|axis| limits[axis] / cluster[axis]),
                ),
                None => (blocks, limits),
            };
            if most == 0 {
                return Err(Misfit::BelowOneCluster { blocks });
            }
            units = shrink(units, limits, most);
        }

        let grid = each(|axis| units[axis].saturating_mul(cluster[axis]));
        let within = |axis: usize| match grid[axis] {
            blocks if blocks > limits[axis] => Err(Misfit::Grid { axis, blocks }),
            _ => Ok(()),
        };
        within(0).and(within(1)).and(within(2))?;
        if let Some(extent) = work.extent {
            check_index(work, extent, grid, step)?;
        }
        if product(grid) > work.max_grid {
            return Err(Misfit::PastMaxGrid {
                blocks: product(grid),
            });
        }
        if work.cooperative && product(grid) > size.resident.into() {
            return Err(Misfit::NotResident {
                blocks: product(grid),
                resident: size.resident,
            });
        }
        Ok(Dim3::from_array(grid.map(|blocks| blocks as u32)))
    }

    /// The plan of no work.
    pub fn empty_plan(&self) -> Plan {
        self.describe(
            &self.best,
            Dim3::new(0, 0, 0),
            Dim3::linear(self.best.threads),
        )
    }

    #[inline]
    pub(super) fn describe(&self, size: &BlockSize, grid: Dim3, block: Dim3) -> Plan {
        Plan {
            grid,
            block,
            smem: size.smem as usize,
            cluster: self.cluster,
            blocks_per_sm: size.blocks_per_sm,
            resident_blocks: size.resident,
            occupancy: size.occupancy,
            origin: Origin::Occupancy,
            reason: Reason::Occupancy,
            arch: self.device.arch,
            sm_count: self.device.sm_count,
            grid_in_clusters: self.kernel.grid_in_clusters,
            footprint: self.footprint,
            keeps_original: false,
        }
    }

    #[cold]
    pub(super) fn refuse(&self, work: &Work, misfit: Misfit) -> Error {
        let kernel = self.kernel.name.clone();
        let cluster = self.cluster.unwrap_or(Dim3::ONE);
        match misfit {
            Misfit::Grid { axis, blocks } => Error::Grid {
                kernel,
                axis: AXIS_NAMES[axis],
                blocks,
                limit: self.device.max_grid.axes()[axis] as u32,
            },
            Misfit::Index { reaches } => Error::Index {
                kernel,
                index: work.index.name(),
                reaches,
                limit: work.index.max(),
            },
            Misfit::NotResident { blocks, resident } => Error::NotResident {
                kernel,
                blocks,
                resident,
            },
            Misfit::PastMaxGrid { blocks } => Error::Unsupported {
                kernel,
                reason: format!(
                    "has no loop over the grid, so it needs {blocks} blocks, but `max_grid` allows {}; \
                     remove that key, or add `allow(stride)` to leave items undone",
                    work.max_grid
                ),
            },
            Misfit::Indivisible { axis, blocks } => {
                let axis = AXIS_NAMES[axis];
                let reason = format!(
                    "`items_per_block` or `grid` gives {blocks} blocks on axis {axis}, which it does not divide"
                );
                Error::Cluster {
                    kernel,
                    cluster,
                    reason,
                }
            }
            Misfit::BelowOneCluster { blocks } => {
                let reason =
                    format!("`max_grid` and `max_sms` leave room for only {blocks} blocks");
                Error::Cluster {
                    kernel,
                    cluster,
                    reason,
                }
            }
        }
    }
}

/// A grid within `wanted` and `limits` on each axis that comes close to `most` units in all.
#[cfg_attr(not(debug_assertions), inline(always))]
fn shrink(wanted: [u64; 3], limits: [u64; 3], most: u64) -> [u64; 3] {
    match wanted {
        [x, 1, 1] => [x.min(limits[0]).min(most), 1, 1],
        _ => shrink_box(each(|axis| wanted[axis].min(limits[axis])), most),
    }
}

fn shrink_box(wanted @ [x, y, z]: [u64; 3], most: u64) -> [u64; 3] {
    if product(wanted) <= most {
        return wanted;
    }
    // Whole rows of blocks may leave nearly half of `most` unused, so halves and quarters of a row are tried too.
    let fill = |parts: u64| {
        let x = div_ceil(x, parts).min(most);
        let y = y.min(most / x);
        [x, y, z.min(most / (x * y))]
    };
    [fill(2), fill(4)].into_iter().fold(fill(1), |best, next| {
        if product(next) > product(best) {
            next
        } else {
            best
        }
    })
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn check_index(
    work: &Work,
    extent: [u64; 3],
    grid: [u64; 3],
    step: [u64; 3],
) -> Result<(), Misfit> {
    let reach = |axis: usize| {
        // A step that saturated is past every index type.
        let step = if step[axis] == u64::MAX {
            1 << 65
        } else {
            u128::from(step[axis])
        };
        let span = u128::from(grid[axis]) * step;
        // A loop ends only once its index has passed the last item by up to a stride.
        if work.grid_stride {
            u128::from(extent[axis]) - 1 + span
        } else {
            span - 1
        }
    };
    let mut reaches = reach(0);
    if work.rank > 1 {
        let flattened =
            (u128::from(extent[0]) * u128::from(extent[1])).saturating_mul(extent[2].into());
        reaches = reaches.max(reach(1)).max(reach(2)).max(flattened);
    }
    if reaches > work.index.max().into() {
        Err(Misfit::Index { reaches })
    } else {
        Ok(())
    }
}
