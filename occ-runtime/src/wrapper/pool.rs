//! Making and filling a pool's buffers. Inside `Graph::run` that is done by kernels of occ's own, which a graph runs faster than it
//! does the driver's copies.

use std::mem::MaybeUninit;

use cudarc::driver::{DevicePtrMut, DeviceRepr, ValidAsZeroBits};

use super::{
    any::Bytes,
    argument::{Argument, read, value, write},
};
use crate::{
    base::{Checks, Error, Result},
    binding::{Binding, Param},
    driver::{self, bytes_of},
    launch::{debug, is_recording},
    loading::Source,
    memory::{Buffer, BufferMut, Pool, Pooled},
    planner::IndexType,
    prepare::Request,
};

/// The bytes that a thread moves at a time, where the addresses allow it.
const UNIT: usize = 16;
/// An upload rides in the arguments of up to this many launches. A larger one is the driver's.
const MAX_CARRIERS: usize = 16;
const SHORT: usize = 256;
const LONG: usize = 4000;

const TO: Param = Param::write::<u8>("to", "");
const BYTES: Param = Param::value::<u64>("bytes", "");
const BUILT_IN: Binding = Binding {
    index: IndexType::U64,
    grid_stride: true,
    limits_block: true,
    is_built_in: true,
    ..Binding::PLAIN
};
const CLEAR: Binding = Binding {
    name: "Pool::zeros",
    entry: &["occ_clear"],
    params: &[TO, BYTES],
    ..BUILT_IN
};
const COPY: Binding = Binding {
    name: "Pool::copy",
    entry: &["occ_copy"],
    params: &[TO, Param::read::<u8>("from", ""), BYTES],
    ..BUILT_IN
};

/// Up to `N` bytes as a kernel's argument.
#[repr(C, align(16))]
struct Carried<const N: usize>([MaybeUninit<u8>; N]);

// SAFETY: it is plain data.
unsafe impl<const N: usize> DeviceRepr for Carried<N> {}

impl<const N: usize> Carried<N> {
    const PUT: Binding = Binding {
        name: "Pool::upload",
        entry: if N == SHORT {
            &["occ_put_short"]
        } else {
            &["occ_put_long"]
        },
        params: &[TO, BYTES, Param::value::<Self>("values", "")],
        ..BUILT_IN
    };
}

impl Pool {
    /// A buffer of `len` elements that holds whatever was there before. `OCC_DEBUG=init` finds a kernel that reads one
    /// before anything has written it.
    ///
    /// # Safety
    /// No element is read before it has been written, unless any bytes are a valid `T` and no `safe` binding relies on it.
    pub unsafe fn alloc<T: DeviceRepr>(&self, len: usize) -> Result<Pooled<T>> {
        // SAFETY: the caller vouches for it.
        let new = unsafe { self.take(len) }?;
        if debug::words().checks.has(Checks::INIT) {
            new.mark_unwritten();
        }
        Ok(new)
    }

    /// A buffer of `len` zeros.
    pub fn zeros<T: DeviceRepr + ValidAsZeroBits>(&self, len: usize) -> Result<Pooled<T>> {
        // SAFETY: it is cleared before it is returned.
        let mut new = unsafe { self.take(len) }?;
        let bytes = len * size_of::<T>();
        if is_recording() {
            // SAFETY: the kernel writes that many bytes.
            unsafe {
                self.launch(
                    &CLEAR,
                    bytes,
                    [
                        &mut write("to", &mut new.bytes_mut(0..bytes)),
                        &mut value(&bytes),
                    ],
                )
            }?;
        } else if bytes > 0 {
            self.stream().memset_zeros(&mut new)?;
        }
        Ok(new)
    }

