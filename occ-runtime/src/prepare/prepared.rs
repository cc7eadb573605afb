//! What the memo keeps, and what it keeps it under.

use std::{
    any::Any,
    collections::HashMap,
    hash::{Hash, Hasher},
    ptr,
    sync::{Arc, Mutex, OnceLock},
};

use rustc_hash::FxHasher;

use super::{
    request::{Request, SmemKey},
    review::Remedies,
};
use crate::{
    base::{Attachments, lock},
    binding::{Binding, Part},
    driver::{ContextId, LaunchFlags},
    loading::{LoadedFunction, SourceId},
    planner::{BlockKeys, Planner, SmemTable},
};

/// A kernel that is loaded, checked against its binding and ready to be planned.
pub(crate) struct Prepared {
    pub(super) key: Key,
    pub(super) name: Vec<Part<'static>>,
    /// The answers of an `smem_fn` that captures something.
    pub(super) smem: Option<SmemTable>,
    pub binding: &'static Binding,
    /// Plain data and a raw handle: it keeps neither the module nor the context alive.
    pub function: Arc<LoadedFunction>,
    pub planner: Planner,
    pub flags: LaunchFlags,
    /// Its blocks may wait for each other, since all are resident.
    pub is_persistent: bool,
    /// Whether its function is known to be compiled from the PTX that occ reads, which a fatbin's machine code need not be.
    pub runs_what_is_read: bool,
    pub remedies: Remedies,
    pub attachments: Attachments,
}

impl Prepared {
    /// The `T` of its function and its binding. That outlives the prepared kernels, of which there may be many.
    #[inline]
    pub fn per_binding<T: Any + Send + Sync + Default>(&self) -> &T {
        self.attachments.get::<OnceLock<Arc<T>>>().get_or_init(|| {
            let all: &Mutex<HashMap<usize, Arc<T>>> = self.function.attachments.get();
            Arc::clone(lock(all).entry(self.key.binding).or_default())
        })
    }

    pub(super) fn is_for(&self, request: &Request, key: &Key, smem: &Option<SmemTable>) -> bool {
        self.key == *key && self.name == request.name && self.smem == *smem
    }
}

/// What decides the kernel and its planner, apart from the name and an `smem_fn`'s answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Key {
    // In most wrappers the first two are constants, and so their hash is.
    block: BlockKeys,
    smem: SmemId,
    source: SourceId,
    /// The address of the constant, which instantiations of a generic binding share only if they are equal.
    binding: usize,
    context: ContextId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum SmemId {
    Fixed(usize),
    Function { code: usize },
    Capturing,
}

impl Key {
    /// Whether the two are equal. The derived comparison would not be inlined into wrappers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is(&self, other: &Self) -> bool {
        let Self {
            block,
            smem,
            source,
            binding,
            context,
        } = *other;
        (self.binding, self.context) == (binding, context)
            && self.source == source
            && self.smem == smem
            && self.block.is(&block)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn hash_with(&self, name: &[Part]) -> u64 {
        // A derived hash would not be inlined into every wrapper.
        let mut hasher = FxHasher::default();
        self.block.hash(&mut hasher);
        self.smem.hash(&mut hasher);
        self.source.hash(&mut hasher);
        hasher.write_usize(self.binding);
        hasher.write_u64(self.context.serial);
        Part::hash_after(hasher, name)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of(request: &Request, context: ContextId) -> Self {
        Self {
            context,
            source: request.source.id(),
            binding: ptr::from_ref(request.binding).addr(),
            smem: match request.smem {
                SmemKey::Fixed(bytes) => SmemId::Fixed(bytes),
                SmemKey::Pure(_, code) => SmemId::Function { code },
                SmemKey::Capturing(_) => SmemId::Capturing,
            },
            block: request.block,
        }
    }
}
