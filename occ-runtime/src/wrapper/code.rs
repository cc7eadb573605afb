//! Which code a call runs: the kernel as it is, or under `specialize` or `bounded` a copy.

use cudarc::driver::CudaStream;

use super::argument::Argument;
use crate::{
    driver::word_of,
    launch::{Arg, specialize},
    loading::SpecializedCopy,
    memory::MemoryKind,
    planner::Plan,
    prepare::Prepared,
};

/// A binding's choice of code. It is a type, so that other bindings' wrappers hold none of the work.
#[expect(private_interfaces, reason = "only this crate can name the trait")]
pub trait Code: Copy {
    /// Whether occ must keep the kernel in bounds.
    #[inline]
    fn is_bounded(self) -> bool {
        false
    }

    /// The kind of the buffer that is least surely the call's alone, where that matters.
    #[inline]
    fn memory_kind<const N: usize>(self, _arguments: &[&mut dyn Argument; N]) -> MemoryKind {
        MemoryKind::Raw
    }

    /// The copy that this call may run, which is compiled now if need be. `memory` is that of `args`.
    ///
    /// # Safety
    /// `kernel` is loaded in the stream's context, and `args` are those of its binding.
    unsafe fn copy<'k, const N: usize>(
        self,
        kernel: &'k Prepared,
        plan: &Plan,
        args: &[Arg; N],
        memory: MemoryKind,
        stream: &CudaStream,
    ) -> Option<&'k SpecializedCopy>;
}

/// The kernel as it is.
#[derive(Clone, Copy)]
pub struct Original;

/// The `specialize` key, with the position of each [`integer`] among the kernel's parameters.
#[derive(Clone, Copy)]
pub struct Specialize<const K: usize>(pub [usize; K]);

#[expect(private_interfaces, reason = "only this crate can name the trait")]
impl Code for Original {
    #[inline]
    unsafe fn copy<'k, const N: usize>(
        self,
        _: &'k Prepared,
        _: &Plan,
        _: &[Arg; N],
        _: MemoryKind,
        _: &CudaStream,
    ) -> Option<&'k SpecializedCopy> {
        None
    }
}

#[expect(private_interfaces, reason = "only this crate can name the trait")]
impl<const K: usize> Code for Specialize<K> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn memory_kind<const N: usize>(self, arguments: &[&mut dyn Argument; N]) -> MemoryKind {
        let mut kind = MemoryKind::Device;
        for argument in arguments {
            let _ = argument.owners(&mut |_, owner, _| {
                kind = kind.max(owner.kind());
                Ok(())
            });
        }
        kind
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn copy<'k, const N: usize>(
        self,
        kernel: &'k Prepared,
        plan: &Plan,
        args: &[Arg; N],
        memory: MemoryKind,
        stream: &CudaStream,
    ) -> Option<&'k SpecializedCopy> {
        let mut integers = [(0, 0); K];
        // An index that is not a loop's own would keep `args` in memory.
        for (position, arg) in args.iter().enumerate() {
            for (integer, wanted) in integers.iter_mut().zip(self.0) {
                if let (&Arg::Value(bytes), true) = (arg, position == wanted) {
                    *integer = (position, word_of(bytes));
                }
            }
        }
        let buffers = specialize::Buffers::of(args, memory);
        // SAFETY: the caller vouches for the kernel.
        unsafe { specialize::choose(kernel, plan, integers, buffers, stream) }
    }
}

/// The `bounded` key, and the code that runs where nothing needs a guard.
#[derive(Clone, Copy)]
pub struct Bounded<C>(pub C);

#[expect(private_interfaces, reason = "only this crate can name the trait")]
impl<C: Code> Code for Bounded<C> {
    #[inline]
    fn is_bounded(self) -> bool {
        true
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn memory_kind<const N: usize>(self, arguments: &[&mut dyn Argument; N]) -> MemoryKind {
        self.0.memory_kind(arguments)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn copy<'k, const N: usize>(
        self,
        kernel: &'k Prepared,
        plan: &Plan,
        args: &[Arg; N],
        memory: MemoryKind,
        stream: &CudaStream,
    ) -> Option<&'k SpecializedCopy> {
        // SAFETY: the caller vouches for it.
        unsafe { self.0.copy(kernel, plan, args, memory, stream) }
    }
}

/// A type that `specialize` can name.
#[diagnostic::on_unimplemented(
    message = "`specialize` names integers of up to 64 bits and `bool`s, and `{Self}` is none",
    label = "not such an integer"
)]
pub trait Known {}

macro_rules! known {
    ($($ty:ty)*) => {$(#[diagnostic::do_not_recommend] impl Known for $ty {})*};
}
known!(bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

/// The position of a parameter of the type `T`.
#[inline]
pub const fn integer<T: Known>(position: usize) -> usize {
    position
}
