//! After the work: recording a buffer's event.

use cudarc::driver::{CudaEvent, CudaStream};

use crate::{base::Fault, driver};

/// What to do for a buffer once the work on it is queued.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Release<'a> {
    Nothing,
    /// Nothing either: a `hold` on this thread keeps the buffer allocated, and orders it when it ends.
    Held,
    /// Only while cudarc orders the context's streams. That is asked afterwards, since a stream may appear meanwhile.
    Record(&'a CudaEvent),
    RecordAlways(&'a CudaEvent),
    Synchronize,
}

impl Release<'_> {
    /// Whether there is anything to do. There is not for held buffers, nor on a lone stream without unified memory.
    #[inline]
    pub fn is_due(self, is_tracked: bool) -> bool {
        match self {
            Self::Nothing | Self::Held => false,
            Self::Record(_) => is_tracked,
            Self::RecordAlways(_) | Self::Synchronize => true,
        }
    }

    /// The stream's context is current.
    pub fn now(self, stream: &CudaStream) -> Result<(), Fault> {
        match self {
            Self::Record(event) | Self::RecordAlways(event)
                if self.is_due(stream.context().is_managing_stream_synchronization()) =>
            {
                driver::record(event, stream)
            }
            Self::Synchronize => driver::synchronize(stream),
            _ => Ok(()),
        }
    }

    /// The same after other work may have run.
    ///
    /// Views of one slice share its events, so another stream may have recorded one meanwhile. Waiting for it first makes
    /// the new record stand for that work too. Readers of device memory do not wait for each other, here or in cudarc.
    pub fn late(self, stream: &CudaStream, written: bool) -> Result<(), Fault> {
        match self {
            Self::Record(event)
                if written
                    && self.is_due(stream.context().is_managing_stream_synchronization()) =>
            {
                driver::wait(event, stream)?
            }
            Self::RecordAlways(event) => driver::wait(event, stream)?,
            _ => {}
        }
        self.now(stream)
    }
}
