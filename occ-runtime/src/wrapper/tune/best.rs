//! The best way to run one kernel: its shape, and under `specialize` whether as the original or as a copy.

use std::time::Instant;

use cudarc::driver::CudaStream;

use super::{race, search, trial::Bench};
use crate::{
    launch::{Arg, Call},
    memory::MemoryKind,
    wrapper::code::Code,
};

/// Each takes a run of the compiler, and one of the few places that a binding has for copies.
const COPIES: usize = 3;

/// Gives a call with its specialized copy, if it may have one.
pub(super) type Specializer<'s, 'a> = &'s dyn Fn(Call<'a>) -> Option<Call<'a>>;

/// `call` with the copy that `code` has for it, which is compiled now if need be.
///
/// # Safety
/// As for [`Code::copy`], and the call has `N` arguments.
pub(super) unsafe fn specialized<'a, const N: usize>(
    call: Call<'a>,
    (code, memory): (impl Code, MemoryKind),
    stream: &CudaStream,
) -> Option<Call<'a>> {
    // A guarded trial would run the same code.
    call.guard.is_none().then_some(())?;
    let args: &[Arg; N] = call.args.try_into().ok()?;
    // SAFETY: the caller vouches for it.
    let copy = unsafe { code.copy(call.kernel, call.plan, args, memory, stream) };
    copy.map(|_| Call { copy, ..call })
}

/// The fastest of one kernel's calls.
#[derive(Clone, Copy)]
pub(super) struct Best<'a> {
    pub index: usize,
    /// With its copy, if that won.
    pub call: Call<'a>,
    /// Whether the original has beaten its copies.
    pub keeps_original: bool,
}

impl<'a> Best<'a> {
    /// One that has not been timed against a copy.
    pub fn at(calls: &[Call<'a>], index: usize) -> Self {
        Self {
            index,
            call: calls[index],
            keeps_original: calls[index].plan.keeps_original,
        }
    }

    /// Of `calls`, whose first has the untuned plan. The search's budget runs from `start`. `None` if the driver fails.
    ///
    /// # Safety
    /// As for [`Bench::timer`].
    pub unsafe fn of(
        calls: &[Call<'a>],
        specialize: Specializer<'_, 'a>,
        bench: &Bench,
        start: Instant,
    ) -> Option<Self> {
        let leaders = match calls.len() {
            1 => vec![0],
            // SAFETY: the caller vouches for the calls.
            count => search::leaders(&unsafe { bench.timer(calls, start) }, count).ok()?,
        };
        let original = Self::at(calls, leaders[0]);

        // The untuned shape is what `specialize` alone would run. A copy may prefer another size than the original does.
        let mut shapes = vec![leaders[0], 0];
        shapes.dedup();
        for index in leaders {
            let threads = |index: usize| calls[index].plan.block.count();
            if shapes.len() < COPIES && shapes.iter().all(|&it| threads(it) != threads(index)) {
                shapes.push(index);
            }
        }
        let copies = shapes.into_iter().filter_map(|index| {
            Some(Self {
                call: specialize(calls[index])?,
                ..Self::at(calls, index)
            })
        });
        let field = Vec::from_iter([original].into_iter().chain(copies));
        if field.len() == 1 {
            return Some(original);
        }
        let calls = Vec::from_iter(field.iter().map(|it| it.call));
        // SAFETY: a copy does what its original does.
        let timer = unsafe { bench.timer(&calls, Instant::now()) };
        let (winner, _) = race::rank(&timer, calls.len()).ok()?[0];
        Some(Self {
            keeps_original: winner == 0,
            ..field[winner]
        })
    }
}
