//! The driver as a whole, and its devices.

use std::ffi::c_void;

use crate::abi::{Error, Out, Result, Text, describe, require, write_text};
use crate::exports::address_of;
use crate::release::{RELEASE, introduced};
use crate::world::world;

pub(crate) fn init() -> Result {
    require(!world().devices.is_empty(), Error::NoDevice)
}

pub(crate) fn error_name(code: u32, out: Out<*const u8>) -> Result {
    let [name, _] = describe(code).ok_or(Error::InvalidValue)?;
    out.set(name.as_ptr())
}

pub(crate) fn error_string(code: u32, out: Out<*const u8>) -> Result {
    let [_, text] = describe(code).ok_or(Error::InvalidValue)?;
    out.set(text.as_ptr())
}

/// A missing symbol is a success with a null address, as the driver's reference says.
pub(crate) fn proc_address(
    symbol: Text,
    out: Out<*const c_void>,
    version: i32,
    status: Out<u32>,
) -> Result {
    const FOUND: u32 = 0;
    const NOT_FOUND: u32 = 1;
    const VERSION_NOT_SUFFICIENT: u32 = 2;

    require(version <= RELEASE.version, Error::InvalidValue)?;
    let symbol = symbol.get()?;
    let address = address_of(symbol).or_else(|| address_of(&format!("{symbol}_v2")));
    let (address, outcome) = match address.filter(|_| RELEASE.has(symbol)) {
        None => (std::ptr::null(), NOT_FOUND),
        Some(_) if version < introduced(symbol) => (std::ptr::null(), VERSION_NOT_SUFFICIENT),
        Some(address) => (address, FOUND),
    };
    status.offer(outcome);
    out.set(address)
}

pub(crate) fn count(out: Out<i32>) -> Result {
    out.set(world().devices.len() as i32)
}

pub(crate) fn get(out: Out<i32>, ordinal: i32) -> Result {
    world().ordinal(ordinal)?;
    out.set(ordinal)
}

pub(crate) fn attribute(out: Out<u32>, id: u32, device: i32) -> Result {
    let world = world();
    out.set(world.devices[world.ordinal(device)?].profile.get(id))
}

/// # Safety
/// `buffer` is valid for writing `len` bytes.
pub(crate) unsafe fn name(buffer: *mut u8, len: i32, device: i32) -> Result {
    let world = world();
    let name = world.devices[world.ordinal(device)?].profile.name;
    let len = usize::try_from(len).map_err(|_| Error::InvalidValue)?;
    // SAFETY: the caller's promise.
    unsafe { write_text(name, buffer, len) };
    Ok(())
}

pub(crate) fn total_memory(out: Out<usize>, device: i32) -> Result {
    let world = world();
    out.set(world.devices[world.ordinal(device)?].memory_limit)
}
