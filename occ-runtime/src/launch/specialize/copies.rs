//! The copies of one kernel for one binding, and which of them suits a call.

use cudarc::driver::CudaStream;

use super::{buffers::Buffers, compile::compile, fit::Fit};
use crate::{
    launch::{attempts::Attempts, debug},
    loading::SpecializedCopy,
    memory::MemoryKind,
    planner::Plan,
    prepare::Prepared,
};

/// A binding has at most this many copies of a kernel. Later calls that would need another run the original.
const MAX_COPIES: usize = 32;

type Copies = Attempts<Attempt>;

/// A copy, or why it could not be made.
struct Attempt {
    fit: Fit,
    copy: Result<SpecializedCopy, String>,
}

/// The copy that a call may run, which is compiled now if need be. `integers` has positions and their bits.
///
/// # Safety
/// `kernel` is loaded in the stream's context. The positions are the same in every call of its binding.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) unsafe fn choose<'k, const K: usize>(
    kernel: &'k Prepared,
    plan: &Plan,
    integers: [(usize, u64); K],
    buffers: Buffers,
    stream: &CudaStream,
) -> Option<&'k SpecializedCopy> {
    if admit(kernel, plan, buffers).is_ok() {
        for attempt in kernel.per_binding::<Copies>().iter() {
            if attempt.fit.suits(plan, &integers, buffers) {
                match &attempt.copy {
                    Ok(copy) => return Some(copy),
                    Err(_) => break,
                }
            }
        }
    }
    // SAFETY: the caller vouches for it.
    let copy = unsafe { choose_anew(kernel, plan, &{ integers }, buffers, stream) };
    copy.inspect_err(|why| debug::log_original(kernel, why))
        .ok()
}

/// [`choose`] for a call that has no copy yet, or can have none. `Err` says why the original runs.
///
/// # Safety
/// As for that.
#[inline(never)]
unsafe fn choose_anew<'k>(
    kernel: &'k Prepared,
    plan: &Plan,
    integers: &[(usize, u64)],
    buffers: Buffers,
    stream: &CudaStream,
) -> Result<&'k SpecializedCopy, &'k str> {
    const FULL: &str = "it has as many copies as a binding may have";
    admit(kernel, plan, buffers)?;
    let copies: &Copies = kernel.per_binding();
    let is_full = || copies.iter().nth(MAX_COPIES - 1).is_some();
    let suits = |it: &Attempt| it.fit.suits(plan, integers, buffers);
    // It is asked before the search, which so sees every copy of a full list.
    let was_full = is_full();
    let attempt = match copies.iter().find(|it| suits(it)) {
        Some(attempt) => attempt,
        None if was_full => return Err(FULL),
        None => copies.add(suits, || {
            if is_full() {
                return Err(FULL);
            }
            let mut fit = Fit::exactly(plan, integers, buffers);
            (copies.iter()).for_each(|earlier| fit.widen_beside(&earlier.fit));
            // SAFETY: the caller vouches for it.
            let copy = unsafe { compile(kernel, &fit, stream) };
            Ok(Attempt { fit, copy })
        })?,
    };
    attempt.copy.as_ref().map_err(String::as_str)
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
