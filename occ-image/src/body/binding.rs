//! A plain description of a binding, which the macro and the runtime can both give.

use super::element::Passed;

/// What a binding says.
#[derive(Clone, Copy, Debug)]
pub struct Binding<'a> {
    /// What messages call the kernel.
    pub kernel: &'a str,
    /// What it passes.
    pub slots: &'a [Slot<'a>],
    /// Whether it has `grid_stride`.
    pub grid_stride: bool,
    /// Whether its extent or grid has each axis. `None` where that is not known, as when the
    /// caller gives the extent, and for an axis that is written as `1`.
    pub axes: [Option<bool>; 3],
    /// Whether it has an extent, and none of the `items_per_*` keys.
    pub one_item_per_thread: bool,
    /// Whether any key states or limits the block, or `requires` looks at the plan.
    pub limits_block: bool,
    /// Whether it has `smem` or `smem_fn`.
    pub has_smem: bool,
}

/// One value that a binding passes: a parameter, or a buffer within one.
#[derive(Clone, Copy, Debug)]
pub struct Slot<'a> {
    /// Its name in the binding.
    pub name: &'a str,
    /// Its type as the binding spells it, such as `&[f32]`.
    pub spelled: &'a str,
    /// The position of the kernel's parameter, from 0.
    pub param: usize,
    /// For a buffer within a struct or an array, its offset there.
    pub offset: Option<usize>,
    /// What it is.
    pub passed: Passed,
    /// Whether it is a `&mut` buffer.
    pub mutable: bool,
}
