//! One call of a kernel, as a value. A wrapper builds it, and whatever is done with it lives in a module above this one.

use std::{
    ffi::c_void,
    mem::MaybeUninit,
    ptr::{self, NonNull},
    slice,
};

use cudarc::driver::DeviceRepr;

use crate::{
    binding::{Holds, Param},
    driver::{self, CUdeviceptr, RawFunction},
    loading::{GuardedCopy, SpecializedCopy},
    memory::Release,
    planner::Plan,
    prepare::Prepared,
};

/// A kernel with its flags, a plan and the arguments.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub kernel: &'a Prepared,
    pub plan: &'a Plan,
    /// One for each of the kernel's parameters, and then one for each `#[reaches]`, which the driver ignores.
    pub args: &'a [Arg<'a>],
    /// What runs in place of the kernel. Its assumptions hold for this call.
    pub copy: Option<&'a SpecializedCopy>,
    /// What runs in place of either.
    pub guard: Option<Guard<'a>>,
}

/// A guarded copy, and the parameter that it has after the kernel's own.
#[derive(Clone, Copy)]
pub(crate) struct Guard<'a> {
    pub copy: &'a GuardedCopy,
    pub bounds: &'a [u64],
}

impl<'a> Call<'a> {
    /// A call of the kernel as it is.
    #[inline]
    pub fn new(kernel: &'a Prepared, plan: &'a Plan, args: &'a [Arg<'a>]) -> Self {
        Self {
            kernel,
            plan,
            args,
            copy: None,
            guard: None,
        }
    }

    /// The function that runs.
    #[inline]
    pub fn raw(&self) -> RawFunction {
        self.function().1
    }

    /// The same with its identity, which unlike its handle is never reused.
    #[inline]
    pub fn function(&self) -> (u64, RawFunction) {
        match (self.guard, self.copy) {
            (Some(Guard { copy, .. }), _) => (copy.id, copy.raw),
            (None, Some(copy)) => (copy.id, copy.raw),
            (None, None) => (self.kernel.function.id, self.kernel.function.raw),
        }
    }

    /// Every buffer that the kernel is given.
    #[inline]
    pub fn buffers(&self) -> impl Iterator<Item = &'a BufferArg<'a>> + use<'a> {
        self.args.iter().flat_map(Arg::buffers)
    }

    /// The same, each with what the binding says of it.
    pub fn declared_buffers(
        &self,
    ) -> impl Iterator<Item = (&'a BufferArg<'a>, &'static Param)> + use<'a> {
        let binding = self.kernel.binding;
        let params = binding.params.iter().chain(binding.reached);
        params.zip(self.args).flat_map(|(param, arg)| {
            let declared = match arg {
                Arg::Packed(..) => param.nested(),
                Arg::Value(_) | Arg::Buffer(_) => slice::from_ref(param),
            };
            arg.buffers().iter().zip(declared)
        })
    }

    /// Whether one of its buffers shares a byte with another, and the kernel may write either.
    pub fn is_aliased(&self, buffer: &BufferArg) -> bool {
        self.buffers().any(|other| {
            other.address.max(buffer.address) < other.end().min(buffer.end())
                && !ptr::eq(other, buffer)
                && [other.access, buffer.access] != [Access::Read; 2]
        })
    }

    /// Where the driver finds each argument.
    #[inline]
    pub fn params(&self) -> impl Iterator<Item = *mut c_void> + use<'a> {
        let declared = self.args.iter().take(self.kernel.binding.params.len());
        let bounds = self.guard.map(|it| it.bounds.as_ptr().cast_mut().cast());
        (declared.map(|arg| arg.bytes().as_ptr().cast_mut().cast())).chain(bounds)
    }
}

/// The value of one of the kernel's parameters.
// With a tag of its own, a wrapper knows each argument's variant as a constant.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Arg<'a> {
    /// Bytes that are passed as they are. A struct's padding is not initialized.
    Value(&'a [MaybeUninit<u8>]),
    /// A pointer.
    Buffer(BufferArg<'a>),
    /// A struct or an array, and the buffers whose addresses are among its bytes.
    Packed(&'a [MaybeUninit<u8>], Nested<'a>),
}

// A wrapper keeps one for each parameter on its stack.
const _: () = assert!(size_of::<Arg>() <= 72);

/// An exclusive borrow that the copies of one [`Arg`] share.
#[derive(Clone, Copy)]
pub struct Nested<'a>(NonNull<[BufferArg<'a>]>);

/// Device memory that a call may touch, lent to its stream.
#[derive(Clone, Copy)]
pub struct BufferArg<'a> {
    /// The binding's name for it.
    pub(crate) name: &'static str,
    /// 0 for `None`.
    pub(crate) address: CUdeviceptr,
    pub(crate) bytes: usize,
    pub(crate) element_size: usize,
    /// What it holds, if only this call knows that.
    pub(crate) erased: Option<Holds>,
    /// Where the address is in its parameter. A launch passes less than 32 KiB.
    pub(crate) offset: u16,
    pub(crate) access: Access,
    /// The dimensions of the tensor map that the kernel gets there in place of its address, or 0.
    pub(crate) map_rank: u8,
    /// The shared memory that a box of that map takes, in units of 16 bytes.
    pub(crate) box_units: u16,
    pub(crate) release: Release<'a>,
}

