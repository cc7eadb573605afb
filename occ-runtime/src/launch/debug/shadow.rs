//! The shadow of one buffer through one launch: which of its bytes are unwritten.

use std::{ffi::c_void, ops::Range, ptr};

use cudarc::driver::CudaStream;
use occ_image::checked::watched::{MAX_EDGES, SHADOW_ALIGN, UNWRITTEN};

use crate::{
    base::{Dim3, Fault},
    driver::{
        self, CUdeviceptr, LaunchFlags, RawFunction,
        memory::{self, Allocation},
    },
    launch::call::BufferArg,
};

/// The entry of a checked copy that finds the unwritten elements of a shadow, and the variable that it writes.
#[derive(Clone, Copy)]
pub(super) struct Scan {
    pub raw: RawFunction,
    pub edges: CUdeviceptr,
}

pub(super) struct Shadow<'s> {
    stream: &'s CudaStream,
    /// Of the byte that stands for the buffer's first.
    pub address: CUdeviceptr,
    len: u64,
    element_size: u64,
    _memory: Allocation<'s>,
}

/// The elements that are unwritten.
pub(super) struct Unwritten {
    pub first: Option<u64>,
    /// `None` if there are too many to list.
    pub runs: Option<Vec<Range<u64>>>,
}

impl<'s> Shadow<'s> {
    /// A shadow in which these addresses of the buffer are unwritten.
    pub fn new(
        buffer: &BufferArg,
        unwritten: &[Range<CUdeviceptr>],
        stream: &'s CudaStream,
    ) -> Result<Self, Fault> {
        let room = buffer.bytes + 3 * SHADOW_ALIGN as usize;
        let memory = Allocation::new(stream, room)?;
        let address = memory.address + SHADOW_ALIGN + buffer.address % SHADOW_ALIGN;
        // SAFETY: the memory is ours, and has room for the buffer's bytes at `address`.
        unsafe {
            memory::fill(memory.address, 0, room, stream)?;
            for range in unwritten {
                assert!(buffer.address <= range.start && range.end <= buffer.end());
                let (start, bytes) = (range.start - buffer.address, range.end - range.start);
                memory::fill(address + start, UNWRITTEN, bytes as usize, stream)?;
            }
        }
        Ok(Self {
            stream,
            address,
            len: (buffer.bytes / buffer.element_size) as u64,
            element_size: buffer.element_size as u64,
            _memory: memory,
        })
    }

    /// Waits for the stream.
    ///
    /// # Safety
    /// `scan` is loaded in the stream's context, which is current, and nothing else uses it.
    pub unsafe fn scan(&self, scan: Scan) -> Result<Unwritten, Fault> {
        const BLOCK: u32 = 256;
        let grid = Dim3::linear((self.len / u64::from(BLOCK)) as u32 + 1);
        let arguments = [self.address, self.len, self.element_size];
        let mut params =
            (arguments.each_ref()).map(|it| ptr::from_ref(it).cast_mut().cast::<c_void>());
        let stream = self.stream;
        // SAFETY: the entry takes these arguments, and reads only the shadow. Its variable has two words and the edges.
        let [first, count]: [u64; 2] = unsafe {
            memory::write(scan.edges, &[u64::MAX, 0], stream)?;
            let (shape, flags) = ((grid, Dim3::linear(BLOCK), 0), LaunchFlags::default());
            driver::launch(
                scan.raw,
                shape,
                flags,
                stream.cu_stream(),
                &mut params,
                None,
            )?;
            memory::read(scan.edges, stream)?
        };
        let runs = match count as usize {
            count @ ..=MAX_EDGES => {
                // SAFETY: as above.
                let mut edges = unsafe { memory::read_words(scan.edges + 16, count, stream) }?;
                edges.sort_unstable();
                Some(
                    edges
                        .as_chunks()
                        .0
                        .iter()
                        .map(|&[start, end]| start..end)
                        .collect(),
                )
            }
            _ => None,
        };
        Ok(Unwritten {
            first: (first < self.len).then_some(first),
            runs,
        })
    }
}
