//! The driver's occupancy queries.

use std::{cell::Cell, ffi::c_int, ptr};

use cudarc::driver::sys::{self, CUresult};

use super::{
    function::{RawFunction, clamp_smem, int},
    launch::{LaunchFlags, with_config},
};
use crate::{
    base::{Dim3, Fault, check},
    planner::{SmemRule, SmemTable},
};

thread_local! {
    /// What the callback answers. The driver passes it no data of ours, but calls it on the asking thread.
    static SMEM: Cell<SmemTable> = const { Cell::new(SmemTable::EMPTY) };
}

/// Reads a table filled beforehand, so the user's function, which may panic, never runs under a C frame.
extern "C" fn smem_callback(threads: c_int) -> usize {
    clamp_smem(SMEM.get().get(threads.unsigned_abs()))
}

impl RawFunction {
    /// The block of highest occupancy up to `limit` threads, or 0 if nothing fits.
    pub fn best_block(self, limit: u32, smem: &SmemRule) -> Result<u32, Fault> {
        // With any callback at all the driver ignores the fixed size.
        let (callback, fixed): (sys::CUoccupancyB2DSize, _) = match smem {
            SmemRule::Fixed(bytes) => (None, clamp_smem(*bytes)),
            SmemRule::Table(table) => {
                SMEM.set(**table);
                (Some(smem_callback), 0)
            }
        };
        let (mut grid, mut block) = (0, 0);
        // SAFETY: the handle is valid, by this type's rule; the outputs are valid places; the callback cannot panic.
        let status = unsafe {
            sys::cuOccupancyMaxPotentialBlockSize(
                &mut grid,
                &mut block,
                self.handle(),
                callback,
                fixed,
                int(limit),
            )
        };
        check("cuOccupancyMaxPotentialBlockSize", status)?;
        Ok(block.unsigned_abs())
    }

    pub fn active_blocks(self, threads: u32, smem: usize) -> Result<u32, Fault> {
        let mut blocks = 0;
        // SAFETY: the handle is valid, by this type's rule; `blocks` is a valid place.
        let status = unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                self.handle(),
                int(threads),
                clamp_smem(smem),
            )
        };
        check("cuOccupancyMaxActiveBlocksPerMultiprocessor", status)?;
        Ok(blocks.unsigned_abs())
    }

    pub fn available_smem(self, blocks_per_sm: u32, threads: u32) -> Result<usize, Fault> {
        let mut bytes = 0;
        // SAFETY: the handle is valid, by this type's rule; `bytes` is a valid place.
        let status = unsafe {
            sys::cuOccupancyAvailableDynamicSMemPerBlock(
                &mut bytes,
                self.handle(),
                int(blocks_per_sm),
                int(threads),
            )
        };
        check("cuOccupancyAvailableDynamicSMemPerBlock", status)?;
        Ok(bytes)
    }

    /// The most clusters that are resident at once; 0 if this size does not fit.
    pub fn active_clusters(self, block: Dim3, smem: usize, cluster: Dim3) -> Result<u32, Fault> {
        let mut clusters = 0;
        let flags = LaunchFlags {
            cluster: Some(cluster),
            ..LaunchFlags::default()
        };
        let status = with_config(
            cluster,
            block,
            clamp_smem(smem),
            flags,
            ptr::null_mut(),
            |config| {
                // SAFETY: the handle is valid, by this type's rule; `config` and `clusters` outlive the call.
                unsafe { sys::cuOccupancyMaxActiveClusters(&mut clusters, self.handle(), config) }
            },
        );
        if status == CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE {
            return Ok(0);
        }
        check("cuOccupancyMaxActiveClusters", status)?;
        Ok(clusters.unsigned_abs())
    }

    /// Whether a kernel that was compiled for clusters of several blocks has `.blocksareclusters`. No attribute says so,
    /// but only then is a grid of 1 a whole number of clusters.
    pub fn takes_grid_in_clusters(self) -> Result<bool, Fault> {
        let mut clusters = 0;
        let status = with_config(
            Dim3::ONE,
            Dim3::ONE,
            0,
            LaunchFlags::default(),
            ptr::null_mut(),
            |config| {
                // SAFETY: the handle is valid, by this type's rule; `config` and `clusters` outlive the call.
                unsafe { sys::cuOccupancyMaxActiveClusters(&mut clusters, self.handle(), config) }
            },
        );
        if status == CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE {
            return Ok(false);
        }
        check(
            "finding out whether the grid counts clusters (.blocksareclusters)",
            status,
        )
        .map(|()| true)
    }

    pub fn max_cluster_size(self, block: Dim3, smem: usize) -> Result<u32, Fault> {
        let mut size = 0;
        let status = with_config(
            Dim3::ONE,
            block,
            clamp_smem(smem),
            LaunchFlags::default(),
            ptr::null_mut(),
            |config| {
                // SAFETY: the handle is valid, by this type's rule; `config` and `size` outlive the call.
                unsafe { sys::cuOccupancyMaxPotentialClusterSize(&mut size, self.handle(), config) }
            },
        );
        check("cuOccupancyMaxPotentialClusterSize", status)?;
        Ok(size.unsigned_abs())
    }
}
