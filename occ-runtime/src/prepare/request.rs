//! One call's evaluated keys.

use crate::{
    base::{Axes, Error, Integer, MAX_THREADS, Result, Shape},
    binding::{Binding, Part},
    loading::Source,
    planner::{
        Arguments, BlockKeys, Blocks, Compiled, Device, IndexType, Mapping, PartialBlock, Planner,
        SmemRule, SmemTable, Unit, Work,
    },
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
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub(crate) binding: &'static Binding,
    pub(crate) source: Source<'a>,
    pub(crate) name: &'a [Part<'a>],
    pub(crate) smem: SmemKey<'a>,
    pub(crate) block: BlockKeys,
    pub(crate) work: Work,
    /// The call's arguments by position, where they are integers.
    pub(crate) integers: &'a [i32],
}

impl<'a> Request<'a> {
    /// A persistent launch, until [`Self::over`] gives it an extent.
    #[inline]
    pub fn new(binding: &'static Binding, source: Source<'a>, name: &'a [Part<'a>]) -> Self {
        Self {
            binding,
            source,
            name,
            smem: SmemKey::Fixed(0),
            block: BlockKeys {
                exactly: None,
                partial: PartialBlock::default(),
                max_block: MAX_THREADS,
                pow2_block: binding.pow2_block,
                cluster: None,
                overrides_flat: false,
            },
            work: Work {
                extent: None,
                rank: 1,
                mapping: Mapping::THREAD_PER_ITEM,
                grid_stride: binding.grid_stride,
                cooperative: binding.cooperative,
                batch_invariant: false,
                index: binding.index,
                max_grid: u64::MAX,
                max_sms: u32::MAX,
                max_block: None,
                arguments: Arguments::NONE,
            },
            integers: &[],
        }
    }

    /// The call's arguments by position, with `NO_INTEGER` for any other than an integer that is known before the plan.
    #[inline]
    pub fn integers(&mut self, integers: &'a [i32]) {
        self.integers = integers;
    }

    /// The extent. It is set before the keys below, some of which may be 0 when it is empty.
    #[inline]
    pub fn over(&mut self, extent: impl Shape) -> Result<()> {
        let axes = extent.into_axes();
        self.work.extent = Some(self.count("extent", axes)?);
        self.work.rank = axes.rank;
        Ok(())
    }

    /// The key of this name.
    #[inline]
    pub fn items_per_thread(&mut self, items: impl Shape) -> Result<()> {
        self.work.mapping.items = self.positive("items_per_thread", items.into_axes())?;
        Ok(())
    }

    /// The `grid` key, in place of an extent.
    #[inline]
    pub fn grid(&mut self, grid: impl Shape) -> Result<()> {
        let axes = grid.into_axes();
        self.work.extent = Some(self.count("grid", axes)?);
        self.work.rank = axes.rank;
        self.work.mapping.per = Unit::Block;
        // Nothing says what the kernel computes from its block index.
        self.work.index = IndexType::U64;
        Ok(())
    }

    /// The key of this name.
    #[inline]
    pub fn batch_invariant(&mut self) {
        self.work.batch_invariant = true;
    }

    /// The key of this name.
    #[inline]
    pub fn items_per_warp(&mut self, items: impl Integer) -> Result<()> {
        self.work.mapping.items = self.positive("items_per_warp", Axes::of(items))?;
        self.work.mapping.per = Unit::Warp;
        Ok(())
    }

    /// A `block` key with `_` on the axes that are `free`, whose numbers in `block` are 1.
    #[inline]
    pub fn partial_block(&mut self, block: impl Shape, free: [bool; 3]) -> Result<()> {
        let axes = block.into_axes();
        if !(self.work.is_empty() && axes.values.contains(&0)) {
            let sides = axes.block(self.binding.name)?.axes();
            if sides.iter().any(|&side| side > MAX_THREADS.into()) {
                return Err(Error::value(
                    self.binding.name,
                    "block",
                    axes,
                    "1 to 1024 threads",
                ));
            }
            self.block.partial =
                PartialBlock([0, 1, 2].map(|axis| if free[axis] { 0 } else { sides[axis] as u16 }));
        }
        Ok(())
    }

    /// The key of this name.
    #[inline]
    pub fn items_per_block(&mut self, items: impl Shape) -> Result<()> {
        self.work.mapping.items = self.positive("items_per_block", items.into_axes())?;
        self.work.mapping.per = Unit::Block;
        Ok(())
    }

    /// The key of this name.
    #[inline]
    pub fn max_grid(&mut self, blocks: impl Integer) -> Result<()> {
        self.work.max_grid = self.positive("max_grid", Axes::of(blocks))?[0];
        Ok(())
    }

    /// The key of this name.
    #[inline]
    pub fn block(&mut self, block: impl Shape) -> Result<()> {
        let axes = block.into_axes();
        // `block = cols` with no columns is an empty launch, not a mistake.
        if !(self.work.is_empty() && axes.values.contains(&0)) {
            self.block.exactly = Some(axes.block(self.binding.name)?);
        }
        Ok(())
    }

    /// The key of this name.
    #[inline]
    pub fn max_block(&mut self, threads: impl Integer) -> Result<()> {
        let threads = self.count("max_block", Axes::of(threads))?[0];
        self.work.max_block = Some(threads);
        // A block per row has no use for more threads than the row has items, so that is what people write here.
        self.work.mapping.row_length =
            Some(threads).filter(|_| self.work.mapping.per == Unit::Block);
        self.block.max_block = BlockKeys::round_max_block(threads);
        Ok(())
    }

    /// The key of this name.
    #[inline]
    pub fn cluster(&mut self, cluster: impl Shape) -> Result<()> {
        self.block.cluster = Some(cluster.into_axes().cluster(self.binding.name)?);
        Ok(())
    }

    /// The key of this name.
    #[inline]
    pub fn smem(&mut self, bytes: impl Integer) -> Result<()> {
        let bytes = self.count("smem", Axes::of(bytes))?[0];
        self.smem = SmemKey::Fixed(bytes.try_into().unwrap_or(usize::MAX));
        Ok(())
    }

    /// The key of this name. `home` keeps the function for as long as the request borrows it.
    #[inline]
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

    /// Lets the block have more than one thread on the axes where `planner` gives it one, and says whether that changes
    /// anything. It is right for a kernel that loops, which reaches every item with any block. It also lifts
    /// a block that is assumed from the step of a loop.
    pub(crate) fn override_flat(&mut self, planner: &Planner) -> bool {
        let applies = planner.kernel.steps_by_block
            || self.work.grid_stride && planner.kernel.flat[..self.work.rank].contains(&true);
        self.block.overrides_flat |= applies;
        applies
    }

    /// Checks the keys that need something of the kernel or the device, and names the kernel for errors. It also runs
    /// the `smem_fn`, unless `answers` has what it gives.
    pub(crate) fn admit(
        &self,
        device: &Device,
        compiled: &Compiled,
        answers: Option<SmemTable>,
    ) -> Result<(Compiled, SmemRule)> {
        let name = self.binding.label(&compiled.name);
        let refuse = |reason| {
            Err(Error::Unsupported {
                kernel: name.clone(),
                reason,
            })
        };
        if self.binding.needs_reqntid && compiled.required_block.is_none() {
            return refuse("has `items_per_block`, and no `.reqntid` to say what block it assumes; add `block` or `max_block`".to_owned());
        }
        if self.binding.cooperative && !device.cooperative {
            return refuse(format!(
                "is cooperative, which {} does not support",
                device.name
            ));
        }
        let compiled = Compiled {
            name,
            ..compiled.clone()
        };
        let smem = match (self.smem, answers) {
            (SmemKey::Fixed(bytes), _) => SmemRule::Fixed(bytes),
            (_, Some(table)) => SmemRule::Table(Box::new(table)),
            (SmemKey::Pure(function, _) | SmemKey::Capturing(function), None) => SmemRule::Table(
                Box::new(function.tabulate(Blocks::allowed(device, &compiled, &self.block)?)),
            ),
        };
        Ok((compiled, smem))
    }

    #[inline]
    fn count(&self, name: &'static str, axes: Axes) -> Result<[u64; 3]> {
        let kernel = self.binding.name;
        axes.narrow()
            .ok_or_else(move || Error::value(kernel, name, axes, "0 or more"))
    }

    #[inline]
    fn positive(&self, name: &'static str, axes: Axes) -> Result<[u64; 3]> {
        match axes.narrow() {
            Some(values @ [x, y, z]) if (x != 0 && y != 0 && z != 0) || self.work.is_empty() => {
                Ok(values)
            }
            _ => Err(Error::value(self.binding.name, name, axes, "at least 1")),
        }
    }
}
