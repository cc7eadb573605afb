//! Calls that are kept for later, with copies of their arguments.

use std::{
    ffi::c_void,
    hash::{Hash, Hasher},
    mem::MaybeUninit,
    ptr,
    sync::Arc,
};

use rustc_hash::FxHasher;

use super::reach::{Pointer, Reach};
use crate::{
    base::Dim3,
    driver::{KernelNode, LaunchFlags, RawFunction},
    launch::call::{Access, Call},
    loading::{DriverModule, LoadedFunction},
    memory::Release,
};

/// Calls in the order that they were made. Adding one allocates nothing once the vectors have grown.
#[derive(Clone, Default)]
pub(super) struct Sequence {
    calls: Vec<Kept>,
    /// The arguments, each padded with zeros to whole words.
    words: Vec<u64>,
    /// The first word of each argument, counted from the first of its call.
    params: Vec<usize>,
    spans: Vec<Span>,
    /// Keeps every call's function loaded.
    modules: Vec<Arc<DriverModule>>,
}

#[derive(Clone, Copy)]
struct Kept {
    name: &'static str,
    /// The function's identity, which unlike its handle is never reused.
    id: u64,
    function: RawFunction,
    flags: LaunchFlags,
    shape: (Dim3, Dim3, usize),
    /// It is known to touch nothing but its spans.
    confined: bool,
    /// It may touch more than its spans, or needs the whole GPU.
    exclusive: bool,
    words: Part,
    params: Part,
    spans: Part,
}

/// The start and the end of a call's part of a vector.
#[derive(Clone, Copy)]
struct Part(usize, usize);

impl Part {
    #[inline]
    fn of<T>(self, all: &[T]) -> &[T] {
        &all[self.0..self.1]
    }
}

/// The addresses of one buffer of a call.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Span {
    start: u64,
    end: u64,
    written: bool,
}

impl Sequence {
    #[inline]
    pub fn len(&self) -> usize {
        self.calls.len()
    }

    pub fn clear(&mut self) {
        self.calls.clear();
        self.words.clear();
        self.params.clear();
        self.spans.clear();
        self.modules.clear();
    }

    /// Takes the arguments and shapes of `other`, which has the same kernels.
    pub fn copy_from(&mut self, other: &Self) {
        self.calls.clone_from(&other.calls);
        self.words.clone_from(&other.words);
        self.params.clone_from(&other.params);
        self.spans.clone_from(&other.spans);
    }

    /// Adds `call` and says so, unless there is a sign that it touches memory that is not held.
    pub fn push(&mut self, call: Call) -> bool {
        let (function, flags) = (&*call.kernel.function, call.kernel.flags);
        let reach = Reach::of(function);
        // Waiting for a grid, a cluster or the previous kernel is itself seen as reaching further.
        let reaches_further = matches!(reach, Reach::Further) && flags == LaunchFlags::default();
        // cudarc lets anyone write the variables of a module that it loaded.
        if reaches_further || function.image.is_none() || !CAN_FREEZE || !self.keep_loaded(function)
        {
            return false;
        }

        let (words, params, spans) = (self.words.len(), self.params.len(), self.spans.len());
        let is_held = self.copy_arguments(call);
        let (own_words, own_spans) = (&self.words[words..], &mut self.spans[spans..]);
        let confined = match reach {
            Reach::Arguments(pointers) => {
                follow(pointers, call, own_words, &self.params[params..], own_spans)
            }
            Reach::Unknown | Reach::Further => false,
        };
        let is_stray =
            |&word: &u64| may_be_address(word) && own_spans.iter().all(|span| span.start != word);
        if !is_held || (!confined && own_words.iter().any(is_stray)) {
            self.words.truncate(words);
            self.params.truncate(params);
            self.spans.truncate(spans);
            return false;
        }
        // The blocks of a `persistent` grid, or of any that just fills the GPU, may wait for each other.
        let fills_gpu = call.kernel.is_persistent
            || call.plan.grid.count() == u64::from(call.plan.resident_blocks);
        self.calls.push(Kept {
            name: call.kernel.binding.name,
            id: function.id,
            function: function.raw,
            flags,
            shape: call.plan.shape(),
            confined,
            exclusive: !confined || fills_gpu || flags.cooperative || flags.dependent,
            words: Part(words, self.words.len()),
            params: Part(params, self.params.len()),
            spans: Part(spans, self.spans.len()),
        });
        true
    }

    /// Says whether the function's module now stays loaded.
    fn keep_loaded(&mut self, function: &LoadedFunction) -> bool {
        let is_its = |kept: &Arc<_>| ptr::eq(&**kept, function.module.as_ptr());
        self.modules.iter().any(is_its)
            || (function.module.upgrade())
                .map(|module| self.modules.push(module))
                .is_some()
    }

    /// Says whether all their buffers are held.
    fn copy_arguments(&mut self, call: Call) -> bool {
        let (first, mut is_held) = (self.words.len(), true);
        for arg in call.args {
            self.params.push(self.words.len() - first);
            // Copies of a size that the compiler knows are much the quickest.
            match arg.bytes() {
                bytes @ [_, _, _, _] => self.words.push(word_of(bytes)),
                bytes @ [_, _, _, _, _, _, _, _] => self.words.push(word_of(bytes)),
                bytes => self
                    .words
                    .extend(bytes.chunks(size_of::<u64>()).map(word_of)),
            }
            for buffer in arg.buffers() {
                is_held &= match buffer.release {
                    Release::Held => true,
                    Release::Nothing => buffer.address == 0,
                    _ => false,
                };
                self.spans.push(Span {
                    start: buffer.address,
                    end: buffer.address.saturating_add(buffer.bytes as u64),
                    written: buffer.access == Access::Write,
                });
            }
        }
        is_held
    }

