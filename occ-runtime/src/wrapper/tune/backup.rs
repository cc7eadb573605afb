//! Copies of the buffers that trials write to, and ways to put them back that spare the L2 cache.

use std::ffi::c_void;

use cudarc::driver::{CudaStream, sys::CUstream};

use crate::{
    base::{Dim3, Fault, Result},
    driver::{
        CUdeviceptr, LaunchFlags, RawFunction, launch,
        memory::{self, Allocation},
    },
    loading::Context,
    planner::Plan,
};

/// The bytes that a [`Restorer`] moves at a time.
const UNIT: usize = 16;
const BLOCK: u32 = 512;

/// The kernels of `restore.ptx`.
#[derive(Clone, Copy)]
pub(crate) struct Restorer {
    survey: RawFunction,
    restore: RawFunction,
}

impl Restorer {
    /// They stay loaded while the stream's context lives.
    pub fn load(stream: &CudaStream) -> Result<Self> {
        let label = "occ's restoring kernels";
        let module =
            Context::enter(stream.context())?.module(include_bytes!("restore.ptx"), label)?;
        Ok(Self {
            survey: module.function("occ_survey", label)?.raw,
            restore: module.function("occ_restore", label)?.raw,
        })
    }
}

/// Which blocks write which part of a buffer: they take turns at chunks.
#[derive(Clone, Copy)]
struct Walk {
    blocks: u32,
    threads: u32,
    /// In units.
    chunk: u32,
}

impl Walk {
    /// A thread for each unit.
    fn covering(units: u32) -> Self {
        Self {
            blocks: units.div_ceil(BLOCK),
            threads: BLOCK,
            chunk: BLOCK,
        }
    }

    /// The walk of one resident wave that strides over `items`, if each has its own part of the `bytes`.
    ///
    /// Where L2 has partitions, a line that both halves of the GPU touch takes up room twice. Such a wave reaches each
    /// line from the same SM in every launch, and restoring from other SMs would hide that advantage from the trials.
    fn like(plan: &Plan, items: usize, bytes: usize) -> Option<Self> {
        let (blocks, threads) = (plan.grid.x, plan.block.x);
        let chunk = bytes.checked_div(items)? * threads as usize;
        let is_wave = blocks == plan.resident_blocks && blocks as usize * threads as usize <= items;
        (is_wave && bytes.is_multiple_of(items) && chunk.is_multiple_of(UNIT)).then_some(Self {
            blocks,
            threads,
            chunk: (chunk / UNIT) as u32,
        })
    }
}

/// How a buffer is put back between trials, if not by the driver's copy.
#[derive(Clone, Copy)]
struct Method {
    restore: RawFunction,
    walk: Walk,
    /// Whether the buffer repeats one unit, as a new output does. Filling it reads nothing that could displace the
    /// kernel's data.
    uniform: bool,
}

/// A copy of some device memory, made on `stream`.
pub(crate) struct Backup<'a> {
    stream: &'a CudaStream,
    original: CUdeviceptr,
    /// `bytes`; if that is large, the next whole unit is for the survey's answer.
    copy: Allocation<'a>,
    bytes: usize,
    /// The size of the L2 cache, or 0 if it is unknown.
    cache: usize,
    method: Option<Method>,
}

impl<'a> Backup<'a> {
    /// # Safety
    /// `stream` may read and write `bytes` at `original` for as long as the result lives.
    pub unsafe fn new(
        stream: &'a CudaStream,
        original: CUdeviceptr,
        bytes: usize,
    ) -> Result<Self, Fault> {
        let cache = memory::l2_size(stream);
        let room = if is_large(bytes, cache) {
            bytes.next_multiple_of(UNIT) + UNIT
        } else {
            bytes
        };
        let copy = Allocation::new(stream, room)?;
        // SAFETY: both ranges hold `bytes`.
        unsafe {
            memory::copy(
                "saving a buffer",
                copy.address,
                original,
                bytes,
                stream.cu_stream(),
            )
        }?;
        Ok(Self {
            stream,
            original,
            copy,
            bytes,
            cache,
            method: None,
        })
    }

    /// Whether it takes up enough of the L2 cache to be worth a [`Restorer`].
    pub fn is_large(&self) -> bool {
        is_large(self.bytes, self.cache)
    }

