//! Calls that are kept for later, with copies of their arguments.

use std::{
    ffi::c_void,
    hash::{Hash, Hasher},
    ptr,
    sync::Arc,
};

use rustc_hash::FxHasher;

use super::{
    libraries::Capture,
    reach::{Pointer, Reach},
    report::Why,
};
use crate::{
    base::Dim3,
    driver::{HAS_WORDS, KernelNode, LaunchFlags, Node, RawFunction, Tiling, push_words},
    launch::call::{Access, BufferArg, Call},
    loading::{DriverModule, LoadedFunction},
    memory::{Chunk, Release},
};

/// What a report calls a library's work.
pub(super) const LIBRARY: &str = "library_call";

/// The driver keeps about as much for a node as for this many words of arguments.
const WORDS_PER_NODE: usize = 512;

/// Calls in the order that they were made. Adding one allocates nothing once the vectors have grown.
#[derive(Default)]
pub(super) struct Sequence {
    calls: Vec<Kept>,
    /// The arguments, each padded with zeros to whole words.
    words: Vec<u64>,
    /// The first word of each argument, counted from the first of its call.
    params: Vec<usize>,
    spans: Vec<Span>,
    /// Keeps every call's function loaded.
    modules: Vec<Arc<DriverModule>>,
    /// What the calls need until they are launched.
    captures: Vec<Arc<Capture>>,
    chunks: Vec<Arc<Chunk>>,
    /// The nodes of the captures.
    child_nodes: usize,
}

#[derive(Clone, Copy)]
struct Kept {
    name: &'static str,
    /// The function's identity, which unlike its handle is never reused; or that of a library call's kernels.
    id: u64,
    work: Work,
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

#[derive(Clone, Copy)]
enum Work {
    Kernel(RawFunction),
    /// The capture at this position. Its identity is the call's one word.
    Library(usize),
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
        self.captures.clear();
        self.chunks.clear();
        self.child_nodes = 0;
    }

    /// About how many nodes its graph is worth in memory.
    pub fn nodes(&self) -> usize {
        self.len() + self.child_nodes + self.words.len() / WORDS_PER_NODE
    }

    pub fn has_library(&self) -> bool {
        !self.captures.is_empty()
    }

    /// What a graph keeps of it, to compare later calls with.
    pub fn outline(&self) -> Self {
        let mut outline = Self {
            modules: self.modules.clone(),
            ..Self::default()
        };
        outline.copy_from(self);
        outline
    }

    /// Takes the arguments and shapes of `other`, which has the same kernels.
    pub fn copy_from(&mut self, other: &Self) {
        self.calls.clone_from(&other.calls);
        self.words.clone_from(&other.words);
        self.params.clone_from(&other.params);
        self.spans.clone_from(&other.spans);
        self.child_nodes = other.child_nodes;
    }

    /// Adds `call`, unless there is a sign that it touches memory that is not held.
    pub fn push(&mut self, call: Call) -> Result<(), Why> {
        let (binding, flags, (id, raw)) = (call.kernel.binding, call.kernel.flags, call.function());
        let (words, params, spans) = (self.words.len(), self.params.len(), self.spans.len());
        let confined = self.copy_and_judge(call).inspect_err(|_| {
            self.words.truncate(words);
            self.params.truncate(params);
            self.spans.truncate(spans);
        })?;
        if let Some(guard) = call.guard {
            // It comes before the `#[reaches]`, which the driver ignores.
            let position = params + binding.params.len();
            self.params.insert(position, self.words.len() - words);
            self.words.extend(guard.bounds);
        }
        // The blocks of a `persistent` grid, or of any that just fills the GPU, may wait for each other.
        let fills_gpu = !binding.is_built_in
            && (call.kernel.is_persistent
                || call.plan.grid.count() == u64::from(call.plan.resident_blocks));
        self.calls.push(Kept {
            name: binding.name,
            id,
            work: Work::Kernel(raw),
            flags,
            shape: call.plan.shape(),
            confined,
            exclusive: !confined || fills_gpu || flags.cooperative || flags.dependent,
            words: Part(words, self.words.len()),
            params: Part(params, self.params.len()),
            spans: Part(spans, self.spans.len()),
        });
        Ok(())
    }

    /// Adds the arguments of `call`, and says whether it is known to touch nothing but its buffers.
    #[inline]
    fn copy_and_judge(&mut self, call: Call) -> Result<bool, Why> {
        let (binding, function) = (call.kernel.binding, &*call.kernel.function);
        let (words, params, spans) = (self.words.len(), self.params.len(), self.spans.len());
        let has_map = self.copy_arguments(call)?;
        let (reach, has_reached) = (Reach::of(function), !binding.reached.is_empty());
        // Waiting for a grid, a cluster or the previous kernel is itself seen as reaching further.
        if call.kernel.flags == LaunchFlags::default() && !binding.is_built_in {
            reach.is_declared(has_reached, has_map)?;
        }
        // cudarc lets anyone write the variables of a module that it loaded.
        if function.image.is_none() || !HAS_WORDS || !self.keep_loaded(function) {
            return Err(Why::CudarcModule);
        }
        let (words, params) = (&self.words[words..], &self.params[params..]);
        let spans = &mut self.spans[spans..];
        let confined = binding.is_built_in
            || matches!(reach, Reach::Arguments(pointers) if follow(pointers, call, words, params, spans));
        if !confined && !has_reached && has_loose_address(call, words, params, spans) {
            return Err(Why::AddressAsNumber);
        }
        Ok(confined)
    }

