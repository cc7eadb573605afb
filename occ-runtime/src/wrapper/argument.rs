//! What a wrapper passes for each of the kernel's parameters, and how it becomes an [`Arg`].

use std::{marker::PhantomData, mem::MaybeUninit};

use cudarc::driver::{CudaStream, DeviceRepr};
use occ_image::Declared;

use crate::{
    base::{Error, Result},
    binding::{self, Param},
    launch::{Access, Arg, BufferArg},
    memory::{Buffer, BufferMut, Lender, Owner, Release},
    planner::Plan,
    prepare::Prepared,
};

/// One argument, before any buffer in it is lent.
pub trait Argument {
    /// Shows `visit` the name and owner of each buffer in it, and whether the buffer is writable.
    #[inline]
    fn owners(
        &self,
        _visit: &mut dyn FnMut(&'static str, Owner, bool) -> Result<()>,
    ) -> Result<()> {
        Ok(())
    }

    /// The layout and the suffix of its type, if only this call knows that.
    #[inline]
    fn erased(&self) -> Option<(Declared, &'static str)> {
        None
    }

    /// What a launch would get if its buffer were freshly allocated. `None` if only lending shows that.
    fn preview(&self) -> Option<Arg<'_>> {
        None
    }

    /// Makes the stream wait for the buffers in it.
    fn lend<'a>(&'a mut self, lender: Lender<'a>) -> Result<Arg<'a>>;
}

/// Checks each `name: _` against the kernel's parameter.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn check_erased<const N: usize>(
    arguments: &[&mut dyn Argument; N],
    kernel: &Prepared,
) -> Result<()> {
    // The compiler unrolls this loop, and drops all of it for a binding that has none.
    let (mut erased, mut has_any) = ([None; N], false);
    for (erased, argument) in erased.iter_mut().zip(arguments) {
        *erased = argument.erased();
        has_any |= erased.is_some();
    }
    if has_any {
        check_types(&erased, kernel)?;
    }
    Ok(())
}

fn check_types(erased: &[Option<(Declared, &'static str)>], kernel: &Prepared) -> Result<()> {
    let names = (&*kernel.planner.kernel.name, "its image");
    for found in kernel.function.signatures() {
        for (position, (erased, found)) in erased.iter().zip(found).enumerate() {
            if let Some((declared, ty)) = erased {
                binding::check_one(position, (declared, ty), found, names)?;
            }
        }
    }
    Ok(())
}

/// Checks that `stream` may use every buffer, and touches none.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn admit<const N: usize>(
    arguments: &[&mut dyn Argument; N],
    stream: &CudaStream,
    kernel: &'static str,
) -> Result<()> {
    #[inline(never)]
    fn admit_one(lender: Lender, name: &'static str, owner: Owner) -> Result<()> {
        lender.admit(name, owner).map(drop)
    }
    let lender = Lender::new(stream, kernel);
    for argument in arguments {
        argument.owners(&mut |name, owner, _| admit_one(lender, name, owner))?;
    }
    Ok(())
}

/// Makes `stream` wait for every buffer, and gives the arguments as the driver takes them.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn lend<'a, const N: usize>(
    arguments: &'a mut [&mut dyn Argument; N],
    values: &'a impl PlanValues,
    lender: Lender<'a>,
) -> Result<[Arg<'a>; N]> {
    let mut args = [Arg::UNSET; N];
    for (arg, argument) in args.iter_mut().zip(arguments) {
        *arg = argument.lend(lender)?;
    }
    values.fill(&mut args);
    Ok(args)
}