    /// Whether a good part of it can stay in the L2 cache from one launch to the next.
    fn is_cached(&self) -> bool {
        self.bytes < self.cache * 2
    }

    /// Whether restoring changes which of the kernel's data is in the L2 cache.
    pub fn crowds_the_cache(&self) -> bool {
        self.is_large() && self.is_cached() && !self.method.is_some_and(|method| method.uniform)
    }

    /// Leaves the restoring between trials to `restorer`, if it can handle this buffer. Waits for the stream.
    ///
    /// `stride` is the occupancy plan and its items, for a kernel that loops over one dimension.
    pub fn restore_with(
        &mut self,
        restorer: Restorer,
        stride: Option<(&Plan, usize)>,
    ) -> Result<(), Fault> {
        // With room for the units past the end that a thread may count to.
        let countable = (1..1 << 31).contains(&(self.bytes / UNIT));
        if !self.is_large() || !countable || !self.original.is_multiple_of(UNIT as u64) {
            return Ok(());
        }
        let (stream, covering) = (self.stream.cu_stream(), Walk::covering(self.units()));
        let answer = self.copy.address + self.bytes.next_multiple_of(UNIT) as u64;
        // SAFETY: `answer` lies in the copy's allocation, past the data.
        let varies: u32 = unsafe {
            memory::fill(answer, 0, UNIT, self.stream)?;
            self.run(restorer.survey, covering, answer, &mut [], stream)?;
            memory::read(answer, self.stream)?
        };
        let wave = stride
            .filter(|_| self.is_cached())
            .and_then(|(plan, items)| Walk::like(plan, items, self.bytes));
        self.method = Some(Method {
            restore: restorer.restore,
            walk: wave.unwrap_or(covering),
            uniform: varies == 0,
        });
        Ok(())
    }

    /// Puts the buffer back for the caller.
    pub fn restore(&self) -> Result<(), Fault> {
        self.restore_from(0, self.stream.cu_stream())
    }

    /// Puts the buffer back between trials. `stream` records a graph for this backup's own stream.
    pub(super) fn replay(&self, stream: CUstream) -> Result<(), Fault> {
        let Some(Method {
            restore,
            walk,
            uniform,
        }) = self.method
        else {
            return self.restore_from(0, stream);
        };
        let step = if uniform { 0 } else { UNIT as u32 };
        // SAFETY: `restore_with` found the original aligned, and it is as long as the copy.
        unsafe {
            self.run(
                restore,
                walk,
                self.original,
                &mut [step, walk.chunk],
                stream,
            )
        }?;
        match self.bytes % UNIT {
            0 => Ok(()),
            rest => self.restore_from(self.bytes - rest, stream),
        }
    }

    fn units(&self) -> u32 {
        (self.bytes / UNIT) as u32
    }

    /// Runs one of the [`Restorer`]'s kernels over the copy's whole units.
    ///
    /// # Safety
    /// `target` is aligned and holds what the kernel writes there, and `rest` is its parameters after the count.
    unsafe fn run(
        &self,
        kernel: RawFunction,
        walk: Walk,
        mut target: CUdeviceptr,
        rest: &mut [u32],
        stream: CUstream,
    ) -> Result<(), Fault> {
        let (mut from, mut units) = (self.copy.address, self.units());
        let shape = (Dim3::linear(walk.blocks), Dim3::linear(walk.threads), 0);
        let mut params: Vec<*mut c_void> = vec![
            (&raw mut target).cast(),
            (&raw mut from).cast(),
            (&raw mut units).cast(),
        ];
        params.extend(rest.iter_mut().map(|word| (&raw mut *word).cast()));
        // SAFETY: these are the kernel's parameters; the copy is aligned and holds the units.
        unsafe {
            launch(
                kernel,
                shape,
                LaunchFlags::default(),
                stream,
                &mut params,
                None,
            )
        }
    }

    fn restore_from(&self, start: usize, stream: CUstream) -> Result<(), Fault> {
        let (to, from) = (
            self.original + start as u64,
            self.copy.address + start as u64,
        );
        // SAFETY: both ranges hold `bytes`. The copy runs on `self.stream`, directly or in a graph.
        unsafe {
            memory::copy(
                "restoring a buffer after tuning",
                to,
                from,
                self.bytes - start,
                stream,
            )
        }
    }
}

fn is_large(bytes: usize, cache: usize) -> bool {
    cache > 0 && bytes >= cache / 8
}
