//! One call on its way to the GPU: its ruling, its copy and where that reports.

use std::{
    cell::{Cell, RefCell},
    ffi::c_void,
    mem, ptr,
    sync::OnceLock,
};

use cudarc::driver::CudaStream;
use occ_image::bounds::Undecided;

use super::{
    copies::Copies,
    inbox::{Addressee, Inbox},
    judge::{Choice, Judge, Ruling},
    memo::{LastProved, Rulings},
    refusal::{NO_PTX, unbounded},
};
use crate::{
    base::{Checks, Result},
    binding,
    binding::Param,
    driver::{self, CUdeviceptr},
    launch::{
        call::{Arg, Call, Guard},
        debug,
        inputs::Inputs,
    },
    loading::{GuardedCopy, Original},
    planner::{Plan, Work},
    prepare::{Local, Prepared},
};

/// A thread remembers this many mailboxes of a kernel, and then starts again.
const MAILBOXES: usize = 64;

/// What all threads share of one entry under one binding.
#[derive(Default)]
struct Shared {
    judge: OnceLock<Result<Judge>>,
    copies: Copies,
}

/// What one thread keeps of it.
struct Memo {
    inbox: &'static Inbox,
    last: RefCell<LastProved>,
    rulings: RefCell<Rulings>,
    room: Cell<Room>,
}

/// Memory that a warm call reuses.
#[derive(Default)]
struct Room {
    inputs: Inputs,
    bounds: Vec<u64>,
    params: Vec<*mut c_void>,
    /// By the identity of their copy.
    mailboxes: Vec<(u64, Addressee, [CUdeviceptr; 2])>,
}

/// Whether the call is like the last that was proved whole, and no report waits. The kernel may then run as it is.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_repeated<const N: usize>(kernel: &Local, plan: &Plan, args: &[Arg; N]) -> bool {
    match kernel.attachment::<Memo>() {
        Some(memo) => memo.last.borrow().is(plan, args) && !memo.inbox.has_rung(),
        None => false,
    }
}

/// A call whose buffers are lent.
pub(crate) struct Case<'a> {
    kernel: &'a Local,
    args: &'a [Arg<'a>],
    stream: &'a CudaStream,
    judge: &'a Judge,
    copies: &'a Copies,
    memo: &'a Memo,
    room: Room,
}

