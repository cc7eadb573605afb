//! A loaded entry: what is known about it, and the driver's answers about its occupancy.

use std::sync::{Arc, Weak, atomic::Ordering};

use cudarc::driver::CudaStream;
use occ_image::{Entry, Param, body::Facts, reading::Reading};

use super::{handle::DriverModule, image::ReadImage};
use crate::{
    base::{Attachments, Dim3, Fault, Result, next_id},
    driver::{self, RawFunction},
    planner::{Compiled, Device, OccupancyQueries, SmemRule},
};

/// Clusters above this size need an opt-in.
const PORTABLE_CLUSTER: u64 = 8;

#[derive(Debug)]
pub(crate) struct LoadedFunction {
    pub id: u64,
    pub raw: RawFunction,
    pub symbol: String,
    pub compiled: Compiled,
    pub device: Arc<Device>,
    /// `None` if cudarc loaded it.
    pub image: Option<Arc<ReadImage>>,
    /// Its header, if occ can read that.
    pub entry: Option<Entry>,
    /// Its body, if that is PTX. Its copies are made from this.
    pub reading: Option<Reading>,
    /// What that shows.
    pub facts: Option<Facts>,
    /// The parameters as the driver states them.
    params: Option<Vec<Param>>,
    pub module: Weak<DriverModule>,
    /// Whether the module stays loaded as long as its context.
    is_resident: bool,
    #[cfg_attr(not(feature = "tune"), allow(dead_code))]
    pub attachments: Attachments,
}

impl LoadedFunction {
    pub(super) fn new(
        raw: RawFunction,
        symbol: String,
        module: &Arc<DriverModule>,
        image: Option<Arc<ReadImage>>,
        device: Arc<Device>,
    ) -> Result<Self, Fault> {
        let headers = image.as_ref().and_then(|image| image.headers.as_ref());
        let entry = headers
            .and_then(|headers| headers.find(&symbol).ok())
            .cloned();
        let name = entry
            .as_ref()
            .map_or_else(|| symbol.clone(), Entry::display_name);
        let mut compiled = Compiled::new(name, raw.resources()?, entry.as_ref());
        let reading = image.as_ref().and_then(|image| image.reading(&symbol));
        let facts = reading.as_ref().and_then(|it| compiled.read_body(it));
        if let (Some(image), None) = (&image, &reading) {
            compiled.workload = image.machine_workload(&symbol, &device).map(Arc::new);
        }
        if device.is_hopper_or_later() {
            compiled.cluster = compiled.cluster.or(raw.compiled_cluster()?);
            compiled.needs_cluster |= raw.needs_cluster()?;
            if entry.is_none() && compiled.cluster.is_some_and(|cluster| cluster.count() > 1) {
                compiled.grid_in_clusters = raw.takes_grid_in_clusters()?;
            }
        }
        Ok(Self {
            facts,
            reading,
            id: next_id(),
            raw,
            symbol,
            compiled,
            device,
            image,
            params: raw.params(entry.as_ref().map(|entry| entry.params.len()))?,
            entry,
            module: Arc::downgrade(module),
            is_resident: module.is_resident(),
            attachments: Attachments::default(),
        })
    }

    /// The parameters as the image states them, and as the driver does. A binding must fit each of these.
    pub fn signatures(&self) -> impl Iterator<Item = &Vec<Param>> {
        let stated = self.entry.iter().filter(|_| !self.only_warns());
        stated.map(|entry| &entry.params).chain(&self.params)
    }

    /// See [`ReadImage::only_warns`].
    pub fn only_warns(&self) -> bool {
        self.image.as_ref().is_some_and(|image| image.only_warns())
    }

    /// Keeps the module loaded if a launch on `stream` would go into a graph.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn keep_if_captured(&self, stream: &CudaStream) -> Result<(), Fault> {
        if !self.is_resident
            && !driver::is_legacy(stream)
            && driver::is_capturing(stream)?
            && let Some(module) = self.module.upgrade()
        {
            module.captured.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    pub fn blame<T>(&self, result: Result<T, Fault>) -> Result<T> {
        result.map_err(|fault| fault.of(&self.compiled.name))
    }
}

impl OccupancyQueries for LoadedFunction {
    fn allow_smem(&self, bytes: usize) -> Result<()> {
        if bytes.saturating_add(self.compiled.resources.static_smem) <= self.device.default_smem {
            return Ok(());
        }
        // The limit is shared by every user of the entry, so it only ever goes to the maximum.
        self.blame(
            self.raw
                .set_smem_limit(self.compiled.smem_limit(&self.device)),
        )
    }

    fn best_block(&self, limit: u32, smem: &SmemRule) -> Result<u32> {
        self.blame(self.raw.best_block(limit, smem))
    }

    fn active_blocks(&self, threads: u32, smem: usize) -> Result<u32> {
        self.blame(self.raw.active_blocks(threads, smem))
    }

    fn active_clusters(&self, block: Dim3, smem: usize, cluster: Dim3) -> Result<u32> {
        if cluster.count() > PORTABLE_CLUSTER {
            self.blame(self.raw.allow_wide_clusters())?;
        }
        self.blame(self.raw.active_clusters(block, smem, cluster))
    }
}
