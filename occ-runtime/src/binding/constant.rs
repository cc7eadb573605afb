//! The constant that describes a binding.

use std::cell::Cell;

use occ_image::body::{self, Constant, FindingKind, Slot};

use super::{name::Part, param::Param, value::Convert};
use crate::{
    base::{Error, Result},
    planner::IndexType,
};

thread_local! {
    static QUIET: Cell<bool> = const { Cell::new(false) };
}

/// Runs keys only to learn whether they pass. A false `requires` then gives an error with no text, and allocates nothing.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn quietly<R>(keys: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            QUIET.set(self.0);
        }
    }
    let _restore = Restore(QUIET.replace(true));
    keys()
}

/// What is constant about one instantiation of a binding.
#[derive(Debug)]
pub struct Binding {
    /// The Rust function's name.
    pub name: &'static str,
    /// The entry's name, cut at each `{x}`.
    pub entry: &'static [&'static str],
    /// The parameters that the kernel gets.
    pub params: &'static [Param],
    /// The `#[reaches]` parameters, which it does not get.
    pub reached: &'static [Param],
    /// The `index` key.
    pub index: IndexType,
    /// The `grid_stride` key.
    pub grid_stride: bool,
    /// The `pow2_block` key.
    pub pow2_block: bool,
    /// The `cooperative` key.
    pub cooperative: bool,
    /// The `dependent_launch` key.
    pub dependent_launch: bool,
    /// `items_per_block` was given with neither `block` nor `max_block`.
    pub needs_reqntid: bool,
    /// A `requires` or `#[value]` depends on the plan.
    pub sees_plan: bool,
    /// It has `smem` or `smem_fn`.
    pub has_smem: bool,
    /// Its threads are given anything but one item each.
    pub maps_items: bool,
    /// A key states or limits the block.
    pub limits_block: bool,
    /// It is a kernel of occ's own, which touches only its buffers.
    pub is_built_in: bool,
    /// It has `block`, or a `requires` that depends on the plan.
    pub states_block: bool,
    /// It has `max_grid`.
    pub limits_grid: bool,
    /// The `#[value]`s that are the same in every call.
    pub constants: &'static [Constant],
    /// The `specialize` key of a `tune` binding, as the tuning file has it.
    pub specialize: &'static str,
    /// The `bounded` key. The wrapper's `Code` says so too, and is what enforces it.
    pub bounded: bool,
    /// The `strict` key.
    pub strict: bool,
    /// The `allow` key.
    pub allowed: &'static [FindingKind],
    /// The findings that the compiler has warned of.
    pub reported: &'static [FindingKind],
}

impl Binding {
    /// A binding with no keys.
    pub const PLAIN: Self = Self {
        name: "",
        entry: &[],
        params: &[],
        reached: &[],
        index: IndexType::I32,
        grid_stride: false,
        pow2_block: false,
        cooperative: false,
        dependent_launch: false,
        needs_reqntid: false,
        sees_plan: false,
        has_smem: false,
        maps_items: false,
        limits_block: false,
        is_built_in: false,
        states_block: false,
        limits_grid: false,
        constants: &[],
        specialize: "",
        bounded: false,
        strict: false,
        allowed: &[],
        reported: &[],
    };

    /// Checks one `requires`. `values` prints the numbers and lengths that it reads.
    #[inline]
    pub fn require(
        &self,
        holds: bool,
        condition: &'static str,
        values: impl FnOnce() -> String,
    ) -> Result<()> {
        if holds {
            return Ok(());
        }
        if QUIET.get() {
            return Err(Error::Requires {
                kernel: String::new(),
                condition,
                detail: String::new(),
            });
        }
        Err(Error::Requires {
            kernel: self.name.to_owned(),
            condition,
            detail: values(),
        })
    }

    /// Converts one `#[value]`.
    #[inline]
    pub fn value<T>(&self, name: &'static str, value: impl Convert<T>) -> Result<T> {
        value
            .convert()
            .map_err(|(value, expected)| Error::value(self.name, name, value, expected))
    }

    pub(crate) fn heeds(&self, kind: FindingKind) -> bool {
        !self.allowed.contains(&kind)
    }

    /// Each parameter, followed by the buffers whose addresses are within it.
    pub(crate) fn members(&self) -> impl Iterator<Item = (Slot<'static>, &'static Param)> {
        self.params.iter().enumerate().flat_map(|(index, param)| {
            let nested = param
                .nested()
                .iter()
                .filter(|it| !it.is_tensor_map())
                .map(move |it| (it.slot(index, Some(it.offset())), it));
            std::iter::once((param.slot(index, None), param)).chain(nested)
        })
    }

    pub(crate) fn slots(&self) -> Vec<Slot<'static>> {
        self.members().map(|(slot, _)| slot).collect()
    }

    /// As the findings take it.
    pub(crate) fn describe<'a>(
        &self,
        kernel: &'a str,
        slots: &'a [Slot<'a>],
        axes: [Option<bool>; 3],
    ) -> body::Binding<'a> {
        body::Binding {
            kernel,
            slots,
            grid_stride: self.grid_stride,
            axes,
            one_item_per_thread: !self.maps_items,
            limits_block: self.limits_block,
            has_smem: self.has_smem,
            states_block: self.states_block,
            knows_grid: self.limits_grid || self.sees_plan,
            threads: None,
            constants: self.constants,
        }
    }

    /// The entry's name, with `parts` in its holes.
    pub(crate) fn entry_name(&self, parts: &[Part]) -> String {
        let mut name = String::new();
        for (index, piece) in self.entry.iter().enumerate() {
            name.push_str(piece);
            name.extend(parts.get(index).map(Part::to_string));
        }
        name
    }

    /// What errors call the kernel, once its entry is known.
    pub(crate) fn label(&self, entry: &str) -> String {
        if entry == self.name {
            entry.to_owned()
        } else {
            format!("{} ({entry})", self.name)
        }
    }
}
