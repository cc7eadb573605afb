//! One loaded entry, and the occupancy questions about it.

use std::{fmt, sync::Arc};

use cudarc::driver::{CudaContext, CudaFunction};

use super::{handle::Handle, loaded_function::LoadedFunction, module::Module};
use crate::{
    base::{Dim3, Error, MAX_THREADS, Resources, Result, Shape, WARP},
    driver::{CUfunction, RawFunction},
    planner::{MAX_CLUSTER, OccupancyQueries, SmemRule, SmemTable, check_block, check_choice},
};

/// A loaded kernel. It answers questions about occupancy, and can be a binding's `module` argument.
///
/// It comes from [`Module::kernel`], a binding's `loader`, or [`Kernel::from_cudarc`], and keeps its module and context
/// alive. Every query binds the context to the thread. A query about more than 48 KiB of shared memory first raises
/// the kernel's limit to the device's maximum, so that you can launch it with the answer.
///
/// ```no_run
/// # use occ_runtime::{Module, Smem};
/// # let module = Module::load(&occ_runtime::context(0)?, "")?;
/// let kernel = module.kernel("histogram")?;
/// let best = kernel.best_block(Smem::Fixed(40_000), Some(128))?;
/// println!("{} blocks of {} threads", best.resident_blocks, best.threads);
/// # Ok::<(), occ_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel {
    pub(crate) function: Arc<LoadedFunction>,
    pub(crate) module: Module,
}

/// Bytes of dynamic shared memory per block, for an occupancy query.
///
/// The driver takes a size and a callback, and ignores the size if there is a callback. This type can only hold one.
#[derive(Clone, Copy)]
pub enum Smem<'a> {
    /// The same for every block size.
    Fixed(usize),
    /// A function of the threads per block. It runs before the driver is called, so it is free to panic.
    Fn(&'a dyn Fn(u32) -> usize),
}

impl Smem<'_> {
    fn bytes(self, threads: u32) -> usize {
        match self {
            Self::Fixed(bytes) => bytes,
            Self::Fn(bytes) => bytes(threads),
        }
    }
}

impl fmt::Debug for Smem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(bytes) => f.debug_tuple("Fixed").field(bytes).finish(),
            Self::Fn(_) => f.debug_tuple("Fn").finish_non_exhaustive(),
        }
    }
}

/// The answer of [`Kernel::best_block`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BestBlock {
    /// Threads per block.
    pub threads: u32,
    /// Bytes of dynamic shared memory for such a block.
    pub smem: usize,
    /// How many such blocks the context holds at once, in whole clusters if the kernel was compiled for them:
    /// the smallest grid that fills it.
    pub resident_blocks: u32,
}

impl Module {
    /// The kernel called `name`, which may be plain, mangled, or demangled like `scale<float, 2>`.
    ///
    /// # Errors
    /// [`Error::Entry`] lists the nearest names.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.enter()?;
        Ok(Kernel {
            function: self.loaded.function(name, &self.label)?,
            module: self.clone(),
        })
    }
}

impl Kernel {
    /// Wraps a function that cudarc loaded into `ctx`, with the limits given under [`Module::from_cudarc`].
    pub fn from_cudarc(ctx: &Arc<CudaContext>, function: CudaFunction) -> Result<Self> {
        let module = Module::wrap(ctx, Handle::CudarcFunction(function.clone()))?;
        // SAFETY: `module` holds the function, and this value and its memo entries are used only while it does.
        let raw = unsafe { RawFunction::from_cudarc(&function, module.loaded.context) }?;
        let symbol = raw.name().unwrap_or_else(|| "cudarc function".to_owned());
        let owner = module
            .loaded
            .module_of(&symbol, &module.label)?
            .expect("a cudarc module is whole");
        let function = Arc::new(module.loaded.adopt(raw, symbol, &owner)?);
        Ok(Self { function, module })
    }

    /// The kernel's symbol.
    pub fn name(&self) -> &str {
        &self.function.symbol
    }