impl<'a> BufferArg<'a> {
    const BOX_UNIT: u32 = 16;

    /// The address after its last byte.
    #[inline]
    pub(crate) fn end(&self) -> CUdeviceptr {
        self.address.saturating_add(self.bytes as u64)
    }

    /// What it holds, if `param` declares it.
    pub(crate) fn holds(&self, param: &Param) -> Holds {
        (self.erased).unwrap_or_else(|| Holds::of_type(param.element_name()))
    }

    /// Whether the kernel gets a tensor map of it.
    #[inline]
    pub(crate) fn is_mapped(&self) -> bool {
        self.map_rank != 0
    }

    pub(crate) fn set_map(&mut self, rank: usize, box_bytes: u64) {
        self.map_rank = rank as u8;
        // No GPU has nearly so much shared memory.
        self.box_units = (box_bytes.div_ceil(Self::BOX_UNIT.into()).try_into()).unwrap_or(u16::MAX);
    }

    pub(crate) fn box_bytes(&self) -> u32 {
        u32::from(self.box_units) * Self::BOX_UNIT
    }

    /// `len` elements of `T` that have been lent.
    #[inline]
    pub(crate) fn new<T>(
        name: &'static str,
        access: Access,
        (len, (address, release)): (usize, (CUdeviceptr, Release<'a>)),
    ) -> Self {
        Self {
            name,
            address,
            bytes: len.saturating_mul(size_of::<T>()),
            element_size: size_of::<T>(),
            erased: None,
            offset: 0,
            access,
            map_rank: 0,
            box_units: 0,
            release,
        }
    }
}

/// What the kernel does with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// It is declared `&[T]`, but the kernel is known to write to it.
    WriteThroughShared,
}

impl<'a> Arg<'a> {
    /// Stands in for an argument that is yet to be made.
    pub(crate) const UNSET: Self = Self::Value(&[]);

    #[inline]
    pub(crate) fn value<T: DeviceRepr>(value: &'a T) -> Self {
        Self::Value(Self::bytes_for(value))
    }

    /// What the kernel gets for `value`. An empty C++ struct has one byte, which the driver reads.
    #[inline]
    pub(crate) fn bytes_for<T: DeviceRepr>(value: &T) -> &[MaybeUninit<u8>] {
        if size_of::<T>() == 0 {
            bytes_of(&0u8)
        } else {
            bytes_of(value)
        }
    }

    pub(crate) fn packed(bytes: &'a [MaybeUninit<u8>], buffers: &'a mut [BufferArg<'a>]) -> Self {
        Self::Packed(bytes, Nested(buffers.into()))
    }

    /// What the kernel gets.
    #[inline]
    pub(crate) fn bytes(&self) -> &[MaybeUninit<u8>] {
        match self {
            Self::Value(bytes) | Self::Packed(bytes, _) => bytes,
            Self::Buffer(buffer) => bytes_of(&buffer.address),
        }
    }

    /// The buffers whose addresses are among its bytes.
    #[inline]
    pub(crate) fn buffers(&self) -> &[BufferArg<'a>] {
        match self {
            Self::Value(_) => &[],
            Self::Buffer(buffer) => slice::from_ref(buffer),
            // SAFETY: they are borrowed for `'a`, and `buffers_mut` changes them only before there is a copy.
            Self::Packed(_, Nested(buffers)) => unsafe { buffers.as_ref() },
        }
    }

    /// # Safety
    /// There is no copy of this argument.
    pub(crate) unsafe fn buffers_mut(&mut self) -> &mut [BufferArg<'a>] {
        match self {
            Self::Value(_) => &mut [],
            Self::Buffer(buffer) => slice::from_mut(buffer),
            // SAFETY: they are borrowed exclusively for `'a`, and nothing else leads to them.
            Self::Packed(_, Nested(buffers)) => unsafe { buffers.as_mut() },
        }
    }
}

#[inline]
fn bytes_of<T: DeviceRepr>(value: &T) -> &[MaybeUninit<u8>] {
    driver::bytes_of(slice::from_ref(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads an argument as the driver does.
    fn read<T>(arg: &Arg) -> T {
        assert_eq!(arg.bytes().len(), size_of::<T>());
        // SAFETY: each test names the type that it passed.
        unsafe { arg.bytes().as_ptr().cast::<T>().read() }
    }

    #[test]
    fn values_reach_the_driver_whole_with_or_without_padding() {
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(C)]
        struct Padded(u8, f64);
        // SAFETY: it is plain data.
        unsafe impl DeviceRepr for Padded {}

        assert_eq!(read::<Padded>(&Arg::value(&Padded(1, 2.5))), Padded(1, 2.5));
        assert_eq!(read::<u8>(&Arg::value(&[0u32; 0])), 0);
    }

    #[test]
    fn a_buffer_reaches_the_driver_as_its_address() {
        let arg = Arg::Buffer(BufferArg {
            name: "x",
            address: 0x7f00_0000_1000,
            bytes: 64,
            element_size: 4,
            erased: None,
            offset: 0,
            access: Access::Write,
            map_rank: 0,
            box_units: 0,
            release: Release::Nothing,
        });
        let moved = [arg];
        assert_eq!(read::<u64>(&moved[0]), 0x7f00_0000_1000);
        assert_eq!(moved[0].buffers()[0].bytes, 64);
    }
}
