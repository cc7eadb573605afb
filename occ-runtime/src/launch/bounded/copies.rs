//! The guarded copies of one kernel for one binding, and which of them suits a call.

use cudarc::driver::CudaStream;
use occ_image::{
    bounds::{Proof, Undecided},
    guarded::{Buffer, Setting},
};

use super::{judge::buffers, refusal::unbounded};
use crate::{
    base::Result,
    driver,
    launch::{attempts::Attempts, call::Call},
    loading::{Draft, GuardedCopy},
};

/// Each copy tests all that the earlier ones do. The one that follows this many tests everything.
const PARTIAL_COPIES: usize = 3;
/// With up to this many registers a thread, they limit no launch.
const FREE_REGISTERS: u32 = 32;
/// A thread is given registers in units of this many.
const REGISTER_UNIT: u32 = 8;

#[derive(Default)]
pub(super) struct Copies(Attempts<Attempt>);

/// A copy, or why it could not be made.
struct Attempt {
    tested: Undecided,
    /// They differ between calls only in their tensor maps.
    buffers: Vec<Buffer>,
    /// The identity of the specialized copy that it stands in for.
    specialized: Option<u64>,
    copy: Result<GuardedCopy, String>,
}

impl Attempt {
    fn suits(&self, undecided: Undecided, call: Call) -> bool {
        let covers = match self.copy {
            Ok(_) => undecided.is_within(self.tested),
            Err(_) => self.tested.is_within(undecided),
        };
        covers
            && self.specialized == call.copy.map(|copy| copy.id)
            && buffers(call.kernel.binding, call.args).eq(self.buffers.iter().copied())
    }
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
        let suits = |it: &Attempt| it.suits(undecided, call);
        let attempt = match self.0.iter().find(|it| suits(it)) {
            Some(attempt) => attempt,
            None => self.0.add(suits, || {
                // SAFETY: the caller vouches for the kernel, whose context is then current.
                driver::enter(stream.context())
                    .map(|_| unsafe { self.attempt(proof, undecided, call) })
            })?,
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

    /// # Safety
    /// The call's kernel is loaded in the current context, and `proof` is its own.
    #[cold]
    unsafe fn attempt(&self, proof: &Proof, undecided: Undecided, call: Call) -> Attempt {
        let (mut union, mut widenings) = (Undecided::NONE, 0);
        for earlier in self.0.iter().filter(|it| it.copy.is_ok()) {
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
        Attempt {
            tested,
            buffers,
            specialized: call.copy.map(|copy| copy.id),
            copy,
        }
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