/// Checks the alignment that the kernel needs, and marks the buffers that it writes against its binding's word.
///
/// `args` come straight from [`lend`].
pub(crate) fn apply(kernel: &Prepared, plan: &Plan, args: &mut [Arg]) -> Result<()> {
    for rule in &kernel.remedies.buffers {
        let buffers = args[rule.param].buffers();
        let Some(position) = (buffers.iter()).position(|it| it.offset as usize == rule.offset)
        else {
            continue;
        };
        let BufferArg {
            name,
            address,
            bytes,
            ..
        } = buffers[position];
        let misses = |align: u64| bytes > 0 && !address.is_multiple_of(align);
        let number = |param, offset, size| {
            number(
                kernel.binding.params.get(param)?,
                &args[param],
                offset,
                size,
            )
        };
        let needed = rule.needed.as_ref().filter(|needed| {
            misses(needed.bytes)
                && needed.applies(&kernel.function, (rule.param, rule.offset), plan, &number)
        });
        if let Some(align) = needed
            .map(|it| it.bytes)
            .or(misses(rule.align).then_some(rule.align))
        {
            return Err(Error::Misaligned {
                kernel: kernel.binding.name.to_owned(),
                parameter: name,
                address,
                align,
            });
        }
        if rule.written {
            // SAFETY: `lend` makes each argument once, and nothing has copied them since.
            let buffers = unsafe { args[rule.param].buffers_mut() };
            buffers[position].access = Access::WriteThroughShared;
        }
    }
    Ok(())
}

/// The number in `size` bytes of an argument, unless some of them may be padding.
fn number(param: &Param, arg: &Arg, offset: usize, size: usize) -> Option<u64> {
    (offset..offset + size).rev().try_fold(0, |high: u64, at| {
        let byte = arg.bytes().get(at).filter(|_| param.is_initialized(at))?;
        // SAFETY: the argument has the type that `param` describes, which has a number or an address there.
        Some(high << 8 | u64::from(unsafe { byte.assume_init() }))
    })
}

/// A parameter that is passed by value.
pub struct Value<'v>(&'v [MaybeUninit<u8>]);

/// The argument for `name: T`.
#[inline]
pub fn value<T: DeviceRepr>(value: &T) -> Value<'_> {
    Value(Arg::bytes_for(value))
}

impl Argument for Value<'_> {
    fn preview(&self) -> Option<Arg<'_>> {
        Some(Arg::Value(self.0))
    }

    #[inline]
    fn lend<'a>(&'a mut self, _: Lender<'a>) -> Result<Arg<'a>> {
        Ok(Arg::Value(self.0))
    }
}

/// A `#[value]` that depends on the plan. It is one of the call's `PlanValues`.
pub struct FromPlan;

impl Argument for FromPlan {
    fn preview(&self) -> Option<Arg<'_>> {
        Some(Arg::UNSET)
    }

    #[inline]
    fn lend<'a>(&'a mut self, _: Lender<'a>) -> Result<Arg<'a>> {
        Ok(Arg::UNSET)
    }
}

/// The position of a parameter. As a type, it is a constant in a wrapper wherever the value has been.
pub struct At<const POSITION: usize>;

/// The values that depend on the plan, as a list of `(position, value, rest)`. Each plan that is tried has its own.
pub trait PlanValues {
    /// Puts each value at its position.
    fn fill<'a>(&'a self, args: &mut [Arg<'a>]);
}

impl PlanValues for () {
    #[inline]
    fn fill<'a>(&'a self, _: &mut [Arg<'a>]) {}
}

impl<const POSITION: usize, T: DeviceRepr, Rest: PlanValues> PlanValues
    for (At<POSITION>, T, Rest)
{
    #[inline]
    fn fill<'a>(&'a self, args: &mut [Arg<'a>]) {
        let (At, value, rest) = self;
        args[POSITION] = Arg::value(value);
        rest.fill(args);
    }
}

/// A `&[T]` parameter, optional or not.
pub struct Read<'b, T, B: ?Sized>(&'static str, Option<&'b B>, PhantomData<T>);

/// A `&mut [T]` parameter, optional or not.
pub struct Write<'b, T, B: ?Sized>(&'static str, Option<&'b mut B>, PhantomData<T>);

/// The argument for `name: &[T]`.
#[inline]
pub fn read<'b, T, B: Buffer<T> + ?Sized>(name: &'static str, buffer: &'b B) -> Read<'b, T, B> {
    read_or_null(name, Some(buffer))
}

/// The argument for `name: &mut [T]`.
#[inline]
pub fn write<'b, T, B: BufferMut<T> + ?Sized>(
    name: &'static str,
    buffer: &'b mut B,
) -> Write<'b, T, B> {
    Write(name, Some(buffer), PhantomData)
}

