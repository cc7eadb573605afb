//! A struct or an array as one of a wrapper's arguments.

use cudarc::driver::DeviceRepr;

use super::{
    member::{Derived, KernelArg, Member},
    packer::{Packer, Storage},
};
use crate::{
    base::Result,
    binding::{ByValue, Param},
    launch::Arg,
    memory::{Lender, Owner},
    wrapper::argument::{Argument, Value, value},
};

/// A parameter that may hold buffers.
pub struct Packed<'v, V, M> {
    member: M,
    param: &'static Param,
    value: &'v mut V,
    storage: Storage,
}

/// The argument for `param`.
pub fn packed<'v, V, M: Member<V>>(
    member: M,
    param: &'static Param,
    value: &'v mut V,
) -> Packed<'v, V, M> {
    Packed {
        member,
        param,
        value,
        storage: Storage::take(),
    }
}

impl Derived {
    /// The argument for `param`.
    pub fn argument<'v, V: KernelArg>(
        self,
        param: &'static Param,
        value: &'v mut V,
    ) -> Packed<'v, V, Self> {
        packed(self, param, value)
    }
}

impl ByValue {
    /// The argument for a type that turns out to be plain data.
    #[inline]
    pub fn argument<'v, V: AsBytes>(self, _: &'static Param, plain: &'v mut V) -> Value<'v> {
        value(plain)
    }
}

/// `DeviceRepr`, with a message that knows of the derive.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "a kernel takes a `DeviceRepr`, a struct with `#[derive(KernelArg)]`, or `&[T]` for a device buffer"
)]
pub trait AsBytes: DeviceRepr {}

#[diagnostic::do_not_recommend]
impl<T: DeviceRepr> AsBytes for T {}

impl<V, M: Member<V>> Argument for Packed<'_, V, M> {
    fn owners(&self, visit: &mut dyn FnMut(&'static str, Owner, bool) -> Result<()>) -> Result<()> {
        let mut names = self.param.nested().iter().map(Param::name);
        self.member.owners(self.value, &mut |owner, writable| {
            (names.next().zip(owner)).map_or(Ok(()), |(name, owner)| visit(name, owner, writable))
        })
    }

    fn lend<'a>(&'a mut self, lender: Lender<'a>) -> Result<Arg<'a>> {
        let mut packer = Packer::new(self.param, &mut self.storage, lender);
        self.member.pack(self.value, 0, &mut packer)?;
        Ok(packer.finish())
    }
}
