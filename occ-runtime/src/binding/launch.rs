//! A planned call: takes the arguments, keeps cudarc's ordering, and launches.

use std::{ffi::c_void, marker::PhantomData, ptr};

use cudarc::driver::{CudaStream, DeviceRepr};

use super::Binding;
use crate::{
    Buffer, BufferMut, LaunchOptions, Owner, Plan, Result,
    driver::{self, CUdeviceptr, LaunchFlags, RawFunction},
    error::Fault,
    loan::{Debt, check_waits},
    memo::Entry,
};

/// One argument, ready for the driver.
#[derive(Clone, Copy)]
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

    /// Where the driver finds the argument. A buffer's address is put into `place`.
    #[inline(always)]
    pub(crate) fn pointer(&self, place: &mut CUdeviceptr) -> *mut c_void {
        match self.0 {
            Payload::Value {
                start, size: 1.., ..
            } => return start.cast_mut().cast(),
            // An empty C++ struct has one byte, which the driver reads.
            Payload::Value { .. } => *place = 0,
            Payload::Buffer { address, .. } => *place = address,
        }
        ptr::from_mut(place).cast()
    }
}

/// A call with its plan.
#[derive(Clone, Copy)]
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

/// What a launch needs of its memo entry, copied out so that no borrow lasts while the user's keys run.
#[derive(Clone, Copy)]
pub(crate) struct Planned {
    pub plan: Plan,
    /// `None` for a preview.
    pub kernel: Option<(RawFunction, LaunchFlags)>,
}

impl Planned {
    #[inline(always)]
    pub fn new(binding: &Binding, entry: &Entry, plan: Plan) -> Self {
        Self {
            plan,
            kernel: Some((entry.function.raw, binding.flags(entry))),
        }
    }
}

impl<'a> Launch<'a> {
    #[inline(always)]
    pub(crate) fn new(
        binding: &'static Binding,
        Planned { plan, kernel }: Planned,
        options: &LaunchOptions<'a>,
    ) -> Self {
        let action = match kernel {
            Some((function, flags)) if !options.dry_run && !plan.is_empty() => {
                Action::Run(function, flags)
            }
            _ => Action::Nothing,
        };
        Self {
            binding,
            plan,
            stream: options.stream(),
            action,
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
    #[inline(always)]
    pub(crate) fn with(&self, plan: Plan) -> Self {
        Self { plan, ..*self }
    }

    /// Evaluates a `|plan| …` key.
    #[inline(always)]
    pub fn ask<R>(&self, key: impl FnOnce(&Plan) -> R) -> Result<R> {
        let answer = key(&self.plan);
        if let Some(stream) = self.stream {
            // The closure may have made another context current.
            driver::enter(stream.context())?;
        }
        Ok(answer)
    }

    /// A parameter that is passed by value.
    #[inline(always)]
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
    #[inline(always)]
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
    #[inline(always)]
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
        let access = if owner.is_untracked() {
            Access::UntrackedWrite
        } else {
            Access::Write {
                bytes: B::len(buffer) * size_of::<T>(),
            }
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
    #[inline(always)]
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
    #[inline(always)]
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
    #[inline(always)]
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

    /// Launches, and records the buffers' events. Calls that are not inlined get copies of `args`, which lets the
    /// compiler keep the originals in registers.
    ///
    /// # Safety
    /// `args` are those of the binding, made by this value, and the kernel is sound to run with them and this plan.
    // Without optimization, inlining would only slow the build.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn submit<const N: usize>(&self, args: &[Arg; N]) -> Result<Plan> {
        let Some(stream) = self.stream else {
            return Ok(self.plan);
        };
        let name = self.binding.name;
        let blame = move |fault: Fault| fault.of(name);
        match self.action {
            Action::Nothing => {}
            Action::Run(function, flags) => {
                check_waits(stream).map_err(blame)?;
                let (mut places, mut pointers) = ([0; N], [ptr::null_mut(); N]);
                for ((pointer, place), arg) in pointers.iter_mut().zip(&mut places).zip(args) {
                    *pointer = arg.pointer(place);
                }
                // SAFETY: the pointers lead to `places` and to values that `args` borrow. Count and sizes were checked at load where they can be known,
                // and the caller vouches for the rest.
                unsafe {
                    driver::launch(
                        function,
                        self.plan.shape(),
                        flags,
                        stream.cu_stream(),
                        &mut pointers,
                        Some(stream.context()),
                    )
                }
                .map_err(blame)?;
                if Debt::any_due(args.iter().map(|arg| &arg.1), stream) {
                    settle(&{ *args }, stream, name)?;
                }
            }
            Action::Show { visit, lend } => {
                if lend {
                    check_waits(stream).map_err(blame)?;
                }
                let args = &{ *args };
                let outcome = visit(args);
                // A tuner that failed may still have queued work on the buffers.
                settle(args, stream, name)?;
                outcome?;
            }
        }
        Ok(self.plan)
    }
}

fn settle(args: &[Arg], stream: &CudaStream, name: &'static str) -> Result<()> {
    if driver::is_pinned(stream) {
        driver::enter(stream.context())?;
    }
    Debt::settle(args.iter().map(|arg| arg.1)).map_err(|fault| fault.of(name))
}

impl Binding {
    #[inline(always)]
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