/// The argument for `name: Option<&[T]>`.
#[inline]
pub fn read_or_null<'b, T, B: Buffer<T> + ?Sized>(
    name: &'static str,
    buffer: Option<&'b B>,
) -> Read<'b, T, B> {
    Read(name, buffer, PhantomData)
}

/// The argument for `name: Option<&mut [T]>`.
#[inline]
pub fn write_or_null<'b, T, B: BufferMut<T> + ?Sized>(
    name: &'static str,
    buffer: &'b mut Option<&mut B>,
) -> Write<'b, T, B> {
    write_maybe(name, buffer.as_deref_mut())
}

#[inline]
pub(crate) fn write_maybe<'b, T, B: BufferMut<T> + ?Sized>(
    name: &'static str,
    buffer: Option<&'b mut B>,
) -> Write<'b, T, B> {
    Write(name, buffer, PhantomData)
}

/// Makes the stream wait for earlier writes to `buffer`. `None` is a null pointer.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn lend_to_read<'a, T, B: Buffer<T> + ?Sized>(
    name: &'static str,
    buffer: Option<&'a B>,
    lender: Lender<'a>,
) -> Result<BufferArg<'a>> {
    let lent = match buffer {
        Some(buffer) => (buffer.len(), lender.read(name, buffer)?),
        None => NULL,
    };
    Ok(BufferArg::new::<T>(name, Access::Read, lent))
}

/// The same, and for earlier reads.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn lend_to_write<'a, T, B: BufferMut<T> + ?Sized>(
    name: &'static str,
    buffer: Option<&'a mut B>,
    lender: Lender<'a>,
) -> Result<BufferArg<'a>> {
    let lent = match buffer {
        Some(buffer) => (B::len(buffer), lender.write(name, buffer)?),
        None => NULL,
    };
    Ok(BufferArg::new::<T>(name, Access::Write, lent))
}

/// A buffer of `len` elements, or `None`, for a preview.
pub(super) fn unlent<T>(name: &'static str, access: Access, len: Option<usize>) -> Arg<'static> {
    const ALIGNED: u64 = 1 << 40;
    let lent = len.map_or(NULL, |len| (len, (ALIGNED, Release::Nothing)));
    Arg::Buffer(BufferArg::new::<T>(name, access, lent))
}

const NULL: (usize, (u64, Release)) = (0, (0, Release::Nothing));

impl<T, B: Buffer<T> + ?Sized> Argument for Read<'_, T, B> {
    fn preview(&self) -> Option<Arg<'_>> {
        Some(unlent::<T>(self.0, Access::Read, self.1.map(B::len)))
    }

    #[inline]
    fn owners(&self, visit: &mut dyn FnMut(&'static str, Owner, bool) -> Result<()>) -> Result<()> {
        self.1
            .map_or(Ok(()), |buffer| visit(self.0, buffer.owner(), false))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn lend<'a>(&'a mut self, lender: Lender<'a>) -> Result<Arg<'a>> {
        lend_to_read(self.0, self.1, lender).map(Arg::Buffer)
    }
}

impl<T, B: BufferMut<T> + ?Sized> Argument for Write<'_, T, B> {
    fn preview(&self) -> Option<Arg<'_>> {
        Some(unlent::<T>(
            self.0,
            Access::Write,
            self.1.as_deref().map(B::len),
        ))
    }

    #[inline]
    fn owners(&self, visit: &mut dyn FnMut(&'static str, Owner, bool) -> Result<()>) -> Result<()> {
        self.1
            .as_deref()
            .map_or(Ok(()), |buffer| visit(self.0, buffer.owner(), true))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn lend<'a>(&'a mut self, lender: Lender<'a>) -> Result<Arg<'a>> {
        lend_to_write(self.0, self.1.as_deref_mut(), lender).map(Arg::Buffer)
    }
}
