//! After the work: recording a buffer's event.

use cudarc::driver::{CudaEvent, CudaStream};

use super::streams;
use crate::{base::Fault, driver};

/// What to do for a buffer once the work on it is queued.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Release<'a> {
    Nothing,
    /// Nothing either: a `hold` on this thread keeps the buffer allocated, and orders it when it ends.
    Held,
    /// Only while cudarc orders the context's streams. That is asked afterwards, since a stream may appear meanwhile.
    Record(&'a CudaEvent),
    /// The same for a buffer that may outlive the stream, because another one allocated it.
    RecordAndWatch(&'a CudaEvent),
    RecordAlways(&'a CudaEvent),
    Synchronize,
}

impl<'a> Release<'a> {
    /// Whether there is anything to do. There is not for held buffers, nor on a lone stream without unified memory.
    #[inline]
    pub fn is_due(self, is_tracked: bool) -> bool {
        match self {
            Self::Nothing | Self::Held => false,
            Self::Record(_) | Self::RecordAndWatch(_) => is_tracked,
            Self::RecordAlways(_) | Self::Synchronize => true,
        }
    }

    /// Does all that is due, even after a failure, and returns the first failure. The stream's context is current.
    ///
    /// Each comes with whether the stream first waits for its event, so that the new record stands for the old one too.
    pub fn all(
        releases: impl Iterator<Item = (Self, bool)>,
        stream: &CudaStream,
    ) -> Result<(), Fault> {
        let is_tracked = stream.context().is_managing_stream_synchronization();
        let (mut result, mut needs_watch) = (Ok(()), false);
        for (release, waits) in releases.filter(|(it, _)| it.is_due(is_tracked)) {
            needs_watch |= matches!(release, Self::RecordAndWatch(_));
            result = result.and(release.run(stream, waits));
        }
        if needs_watch {
            result = result.and(streams::watch(stream));
        }
        result
    }

    fn run(self, stream: &CudaStream, waits: bool) -> Result<(), Fault> {
        let (Self::Record(event) | Self::RecordAndWatch(event) | Self::RecordAlways(event)) = self
        else {
            return driver::synchronize(stream);
        };
        if waits {
            driver::wait(event, stream)?;
        }
        driver::record(event, stream)
    }
}
