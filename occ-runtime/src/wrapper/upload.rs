//! An `#[upload]` slice as one of a wrapper's arguments.

use cudarc::driver::DeviceRepr;

use super::argument::{Argument, unlent};
use crate::{
    base::{Error, Result},
    launch::{Access, Arg, BufferArg},
    memory::{self, Lease, Lender, MAX_UPLOAD_BYTES, Release},
};

/// A host slice, and once it is lent what keeps its copy.
pub struct Upload<'v, T> {
    name: &'static str,
    values: &'v [T],
    lease: Option<Lease>,
}

/// The argument for `#[upload] name: &[T]`.
#[inline]
pub fn upload<'v, T: DeviceRepr>(name: &'static str, values: &'v [T]) -> Upload<'v, T> {
    Upload {
        name,
        values,
        lease: None,
    }
}

impl<T: DeviceRepr> Argument for Upload<'_, T> {
    fn preview(&self) -> Option<Arg<'_>> {
        Some(unlent::<T>(
            self.name,
            Access::Read,
            Some(self.values.len()),
        ))
    }

    fn lend<'a>(&'a mut self, lender: Lender<'a>) -> Result<Arg<'a>> {
        let bytes = size_of_val(self.values);
        if bytes > MAX_UPLOAD_BYTES {
            let expected = "at most 65536 bytes under `#[upload]`; pass a device buffer instead";
            return Err(Error::value(
                lender.kernel,
                self.name,
                format_args!("{bytes} bytes"),
                expected,
            ));
        }
        let (address, lease) = memory::upload(self.values, lender.stream)?;
        let release = Release::Uploaded(self.lease.insert(lease));
        Ok(Arg::Buffer(BufferArg::new::<T>(
            self.name,
            Access::Read,
            (self.values.len(), (address, release)),
        )))
    }
}
