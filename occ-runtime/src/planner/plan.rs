//! The shape of one launch.

use std::fmt;

use cudarc::driver::LaunchConfig;

use super::{occupancy::Arch, reason::Reason};
use crate::base::{Dim3, Resources};

/// The grid, the block and the shared memory that a call was launched with.
///
/// A [`dry_run`](crate::LaunchOptions::dry_run) returns the same, and launches nothing. A plan prints as one line, such as
/// `grid 264, block 1024, smem 2048 B, 100% occupancy`. Below 100%, the line also says what limits the occupancy.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plan {
    /// Blocks on each axis. All are 0 when the extent was empty and nothing was launched.
    pub grid: Dim3,
    /// Threads per block on each axis.
    pub block: Dim3,
    /// Bytes of dynamic shared memory per block.
    pub smem: usize,
    /// Blocks per cluster, if the binding or the kernel states a cluster.
    pub cluster: Option<Dim3>,
    /// How many such blocks one multiprocessor holds at once.
    pub blocks_per_sm: u32,
    /// How many such blocks the whole context holds at once, counting whole clusters only.
    pub resident_blocks: u32,
    /// The share of a multiprocessor's warps that `blocks_per_sm` blocks fill, from 0 to 1.
    pub occupancy: f32,
    /// Who chose the grid and the block.
    pub origin: Origin,
    pub(crate) reason: Reason,
    pub(crate) arch: Arch,
    pub(crate) sm_count: u32,
    /// Whether the driver takes the grid as a count of clusters.
    pub(crate) grid_in_clusters: bool,
    pub(crate) footprint: Footprint,
    /// Whether `tune` has found the original faster than its specialized copy.
    pub(crate) keeps_original: bool,
}

/// Where a [`Plan`]'s grid and block came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// occ's cost model, which chose among those that the binding's keys allow.
    Occupancy,
    /// The caller, through [`LaunchOptions::block`](crate::LaunchOptions::block).
    Caller,
    /// A measurement that `tune` made in this process.
    Measured,
    /// The tuning file.
    Stored,
}

/// The part of [`Resources`] that the model needs, packed because every launch returns it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Footprint {
    static_smem: u32,
    registers: u16,
    barriers: Option<u8>,
}

impl Footprint {
    pub fn of(resources: &Resources) -> Self {
        Self {
            static_smem: resources.static_smem.try_into().unwrap_or(u32::MAX),
            registers: resources.registers.try_into().unwrap_or(u16::MAX),
            barriers: resources
                .barriers
                .and_then(|barriers| barriers.try_into().ok()),
        }
    }

    fn resources(self) -> Resources {
        Resources {
            static_smem: self.static_smem as usize,
            barriers: self.barriers.map(u32::from),
            ..Resources::new(self.registers.into())
        }
    }
}

impl Plan {
    /// What the driver needs of it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn shape(&self) -> (Dim3, Dim3, usize) {
        let Dim3 { x, y, z } = self.grid;
        let grid = match self.cluster {
            Some(cluster) if self.grid_in_clusters => {
                Dim3::new(x / cluster.x, y / cluster.y, z / cluster.z)
            }
            _ => self.grid,
        };
        (grid, self.block, self.smem)
    }

    /// The shape alone, as text.
    pub(crate) fn brief(&self) -> String {
        let cluster = self
            .cluster
            .map(|cluster| format!("cluster {cluster}, "))
            .unwrap_or_default();
        format!(
            "grid {}, block {}, {cluster}smem {} B",
            self.grid, self.block, self.smem
        )
    }

    /// Why it has this grid and block, as one sentence: ``"`y` is the contiguous axis"``. The wording may change.
    pub fn reason(&self) -> impl fmt::Display + use<> {
        struct Sentence(Plan);
        impl fmt::Display for Sentence {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self.0.origin {
                    _ if self.0.is_empty() => "the extent is empty",
                    Origin::Occupancy => return self.0.reason.fmt(f),
                    Origin::Caller => "the caller chose the block",
                    Origin::Measured => "no other shape was clearly faster when timed",
                    Origin::Stored => "the tuning file has this shape",
                })
            }
        }
        Sentence(*self)
    }

    /// Whether the extent was empty, so that there was nothing to launch.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.grid.x == 0
    }
}

impl From<Plan> for LaunchConfig {
    fn from(plan: Plan) -> Self {
        Self {
            grid_dim: plan.shape().0.into(),
            block_dim: plan.block.into(),
            shared_mem_bytes: plan.smem as u32,
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("empty extent, nothing to launch");
        }
        write!(f, "{}, ", self.brief())?;

        // The driver has the last word: the model explains only a figure that it arrives at too.
        let percent = self.occupancy * 100.0;
        let threads = self.block.count() as u32;
        match self
            .arch
            .limits()
            .map(|limits| limits.occupancy(&self.footprint.resources(), threads, self.smem))
        {
            Ok(model) if model.blocks_per_sm == self.blocks_per_sm => write!(f, "{model}")?,
            Ok(_) => write!(
                f,
                "{percent:.0}% occupancy, limited by something that the model does not see"
            )?,
            Err(_) => write!(
                f,
                "{percent:.0}% occupancy (the model does not know {})",
                self.arch
            )?,
        }
        // Occupancy describes a full SM, which says little about a grid that leaves most of them empty.
        let idle = u64::from(self.sm_count).saturating_sub(self.grid.count());
        if idle * 2 > self.sm_count.into() {
            write!(f, "; {idle} of {} SMs are idle", self.sm_count)?;
        }
        f.write_str(match self.origin {
            Origin::Occupancy => "",
            Origin::Caller => "; block chosen by the caller",
            Origin::Measured => "; tuned",
            Origin::Stored => "; from the tuning file",
        })
    }
}
