//! Building the bytes of one parameter, in memory that a warm call reuses.

use std::{
    cell::RefCell,
    mem::{self, MaybeUninit},
    ptr,
};

use cudarc::driver::DeviceRepr;

use crate::{
    base::{Error, Result},
    binding::Param,
    driver::{self, Tiling},
    launch::{Arg, BufferArg},
    memory::Lender,
};

type Vectors = (Vec<MaybeUninit<u8>>, Vec<BufferArg<'static>>);

thread_local! {
    /// As many as the thread has had in use at once.
    static SPARE: RefCell<Vec<Vectors>> = const { RefCell::new(Vec::new()) };
}

/// Memory for one parameter. It goes back to the thread on drop.
pub(super) struct Storage(Vectors);

impl Storage {
    pub fn take() -> Self {
        Self(
            SPARE
                .try_with(|spare| spare.borrow_mut().pop())
                .ok()
                .flatten()
                .unwrap_or_default(),
        )
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.0.1.clear();
        let _ = SPARE.try_with(|spare| spare.borrow_mut().push(mem::take(&mut self.0)));
    }
}

/// Takes the members of one parameter, in order.
pub struct Packer<'a> {
    lender: Lender<'a>,
    /// What the binding says of each buffer.
    nested: &'static [Param],
    bytes: &'a mut [MaybeUninit<u8>],
    buffers: &'a mut Vec<BufferArg<'a>>,
}

impl<'a> Packer<'a> {
    #[inline]
    pub(super) fn new(
        param: &'static Param,
        Storage((bytes, buffers)): &'a mut Storage,
        lender: Lender<'a>,
    ) -> Self {
        bytes.clear();
        buffers.clear();
        // Zeros in the padding make equal arguments equal bytes. The driver reads one byte of an empty struct.
        bytes.resize(param.bytes().max(1), MaybeUninit::new(0));
        // SAFETY: the types differ only in a lifetime. The vector is empty, and after `'a` it is only cleared, which
        // follows no reference.
        let buffers = unsafe { &mut *ptr::from_mut(buffers).cast() };
        Self {
            lender,
            nested: param.nested(),
            bytes,
            buffers,
        }
    }

    pub(super) fn value<T: DeviceRepr>(&mut self, value: &T, at: usize) {
        self.bytes[at..][..size_of::<T>()]
            .copy_from_slice(&Arg::bytes_for(value)[..size_of::<T>()]);
    }

    /// Writes the address of the next buffer, which `lend` lends under the name that it is given.
    pub(super) fn buffer(
        &mut self,
        at: usize,
        lend: impl FnOnce(&'static str, Lender<'a>) -> Result<BufferArg<'a>>,
    ) -> Result<()> {
        let address = self.add(at, lend)?.address;
        self.value(&address, at);
        Ok(())
    }

    /// The same, but it writes a tensor map of the buffer.
    pub(super) fn tensor_map(
        &mut self,
        tiling: &Tiling,
        at: usize,
        lend: impl FnOnce(&'static str, Lender<'a>) -> Result<BufferArg<'a>>,
    ) -> Result<()> {
        const ALIGN: u64 = 16;
        let kernel = self.lender.kernel;
        let buffer = self.add(at, lend)?;
        buffer.set_map(tiling.rank, tiling.box_bytes());
        let (parameter, address) = (buffer.name, buffer.address);
        if !address.is_multiple_of(ALIGN) {
            return Err(Error::Misaligned {
                kernel: kernel.to_owned(),
                parameter,
                address,
                align: ALIGN,
            });
        }
        let ctx = self.lender.stream.context();
        let map = match tiling.recall(address, ctx) {
            Some(map) => map,
            // The driver asks the current context whether the GPU has tensor maps.
            None => tiling.encode(address, driver::enter(ctx)?).map_err(|fault| {
                let detail = format!("a map needs sm_90 and a box that fits in shared memory, and that of `{parameter}` is {tiling:?}");
                fault.of(kernel).with_detail(detail)
            })?,
        };
        self.value(&map, at);
        Ok(())
    }

    fn add(
        &mut self,
        at: usize,
        lend: impl FnOnce(&'static str, Lender<'a>) -> Result<BufferArg<'a>>,
    ) -> Result<&mut BufferArg<'a>> {
        let next = self.buffers.len();
        let buffer = lend(self.nested[next].name(), self.lender)?;
        self.buffers.push(BufferArg {
            offset: at as u16,
            ..buffer
        });
        Ok(&mut self.buffers[next])
    }

    pub(super) fn finish(self) -> Arg<'a> {
        Arg::packed(self.bytes, self.buffers)
    }
}
