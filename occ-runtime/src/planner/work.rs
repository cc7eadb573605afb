//! What one call asks of the planner.

/// The type in which a kernel computes its indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// `int`.
    I32,
    /// `unsigned`.
    U32,
    /// `size_t`.
    U64,
}

impl Index {
    #[inline]
    pub(crate) fn max(self) -> u64 {
        match self {
            Self::I32 => i32::MAX as u64,
            Self::U32 => u32::MAX.into(),
            Self::U64 => u64::MAX,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::U64 => "u64",
        }
    }
}

/// How many items one thread or one block handles on each axis. None is 0 unless the extent is empty.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Items {
    PerThread([u64; 3]),
    PerBlock([u64; 3]),
}

/// What may differ between calls that share a [`Ladder`](super::Ladder).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    /// `None` for a persistent kernel.
    pub extent: Option<[u64; 3]>,
    /// How many axes the extent was written with; the kernel ignores the others.
    pub rank: usize,
    pub items: Items,
    pub grid_stride: bool,
    pub cooperative: bool,
    pub index: Index,
    /// At least 1 unless the extent is empty; `u64::MAX` without the key.
    pub max_grid: u64,
    /// At least 1; `u32::MAX` without the option.
    pub max_sms: u32,
    /// `max_block` as it was evaluated. With a block per row, it is usually the row's length.
    pub max_block: Option<u64>,
}

impl Work {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.extent
            .is_some_and(|[x, y, z]| x == 0 || y == 0 || z == 0)
    }

    /// How many axes a chosen block may use.
    pub(crate) fn block_rank(&self) -> usize {
        match (self.extent, self.items) {
            (Some(_), Items::PerThread(_)) => self.rank,
            _ => 1,
        }
    }
}
