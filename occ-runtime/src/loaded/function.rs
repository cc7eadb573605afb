//! A loaded entry: what is known about it, and the driver as its occupancy oracle.

use std::sync::Arc;

use occ_image::{Entry, Param};

use super::next_id;
use crate::{
    Dim3, Result,
    driver::RawFunction,
    error::Fault,
    planner::{Compiled, Device, Oracle, SmemRule},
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
    /// The parameters as the image states them, and as the driver does. A binding must fit each that is known.
    pub signatures: [Option<Vec<Param>>; 2],
    #[cfg(feature = "tune")]
    pub tuning: crate::tune::Results,
}

impl LoadedFunction {
    pub fn new(
        raw: RawFunction,
        symbol: String,
        entry: Option<&Entry>,
        device: Arc<Device>,
    ) -> Result<Self, Fault> {
        let name = entry.map_or_else(|| symbol.clone(), Entry::display_name);
        let mut compiled = Compiled::new(name, raw.resources()?, entry);
        if device.is_hopper_or_later() {
            compiled.cluster = compiled.cluster.or(raw.compiled_cluster()?);
            compiled.needs_cluster |= raw.needs_cluster()?;
        }
        let stated = entry.map(|entry| entry.params.clone());
        let reported = raw.params(stated.as_ref().map_or(usize::MAX, Vec::len))?;
        let signatures = [stated, reported];
        Ok(Self {
            id: next_id(),
            raw,
            symbol,
            compiled,
            device,
            signatures,
            #[cfg(feature = "tune")]
            tuning: Default::default(),
        })
    }

    pub fn blame<T>(&self, result: Result<T, Fault>) -> Result<T> {
        result.map_err(|fault| fault.of(&self.compiled.name))
    }
}

impl Oracle for LoadedFunction {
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
