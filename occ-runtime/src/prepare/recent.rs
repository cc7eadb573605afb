//! The kernels that this thread has used, each with its last plan.

use std::{
    any::Any,
    cell::{Cell, OnceCell, Ref, RefCell},
    mem,
    ops::Deref,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::prepared::Prepared;
use crate::planner::{Plan, Work};

/// A full table starts again.
const CAPACITY: usize = 896;

/// Counts dropped modules, so that threads let go of their kernels.
static EPOCH: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static TABLE: RefCell<Table> = const { RefCell::new(Table { epoch: 0, kernels: FxHashMap::with_hasher(FxBuildHasher) }) };
}

struct Table {
    /// When it was last swept.
    epoch: u64,
    /// By hash.
    kernels: FxHashMap<u64, Rc<Recent>>,
}

pub(super) fn note_dropped_module() {
    EPOCH.fetch_add(1, Ordering::Relaxed);
}

struct Recent {
    kernel: Arc<Prepared>,
    /// The calls that are under way. There are several only if a key calls its own binding.
    calls: Cell<u32>,
    launches_plainly: Cell<bool>,
    #[cfg_attr(not(feature = "tune"), allow(dead_code))]
    tuned_for: Cell<u64>,
    last: RefCell<Last>,
    attachment: OnceCell<Box<dyn Any>>,
}

/// The last call's plan.
struct Last {
    plan: Plan,
    work: Option<Work>,
    /// Whether the next call of the same work may reuse the plan.
    is_repeatable: bool,
}

/// One call's reference to its kernel, which also holds its plan. It writes nothing that other threads read.
pub(crate) struct Local(Rc<Recent>);

impl Local {
    pub(super) fn new(kernel: Arc<Prepared>) -> Self {
        let last = RefCell::new(Last {
            plan: kernel.planner.empty_plan(),
            work: None,
            is_repeatable: false,
        });
        Self(Rc::new(Recent {
            kernel,
            calls: Cell::new(1),
            launches_plainly: Cell::new(false),
            tuned_for: Cell::new(0),
            last,
            attachment: OnceCell::new(),
        }))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn recall(hash: u64) -> Option<Self> {
        let recent = TABLE
            .try_with(|table| table.borrow().kernels.get(&hash).cloned())
            .ok()??;
        recent.calls.set(recent.calls.get() + 1);
        Some(Self(recent))
    }

    /// A thread that is ending goes without.
    pub(super) fn remember(&self, hash: u64) {
        let _ = TABLE.try_with(|table| {
            let Table {
                epoch: seen,
                kernels,
            } = &mut *table.borrow_mut();
            let epoch = EPOCH.load(Ordering::Relaxed);
            if mem::replace(seen, epoch) != epoch {
                kernels.retain(|_, recent| recent.kernel.function.module.strong_count() > 0);
            }
            if kernels.len() >= CAPACITY {
                kernels.clear();
            }
            kernels.insert(hash, Rc::clone(&self.0));
        });
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn has_plan_for(&self, work: &Work) -> bool {
        matches!(&*self.0.last.borrow(), Last { work: Some(last), is_repeatable: true, .. } if last.is(work))
    }

    #[inline]
    pub fn plan(&self) -> Ref<'_, Plan> {
        Ref::map(self.0.last.borrow(), |last| &last.plan)
    }

    /// What its plan is for.
    #[inline]
    pub fn work(&self) -> Option<Ref<'_, Work>> {
        Ref::filter_map(self.0.last.borrow(), |last| last.work.as_ref()).ok()
    }

    /// What a higher layer keeps with it for this thread.
    #[inline]
    pub fn attachment<T: Any>(&self) -> Option<&T> {
        self.0.attachment.get()?.downcast_ref()
    }

    /// Keeps `value`. There is room for one type.
    pub fn attach<T: Any>(&self, value: T) -> &T {
        let kept = self.0.attachment.get_or_init(|| Box::new(value));
        kept.downcast_ref().expect("all attachments have one type")
    }

    /// If it `is_repeatable`, later calls that have no options get this plan for the same work.
    #[inline]
    pub fn set_plan(&mut self, plan: &Plan, work: &Work, is_repeatable: bool) {
        if self.0.calls.get() > 1 {
            // The other call keeps its plan.
            *self = Self::new(Arc::clone(&self.0.kernel));
        }
        *self.0.last.borrow_mut() = Last {
            plan: *plan,
            work: Some(*work),
            is_repeatable,
        };
    }

    /// What the kept plan depends on besides its work, as the tuner numbers that.
    #[cfg(feature = "tune")]
    #[inline]
    pub fn tuned_for(&self) -> &Cell<u64> {
        &self.0.tuned_for
    }

    /// Whether its calls are known to need nothing but the launch.
    #[inline]
    pub fn launches_plainly(&self) -> &Cell<bool> {
        &self.0.launches_plainly
    }
}

impl Deref for Local {
    type Target = Prepared;

    #[inline]
    fn deref(&self) -> &Prepared {
        &self.0.kernel
    }
}

impl Drop for Local {
    #[inline]
    fn drop(&mut self) {
        self.0.calls.set(self.0.calls.get() - 1);
    }
}