    /// The binding of a call.
    pub fn name(&self, at: usize) -> &'static str {
        self.calls[at].name
    }

    /// Whether a call is known to touch nothing but its buffers.
    #[inline]
    pub fn is_confined(&self, at: usize) -> bool {
        self.calls[at].confined
    }

    /// A call as the driver takes it. `pointers` is room for the addresses of its arguments.
    pub fn node<'a>(&'a self, at: usize, pointers: &'a mut Pointers) -> KernelNode<'a> {
        let call = &self.calls[at];
        let words = call.words.of(&self.words);
        let address = |&first: &usize| words[first..].as_ptr().cast_mut().cast();
        pointers.0.clear();
        (pointers.0).extend(call.params.of(&self.params).iter().map(address));
        KernelNode {
            function: call.function,
            shape: call.shape,
            flags: call.flags,
            params: &mut pointers.0,
        }
    }

    /// Whether the order of two calls may matter.
    pub fn conflict(&self, first: usize, second: usize) -> bool {
        let (first, second) = (&self.calls[first], &self.calls[second]);
        let clash =
            |a: &Span, b: &Span| (a.written || b.written) && a.start < b.end && b.start < a.end;
        let others = second.spans.of(&self.spans);
        first.exclusive
            || second.exclusive
            || (first.spans.of(&self.spans).iter()).any(|a| others.iter().any(|b| clash(a, b)))
    }

    /// Whether both launch the same functions in the same order and with the same flags, which no update can change.
    pub fn has_kernels_of(&self, other: &Self) -> bool {
        let kernel = |call: &Kept| (call.id, call.flags);
        self.len() == other.len()
            && (self.calls.iter().map(kernel)).eq(other.calls.iter().map(kernel))
    }

    /// Equal for sequences that have the same kernels.
    pub fn hash_of_kernels(&self) -> u64 {
        let mut hasher = FxHasher::default();
        self.calls.iter().for_each(|call| call.id.hash(&mut hasher));
        hasher.finish()
    }

    /// Whether a call has the shape and the arguments that it has in `other`.
    #[inline]
    pub fn same_launch(&self, other: &Self, at: usize) -> bool {
        let (ours, theirs) = (&self.calls[at], &other.calls[at]);
        ours.shape == theirs.shape && ours.words.of(&self.words) == theirs.words.of(&other.words)
    }

    /// Whether a call touches the memory that it does in `other`, and in the same way.
    #[inline]
    pub fn same_accesses(&self, other: &Self, at: usize) -> bool {
        let (ours, theirs) = (&self.calls[at], &other.calls[at]);
        ours.exclusive == theirs.exclusive
            && ours.spans.of(&self.spans) == theirs.spans.of(&other.spans)
    }
}

/// Room for the addresses of one call's arguments.
#[derive(Default)]
pub(super) struct Pointers(Vec<*mut c_void>);

// SAFETY: the addresses are written anew before each use, under one borrow of what they point at.
unsafe impl Send for Pointers {}
// SAFETY: nothing is done with a shared reference.
unsafe impl Sync for Pointers {}

/// Marks the spans that the body may write, and says whether each of its `pointers` is one of the call's buffers.
fn follow(
    pointers: &[Pointer],
    call: Call,
    words: &[u64],
    params: &[usize],
    spans: &mut [Span],
) -> bool {
    pointers.iter().all(|pointer| {
        let address = params
            .get(pointer.param)
            .and_then(|first| words.get(first + pointer.word));
        let Some(&address) = address else {
            return false;
        };
        if pointer.written {
            let same = spans.iter_mut().filter(|span| span.start == address);
            same.for_each(|span| span.written = true);
        }
        let buffers = call.args[pointer.param].buffers();
        buffers.iter().any(|buffer| buffer.address == address)
    })
}

/// Counts are smaller than any address, and the bits of floats and of negative numbers are larger.
fn may_be_address(word: u64) -> bool {
    (1 << 32..1 << 57).contains(&word)
}

/// These are all the processors that CUDA runs on.
const CAN_FREEZE: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

/// Up to eight bytes, followed by zeros. A struct's padding gets some value, so that it may be compared. If that
/// differs between runs, a node is updated in vain.
#[inline]
fn word_of(bytes: &[MaybeUninit<u8>]) -> u64 {
    let mut padded = [MaybeUninit::new(0); size_of::<u64>()];
    padded[..bytes.len()].copy_from_slice(bytes);
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: any bytes are a `MaybeUninit`. The block is empty, so its output is whatever bits the register held.
    unsafe {
        let word: u64;
        let loose = std::mem::transmute::<[MaybeUninit<u8>; 8], MaybeUninit<u64>>(padded);
        std::arch::asm!("/* {0} */", inlateout(reg) loose => word, options(pure, nomem, nostack, preserves_flags));
        word
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    unreachable!("no call is kept on this processor")
}
