//! Chooses launch shapes: pure functions on plain data.
//!
//! [`Ladder::build`] runs once per memo entry and asks an [`Oracle`] what every allowed block size costs.
//! [`Ladder::plan`] runs on every call, and is arithmetic on that.

#[cfg(feature = "tune")]
mod candidates;
mod choose;
mod cover;
mod ladder;
mod limits;
mod smem;
#[cfg(test)]
mod tests;
mod work;

pub(crate) use ladder::{Ladder, Oracle};
pub(crate) use limits::{Blocks, Keys, MAX_CLUSTER, check_block, check_choice, check_cluster_size};
pub(crate) use smem::{SmemRule, SmemTable};
pub use work::Index;
pub(crate) use work::{Items, Work};
#[cfg(feature = "tune")]
pub(crate) use {candidates::Candidate, ladder::Rung};

use crate::{Dim3, Resources, model::Arch};

pub(crate) use crate::dim::{MAX_THREADS, WARP};

/// The limits of one context's share of a GPU.
#[derive(Clone, Debug)]
pub(crate) struct Device {
    pub name: String,
    pub arch: Arch,
    pub sm_count: u32,
    pub threads_per_sm: u32,
    pub max_block: Dim3,
    pub max_grid: Dim3,
    /// Shared memory per block, static and dynamic, before and after a kernel's limit is raised.
    pub default_smem: usize,
    pub max_smem: usize,
    pub cooperative: bool,
}

impl Device {
    /// Whether it has clusters and dependent launches, which came together.
    pub fn is_hopper_or_later(&self) -> bool {
        self.arch.major() >= 9
    }
}

/// What compilation fixed about a kernel.
#[derive(Clone, Debug)]
pub(crate) struct Compiled {
    /// What errors call it.
    pub name: String,
    pub resources: Resources,
    /// `.reqntid`.
    pub required_block: Option<Dim3>,
    /// `__cluster_dims__`.
    pub cluster: Option<Dim3>,
    /// `.explicitcluster`: a launch without a cluster fails.
    pub needs_cluster: bool,
    /// `.maxclusterrank`.
    pub max_cluster: Option<u32>,
}

impl Compiled {
    /// Adds what the image states, some of which the driver hides.
    pub fn new(name: String, mut resources: Resources, entry: Option<&occ_image::Entry>) -> Self {
        if let Some(bound) = entry.and_then(|entry| entry.max_threads) {
            resources.max_threads = Dim3::from_array(bound)
                .count()
                .min(resources.max_threads.into()) as u32;
        }
        resources.barriers = entry
            .and_then(|entry| entry.resources.as_ref())
            .map(|resources| resources.barriers);
        Self {
            name,
            resources,
            required_block: entry
                .and_then(|entry| entry.required_threads)
                .map(Dim3::from_array),
            cluster: entry.and_then(|entry| entry.cluster).map(Dim3::from_array),
            needs_cluster: entry.is_some_and(|entry| entry.explicit_cluster),
            max_cluster: entry.and_then(|entry| entry.max_cluster_blocks),
        }
    }

    /// The most dynamic shared memory that a block can have on `device`.
    pub fn smem_limit(&self, device: &Device) -> usize {
        device.max_smem.saturating_sub(self.resources.static_smem)
    }
}
