//! The kernel that a launch is planned for.

use std::sync::Arc;

use occ_image::{
    body::{Answer, Facts},
    reading::Reading,
    workload::Workload,
};

use super::device::Device;
use crate::base::{Dim3, Resources};

/// What compilation fixed about a kernel.
#[derive(Clone, Debug)]
pub(crate) struct Compiled {
    /// What errors call it.
    pub name: String,
    pub resources: Resources,
    /// `.reqntid`.
    pub required_block: Option<Dim3>,
    /// The block that its code is certain to assume. Unlike a `.reqntid`, it gives way to the `block` key.
    pub assumed_block: Option<Dim3>,
    /// The assumed block is the step of its loops, so it does not give way to `max_block`.
    pub steps_by_block: bool,
    /// Its body shows that a grid may loop with more blocks than are resident.
    pub suits_any_grid: bool,
    /// It sums in 16-bit floats, and a larger block gives each thread fewer terms.
    pub sums_in_16_bits: bool,
    /// The axes on which it tells blocks apart but not threads, so that a chosen block has one thread there.
    pub flat: [bool; 3],
    /// What its threads do, if its body or its machine code shows that.
    pub workload: Option<Arc<Workload>>,
    /// `__cluster_dims__`.
    pub cluster: Option<Dim3>,
    /// `.explicitcluster`: a launch without a cluster fails.
    pub needs_cluster: bool,
    /// `.blocksareclusters`: the driver takes its grid as a count of clusters.
    pub grid_in_clusters: bool,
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
            assumed_block: None,
            steps_by_block: false,
            suits_any_grid: false,
            sums_in_16_bits: false,
            flat: [false; 3],
            workload: None,
            cluster: entry.and_then(|entry| entry.cluster).map(Dim3::from_array),
            needs_cluster: entry.is_some_and(|entry| entry.explicit_cluster),
            grid_in_clusters: entry.is_some_and(|entry| entry.blocks_are_clusters),
            max_cluster: entry.and_then(|entry| entry.max_cluster_blocks),
        }
    }

    /// Adds what the entry's PTX shows of its shapes, and gives its facts.
    pub fn read_body(&mut self, reading: &Reading) -> Option<Facts> {
        let facts = reading.facts()?;
        self.workload = reading.workload().map(Arc::new);
        self.suits_any_grid = facts.strides == Answer::Yes && reading.suits_any_grid();
        self.sums_in_16_bits =
            facts.sums_in_16_bits && facts.axes.iter().any(|it| it.ntid != Answer::No);
        Some(facts)
    }

    /// The most dynamic shared memory that a block can have on `device`.
    pub fn smem_limit(&self, device: &Device) -> usize {
        device.max_smem.saturating_sub(self.resources.static_smem)
    }
}
