//! A planned call: takes the arguments, keeps cudarc's ordering, and launches.

use std::{ffi::c_void, marker::PhantomData, ptr};

use cudarc::driver::{CudaStream, DeviceRepr};

use super::Binding;
use crate::{
    Buffer, BufferMut, Owner, Plan, Result,
    driver::{self, CUdeviceptr, LaunchFlags, RawFunction},
    error::Fault,
    loan::{Debt, check_waits},
    memo::Entry,
};

/// One argument, ready for the driver.
pub struct Arg<'a>(pub(crate) Payload<'a>, Debt<'a>);

#[derive(Clone, Copy)]
#[cfg_attr(
    not(feature = "tune"),
    expect(dead_code, reason = "only the tuner reads `access`")
)]
pub(crate) enum Payload<'a> {
    Value {
        start: *const u8,
        size: usize,
        borrow: PhantomData<&'a ()>,
    },
    Buffer {
        address: CUdeviceptr,
        access: Access,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write {
        bytes: usize,
    },
    /// A `RawBuffer`, which others may be using.
    UntrackedWrite,
}

impl Arg<'_> {
    const NULL: Self = Self(
        Payload::Buffer {
            address: 0,
            access: Access::Read,
        },
        Debt::Nothing,
    );

    #[inline]
    pub(crate) fn pointer(&self) -> *mut c_void {
        match &self.0 {
            // An empty C++ struct has one byte, which the driver reads.
            Payload::Value { size: 0, .. } => ptr::from_ref(&0u8).cast_mut().cast(),
            Payload::Value { start, .. } => start.cast_mut().cast(),
            Payload::Buffer { address, .. } => ptr::from_ref(address).cast_mut().cast(),
        }
    }
}

/// A call with its plan.
pub struct Launch<'a> {
    binding: &'static Binding,
    pub(crate) plan: Plan,
    /// `None` for a preview.
    stream: Option<&'a CudaStream>,
    action: Action<'a>,
}

#[derive(Clone, Copy)]
enum Action<'a> {
    /// A dry run, or an empty extent.
    Nothing,
    Run(RawFunction, LaunchFlags),
    /// Shows the tuner the arguments, with their buffers lent or not.
    #[cfg_attr(not(feature = "tune"), expect(dead_code))]
    Show {
        visit: &'a dyn Fn(&[Arg]) -> Result<()>,
        lend: bool,
    },
}

impl<'a> Launch<'a> {
    #[inline]
    pub(crate) fn new(
        binding: &'static Binding,
        entry: &Entry,
        plan: Plan,
        stream: &'a CudaStream,
        dry_run: bool,
    ) -> Self {
        let action = if dry_run || plan.is_empty() {
            Action::Nothing
        } else {
            Action::Run(entry.function.raw, binding.flags(entry))
        };
        Self {
            binding,
            plan,
            stream: Some(stream),
            action,
        }
    }

    pub(crate) fn preview(binding: &'static Binding, plan: Plan) -> Self {
        Self {
            binding,
            plan,
            stream: None,
            action: Action::Nothing,
        }
    }

    /// A call that hands its arguments to `visit` in place of the driver.
    #[cfg(feature = "tune")]
    pub(crate) fn showing(
        &self,
        plan: Plan,
        lend: bool,
        visit: &'a dyn Fn(&[Arg]) -> Result<()>,
    ) -> Self {
        Self {
            plan,
            action: Action::Show { visit, lend },
            ..*self
        }
    }

    /// The same call with another plan of the same work.
    #[cfg(feature = "tune")]
    #[inline]
    pub(crate) fn with(&self, plan: Plan) -> Self {
        Self { plan, ..*self }
    }

    /// Evaluates a `|plan| …` key.
    #[inline]
    pub fn ask<R>(&self, key: impl FnOnce(&Plan) -> R) -> Result<R> {
        let answer = key(&self.plan);
        if let Some(stream) = self.stream {
            // The closure may have made another context current.
            driver::enter(stream.context())?;
        }
        Ok(answer)
    }

