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
    /// Whether it has `block`, or `requires` looks at the plan.
    pub states_block: bool,
    /// Whether it has `max_grid`, or a `requires` or a `#[value]` looks at the plan.
    pub knows_grid: bool,
    /// The threads of its `block`, where they are known.
    pub threads: Option<u64>,
    /// The parameters that it gives the same value in every call.
    pub constants: &'a [Constant],
}

impl Binding<'_> {
    /// A binding with no parameters and no keys.
    pub const PLAIN: Self = Self {
        kernel: "",
        slots: &[],
        grid_stride: false,
        axes: [None; 3],
        one_item_per_thread: true,
        limits_block: false,
        has_smem: false,
        states_block: false,
        knows_grid: false,
        threads: None,
        constants: &[],
    };
}

/// A `#[value]` that reads no parameter.
#[derive(Clone, Copy, Debug)]
pub struct Constant {
    /// The position of the kernel's parameter, from 0.
    pub param: usize,
    /// Its bits, if it is written as an integer or a `bool`.
    pub value: Option<i64>,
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
