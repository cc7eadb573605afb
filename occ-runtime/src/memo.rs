//! The memo: from a request to its loaded kernel and [`Planner`].
//!
//! Each module has a bounded table. Each thread also keeps what it used last, so a warm call takes no lock and writes
//! no shared memory. A thread may keep a kernel whose module is gone, but can never match it again, because the
//! identities in a key are not reused.

use std::{
    cell::{Cell, RefCell},
    hash::{BuildHasher, Hash, Hasher},
    mem,
    ops::Deref,
    ptr,
    rc::Rc,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use cudarc::driver::CudaStream;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};

use crate::{
    binding::{Binding, Part},
    driver::{self, ContextId, LaunchFlags},
    error::Result,
    loaded::LoadedFunction,
    plan::Plan,
    planner::{BlockKeys, Planner, SmemTable, Work},
    request::{Request, SmemKey},
    review::{Remedies, review},
    source::SourceId,
    sync::{Attachments, lock},
};

/// A full table starts again, since a kernel takes microseconds to prepare anew.
const MODULE_CAPACITY: usize = 4096;
const THREAD_CAPACITY: usize = 896;

/// A kernel that is loaded, checked against its binding and ready to be planned.
pub(crate) struct Prepared {
    key: Key,
    name: Vec<Part<'static>>,
    /// The answers of an `smem_fn` that captures something.
    smem: Option<SmemTable>,
    pub binding: &'static Binding,
    /// Plain data and a raw handle: it keeps neither the module nor the context alive.
    pub function: Arc<LoadedFunction>,
    pub planner: Planner,
    pub flags: LaunchFlags,
    /// Its blocks may wait for each other, since all are resident.
    pub is_persistent: bool,
    pub remedies: Remedies,
    #[cfg_attr(not(feature = "tune"), allow(dead_code))]
    pub attachments: Attachments,
}

/// This thread's reference to a kernel. Cloning it writes nothing that other threads read.
pub(crate) type Local = Rc<Recent>;

pub(crate) struct Recent {
    kernel: Arc<Prepared>,
    /// The work of the last call that had no options, which most calls repeat, and its plan.
    work: Cell<Option<Work>>,
    pub plan: Cell<Plan>,
    /// Whether its calls are known to need nothing but the launch.
    pub launches_plainly: Cell<bool>,
}

impl Recent {
    fn new(kernel: Arc<Prepared>) -> Local {
        let plan = Cell::new(kernel.planner.empty_plan());
        Rc::new(Self {
            kernel,
            work: Cell::new(None),
            launches_plainly: Cell::new(false),
            plan,
        })
    }

    #[inline]
    pub fn keep_plan(&self, work: &Work, plan: &Plan) {
        self.work.set(Some(*work));
        self.plan.set(*plan);
    }
}

impl Deref for Recent {
    type Target = Prepared;

    #[inline]
    fn deref(&self) -> &Prepared {
        &self.kernel
    }
}

