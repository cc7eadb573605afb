//! Finding the kernel of a request, and preparing it on the first call.

use std::{
    hash::BuildHasher,
    sync::{Arc, Mutex},
};

use cudarc::driver::CudaStream;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    prepared::{Key, Prepared},
    recent::{self, Local},
    request::{Request, SmemKey},
    review::review,
};
use crate::{
    base::{Attachments, Result, lock},
    binding::Part,
    driver::{self, ContextId, LaunchFlags},
    loading::Source,
    planner::{Planner, SmemTable},
};

/// A full table starts again, since a kernel takes microseconds to prepare anew.
const MODULE_CAPACITY: usize = 4096;

/// The kernel of `request`, whose work it corrects where the kernel's body says otherwise. It leaves the stream's
/// context current, unless the stream is held.
pub(crate) fn find(request: &mut Request, stream: &CudaStream) -> Result<Local> {
    let kernel = warm(request, stream).map_or_else(|| cold(request, stream), Ok)?;
    request.work.grid_stride &= !kernel.remedies.must_cover(&request.work);
    request.work.arguments = kernel.planner.arguments(request.integers);
    Ok(kernel)
}

/// [`find`] with no work to do, and whether the plan that it has kept is for this very work.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn repeated(request: &mut Request, stream: &CudaStream) -> Option<(Local, bool)> {
    let kernel = warm(request, stream)?;
    request.work.grid_stride &= !kernel.remedies.must_cover(&request.work);
    request.work.arguments = kernel.planner.arguments(request.integers);
    let is_planned = kernel.has_plan_for(&request.work);
    Some((kernel, is_planned))
}

/// The kernel that this thread last used for such a request, if it is still the right one.
#[cfg_attr(not(debug_assertions), inline(always))]
fn warm(request: &Request, stream: &CudaStream) -> Option<Local> {
    let context = ContextId::guess(stream.context())?;
    let key = Key::of(request, context);
    let kernel = Local::recall(key.hash_with(request.name))?;
    let same = kernel.key.is(&key)
        && Part::are_same(request.name, &kernel.name)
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

    let kernel = match Local::recall(hash).filter(|kernel| kernel.is_for(request, &key, &smem)) {
        Some(kernel) => kernel,
        None => {
            let kernel = Local::new(prepare(request, stream, key, smem, hash)?);
            kernel.remember(hash);
            kernel
        }
    };
    if hash != usual {
        // The next call looks here first, before it knows an `smem_fn`'s answers.
        kernel.remember(usual);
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
        request,
        function.entry.as_ref(),
        function.image.as_ref().and_then(|image| image.ptx()),
        function.facts.as_ref(),
        function.only_warns(),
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
    // What says that `occ-build` made a fatbin could be forged in one that arrives at run time.
    let is_built = matches!(source, Source::File(..)) && !function.only_warns();
    let kernel = Arc::new(Prepared {
        runs_what_is_read: (function.image.as_ref())
            .is_some_and(|image| is_built || image.is_compiled_as_read()),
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

/// Kernels by hash. Two keys of one hash take turns.
type Table = FxHashMap<u64, Arc<Prepared>>;

#[derive(Default)]
struct ModuleTable(Mutex<Table>);

impl Drop for ModuleTable {
    fn drop(&mut self) {
        recent::note_dropped_module();
    }
}
