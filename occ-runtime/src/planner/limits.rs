//! Which blocks and clusters the keys, the kernel and the device allow together.

use std::{
    fmt,
    hash::{Hash, Hasher},
};

use super::{device::Device, kernel::Compiled, occupancy::register_bound};
use crate::base::{AXIS_NAMES, Dim3, Error, MAX_THREADS, Result, WARP};

pub(crate) const MAX_CLUSTER: u32 = 16;

/// The evaluated keys that limit the block and the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BlockKeys {
    /// The `block` key.
    pub exactly: Option<Dim3>,
    pub partial: PartialBlock,
    /// Whole warps, from one to a full block, so that limits of the same effect share a memo entry.
    pub max_block: u32,
    pub pow2_block: bool,
    pub cluster: Option<Dim3>,
    /// The call asks for more than one thread on an axis where the kernel does not tell threads apart.
    pub overrides_flat: bool,
}

/// A `block` key with `_` in it: the threads on each axis, and 0 where they are the planner's to choose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PartialBlock(pub [u16; 3]);

impl PartialBlock {
    #[inline]
    pub fn is_given(self) -> bool {
        self.0 != [0; 3]
    }

    pub fn axis(self, axis: usize) -> Option<u32> {
        Some(self.0[axis].into()).filter(|&threads| threads != 0)
    }

    fn matches(self, block: Dim3) -> bool {
        (0..3).all(|axis| {
            self.axis(axis)
                .is_none_or(|pin| block.axes()[axis] == pin.into())
        })
    }
}

/// One word, since every warm call hashes it.
impl Hash for PartialBlock {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(
            self.0
                .into_iter()
                .fold(0, |word, threads| word << 16 | u64::from(threads)),
        );
    }
}

impl fmt::Display for PartialBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = [0, 1, 2].map(|axis| {
            self.axis(axis)
                .map_or("_".to_owned(), |pin| pin.to_string())
        });
        if z == "1" {
            write!(f, "({x}, {y})")
        } else {
            write!(f, "({x}, {y}, {z})")
        }
    }
}

impl BlockKeys {
    /// Whether the two are equal. The derived comparison would not be inlined into wrappers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is(&self, other: &Self) -> bool {
        let Self {
            exactly,
            partial,
            max_block,
            pow2_block,
            cluster,
            overrides_flat,
        } = *other;
        (self.max_block, self.pow2_block, self.overrides_flat)
            == (max_block, pow2_block, overrides_flat)
            && self.partial == partial
            && self.exactly == exactly
            && self.cluster == cluster
    }

    #[inline]
    pub fn round_max_block(threads: u64) -> u32 {
        threads.clamp(WARP.into(), MAX_THREADS.into()) as u32 / WARP * WARP
    }
}

/// The block sizes that a binding may be launched with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocks {
    /// This shape and no other.
    Exactly(Dim3),
    /// Whole warps.
    UpTo {
        /// The largest size.
        limit: u32,
        /// Whether only powers of two count.
        pow2: bool,
    },
}

impl Blocks {
    pub(crate) fn allowed(device: &Device, kernel: &Compiled, keys: &BlockKeys) -> Result<Self> {
        let bound = kernel.resources.max_threads;
        // Launch bounds below a warp leave no choice either.
        let tiny = (bound < WARP).then(|| {
            Dim3::linear(if keys.pow2_block {
                1 << bound.max(1).ilog2()
            } else {
                bound
            })
        });
        // A limit such as `max_block = cols` only says how many threads have work.
        let steps =
            |&block: &Dim3| kernel.steps_by_block && check_block(device, kernel, block).is_ok();
        if let Some(block) = kernel.assumed_block.filter(steps)
            && check_choice(kernel, block, MAX_THREADS, keys.pow2_block).is_ok()
        {
            return Ok(Self::Exactly(block));
        }
        // Keys that rule it out show that the binding's author knows better.
        let assumed = kernel.assumed_block.filter(|&block| {
            keys.partial.matches(block)
                && check_block(device, kernel, block)
                    .and(check_choice(kernel, block, keys.max_block, keys.pow2_block))
                    .is_ok()
        });
        let Some(block) = keys.exactly.or(kernel.required_block).or(assumed).or(tiny) else {
            return Ok(Self::UpTo {
                limit: keys.max_block.min(bound / WARP * WARP),
                pow2: keys.pow2_block,
            });
        };
        check_block(device, kernel, block)?;
        if !keys.partial.matches(block) {
            return Err(refuse_block(
                kernel,
                block,
                format!(
                    "that is the only block that it was compiled for, but its binding needs {}",
                    keys.partial
                ),
            ));
        }
        // The key is rounded down here; `Planner::plan` compares the block with the exact number.
        let max_block = if block.count() < (keys.max_block + WARP).into() {
            MAX_THREADS
        } else {
            keys.max_block
        };
        check_choice(kernel, block, max_block, keys.pow2_block)?;
        Ok(Self::Exactly(block))
    }