    /// A parameter that is passed by value.
    #[inline]
    pub fn value<'b, T: DeviceRepr>(&self, value: &'b T) -> Arg<'b> {
        Arg(
            Payload::Value {
                start: ptr::from_ref(value).cast(),
                size: size_of::<T>(),
                borrow: PhantomData,
            },
            Debt::Nothing,
        )
    }

    /// A `&[T]` parameter.
    #[inline]
    pub fn read<'b, T, B: Buffer<T> + ?Sized>(
        &self,
        name: &'static str,
        buffer: &'b B,
    ) -> Result<Arg<'b>>
    where
        'a: 'b,
    {
        let owner = buffer.owner();
        let Some(stream) = self.lender(name, owner)? else {
            return Ok(Arg::NULL);
        };
        let (address, guard) = buffer.lend(stream);
        Ok(Arg(
            Payload::Buffer {
                address,
                access: Access::Read,
            },
            Debt::new(guard, owner.always_records()),
        ))
    }

    /// A `&mut [T]` parameter.
    #[inline]
    pub fn write<'b, T, B: BufferMut<T> + ?Sized>(
        &self,
        name: &'static str,
        buffer: &'b mut B,
    ) -> Result<Arg<'b>>
    where
        'a: 'b,
    {
        let owner = buffer.owner();
        let always_record = owner.always_records();
        let access = match owner {
            Owner::Caller => Access::UntrackedWrite,
            _ => Access::Write {
                bytes: B::len(buffer) * size_of::<T>(),
            },
        };
        let Some(stream) = self.lender(name, owner)? else {
            return Ok(Arg(Payload::Buffer { address: 0, access }, Debt::Nothing));
        };
        let (address, guard) = buffer.lend_mut(stream);
        Ok(Arg(
            Payload::Buffer { address, access },
            Debt::new(guard, always_record),
        ))
    }

    /// An `Option<&[T]>` parameter.
    #[inline]
    pub fn read_or_null<'b, T>(
        &self,
        name: &'static str,
        buffer: Option<&'b dyn Buffer<T>>,
    ) -> Result<Arg<'b>>
    where
        'a: 'b,
    {
        buffer.map_or(Ok(Arg::NULL), |buffer| self.read(name, buffer))
    }

    /// An `Option<&mut [T]>` parameter.
    #[inline]
    pub fn write_or_null<'b, T>(
        &self,
        name: &'static str,
        buffer: &'b mut Option<&mut dyn BufferMut<T>>,
    ) -> Result<Arg<'b>>
    where
        'a: 'b,
    {
        buffer
            .as_deref_mut()
            .map_or(Ok(Arg::NULL), |buffer| self.write(name, buffer))
    }

    /// Checks a buffer's owner, and gives the stream to lend it to unless nothing will run.
    #[inline]
    fn lender(&self, name: &'static str, owner: Owner) -> Result<Option<&'a CudaStream>> {
        let Some(stream) = self.stream else {
            return Ok(None);
        };
        owner.admit(stream, self.binding.name, name)?;
        Ok(Some(stream).filter(|_| {
            matches!(
                self.action,
                Action::Run(..) | Action::Show { lend: true, .. }
            )
        }))
    }

    /// Launches, and records the buffers' events.
    ///
    /// # Safety
    /// `args` are those of the binding, made by this value, and the kernel is sound to run with them and this plan.
    #[inline]
    pub unsafe fn submit<const N: usize>(&self, args: &[Arg; N]) -> Result<Plan> {
        // SAFETY: the caller vouches for the kernel, and the pointers lead into `args`.
        unsafe { self.run(args, &mut args.each_ref().map(Arg::pointer)) }?;
        Ok(self.plan)
    }

    /// # Safety
    /// As for [`Self::submit`]; `pointers` are those of `args`.
    #[inline]
    unsafe fn run(&self, args: &[Arg], pointers: &mut [*mut c_void]) -> Result<()> {
        let Some(stream) = self.stream else {
            return Ok(());
        };
        let blame = |fault: Fault| fault.of(self.binding.name);
        let outcome = match self.action {
            Action::Nothing => return Ok(()),
            Action::Show { visit, lend: false } => return visit(args),
            Action::Show { visit, lend: true } => {
                check_waits(stream).map_err(blame)?;
                visit(args)
            }
            Action::Run(function, flags) => {
                check_waits(stream).map_err(blame)?;
                // SAFETY: count and sizes were checked at load where they can be known; the caller vouches for the rest.
                unsafe {
                    driver::launch(function, &self.plan, flags, stream.cu_stream(), pointers)
                }
                .map_err(blame)?;
                Ok(())
            }
        };
        // A tuner that failed may still have queued work on the buffers.
        Debt::settle(args.iter().map(|arg| arg.1)).map_err(blame)?;
        outcome
    }
}

impl Binding {
    #[inline]
    pub(crate) fn flags(&self, entry: &Entry) -> LaunchFlags {
        let ladder = &entry.ladder;
        LaunchFlags {
            cluster: ladder.kernel.cluster_attribute(ladder.cluster),
            cooperative: self.cooperative,
            // On an older GPU the kernel simply starts after the previous one, which is always right.
            dependent: self.dependent_launch && ladder.device.is_hopper_or_later(),
        }
    }
}
