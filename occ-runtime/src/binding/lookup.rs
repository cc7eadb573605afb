//! From a request to its memo entry, building the entry on the first call.

use std::{ptr, sync::Arc};

use cudarc::driver::CudaStream;

use super::{Request, Source, request::SmemKey};
use crate::{
    Error, Result,
    driver::{self, ContextId},
    memo::{self, Entry, Key, Query, SmemId, SourceId},
    planner::{Blocks, Compiled, Device, Ladder, Oracle, SmemRule},
};

impl Request<'_> {
    /// Makes the stream's context current and lends `read` the memo entry. `read` runs no user code.
    #[inline]
    pub(crate) fn with_entry<R>(
        &self,
        stream: &CudaStream,
        read: impl Fn(&Arc<Entry>) -> Result<R>,
    ) -> Result<R> {
        let context = driver::enter(stream.context())?;
        let table;
        let (smem, table) = match self.smem {
            SmemKey::Fixed(bytes) => (SmemId::Fixed(bytes), None),
            SmemKey::Pure(_, code) => (SmemId::Function(code), None),
            SmemKey::Capturing(function) => {
                table = function.tabulate(self.allowed_blocks(stream, context)?);
                // The function may have made another context current.
                driver::enter(stream.context())?;
                (SmemId::Table, Some(&table))
            }
        };
        let query = Query::new(self.key(context, smem), self.name, table);
        match memo::recent(&query, &read) {
            Some(result) => result,
            None => read(&self.fetch(stream, &query)?),
        }
    }

    /// The sizes to ask a capturing `smem_fn` about. They do not depend on shared memory, so the entry for none has them.
    fn allowed_blocks(&self, stream: &CudaStream, context: ContextId) -> Result<Blocks> {
        let query = Query::new(self.key(context, SmemId::Fixed(0)), self.name, None);
        match memo::recent(&query, |entry| entry.ladder.blocks) {
            Some(blocks) => Ok(blocks),
            None => Ok(self.fetch(stream, &query)?.ladder.blocks),
        }
    }

    #[inline]
    fn key(&self, context: ContextId, smem: SmemId) -> Key {
        let source = match self.source {
            Source::Image { bytes, .. } => SourceId::Image {
                address: bytes.as_ptr().addr(),
                len: bytes.len(),
            },
            Source::Module(module) => SourceId::Loaded(module.loaded.id),
            Source::Kernel(kernel) => SourceId::Loaded(kernel.function.id),
        };
        Key {
            context,
            source,
            binding: ptr::from_ref(self.binding).addr(),
            smem,
            keys: self.keys,
        }
    }

    /// The entry from its module's table, where another thread may have put it.
    #[cold]
    fn fetch(&self, stream: &CudaStream, query: &Query) -> Result<Arc<Entry>> {
        let module = self.binding.module(stream.context(), self.source)?;
        let entry = match module.plans.get(query) {
            Some(entry) => entry,
            None => {
                let function = self.binding.function(&module, self.source, self.name)?;
                let compiled = self.admit(&module.device, &function.compiled)?;
                let smem = query
                    .smem()
                    .map_or_else(|| self.smem_rule(&module.device, &compiled), Ok)?;
                // The user's function may have made another context current.
                driver::enter(stream.context())?;
                module.plans.get_or_build(query, &function, || {
                    Ladder::build(
                        Arc::clone(&module.device),
                        compiled,
                        self.keys,
                        &smem,
                        &*function,
                    )
                })?
            }
        };
        memo::remember(query, &entry);
        Ok(entry)
    }

    /// The ladder without the memo, for a device that is only a model.
    pub(crate) fn build(
        &self,
        device: &Arc<Device>,
        compiled: &Compiled,
        oracle: &dyn Oracle,
    ) -> Result<Ladder> {
        let compiled = self.admit(device, compiled)?;
        let smem = self.smem_rule(device, &compiled)?;
        Ladder::build(Arc::clone(device), compiled, self.keys, &smem, oracle)
    }

    /// Runs the `smem_fn`, if there is one.
    fn smem_rule(&self, device: &Device, compiled: &Compiled) -> Result<SmemRule> {
        Ok(match self.smem {
            SmemKey::Fixed(bytes) => SmemRule::Fixed(bytes),
            SmemKey::Pure(function, _) | SmemKey::Capturing(function) => SmemRule::Table(Box::new(
                function.tabulate(Blocks::allowed(device, compiled, &self.keys)?),
            )),
        })
    }

    /// Checks the keys that need something of the kernel or the device, and names the kernel for errors.
    fn admit(&self, device: &Device, compiled: &Compiled) -> Result<Compiled> {
        let name = self.binding.label(&compiled.name);
        let reason = if self.binding.needs_reqntid && compiled.required_block.is_none() {
            "has `items_per_block`, and no `.reqntid` to say what block it assumes; add `block` or `max_block`".to_owned()
        } else if self.binding.cooperative && !device.cooperative {
            format!("is cooperative, which {} does not support", device.name)
        } else {
            return Ok(Compiled {
                name,
                ..compiled.clone()
            });
        };
        Err(Error::Unsupported {
            kernel: name,
            reason,
        })
    }
}