    /// A buffer with a copy of `values`. You may change `values` as soon as this returns.
    ///
    /// In a [`Graph`](crate::Graph), a copy of up to 64,000 bytes becomes part of the graph. A larger one first launches
    /// the pending calls. After so large a copy the host waits for the stream, also outside a graph.
    pub fn upload<T: DeviceRepr>(&self, values: &[T]) -> Result<Pooled<T>> {
        // SAFETY: it is filled before it is returned.
        let mut new = unsafe { self.take(values.len()) }?;
        match bytes_of(values) {
            [] => {}
            bytes if bytes.len() > LONG * MAX_CARRIERS || !self.is_in_graph()? => {
                self.send(&mut new, bytes)?
            }
            bytes if bytes.len() <= SHORT => self.carry::<SHORT>(&mut new, bytes)?,
            bytes => self.carry::<LONG>(&mut new, bytes)?,
        }
        Ok(new)
    }

    /// A copy in the user's own capture would keep the host's address for its replays.
    fn is_in_graph(&self) -> Result<bool> {
        let stream = self.stream();
        Ok(is_recording()
            || !driver::is_legacy(stream) && {
                driver::enter(stream.context())?;
                driver::is_capturing(stream)?
            })
    }

    /// `bytes` may lie in pinned memory, which the driver reads only when the stream gets there.
    fn send(&self, to: &mut Pooled<impl Sized>, bytes: &[MaybeUninit<u8>]) -> Result<()> {
        let (stream, mut to) = (self.stream(), to.bytes_mut(0..bytes.len()));
        let unpinned = (bytes.len() <= LONG * MAX_CARRIERS).then(|| bytes.to_vec());
        driver::enter(stream.context())?;
        let (address, _order) = to.device_ptr_mut(stream);
        // SAFETY: the buffer has room, and is ordered. What is not in ordinary memory stays borrowed until it is read.
        unsafe { driver::memory::write(address, unpinned.as_deref().unwrap_or(bytes), stream) }?;
        if unpinned.is_none() {
            driver::synchronize(stream)?;
        }
        Ok(())
    }

    fn carry<const N: usize>(
        &self,
        to: &mut Pooled<impl Sized>,
        bytes: &[MaybeUninit<u8>],
    ) -> Result<()> {
        for (at, part) in (0..).step_by(N).zip(bytes.chunks(N)) {
            let (mut carried, len) = (Carried([MaybeUninit::new(0); N]), part.len());
            carried.0[..len].copy_from_slice(part);
            let mut to = to.bytes_mut(at..at + len);
            // SAFETY: the kernel writes `len` bytes.
            unsafe {
                self.launch(
                    const { &Carried::<N>::PUT },
                    len,
                    [
                        &mut write("to", &mut to),
                        &mut value(&len),
                        &mut value(&carried),
                    ],
                )
            }?;
        }
        Ok(())
    }

    /// Copies `from` to `to` on the pool's stream. In a [`Graph`](crate::Graph), the copy becomes part of the graph if both
    /// are pooled or held.
    ///
    /// # Errors
    /// [`Error::Value`] if their lengths differ.
    pub fn copy<T>(&self, to: &mut impl BufferMut<T>, from: &impl Buffer<T>) -> Result<()> {
        let (room, len) = (Buffer::len(to), Buffer::len(from));
        if room != len {
            let value = format_args!("{room} elements long, beside {len} in `from`");
            return Err(Error::value(COPY.name, "to", value, "as long"));
        }
        let bytes = len * size_of::<T>();
        let (to, from) = (Bytes::<T, _>::of_mut(to), Bytes::<T, _>::of(from));
        // SAFETY: the kernel reads and writes that many bytes.
        unsafe {
            self.launch(
                &COPY,
                bytes,
                [
                    &mut write("to", to),
                    &mut read("from", from),
                    &mut value(&bytes),
                ],
            )
        }
    }

    /// # Safety
    /// `arguments` are those of `binding`, and their buffers have `bytes`.
    unsafe fn launch<const N: usize>(
        &self,
        binding: &'static Binding,
        bytes: usize,
        arguments: [&mut dyn Argument; N],
    ) -> Result<()> {
        let mut request = Request::new(
            binding,
            Source::File("occ's own kernels", || include_bytes!("pool.ptx")),
            &[],
        );
        request.over(bytes.div_ceil(UNIT))?;
        request.block(256)?;
        // SAFETY: the caller vouches for it.
        unsafe { request.plan(self.stream().into())?.submit(arguments) }.map(drop)
    }
}