    /// Threads per block, ascending.
    #[inline]
    pub(crate) fn sizes(self) -> impl Iterator<Item = u32> {
        let (first, limit, pow2) = match self {
            Self::Exactly(block) => (block.count() as u32, block.count() as u32, false),
            Self::UpTo { limit, pow2 } => (WARP, limit, pow2),
        };
        std::iter::successors(Some(first), move |&threads| {
            Some(if pow2 { threads * 2 } else { threads + WARP })
        })
        .take_while(move |&threads| threads <= limit)
    }
}

pub(super) fn refuse_block(kernel: &Compiled, block: Dim3, reason: String) -> Error {
    Error::Block {
        kernel: kernel.name.clone(),
        block,
        reason,
    }
}

/// Checks a block against the device and the compiled kernel, where the driver would give a bare code.
pub(crate) fn check_block(device: &Device, kernel: &Compiled, block: Dim3) -> Result<()> {
    let refuse = |reason| Err(refuse_block(kernel, block, reason));
    for ((size, limit), axis) in block
        .axes()
        .into_iter()
        .zip(device.max_block.axes())
        .zip(AXIS_NAMES)
    {
        if size > limit {
            return refuse(format!(
                "axis {axis} has {size} threads, but {} allows {limit}",
                device.name
            ));
        }
    }
    let threads = block.count();
    if threads > MAX_THREADS.into() {
        return refuse(format!(
            "that is {threads} threads, but {} allows {MAX_THREADS}",
            device.name
        ));
    }
    if let Some(required) = kernel.required_block.filter(|&required| required != block) {
        return refuse(format!("it was compiled for exactly {required} (.reqntid)"));
    }
    let (registers, bound) = (kernel.resources.registers, kernel.resources.max_threads);
    if threads <= bound.into() {
        Ok(())
    } else if bound >= register_bound(registers) {
        refuse(format!(
            "at {registers} registers per thread, {} allows {bound} threads; \
             use a smaller block, or compile with `__launch_bounds__({threads})`",
            device.name
        ))
    } else {
        refuse(format!(
            "it was compiled for at most {bound} threads (__launch_bounds__)"
        ))
    }
}

/// Checks a block that the planner did not choose against the keys that limit its choice.
pub(crate) fn check_choice(
    kernel: &Compiled,
    block: Dim3,
    max_block: u32,
    pow2: bool,
) -> Result<()> {
    if block.count() > max_block.into() {
        Err(refuse_block(
            kernel,
            block,
            format!("`max_block` allows {max_block} threads"),
        ))
    } else if pow2 && !block.count().is_power_of_two() {
        Err(refuse_block(
            kernel,
            block,
            "`pow2_block` asks for a power of two".to_owned(),
        ))
    } else {
        Ok(())
    }
}

/// The driver answers queries about 17 blocks and more, but cannot launch them.
pub(crate) fn check_cluster_size(kernel: Option<&str>, size: u64) -> Result<u32> {
    match u32::try_from(size) {
        Ok(size @ 1..=MAX_CLUSTER) => Ok(size),
        _ => Err(Error::ClusterSize {
            kernel: kernel.map(str::to_owned),
            size,
        }),
    }
}

impl Compiled {
    pub fn too_much_smem(&self, device: &Device, requested: usize) -> Error {
        let (limit, device) = (self.smem_limit(device), device.name.clone());
        Error::SharedMemory {
            kernel: self.name.clone(),
            requested,
            limit,
            device,
        }
    }

    /// The cluster to name in a launch. One of a single block is left unsaid where it can be: older GPUs refuse it,
    /// and newer ones then hold fewer blocks.
    #[inline]
    pub fn cluster_attribute(&self, cluster: Option<Dim3>) -> Option<Dim3> {
        cluster
            .filter(|&cluster| cluster != Dim3::ONE || self.needs_cluster || self.cluster.is_some())
    }

    /// The cluster that launches use, given the one that was asked for.
    pub fn cluster_for(&self, device: &Device, asked: Option<Dim3>) -> Result<Option<Dim3>> {
        let Some(cluster) = asked.or(self.cluster) else {
            if self.needs_cluster {
                let reason =
                    "was compiled to run in clusters (.explicitcluster); give it a `cluster` key"
                        .to_owned();
                return Err(Error::Unsupported {
                    kernel: self.name.clone(),
                    reason,
                });
            }
            return Ok(None);
        };
        let size = check_cluster_size(Some(&self.name), cluster.count())?;
        let reason = if let Some(compiled) = self.cluster.filter(|&compiled| compiled != cluster) {
            format!(
                "it was compiled for {compiled} (__cluster_dims__); leave out the `cluster` key"
            )
        } else if let Some(most) = self.max_cluster.filter(|&most| size > most) {
            format!("it was compiled for at most {most} blocks (.maxclusterrank)")
        } else if size > 1 && !device.is_hopper_or_later() {
            format!(
                "{} is {}, and clusters need sm_90 or later",
                device.name, device.arch
            )
        } else {
            return Ok(Some(cluster));
        };
        Err(Error::Cluster {
            kernel: self.name.clone(),
            cluster,
            reason,
        })
    }
}