    /// The driver's handle, valid while this value lives. Do not lower its shared-memory limit: bindings rely on it.
    pub fn cu_function(&self) -> CUfunction {
        self.function.raw.handle()
    }

    /// Registers, static shared memory, local memory and the largest block.
    pub fn resources(&self) -> Resources {
        self.function.compiled.resources
    }

    /// The block size of highest occupancy, as `cuOccupancyMaxPotentialBlockSize` picks it.
    ///
    /// - `smem` is the dynamic shared memory that each block will be launched with. Sizes that need more than the
    ///   device has are passed over.
    /// - `max_block` is the most threads that your kernel can work with, or `None` for the kernel's own limit.
    ///
    /// A kernel with a `.reqntid` gets that size, although the driver's own query ignores it.
    ///
    /// # Errors
    /// [`Error::SharedMemory`] if no size fits.
    pub fn best_block(&self, smem: Smem, max_block: Option<u32>) -> Result<BestBlock> {
        let LoadedFunction {
            compiled, device, ..
        } = &*self.function;
        let limit = max_block
            .unwrap_or(MAX_THREADS)
            .min(compiled.resources.max_threads);
        if limit == 0 {
            return Err(self.bad_value("max_block", limit, "at least 1"));
        }
        let sizes: Vec<u32> = match compiled.required_block {
            Some(block) => {
                check_block(device, compiled, block)?;
                check_choice(compiled, block, limit, false)?;
                vec![block.count() as u32]
            }
            // The driver tries the limit itself, then the multiples of a warp below it.
            None => (WARP..limit)
                .step_by(WARP as usize)
                .chain([limit])
                .collect(),
        };
        let mut table = SmemTable::EMPTY;
        sizes
            .iter()
            .for_each(|&threads| table.set(threads, smem.bytes(threads)));
        let needs = || sizes.iter().map(|&threads| table.get(threads));

        self.prepare(needs().max().unwrap_or(0))?;
        let threads = match (compiled.required_block, smem) {
            (Some(_), _) => sizes[0],
            (None, Smem::Fixed(bytes)) => {
                self.function.best_block(limit, &SmemRule::Fixed(bytes))?
            }
            (None, Smem::Fn(_)) => self
                .function
                .best_block(limit, &SmemRule::Table(Box::new(table)))?,
        };
        let bytes = table.get(threads);
        if bytes > compiled.smem_limit(device) {
            return Err(compiled.too_much_smem(device, needs().min().unwrap_or(0)));
        }
        // The grid that the driver gives with its block knows nothing of clusters or green contexts.
        let block = compiled.required_block.unwrap_or(Dim3::linear(threads));
        let resident_blocks = match compiled.cluster {
            Some(cluster) => {
                self.function.active_clusters(block, bytes, cluster)? * cluster.count() as u32
            }
            None => self.function.active_blocks(threads, bytes)? * device.sm_count,
        };
        Ok(BestBlock {
            threads,
            smem: bytes,
            resident_blocks,
        })
    }

    /// How many blocks one multiprocessor holds at once; 0 if their shared memory does not fit.
    ///
    /// - `block` is the threads per block.
    /// - `smem` is the dynamic shared memory of each block. Static shared memory is counted without your help.
    ///
    /// # Errors
    /// [`Error::Block`] if such a block cannot be launched.
    pub fn active_blocks_per_sm(&self, block: impl Shape, smem: Smem) -> Result<u32> {
        let threads = self.block(block)?.count() as u32;
        let bytes = smem.bytes(threads);
        self.prepare(bytes)?;
        self.function.active_blocks(threads, bytes)
    }