    /// Adds a library's work. It runs beside no other call, since libraries share their workspaces.
    pub fn push_library(&mut self, capture: Arc<Capture>) {
        self.calls.push(Kept {
            name: LIBRARY,
            id: capture.kernels,
            work: Work::Library(self.captures.len()),
            flags: LaunchFlags::default(),
            shape: (Dim3::ONE, Dim3::ONE, 0),
            confined: true,
            exclusive: true,
            words: Part(self.words.len(), self.words.len() + 1),
            params: Part(0, 0),
            spans: Part(0, 0),
        });
        self.words.push(capture.id);
        self.child_nodes += capture.work.nodes.len();
        self.captures.push(capture);
    }

    /// Says whether the function's module now stays loaded.
    fn keep_loaded(&mut self, function: &LoadedFunction) -> bool {
        let is_its = |kept: &Arc<_>| ptr::eq(&**kept, function.module.as_ptr());
        self.modules.iter().any(is_its)
            || (function.module.upgrade())
                .map(|module| self.modules.push(module))
                .is_some()
    }

    /// Says whether one of them is a tensor map.
    #[inline]
    fn copy_arguments(&mut self, call: Call) -> Result<bool, Why> {
        let (first, mut has_map) = (self.words.len(), false);
        for arg in call.args {
            self.params.push(self.words.len() - first);
            push_words(&mut self.words, arg.bytes());
            for buffer in arg.buffers() {
                check_held(buffer)?;
                has_map |= buffer.is_mapped();
                if let Release::Uploaded(chunk) = buffer.release
                    && !self.chunks.iter().any(|kept| Arc::ptr_eq(kept, chunk))
                {
                    self.chunks.push(Arc::clone(chunk));
                }
                self.spans.push(Span {
                    start: buffer.address,
                    end: buffer.end(),
                    written: buffer.access == Access::Write,
                });
            }
        }
        Ok(has_map)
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
    pub fn node<'a>(&'a self, at: usize, pointers: &'a mut Pointers) -> Node<'a> {
        let call = &self.calls[at];
        let function = match call.work {
            Work::Kernel(function) => function,
            Work::Library(capture) => return Node::Child(&self.captures[capture].work),
        };
        let words = call.words.of(&self.words);
        let address = |&first: &usize| words[first..].as_ptr().cast_mut().cast();
        pointers.0.clear();
        (pointers.0).extend(call.params.of(&self.params).iter().map(address));
        Node::Kernel(KernelNode {
            function,
            shape: call.shape,
            flags: call.flags,
            params: &mut pointers.0,
        })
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
        let kernel = |call: &Kept| (call.id, call.flags, matches!(call.work, Work::Kernel(_)));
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

/// Fails unless the buffer stays allocated, and all other use of it goes through occ.
#[inline]
pub(super) fn check_held(buffer: &BufferArg) -> Result<(), Why> {
    match buffer.release {
        Release::Held | Release::Pooled(_) | Release::Uploaded(_) => Ok(()),
        Release::Nothing if buffer.address == 0 => Ok(()),
        Release::Rejoin(_) => Err(Why::OtherPool(buffer.name)),
        _ => Err(Why::NotHeld(buffer.name)),
    }
}

/// Whether a word of the arguments may be the address of memory that is none of the call's buffers.
fn has_loose_address(call: Call, words: &[u64], params: &[usize], spans: &[Span]) -> bool {
    const MAP_BYTES: usize = Tiling::BYTES;
    // Counts are smaller than any address, and the bits of floats and of negative numbers are larger.
    let is_loose = |word: u64| {
        (1 << 32..1 << 57).contains(&word) && spans.iter().all(|span| span.start != word)
    };
    call.args.iter().zip(params).any(|(arg, &first)| {
        let maps = || arg.buffers().iter().filter(|buffer| buffer.is_mapped());
        let is_in_map =
            |at: usize| maps().any(|map| at.wrapping_sub(map.offset as usize) < MAP_BYTES);
        let bytes = arg.bytes().len();
        maps().count() * MAP_BYTES < bytes
            && ((0..bytes).step_by(size_of::<u64>()).zip(&words[first..]))
                .any(|(at, &word)| is_loose(word) && !is_in_map(at))
    })
}