impl<'a> Case<'a> {
    /// Fails if the kernel cannot be kept in bounds.
    ///
    /// # Safety
    /// `kernel` is loaded in the stream's context, and `args` are those of its binding.
    pub unsafe fn open(
        kernel: &'a Local,
        args: &'a [Arg<'a>],
        stream: &'a CudaStream,
    ) -> Result<Self> {
        let Shared { judge, copies } = kernel.per_binding();
        let judge = match judge.get() {
            Some(judge) => judge,
            None => {
                driver::enter(stream.context())?;
                // SAFETY: the caller vouches for the kernel, whose context is now current.
                judge.get_or_init(|| unsafe { judge_of(kernel, args) })
            }
        };
        let judge = judge.as_ref().map_err(Clone::clone)?;
        let memo = match kernel.attachment() {
            Some(memo) => memo,
            None => kernel.attach(Memo::new(judge, kernel.binding.params, args, stream)?),
        };
        let mut room = memo.room.take();
        room.inputs.read(&judge.proof, args);
        Ok(Self {
            kernel,
            args,
            stream,
            judge,
            copies,
            memo,
            room,
        })
    }

    /// Fails with a report of an earlier launch on the stream, if one has arrived.
    pub fn collect(&self) -> Result<()> {
        match self.memo.inbox.has_rung() {
            true => self.memo.inbox.collect(self.stream, false),
            false => Ok(()),
        }
    }

    /// Fails if the call is certain to stray. With `work`, it may get another plan.
    pub fn rule(&self, plan: &Plan, work: Option<&Work>) -> Result<Ruling> {
        let (kernel, inputs) = (self.kernel, &self.room.inputs);
        let choice = work.and_then(|work| Choice::of(kernel.binding, &kernel.planner, work, plan));
        let mut rulings = self.memo.rulings.borrow_mut();
        let ruling = rulings.find_or_add((inputs, plan, choice), |has_steered| {
            let ruling = (self.judge).rule((inputs, self.args), plan, choice, has_steered)?;
            let is_least = ruling.steered.is_none() && self.judge.is_least(ruling.undecided);
            Ok((ruling, is_least))
        })?;
        if ruling.steered.is_none() && !self.needs_copy(ruling) {
            self.memo.last.borrow_mut().set(plan, self.args);
        }
        Ok(ruling)
    }

    fn needs_copy(&self, ruling: Ruling) -> bool {
        ruling.undecided != Undecided::NONE
            || self.judge.must_be_guarded
            || !self.kernel.runs_what_is_read
    }

    /// The guarded copy that `call` needs under `ruling`, which is compiled now if need be.
    pub fn copy(&self, call: Call, ruling: Ruling) -> Result<Option<&'a GuardedCopy>> {
        if !self.needs_copy(ruling) {
            return Ok(None);
        }
        // SAFETY: the maker of this case vouches for the kernel.
        unsafe { (self.copies).choose(&self.judge.proof, ruling.undecided, call, self.stream) }
            .map(Some)
    }

    /// The last parameter of `copy`, for a launch whose reports go to `addressee`.
    pub(super) fn bounds(&mut self, copy: &GuardedCopy, addressee: Addressee) -> Result<&[u64]> {
        let room = &mut self.room;
        let known = (room.mailboxes.iter()).find(|it| (it.0, it.1) == (copy.id, addressee));
        let addresses = match known {
            Some(&(.., addresses)) => addresses,
            None => {
                let name = &self.kernel.planner.kernel.name;
                let inbox = self.memo.inbox;
                let addresses = inbox.mailbox((name, copy, self.args), addressee, self.stream)?;
                if room.mailboxes.len() == MAILBOXES {
                    room.mailboxes.clear();
                }
                room.mailboxes.push((copy.id, addressee, addresses));
                addresses
            }
        };
        let spans = room.inputs.spans.iter();
        room.bounds.clear();
        room.bounds.extend(addresses);
        (room.bounds).extend(spans.flat_map(|span| [span.address, span.bytes]));
        Ok(&room.bounds)
    }

    /// Launches `call`, or its guarded copy.
    ///
    /// # Safety
    /// It has this case's kernel and arguments, whose buffers are lent to the stream, and the plan that `ruling` is for.
    pub unsafe fn launch(&mut self, call: Call, ruling: Ruling, checks: Checks) -> Result<()> {
        let (stream, copy) = (self.stream, self.copy(call, ruling)?);
        if let Some(copy) = copy {
            let addressee = Addressee::of(stream).map_err(|it| it.of(call.kernel.binding.name))?;
            self.bounds(copy, addressee)?;
        }
        let Room { bounds, params, .. } = &mut self.room;
        let guard = copy.map(|copy| Guard { copy, bounds });
        params.resize(call.args.len() + 1, ptr::null_mut());
        // SAFETY: each access is proved or tested, and the caller vouches for the rest.
        unsafe { debug::launch(Call { guard, ..call }, stream, params, checks) }?;
        // Such a call has waited for its kernel.
        let words = debug::words();
        if copy.is_some() && ((checks | words.checks).any() || words.sync) {
            self.collect()?;
        }
        Ok(())
    }
}

impl Drop for Case<'_> {
    fn drop(&mut self) {
        self.memo.room.set(mem::take(&mut self.room));
    }
}

impl Memo {
    #[cold]
    fn new(judge: &Judge, params: &[Param], args: &[Arg], stream: &CudaStream) -> Result<Self> {
        let mut room = Room::default();
        room.inputs.read(&judge.proof, args);
        Ok(Self {
            inbox: Inbox::of(driver::enter(stream.context())?),
            last: RefCell::new(LastProved::new(judge.proof.numbers(), params, args)),
            rulings: RefCell::new(Rulings::new(&room.inputs)),
            room: Cell::new(room),
        })
    }
}

/// # Safety
/// `kernel` is loaded in the current context.
#[cold]
unsafe fn judge_of(kernel: &Prepared, args: &[Arg]) -> Result<Judge> {
    let (name, binding, function) = (
        &*kernel.planner.kernel.name,
        kernel.binding,
        &kernel.function,
    );
    // SAFETY: the caller vouches for it.
    let original = unsafe { Original::of(function) }.map_err(|why| unbounded(name, why))?;
    let entry = (function.entry.as_ref()).ok_or_else(|| unbounded(name, NO_PTX))?;
    // For other bindings, a misfit with the PTX of a fatbin is only a warning.
    binding::check(binding.params, &entry.params, name, "its image")?;
    if (args.iter().zip(&entry.params)).any(|(arg, param)| arg.bytes().len() < param.size) {
        return Err(unbounded(
            name,
            "it has a parameter that is larger than its argument",
        ));
    }
    Judge::new((name, binding), original.reading, args, &|it| {
        original.size(it)
    })
}