    /// The most bytes of dynamic shared memory that a block can use without lowering occupancy below a goal.
    ///
    /// - `blocks_per_sm` is the goal: how many blocks must still fit on one multiprocessor.
    /// - `block` is the threads per block.
    ///
    /// # Errors
    /// [`Error::Block`] if that many blocks do not fit even without dynamic shared memory.
    pub fn available_dynamic_smem(&self, blocks_per_sm: u32, block: impl Shape) -> Result<usize> {
        let block = self.block(block)?;
        let threads = block.count() as u32;
        if blocks_per_sm == 0 {
            return Err(self.bad_value("blocks_per_sm", blocks_per_sm, "at least 1"));
        }
        self.prepare(usize::MAX)?;
        let fits = |bytes| {
            self.function
                .active_blocks(threads, bytes)
                .map(|blocks| blocks >= blocks_per_sm)
        };
        if !fits(0)? {
            let reason = format!(
                "an SM holds {} of them, not {blocks_per_sm}",
                self.function.active_blocks(threads, 0)?
            );
            return Err(Error::Block {
                kernel: self.function.compiled.name.clone(),
                block,
                reason,
            });
        }
        // The driver's figure is an upper bound: it may leave out what the system reserves in each block.
        let (mut good, mut most) = (
            0,
            self.function
                .blame(self.function.raw.available_smem(blocks_per_sm, threads))?,
        );
        while good < most {
            let middle = most - (most - good) / 2;
            if fits(middle)? {
                good = middle
            } else {
                most = middle - 1
            }
        }
        Ok(good)
    }

    /// How many clusters the context holds at once; 0 if not even one fits.
    ///
    /// - `cluster` is the blocks per cluster, 1 to 16 in all. Sizes above 8 are opted into.
    /// - `block` is the threads per block.
    /// - `smem` is the dynamic shared memory of each block.
    ///
    /// # Errors
    /// [`Error::ClusterSize`]; [`Error::Cluster`] if the device has no clusters, or the kernel was compiled for another.
    pub fn active_clusters(
        &self,
        cluster: impl Shape,
        block: impl Shape,
        smem: Smem,
    ) -> Result<u32> {
        let LoadedFunction {
            compiled, device, ..
        } = &*self.function;
        let cluster =
            compiled.cluster_for(device, Some(cluster.into_axes().cluster(&compiled.name)?))?;
        let block = self.block(block)?;
        let bytes = smem.bytes(block.count() as u32);
        let per_sm = self.active_blocks_per_sm(block, Smem::Fixed(bytes))?;
        match compiled.cluster_attribute(cluster) {
            Some(cluster) if per_sm > 0 => self.function.active_clusters(block, bytes, cluster),
            _ => Ok(per_sm * device.sm_count),
        }
    }

    /// The most blocks in a cluster that can be launched: 1 on a device without clusters, and 0 if no block fits.
    ///
    /// - `block` is the threads per block.
    /// - `smem` is the dynamic shared memory of each block.
    pub fn max_cluster_size(&self, block: impl Shape, smem: Smem) -> Result<u32> {
        let LoadedFunction {
            compiled,
            device,
            raw,
            ..
        } = &*self.function;
        let block = self.block(block)?;
        let bytes = smem.bytes(block.count() as u32);
        if let Some(cluster) = compiled.cluster {
            return Ok(self
                .active_clusters(cluster, block, Smem::Fixed(bytes))?
                .min(1)
                * cluster.count() as u32);
        }
        let per_sm = self.active_blocks_per_sm(block, Smem::Fixed(bytes))?;
        if per_sm == 0 || !device.is_hopper_or_later() {
            return Ok(per_sm.min(1));
        }
        let size = self.function.blame(
            raw.allow_wide_clusters()
                .and_then(|()| raw.max_cluster_size(block, bytes)),
        )?;
        Ok(size.min(compiled.max_cluster.unwrap_or(MAX_CLUSTER)))
    }

    fn prepare(&self, smem: usize) -> Result<()> {
        self.module.enter()?;
        self.function.allow_smem(smem)
    }

    fn block(&self, block: impl Shape) -> Result<Dim3> {
        let block = block.into_axes().block(&self.function.compiled.name)?;
        check_block(&self.function.device, &self.function.compiled, block)?;
        Ok(block)
    }

    fn bad_value(&self, name: &'static str, value: u32, expected: &'static str) -> Error {
        Error::value(&self.function.compiled.name, name, value, expected)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name())
            .field("resources", &self.resources())
            .finish_non_exhaustive()
    }
}
