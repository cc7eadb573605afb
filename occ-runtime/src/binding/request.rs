//! One call's evaluated keys.

use super::{
    Binding, Launch, Planned, Source,
    name::{Name, Part},
};
use crate::{
    Error, LaunchOptions, Plan, Result, Shape,
    dim::{Axes, Integer},
    options::Target,
    planner::{Blocks, Items, Keys, Ladder, MAX_THREADS, SmemTable, Work},
};

/// The value of an `smem_fn` key.
pub trait SmemFn {
    fn tabulate(&self, blocks: Blocks) -> SmemTable;
    fn agrees(&self, blocks: Blocks, table: &SmemTable) -> bool;
}

impl<F: Fn(u32) -> usize> SmemFn for F {
    fn tabulate(&self, blocks: Blocks) -> SmemTable {
        SmemTable::of(blocks, self)
    }

    fn agrees(&self, blocks: Blocks, table: &SmemTable) -> bool {
        table.agrees(blocks, self)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum SmemKey<'a> {
    Fixed(usize),
    /// A function that captures nothing, and the address of its code.
    Pure(&'a dyn SmemFn, usize),
    Capturing(&'a dyn SmemFn),
}

/// The keys of one call, each range-checked as it is set.
///
/// Its methods are inlined, and the slow path gets a copy, so that on a warm call it need not exist in memory.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub(crate) binding: &'static Binding,
    pub(crate) source: Source<'a>,
    pub(crate) name: Name<'a>,
    pub(crate) smem: SmemKey<'a>,
    pub(crate) keys: Keys,
    pub(crate) work: Work,
}

impl<'a> Request<'a> {
    /// A persistent launch, until [`Self::over`] gives it an extent.
    #[inline(always)]
    pub fn new(binding: &'static Binding, source: Source<'a>, name: &'a [Part<'a>]) -> Self {
        Self {
            binding,
            source,
            name: Name(name),
            smem: SmemKey::Fixed(0),
            keys: Keys {
                block: None,
                max_block: MAX_THREADS,
                pow2_block: binding.pow2_block,
                cluster: None,
            },
            work: Work {
                extent: None,
                rank: 1,
                items: Items::PerThread([1; 3]),
                grid_stride: binding.grid_stride,
                cooperative: binding.cooperative,
                index: binding.index,
                max_grid: u64::MAX,
                max_sms: u32::MAX,
                max_block: None,
            },
        }
    }

    /// The extent. It is set before the keys below, some of which may be 0 when it is empty.
    #[inline(always)]
    pub fn over(&mut self, extent: impl Shape) -> Result<()> {
        let axes = extent.into_axes();
        self.work.extent = Some(self.count("extent", axes)?);
        self.work.rank = axes.rank;
        Ok(())
    }

    /// The key of this name.
    #[inline(always)]
    pub fn items_per_thread(&mut self, items: impl Shape) -> Result<()> {
        self.work.items = Items::PerThread(self.positive("items_per_thread", items.into_axes())?);
        Ok(())
    }

    /// The key of this name.
    #[inline(always)]
    pub fn items_per_block(&mut self, items: impl Shape) -> Result<()> {
        self.work.items = Items::PerBlock(self.positive("items_per_block", items.into_axes())?);
        Ok(())
    }

    /// The key of this name.
    #[inline(always)]
    pub fn max_grid(&mut self, blocks: impl Integer) -> Result<()> {
        self.work.max_grid = self.positive("max_grid", Axes::of(blocks))?[0];
        Ok(())
    }

    /// The key of this name.
    #[inline(always)]
    pub fn block(&mut self, block: impl Shape) -> Result<()> {
        let axes = block.into_axes();
        // `block = cols` with no columns is an empty launch, not a mistake.
        if !(self.work.is_empty() && axes.values.contains(&0)) {
            self.keys.block = Some(axes.block(self.binding.name)?);
        }
        Ok(())
    }

    /// The key of this name.
    #[inline(always)]
    pub fn max_block(&mut self, threads: impl Integer) -> Result<()> {
        let threads = self.count("max_block", Axes::of(threads))?[0];
        self.work.max_block = Some(threads);
        self.keys.max_block = Keys::round_max_block(threads);
        Ok(())
    }

    /// The key of this name.
    #[inline(always)]
    pub fn cluster(&mut self, cluster: impl Shape) -> Result<()> {
        self.keys.cluster = Some(cluster.into_axes().cluster(self.binding.name)?);
        Ok(())
    }

    /// The key of this name.
    #[inline(always)]
    pub fn smem(&mut self, bytes: impl Integer) -> Result<()> {
        let bytes = self.count("smem", Axes::of(bytes))?[0];
        self.smem = SmemKey::Fixed(bytes.try_into().unwrap_or(usize::MAX));
        Ok(())
    }

    /// The key of this name. `home` keeps the function for as long as the request borrows it.
    #[inline(always)]
    pub fn smem_fn<F: Fn(u32) -> usize>(&mut self, function: F, home: &'a mut Option<F>) {
        let function = &*home.insert(function);
        // Two functions share this address only if the compiler found their code the same. One function at two
        // addresses costs a second memo entry and nothing else.
        let code: fn(&F, Blocks) -> SmemTable = F::tabulate;
        self.smem = if size_of::<F>() == 0 {
            SmemKey::Pure(function, code as usize)
        } else {
            SmemKey::Capturing(function)
        };
    }

    /// Loads and queries if this is the first such call, then plans.
    // Without optimization, inlining would only slow the build.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn plan<'on>(&self, options: LaunchOptions<'on>) -> Result<Launch<'on>> {
        let options = &options;
        let warm = self.with_warm_entry(
            options,
            #[inline(always)]
            |entry| {
                Some(Planned::new(
                    self.binding,
                    entry,
                    entry.ladder.quick_plan(&self.work)?,
                ))
            },
        );
        let planned = match warm {
            Some(planned) => planned,
            None => { *self }.plan_fully(&{ *options })?,
        };
        Ok(Launch::new(self.binding, planned, options))
    }

    #[inline(never)]
    pub(crate) fn plan_fully(&mut self, options: &LaunchOptions) -> Result<Planned> {
        if let Some(sms) = options.max_sms {
            if sms == 0 {
                return Err(Error::value(
                    self.binding.name,
                    "max_sms",
                    sms,
                    "at least 1",
                ));
            }
            self.work.max_sms = sms;
        }
        let block = options
            .block
            .map(|axes| axes.block(self.binding.name))
            .transpose()?;
        let plan = |ladder: &Ladder| -> Result<Plan> {
            block.map_or_else(
                || ladder.plan(&self.work),
                |block| ladder.plan_with(&self.work, block),
            )
        };
        match options.target {
            Target::Stream(stream) => self.with_entry(stream, |entry| {
                Ok(Planned::new(self.binding, entry, plan(&entry.ladder)?))
            }),
            Target::Preview(preview) => Ok(Planned {
                plan: plan(&preview.ladder(self)?)?,
                kernel: None,
            }),
        }
    }

    #[inline(always)]
    fn count(&self, name: &'static str, axes: Axes) -> Result<[u64; 3]> {
        let kernel = self.binding.name;
        axes.narrow()
            .ok_or_else(move || Error::value(kernel, name, axes, "0 or more"))
    }

    #[inline(always)]
    fn positive(&self, name: &'static str, axes: Axes) -> Result<[u64; 3]> {
        match axes.narrow() {
            Some(values @ [x, y, z]) if (x != 0 && y != 0 && z != 0) || self.work.is_empty() => {
                Ok(values)
            }
            _ => Err(Error::value(self.binding.name, name, axes, "at least 1")),
        }
    }
}
