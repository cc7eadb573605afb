//! The guarded copies of one kernel for one binding, and which of them suits a call.

use std::{
    iter,
    sync::{Mutex, OnceLock},
};

use cudarc::driver::CudaStream;
use occ_image::{
    bounds::{Proof, Undecided},
    guarded::{Buffer, Setting},
};

use super::{judge::buffers, refusal::unbounded};
use crate::{
    base::{Result, lock},
    driver,
    launch::call::Call,
    loading::{Draft, GuardedCopy},
};

/// Each copy tests all that the earlier ones do. The one that follows this many tests everything.
const PARTIAL_COPIES: usize = 3;
/// With up to this many registers a thread, they limit no launch.
const FREE_REGISTERS: u32 = 32;
/// A thread is given registers in units of this many.
const REGISTER_UNIT: u32 = 8;

/// They are only ever added, so a call finds its copy without a lock.
#[derive(Default)]
pub(super) struct Copies {
    first: Link,
    /// Held while one is compiled, so that threads which arrive together compile it once.
    adding: Mutex<()>,
}

type Link = OnceLock<Box<Attempt>>;

/// A copy, or why it could not be made.
struct Attempt {
    tested: Undecided,
    /// They differ between calls only in their tensor maps.
    buffers: Vec<Buffer>,
    /// The identity of the specialized copy that it stands in for.
    specialized: Option<u64>,
    copy: Result<GuardedCopy, String>,
    next: Link,
}

impl Copies {
    /// A copy that tests at least `undecided`. It is compiled now if need be.
    ///
    /// # Safety
    /// The call's kernel is loaded in the stream's context, and `proof` is its own.
    pub unsafe fn choose(
        &self,
        proof: &Proof,
        undecided: Undecided,
        call: Call,
        stream: &CudaStream,
    ) -> Result<&GuardedCopy> {
        let attempt = match self.find(undecided, call) {
            Some(attempt) => attempt,
            None => {
                driver::enter(stream.context())?;
                // SAFETY: the caller vouches for the kernel, whose context is now current.
                unsafe { self.add(proof, undecided, call) }
            }
        };
        match &attempt.copy {
            Ok(copy) => Ok(copy),
            // SAFETY: as above.
            Err(_) if call.copy.is_some() => unsafe {
                self.choose(proof, undecided, Call { copy: None, ..call }, stream)
            },
            Err(why) => Err(unbounded(&call.kernel.planner.kernel.name, why)),
        }
    }

    fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        iter::successors(self.first.get(), |it| it.next.get()).map(|it| &**it)
    }

    fn find(&self, undecided: Undecided, call: Call) -> Option<&Attempt> {
        self.attempts().find(|it| {
            let covers = match it.copy {
                Ok(_) => undecided.is_within(it.tested),
                Err(_) => it.tested.is_within(undecided),
            };
            covers
                && it.specialized == call.copy.map(|copy| copy.id)
                && buffers(call.kernel.binding, call.args).eq(it.buffers.iter().copied())
        })
    }

    /// # Safety
    /// The call's kernel is loaded in the current context, and `proof` is its own.
    #[cold]
    unsafe fn add(&self, proof: &Proof, undecided: Undecided, call: Call) -> &Attempt {
        let _adding = lock(&self.adding);
        if let Some(attempt) = self.find(undecided, call) {
            return attempt;
        }
        let (mut union, mut widenings) = (Undecided::NONE, 0);
        for earlier in self.attempts().filter(|it| it.copy.is_ok()) {
            widenings += usize::from(!earlier.tested.is_within(union));
            union = union.union(earlier.tested);
        }
        let everything = (widenings >= PARTIAL_COPIES).then_some(Undecided::ALL);
        // A wider copy fails if it has an instruction that cannot be tested, and that this call has proved.
        let mut sets = Vec::from_iter(everything);
        sets.extend([union.union(undecided), undecided]);
        sets.dedup();

        let buffers = Vec::from_iter(buffers(call.kernel.binding, call.args));
        // SAFETY: the caller vouches for it.
        let attempts = sets
            .into_iter()
            .map(|tested| (tested, unsafe { compile(proof, tested, &buffers, call) }));
        let mut attempts = attempts.filter(|(tested, copy)| copy.is_ok() || *tested == undecided);
        let (tested, copy) = attempts.next().expect("the last set is the call's own");
        let end = self.attempts().last().map_or(&self.first, |it| &it.next);
        end.get_or_init(|| {
            Box::new(Attempt {
                tested,
                buffers,
                specialized: call.copy.map(|copy| copy.id),
                copy,
                next: Link::new(),
            })
        })
    }
}

/// Compiles a copy that keeps as many blocks resident as the code that it stands in for, in each shape that this may have.
///
/// # Safety
/// The call's kernel is loaded in the current context, and the result is used only while that holds.
unsafe fn compile(
    proof: &Proof,
    tested: Undecided,
    buffers: &[Buffer],
    call: Call,
) -> Result<GuardedCopy, String> {
    let (kernel, function) = (call.kernel, &*call.kernel.function);
    let original = function.compiled.resources;
    let registers =
        (original.registers.next_multiple_of(REGISTER_UNIT)).clamp(FREE_REGISTERS, u8::MAX.into());
    let setting = Setting {
        buffers: buffers.to_vec(),
        tested: (tested != Undecided::ALL).then(|| proof.accesses(tested)),
        max_registers: call.copy.is_none().then_some(registers),
        assumptions: call.copy.map(|copy| copy.assumptions.clone()),
    };
    // SAFETY: the caller vouches for it.
    let (draft, notes) = unsafe { Draft::guarded(function, &setting) }?;
    let (resources, threads) = (draft.resources()?, call.plan.block.count() as u32);
    let fits = match call.copy {
        Some(copy) => {
            let resident = copy.raw.active_blocks(threads, 0).unwrap_or(u32::MAX);
            resources.max_threads >= threads && draft.active_blocks(threads)? >= resident
        }
        None => resources.registers <= registers,
    };
    if !fits || resources.static_smem > original.static_smem {
        return Err("its guarded copy needs more of the GPU than the original".to_owned());
    }
    let (id, raw) = draft.keep(kernel.binding.has_smem, kernel.planner.cluster.is_some())?;
    Ok(GuardedCopy { id, raw, notes })
}
