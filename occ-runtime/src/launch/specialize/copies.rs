//! The copies of one kernel for one binding, and which of them suits a call.

use std::sync::{Mutex, OnceLock};

use cudarc::driver::CudaStream;

use super::{buffers::Buffers, compile::compile, fit::Fit};
use crate::{
    base::lock, launch::debug, loading::SpecializedCopy, memory::MemoryKind, planner::Plan,
    prepare::Prepared,
};

/// A binding has at most this many copies of a kernel. Later calls that would need another run the original.
const MAX_COPIES: usize = 32;

/// They are only ever added, so a call finds its copy without a lock.
#[derive(Default)]
struct Copies {
    all: [OnceLock<Box<Attempt>>; MAX_COPIES],
    /// Held while one is compiled, so that threads which arrive together compile it once.
    adding: Mutex<()>,
}

/// A copy, or why it could not be made.
struct Attempt {
    fit: Fit,
    copy: Result<SpecializedCopy, String>,
}

/// The copy that a call may run, which is compiled now if need be. `integers` has positions and their bits.
///
/// # Safety
/// `kernel` is loaded in the stream's context. The positions are the same in every call of its binding.
#[inline(never)]
pub(crate) unsafe fn choose<'k>(
    kernel: &'k Prepared,
    plan: &Plan,
    integers: &[(usize, u64)],
    buffers: Buffers,
    stream: &CudaStream,
) -> Option<&'k SpecializedCopy> {
    let copy = admit(kernel, plan, buffers).and_then(|()| {
        let copies: &Copies = kernel.per_binding();
        let attempt = match copies.find(plan, integers, buffers) {
            Some(attempt) => attempt,
            // SAFETY: the caller vouches for it.
            None => unsafe { copies.add(kernel, plan, integers, buffers, stream) }?,
        };
        attempt.copy.as_ref().map_err(String::as_str)
    });
    copy.inspect_err(|why| debug::log_original(kernel, why))
        .ok()
}

/// Fails if the call may break what every copy assumes.
#[inline]
fn admit(kernel: &Prepared, plan: &Plan, buffers: Buffers) -> Result<(), &'static str> {
    Err(match buffers.memory {
        MemoryKind::Raw => "it is given a `RawBuffer`",
        MemoryKind::Host => "it is given unified or pinned memory",
        _ if buffers.overlap => "a buffer that it writes overlaps one that it reads",
        _ if kernel.binding.dependent_launch => "it has `dependent_launch`",
        _ if plan.keeps_original => "`tune` has found that faster",
        MemoryKind::Device => return Ok(()),
    })
}

impl Copies {
    #[inline]
    fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.all.iter().map_while(|it| it.get().map(|it| &**it))
    }

    #[inline]
    fn find(&self, plan: &Plan, integers: &[(usize, u64)], buffers: Buffers) -> Option<&Attempt> {
        self.attempts()
            .find(|it| it.fit.suits(plan, integers, buffers))
    }

    /// # Safety
    /// As for [`choose`].
    #[cold]
    unsafe fn add(
        &self,
        kernel: &Prepared,
        plan: &Plan,
        integers: &[(usize, u64)],
        buffers: Buffers,
        stream: &CudaStream,
    ) -> Result<&Attempt, &'static str> {
        const FULL: &str = "it has as many copies as a binding may have";
        if self.all[MAX_COPIES - 1].get().is_some() {
            return self.find(plan, integers, buffers).ok_or(FULL);
        }
        let _adding = lock(&self.adding);
        if let Some(attempt) = self.find(plan, integers, buffers) {
            return Ok(attempt);
        }
        let place = self.all.iter().find(|it| it.get().is_none()).ok_or(FULL)?;
        let mut fit = Fit::exactly(plan, integers, buffers);
        (self.attempts()).for_each(|earlier| fit.widen_beside(&earlier.fit));
        // SAFETY: the caller vouches for it.
        let copy = unsafe { compile(kernel, &fit, stream) };
        Ok(place.get_or_init(|| Box::new(Attempt { fit, copy })))
    }
}
