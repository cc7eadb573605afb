//! Device memory, which is host memory: a device address is the host address.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ptr::NonNull;

use super::graph::Work;
use crate::abi::{Error, Handle, Out, Result, require};
use crate::profile::attribute::MEMORY_POOLS;
use crate::world::{Owner, World, world};

/// Every allocation of the machine, by address.
#[derive(Default)]
pub(crate) struct Memory(BTreeMap<u64, Allocation>);

/// Not a `Box`, because cudarc reads unified memory through pointers of its own.
struct Allocation {
    owner: Owner,
    start: NonNull<u8>,
    layout: Layout,
    /// It is host memory that the program has lent.
    is_registered: bool,
}

// SAFETY: an allocation owns its bytes, and they are tied to no thread.
unsafe impl Send for Allocation {}

impl Drop for Allocation {
    fn drop(&mut self) {
        if !self.is_registered {
            // SAFETY: `Memory::allocate` got `start` for this layout.
            unsafe { std::alloc::dealloc(self.start.as_ptr(), self.layout) };
        }
    }
}

impl Memory {
    pub(crate) fn allocate(&mut self, owner: Owner, len: usize) -> Result<u64> {
        require(len > 0, Error::InvalidValue)?;
        let layout = Layout::from_size_align(len, 256).map_err(|_| Error::OutOfMemory)?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { std::alloc::alloc(layout) }).ok_or(Error::OutOfMemory)?;
        // SAFETY: these are the bytes just allocated. Not zeros, which the driver does not promise.
        unsafe { start.write_bytes(0xcd, len) };
        let address = start.as_ptr().expose_provenance() as u64;
        self.0.insert(
            address,
            Allocation {
                owner,
                start,
                layout,
                is_registered: false,
            },
        );
        Ok(address)
    }

    /// The `len` bytes at `address`, if one allocation holds them all.
    pub(crate) fn bytes(&mut self, address: u64, len: usize) -> Result<&mut [u8]> {
        if len == 0 {
            return Ok(&mut []);
        }
        let (base, allocation) = self
            .0
            .range(..=address)
            .next_back()
            .ok_or(Error::InvalidValue)?;
        let offset = (address - base) as usize;
        require(
            offset.saturating_add(len) <= allocation.layout.size(),
            Error::InvalidValue,
        )?;
        // SAFETY: the range is inside the allocation and initialized, and `self` stays borrowed.
        Ok(unsafe { std::slice::from_raw_parts_mut(allocation.start.as_ptr().add(offset), len) })
    }

    pub(crate) fn used(&self, device: usize) -> usize {
        let on_device = self
            .0
            .values()
            .filter(|allocation| allocation.owner.device == device && !allocation.is_registered);
        on_device.map(|allocation| allocation.layout.size()).sum()
    }

    pub(crate) fn release_context(&mut self, context: Handle) {
        self.0
            .retain(|_, allocation| allocation.owner.address != context);
    }
}

impl World {
    fn free_memory(&self, device: usize) -> usize {
        self.devices[device].memory_limit - self.memory.used(device)
    }

    fn allocate(&mut self, owner: Owner, len: usize) -> Result<u64> {
        require(len <= self.free_memory(owner.device), Error::OutOfMemory)?;
        self.memory.allocate(owner, len)
    }
}

pub(crate) fn info(free: Out<usize>, total: Out<usize>) -> Result {
    let world = world();
    let device = world.current()?.device;
    free.set(world.free_memory(device))?;
    total.set(world.devices[device].memory_limit)
}

pub(crate) fn alloc(out: Out<u64>, len: usize) -> Result {
    let mut world = world();
    let owner = world.current()?;
    world.check_capture_modes(owner.device)?;
    out.set(world.allocate(owner, len)?)
}

/// # Safety
/// `host` is valid for `len` bytes as long as the current context lives.
pub(crate) unsafe fn register(host: u64, len: usize) -> Result {
    let mut world = world();
    let owner = world.current()?;
    world.check_capture_modes(owner.device)?;
    require(world.memory.bytes(host, 1).is_err(), Error::InvalidValue)?;
    let start = std::ptr::with_exposed_provenance_mut(host as usize);
    let allocation = Allocation {
        owner,
        start: NonNull::new(start).ok_or(Error::InvalidValue)?,
        layout: Layout::array::<u8>(len).map_err(|_| Error::InvalidValue)?,
        is_registered: true,
    };
    world.memory.0.insert(host, allocation);
    Ok(())
}

pub(crate) fn alloc_async(out: Out<u64>, len: usize, stream: Handle) -> Result {
    let mut world = world();
    let owner = world.current()?;
    require(
        world.devices[owner.device].profile.get(MEMORY_POOLS) != 0,
        Error::NotSupported,
    )?;
    // The driver would add a node to the graph, which is not simulated.
    world.forbid_capture(stream)?;
    out.set(if len == 0 {
        0
    } else {
        world.allocate(owner, len)?
    })
}

pub(crate) fn free(address: u64) -> Result {
    require(
        address == 0 || world().memory.0.remove(&address).is_some(),
        Error::InvalidValue,
    )
}

pub(crate) fn attach(stream: Handle, address: u64, len: usize) -> Result {
    let mut world = world();
    world.forbid_capture(stream)?;
    world.memory.bytes(address, len).map(drop)
}

pub(crate) fn fill(to: u64, byte: u8, len: usize, stream: Handle) -> Result {
    world().enqueue(stream, Work::Fill { to, byte, len })
}

pub(crate) fn copy(to: u64, from: u64, len: usize, stream: Handle) -> Result {
    world().enqueue(stream, Work::Copy { to, from, len })
}

/// # Safety
/// `from` is valid for reading `len` bytes.
pub(crate) unsafe fn upload(to: u64, from: *const u8, len: usize, stream: Handle) -> Result {
    let mut world = world();
    world.forbid_capture(stream)?;
    // SAFETY: the caller's promise, and `bytes` gives `len` bytes.
    unsafe {
        world
            .memory
            .bytes(to, len)?
            .as_mut_ptr()
            .copy_from(from, len)
    };
    Ok(())
}

/// # Safety
/// `to` is valid for writing `len` bytes.
pub(crate) unsafe fn download(to: *mut u8, from: u64, len: usize, stream: Handle) -> Result {
    let mut world = world();
    world.forbid_capture(stream)?;
    // SAFETY: the caller's promise, and `bytes` gives `len` bytes.
    unsafe { to.copy_from(world.memory.bytes(from, len)?.as_ptr(), len) };
    Ok(())
}

/// The simulator's own form of a tensor map, of at most three dimensions: the address and the four `options`, and then
/// each dimension's size, stride and side of the box.
///
/// # Safety
/// The lists are as long as the rank in `options` says.
pub(crate) unsafe fn encode_map(
    out: Out<[u64; 16]>,
    address: u64,
    options: [u32; 4],
    dims: *const u64,
    strides: *const u64,
    tile: *const u32,
) -> Result {
    let rank = options[1] as usize;
    require(rank <= 3 && address.is_multiple_of(16), Error::InvalidValue)?;
    let mut words = vec![address];
    words.extend(options.map(u64::from));
    for axis in 0..rank {
        // SAFETY: the caller's promise. The first dimension has no stride.
        words.extend(unsafe {
            [
                *dims.add(axis),
                axis.checked_sub(1).map_or(0, |at| *strides.add(at)),
                (*tile.add(axis)).into(),
            ]
        });
    }
    // A real map has words that look like addresses.
    words.resize(16, 1 << 40);
    out.set(words.try_into().or(Err(Error::InvalidValue))?)
}
