//! Decides whether a call with a misaligned buffer is certain to fault.

use std::sync::{Mutex, OnceLock};

use occ_image::{
    body::Uses,
    ir::Kernel,
    values::{Given, Values},
};

use crate::{
    base::{Dim3, lock},
    loading::LoadedFunction,
    planner::Plan,
};

/// The alignment without which every access through one pointer faults. A call may still make no such access.
#[derive(Debug)]
pub(crate) struct NeededAlignment {
    pub bytes: u64,
    /// Read when the pointer is first misaligned.
    uses: OnceLock<Option<Uses>>,
    /// The last call that was let through.
    harmless: Mutex<Option<Numbers>>,
}

/// All that decides whether a call uses the pointer.
#[derive(Debug)]
struct Numbers {
    shape: [Dim3; 2],
    arguments: Vec<Option<u64>>,
}

impl NeededAlignment {
    pub fn new(bytes: u64) -> Self {
        Self {
            bytes,
            uses: OnceLock::new(),
            harmless: Mutex::new(None),
        }
    }

    /// Whether a call surely goes through the pointer at `offset` in the parameter `param`.
    ///
    /// `argument` reads a number of the call from its parameter, its offset and its size.
    #[cold]
    pub fn applies(
        &self,
        function: &LoadedFunction,
        (param, offset): (usize, usize),
        plan: &Plan,
        argument: &dyn Fn(usize, usize, usize) -> Option<u64>,
    ) -> bool {
        let uses = self.uses.get_or_init(|| {
            let kernel = Kernel::read(function.image.as_ref()?.ptx()?, &function.symbol).ok()?;
            let values = Values::analyse(&kernel, &Given::default());
            Some(Uses::of(&kernel, &values, param as u32, offset as u32))
        });
        let Some(uses) = uses else {
            return false;
        };
        let read = |&(index, offset, size): &(u32, u32, u8)| {
            argument(index as usize, offset as usize, size.into())
        };
        let (shape, arguments) = ([plan.grid, plan.block], uses.numbers.iter().map(read));
        let mut harmless = lock(&self.harmless);
        let is_same = |last: &Numbers| {
            last.shape == shape && arguments.clone().eq(last.arguments.iter().copied())
        };
        if harmless.as_ref().is_some_and(is_same) {
            return false;
        }
        let arguments: Vec<_> = arguments.collect();
        let [grid, block] = shape.map(Dim3::to_array);
        let is_certain = uses.is_certain(&arguments, grid, block);
        if !is_certain {
            *harmless = Some(Numbers { shape, arguments });
        }
        is_certain
    }
}
