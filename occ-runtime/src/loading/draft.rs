//! A copy of any kind, between its compilation and its first launch. An `Err` says why there can be none.

use occ_image::specialized::{Cell, TABLE};

use super::{
    copy::{Original, failed},
    loaded_function::LoadedFunction,
};
use crate::{
    base::{Resources, lock, next_id},
    driver::{RawFunction, RawModule, memory},
};

/// A copy that is compiled but not yet accepted. Dropping it unloads it.
pub(crate) struct Draft<'f> {
    function: &'f LoadedFunction,
    module: Option<RawModule>,
    raw: RawFunction,
}

impl<'f> Draft<'f> {
    /// Compiles `ptx`, whose `table` is to hold the addresses of the original's variables.
    pub(super) fn load(original: &Original<'f>, ptx: &str, table: &[Cell]) -> Result<Self, String> {
        // The addresses are no part of the text, which would then miss the driver's cache in the next process.
        let addresses = table.iter().map(|cell| match cell {
            Cell::Variable(name) => Ok(original.variable(&original.module, name)?.0),
            other => unreachable!("only a checked copy has {other:?}"),
        });
        let addresses = addresses.collect::<Result<Vec<_>, String>>()?;

        let (module, raw) = original.load(ptx)?;
        let table = (!addresses.is_empty()).then(|| original.variable(&module, TABLE));
        let draft = Self {
            function: original.function,
            module: Some(module),
            raw,
        };
        if let Some(table) = table {
            // SAFETY: the copy declares the table with this size, and has not run yet.
            unsafe { memory::write_aside(table?.0, &addresses) }.map_err(failed)?;
        }
        Ok(draft)
    }

    pub fn resources(&self) -> Result<Resources, String> {
        self.raw.resources().map_err(failed)
    }

    /// How many blocks one multiprocessor holds, if they have no dynamic shared memory.
    pub fn active_blocks(&self, threads: u32) -> Result<u32, String> {
        self.raw.active_blocks(threads, 0).map_err(failed)
    }

    /// Gives it the opt-ins that its launches may need, and hands its module to the original's. It gets an identity like a
    /// [`LoadedFunction`]'s.
    pub fn keep(mut self, has_smem: bool, has_cluster: bool) -> Result<(u64, RawFunction), String> {
        let LoadedFunction {
            compiled,
            device,
            module,
            ..
        } = self.function;
        if has_smem {
            (self.raw.set_smem_limit(compiled.smem_limit(device))).map_err(failed)?;
        }
        if has_cluster {
            self.raw.allow_wide_clusters().map_err(failed)?;
        }
        let owner = module.upgrade().ok_or("its module is gone")?;
        lock(&owner.copies).extend(self.module.take());
        Ok((next_id(), self.raw))
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if let Some(module) = &self.module {
            // SAFETY: the context is alive, by the rule of `Original`, and the copy was never launched.
            let _ = unsafe { module.unload() };
        }
    }
}
