//! From a request to its memo entry, building the entry on the first call.

use std::{ptr, sync::Arc};

use cudarc::driver::CudaStream;

use super::{Request, Source, request::SmemKey};
use crate::{
    Error, LaunchOptions, Result,
    driver::{self, ContextId},
    memo::{self, Entry, Key, Query, SmemId, SourceId},
    planner::{Blocks, Compiled, Device, Ladder, Oracle, SmemRule},
};

impl Request<'_> {
    /// Lends `read` the memo entry if that takes no work: the shape is left to occ, the stream is pinned or its
    /// context current, and this thread has used the entry lately. `None` means that [`Self::with_entry`] must do it.
    #[inline(always)]
    pub(crate) fn with_warm_entry<R>(
        &self,
        options: &LaunchOptions,
        read: impl FnOnce(&Arc<Entry>) -> Option<R>,
    ) -> Option<R> {
        let stream = options.plain_stream()?;
        let context = ContextId::guess(stream.context())?;
        let key = self.key(context, self.smem.id());
        memo::recent(
            key.hash(self.name),
            #[inline(always)]
            |entry| {
                if !entry.is_for(&key, self.name) {
                    return None;
                }
                let agrees = match self.smem {
                    SmemKey::Capturing(function) => entry
                        .table
                        .as_ref()
                        .is_some_and(|table| function.agrees(entry.ladder.blocks, table)),
                    _ => true,
                };
                // The context is checked last, since the user's code in the other checks may change it.
                if agrees && (driver::is_pinned(stream) || context.is_current()) {
                    read(entry)
                } else {
                    None
                }
            },
        )
    }

    /// Makes the stream's context current and lends `read` the memo entry. `read` runs no user code.
    pub(crate) fn with_entry<R>(
        &self,
        stream: &CudaStream,
        read: impl Fn(&Arc<Entry>) -> Result<R>,
    ) -> Result<R> {
        let context = driver::enter(stream.context())?;
        let key = self.key(context, self.smem.id());
        let SmemKey::Capturing(function) = self.smem else {
            return self.find(stream, &Query::new(key, self.name, None), read);
        };
        // The sizes to ask about do not depend on shared memory, so the entry for none has them.
        let without = Self {
            smem: SmemKey::Fixed(0),
            ..*self
        };
        let query = Query::new(without.key(context, SmemId::Fixed(0)), self.name, None);
        let table =
            function.tabulate(without.find(stream, &query, |entry| Ok(entry.ladder.blocks))?);
        let entry = self.find(stream, &Query::new(key, self.name, Some(&table)), |entry| {
            Ok(Arc::clone(entry))
        })?;
        // The next call looks here first, before it knows the function's answers.
        memo::remember(key.hash(self.name), &entry);
        read(&entry)
    }

    fn find<R>(
        &self,
        stream: &CudaStream,
        query: &Query,
        read: impl Fn(&Arc<Entry>) -> Result<R>,
    ) -> Result<R> {
        let result = match memo::recent(query.hash, |entry| {
            query.matches(entry).then(|| read(entry))
        }) {
            Some(result) => result,
            None => read(&self.fetch(stream, query)?),
        };
        // An `smem_fn`, or the `Display` of a name's part, may have made another context current.
        driver::enter(stream.context())?;
        result
    }

    #[inline(always)]
    fn key(&self, context: ContextId, smem: SmemId) -> Key {
        let source = match self.source {
            Source::File(_, bytes) => SourceId::File {
                code: bytes as usize,
            },
            Source::Image(bytes) => SourceId::Image {
                address: bytes.as_ptr().addr(),
                len: bytes.len(),
            },
            Source::Module(module) => SourceId::Loaded(module.loaded.id),
            Source::Kernel(kernel) => SourceId::Loaded(kernel.function.id),
        };
        Key::new(
            context,
            source,
            ptr::from_ref(self.binding).addr(),
            smem,
            &self.keys,
        )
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
                let smem = match query.table {
                    Some(table) => SmemRule::Table(Box::new(*table)),
                    None => self.smem_rule(&module.device, &compiled)?,
                };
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
        memo::remember(query.hash, &entry);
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

impl SmemKey<'_> {
    #[inline(always)]
    fn id(self) -> SmemId {
        match self {
            Self::Fixed(bytes) => SmemId::Fixed(bytes),
            Self::Pure(_, code) => SmemId::Function(code),
            Self::Capturing(_) => SmemId::Table,
        }
    }
}