/// What decides the kernel and its planner, apart from the name and an `smem_fn`'s answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Key {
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
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn hash_with(&self, name: &[Part]) -> u64 {
        let mut hasher = FxHasher::default();
        self.hash(&mut hasher);
        name.iter().for_each(|part| part.hash(&mut hasher));
        hasher.finish()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn of(request: &Request, context: ContextId) -> Self {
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

/// The kernel of `request`, whose work it corrects where the kernel's body says otherwise. It leaves the stream's
/// context current, unless the stream is held.
pub(crate) fn find(request: &mut Request, stream: &CudaStream) -> Result<Local> {
    let kernel = warm(request, stream).map_or_else(|| cold(request, stream), Ok)?;
    request.work.grid_stride &= !kernel.remedies.covers_extent;
    Ok(kernel)
}

/// [`find`] with no work to do, and whether the plan that it has kept is for this very work.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn repeated(request: &mut Request, stream: &CudaStream) -> Option<(Local, bool)> {
    let kernel = warm(request, stream)?;
    request.work.grid_stride &= !kernel.remedies.covers_extent;
    let is_planned = kernel.work.get().is_some_and(|work| work.is(&request.work));
    Some((kernel, is_planned))
}

/// The kernel that this thread last used for such a request, if it is still the right one.
#[cfg_attr(not(debug_assertions), inline(always))]
fn warm(request: &Request, stream: &CudaStream) -> Option<Local> {
    let context = ContextId::guess(stream.context())?;
    let key = Key::of(request, context);
    let kernel = recall(key.hash_with(request.name))?;
    let same = kernel.key == key
        && (request.name.is_empty() || kernel.name == request.name)
        && match (request.smem, &kernel.smem) {
            (SmemKey::Capturing(function), Some(table)) => {
                function.agrees(kernel.planner.blocks, table)
            }
            _ => true,
        };
    // The context is checked last, since an `smem_fn` may change it.
    (same && (driver::is_held(stream) || context.is_current())).then_some(kernel)
}

#[cold]
fn cold(request: &Request, stream: &CudaStream) -> Result<Local> {
    let key = Key::of(request, driver::enter(stream.context())?);
    let smem = match request.smem {
        SmemKey::Capturing(function) => {
            // The sizes to ask about do not depend on shared memory, so the kernel for none has them.
            let without = find(
                &mut Request {
                    smem: SmemKey::Fixed(0),
                    ..*request
                },
                stream,
            )?;
            Some(function.tabulate(without.planner.blocks))
        }
        _ => None,
    };
    let usual = key.hash_with(request.name);
    let hash = smem.map_or(usual, |table| FxBuildHasher.hash_one((usual, table)));

    let kernel = match recall(hash).filter(|kernel| kernel.is_for(request, &key, &smem)) {
        Some(kernel) => kernel,
        None => {
            let kernel = Recent::new(prepare(request, stream, key, smem, hash)?);
            remember(hash, &kernel);
            kernel
        }
    };
    if hash != usual {
        // The next call looks here first, before it knows an `smem_fn`'s answers.
        remember(usual, &kernel);
    }
    // An `smem_fn` may have made another context current.
    driver::enter(stream.context())?;
    Ok(kernel)
}

/// The kernel from its module's table, where another thread may have put it.
fn prepare(
    request: &Request,
    stream: &CudaStream,
    key: Key,
    smem: Option<SmemTable>,
    hash: u64,
) -> Result<Arc<Prepared>> {
    let Request {
        binding, source, ..
    } = *request;
    let module = source.module(binding, stream.context())?;
    let ModuleTable(table) = module.attachments.get();
    let known = |table: &Table| {
        table
            .get(&hash)
            .filter(|kernel| kernel.is_for(request, &key, &smem))
            .cloned()
    };
    if let Some(kernel) = known(&lock(table)) {
        return Ok(kernel);
    }
    let function = source.function(binding, &module, request.name)?;
    let mut compiled = function.compiled.clone();
    let remedies = review(
        binding,
        &request.work,
        function.entry.as_ref(),
        function.facts.as_ref(),
        &mut compiled,
    )?;
    let (compiled, rule) = request.admit(&function.device, &compiled, smem)?;
    driver::enter(stream.context())?;

    // Under the lock, so that threads which arrive together query the driver once. No user code runs.
    let mut table = lock(table);
    if let Some(kernel) = known(&table) {
        return Ok(kernel);
    }
    let planner = Planner::new(
        Arc::clone(&function.device),
        compiled,
        request.block,
        &rule,
        &*function,
    )?;
    let kernel = Arc::new(Prepared {
        key,
        name: request.name.iter().map(Part::to_static).collect(),
        smem,
        binding,
        function,
        flags: LaunchFlags {
            cluster: planner.kernel.cluster_attribute(planner.cluster),
            cooperative: binding.cooperative,
            // On an older GPU the kernel simply starts after the previous one, which is always right.
            dependent: binding.dependent_launch && planner.device.is_hopper_or_later(),
        },
        is_persistent: request.work.extent.is_none(),
        planner,
        remedies,
        attachments: Attachments::default(),
    });
    if table.len() >= MODULE_CAPACITY {
        table.clear();
    }
    table.insert(hash, Arc::clone(&kernel));
    Ok(kernel)
}

impl Prepared {
    fn is_for(&self, request: &Request, key: &Key, smem: &Option<SmemTable>) -> bool {
        self.key == *key && self.name == request.name && self.smem == *smem
    }
}

/// Kernels by hash. Two keys of one hash take turns.
type Table = FxHashMap<u64, Arc<Prepared>>;

#[derive(Default)]
struct ModuleTable(Mutex<Table>);

/// Counts dropped modules, so that threads let go of their kernels.
static EPOCH: AtomicU64 = AtomicU64::new(0);

impl Drop for ModuleTable {
    fn drop(&mut self) {
        EPOCH.fetch_add(1, Ordering::Relaxed);
    }
}

thread_local! {
    /// The epoch at which it was last swept, and this thread's kernels.
    static RECENT: RefCell<(u64, FxHashMap<u64, Local>)> = const { RefCell::new((0, FxHashMap::with_hasher(FxBuildHasher))) };
}

#[inline]
fn recall(hash: u64) -> Option<Local> {
    RECENT
        .try_with(|recent| recent.borrow().1.get(&hash).cloned())
        .ok()?
}

/// A thread that is ending goes without.
fn remember(hash: u64, kernel: &Local) {
    let _ = RECENT.try_with(|recent| {
        let (seen, kernels) = &mut *recent.borrow_mut();
        let epoch = EPOCH.load(Ordering::Relaxed);
        if mem::replace(seen, epoch) != epoch {
            kernels.retain(|_, kernel| kernel.function.module.strong_count() > 0);
        }
        if kernels.len() >= THREAD_CAPACITY {
            kernels.clear();
        }
        kernels.insert(hash, Rc::clone(kernel));
    });
}
