//! A view as one of a wrapper's arguments.

use super::view::{AnyView, AnyViewMut, Elements};
use crate::{
    base::{Error, Result},
    binding::Binding,
    launch::Arg,
    memory::{Lender, Owner},
    wrapper::argument::{Argument, read_or_null, write_maybe},
};

/// The argument for a whole buffer, narrowed to the view's elements unless it is `None`.
struct Narrowed<A>(A, Option<Elements>);

/// The argument for `name: &[_]`, optional or not.
pub fn read_any<'a>(name: &'static str, view: impl Into<Option<AnyView<'a>>>) -> impl Argument {
    let (bytes, elements) = view.into().map(|view| (view.bytes, view.elements)).unzip();
    Narrowed(read_or_null(name, bytes), elements)
}

/// The argument for `name: &mut [_]`, optional or not.
pub fn write_any<'a, 'v: 'a>(
    name: &'static str,
    view: impl Into<Option<&'a mut AnyViewMut<'v>>>,
) -> impl Argument {
    let (bytes, elements) = view
        .into()
        .map(|view| (&mut *view.bytes, view.elements))
        .unzip();
    Narrowed(write_maybe(name, bytes), elements)
}

/// Refuses a `&mut [_]` of a `bounded` binding unless any bytes are valid in it.
#[inline]
pub fn require_numbers(binding: &Binding, name: &str, view: Option<&AnyViewMut>) -> Result<()> {
    #[cold]
    fn refusal(kernel: &str, name: &str, suffix: &str) -> Error {
        Error::Unsupported {
            kernel: kernel.to_owned(),
            reason: format!(
                "could write bytes to `{name}` that are no `{suffix}`; under `bounded`, a `&mut [_]` holds built-in numbers"
            ),
        }
    }
    match view {
        Some(view) if !view.elements.is_number => Err(refusal(binding.name, name, view.suffix())),
        _ => Ok(()),
    }
}

impl<A: Argument> Argument for Narrowed<A> {
    fn owners(&self, visit: &mut dyn FnMut(&'static str, Owner, bool) -> Result<()>) -> Result<()> {
        self.0.owners(visit)
    }

    fn preview(&self) -> Option<Arg<'_>> {
        self.0.preview().map(|arg| narrow(arg, self.1))
    }

    fn lend<'a>(&'a mut self, lender: Lender<'a>) -> Result<Arg<'a>> {
        self.0.lend(lender).map(|arg| narrow(arg, self.1))
    }
}

#[inline]
fn narrow(mut arg: Arg, elements: Option<Elements>) -> Arg {
    if let (
        Arg::Buffer(buffer),
        Some(Elements {
            start,
            len,
            size,
            holds,
            ..
        }),
    ) = (&mut arg, elements)
    {
        buffer.address += (start * size) as u64;
        (buffer.bytes, buffer.element_size) = (len * size, size);
        buffer.erased = Some(holds);
    }
    arg
}
