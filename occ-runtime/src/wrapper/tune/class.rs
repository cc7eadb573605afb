//! Size classes: which calls share a measurement.

use std::hash::BuildHasher;

use occ_image::workload::MAX_ARGUMENTS;
use rustc_hash::FxBuildHasher;

use super::record::Integers;
use crate::{
    base::{Axes, Error, Integer, Result, Shape},
    binding::Binding,
    planner::{Blocks, Planner, Unit, Work},
};

/// The numbers of `tune_by`, or those that stand in for it. There are at most eight.
#[derive(Clone, Copy)]
pub struct Size {
    /// A byte for each number: one more than its exponent.
    pub(super) class: u64,
    /// A hash of the numbers themselves.
    pub(super) exact: u64,
}

impl Size {
    /// No numbers.
    pub const NONE: Self = Self { class: 0, exact: 0 };

    /// With the axes of `shape`, which is the value of `key`.
    #[inline]
    pub fn and_all(self, binding: &Binding, key: &'static str, shape: impl Shape) -> Result<Self> {
        self.with(binding, key, shape.into_axes())
    }

    /// With one more number.
    #[inline]
    pub fn and(self, binding: &Binding, key: &'static str, number: impl Integer) -> Result<Self> {
        self.with(binding, key, Axes::of(number))
    }

    #[inline]
    fn with(self, binding: &Binding, key: &'static str, axes: Axes) -> Result<Self> {
        let numbers: [u64; 3] = (axes.narrow())
            .ok_or_else(move || Error::value(binding.name, key, axes, "0 or more"))?;
        Ok(numbers[..axes.rank]
            .iter()
            .fold(self, |size, &number| Self {
                class: size.class << 8 | u64::from(exponent(number) + 1),
                exact: FxBuildHasher.hash_one((size.exact, number)),
            }))
    }
}

/// The `size` of the file format, for a [`Size::class`].
pub(super) fn describe_size(class: u64) -> String {
    let bytes = class.to_be_bytes().into_iter();
    describe(bytes.filter_map(|byte| byte.checked_sub(1)))
}

fn describe(exponents: impl Iterator<Item = u8>) -> String {
    let axes = Vec::from_iter(exponents.map(|exponent| format!("2^{exponent}")));
    if axes.is_empty() {
        "persistent".to_owned()
    } else {
        axes.join(" x ")
    }
}

/// A call's own numbers, each rounded up to a power of two and kept as its exponent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Class {
    extent: [u8; 3],
    items: [u8; 3],
    max_grid: u8,
    /// 0 for a persistent kernel.
    rank: u8,
    /// The [`Size::class`] that stands in for the extent, or 0.
    by: u64,
    /// Without that, the arguments that decide the kernel's strides and loop counts.
    integers: [Option<u8>; MAX_ARGUMENTS],
}

#[inline]
fn exponent(value: u64) -> u8 {
    (u64::BITS - value.saturating_sub(1).leading_zeros()) as u8
}

#[inline]
fn exponents([x, y, z]: [u64; 3]) -> [u8; 3] {
    [exponent(x), exponent(y), exponent(z)]
}

impl Class {
    #[inline]
    pub fn of(work: &Work, by: u64) -> Self {
        let mut extent = exponents(work.extent.unwrap_or([1; 3]));
        let mut rank = work.extent.map_or(0, |_| work.rank as u8);
        // With a block per row, the row's length is as much a part of the size as their number.
        if rank < 3
            && let Some(row_length) = work.mapping.row_length
        {
            extent[usize::from(rank)] = exponent(row_length);
            rank += 1;
        }
        let magnitude = |value: i32| exponent(value.unsigned_abs().into());
        let mut integers = work.arguments.values().map(|it| it.map(magnitude));
        if by != 0 {
            (extent, rank, integers) = Default::default();
        }
        Self {
            integers,
            by,
            extent,
            items: exponents(work.mapping.items),
            max_grid: exponent(work.max_grid),
            rank,
        }
    }

    /// The `size` of the file format.
    pub fn size(self) -> String {
        match self.by {
            0 => describe(self.extent.into_iter().take(self.rank.into())),
            by => describe_size(by),
        }
    }

    /// The `integers` of the file format.
    pub fn integers(self, planner: &Planner) -> Integers {
        let known = planner.positions.iter().zip(self.integers);
        let known = known.filter_map(|(position, exponent)| {
            exponent.map(|exponent| (position + 1, format!("2^{exponent}")))
        });
        Integers::new(known)
    }

    /// The `keys` of the file format: all that decides which shapes are allowed, and what they cost.
    pub fn keys(self, binding: &Binding, planner: &Planner, work: &Work) -> String {
        let mut keys = vec![format!("index={}", binding.index.name())];
        if planner
            .sizes
            .iter()
            .all(|size| size.smem == planner.best.smem)
        {
            keys.push(format!("smem={}", planner.best.smem));
        } else {
            let table = planner
                .sizes
                .iter()
                .flat_map(|size| [size.threads, size.smem])
                .flat_map(u32::to_le_bytes);
            keys.push(format!("smem_fn={:016x}", hash(&table.collect::<Vec<_>>())));
        }
        keys.push(match planner.blocks {
            Blocks::Exactly(block) => format!("block={block}"),
            Blocks::UpTo { limit, .. } => format!("max_block={limit}"),
        });
        let partial = planner.keys.partial;
        keys.extend(
            partial
                .is_given()
                .then(|| format!("block={partial}").replace(' ', "")),
        );
        let [x, y, z] = self.items;
        match work.mapping.per {
            Unit::Thread if self.items == [0; 3] => {}
            Unit::Thread => keys.push(format!("items_per_thread=2^{x},2^{y},2^{z}")),
            Unit::Warp => keys.push(format!("items_per_warp=2^{x}")),
            Unit::Block => keys.push(format!("items_per_block=2^{x},2^{y},2^{z}")),
        }
        keys.extend((work.max_grid != u64::MAX).then(|| format!("max_grid=2^{}", self.max_grid)));
        keys.extend(planner.cluster.map(|cluster| format!("cluster={cluster}")));
        let flags = [
            ("pow2_block", binding.pow2_block),
            ("grid_stride", binding.grid_stride),
            ("cooperative", binding.cooperative),
            ("tune_by", self.by != 0),
            (binding.specialize, !binding.specialize.is_empty()),
        ];
        keys.extend(
            flags
                .into_iter()
                .filter(|&(_, set)| set)
                .map(|(flag, _)| flag.to_owned()),
        );
        keys.join(" ")
    }
}

/// Part of the file format.
pub(super) fn hash(bytes: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(bytes)
}

/// Part of the file format. Carriage returns are left out of PTX, so that a checkout's line ends do not matter.
pub(super) fn image_hash(bytes: &[u8]) -> u64 {
    match std::str::from_utf8(bytes) {
        Ok(text) if text.contains('\r') => hash(text.replace('\r', "").as_bytes()),
        _ => hash(bytes),
    }
}
