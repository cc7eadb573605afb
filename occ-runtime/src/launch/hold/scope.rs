//! The beginning and the end of one `hold`.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::held::Held;
use crate::{
    base::{Error, Result},
    driver::{self, CUdeviceptr},
    launch::{
        call::{Access, BufferArg},
        pending::directly,
    },
    memory::{Buffer, BufferMut, Lender, Release},
};

const NAME: &str = "hold";
const BUFFERS: &str = "buffers";

/// One `hold`, with the events that it records at its end.
pub struct Scope<'s> {
    /// `None` in a `Preview`, which takes only the lengths.
    lender: Option<Lender<'s>>,
    /// Each with whether its event is waited for again. `None` once the hold has ended.
    releases: Option<Vec<(Release<'s>, bool)>>,
    /// Whether it has a buffer that no outer `hold` keeps.
    is_last_holder: bool,
    was_capturing: bool,
    /// Only for a library's call: its stream, and every buffer.
    library: Option<(&'s Arc<CudaStream>, Vec<BufferArg<'s>>)>,
}

impl<'s> Scope<'s> {
    pub(crate) fn begin(stream: &'s CudaStream) -> Result<Self> {
        let lender = Lender::new(stream, NAME);
        lender.check_context()?;
        Ok(Self {
            lender: Some(lender),
            releases: Some(Vec::new()),
            is_last_holder: false,
            library: None,
            was_capturing: driver::is_capturing(stream).map_err(|fault| fault.of(NAME))?,
        })
    }

    pub(crate) fn for_library(stream: &'s Arc<CudaStream>) -> Result<Self> {
        let mut scope = Self::begin(stream)?;
        scope.library = Some((stream, Vec::new()));
        Ok(scope)
    }

    pub(crate) fn listed(&self) -> &[BufferArg<'s>] {
        self.library.as_ref().map_or(&[], |(_, list)| list)
    }

    fn shown(&self) -> Option<&'s Arc<CudaStream>> {
        self.library.as_ref().map(|&(stream, _)| stream)
    }

    pub(crate) const PREVIEW: Self = Self {
        lender: None,
        releases: None,
        is_last_holder: false,
        was_capturing: false,
        library: None,
    };

    pub(super) fn read<T, B: Buffer<T> + ?Sized>(&mut self, buffer: &'s B) -> Result<Held<'s, T>> {
        let (len, kind) = (B::len(buffer), B::owner(buffer).kind());
        let Some(lender) = self.lender else {
            return Ok(Held::placeholder(len, ..));
        };
        let address = self.add(BufferArg::new::<T>(
            BUFFERS,
            Access::Read,
            (len, lender.read(BUFFERS, buffer)?),
        ));
        Ok(Held::new(address, len, Some(lender.stream), kind).showing(self.shown()))
    }

    pub(super) fn write<T, B: BufferMut<T> + ?Sized>(
        &mut self,
        buffer: &'s mut B,
    ) -> Result<Held<'s, T>> {
        let (len, kind) = (B::len(buffer), B::owner(buffer).kind());
        let Some(lender) = self.lender else {
            return Ok(Held::placeholder(len, ..));
        };
        let address = self.add(BufferArg::new::<T>(
            BUFFERS,
            Access::Write,
            (len, lender.write(BUFFERS, buffer)?),
        ));
        Ok(Held::new(address, len, Some(lender.stream), kind).showing(self.shown()))
    }

    fn add(&mut self, buffer: BufferArg<'s>) -> CUdeviceptr {
        let BufferArg {
            address,
            release,
            access,
            ..
        } = buffer;
        if let Some((_, list)) = &mut self.library {
            list.push(buffer);
        }
        self.is_last_holder |= !matches!(release, Release::Held);
        if release.is_due(true) {
            // Views of one slice share its events, so another stream may record one meanwhile. Readers of device memory
            // do not wait for each other, here or in cudarc.
            let waits = access == Access::Write || matches!(release, Release::RecordAlways(_));
            self.releases.get_or_insert_default().push((release, waits));
        }
        address
    }

    /// Recording after a failed wait would erase the event of the buffer's last user.
    pub(crate) fn cancel(&mut self) {
        self.releases = None;
    }

    pub(crate) fn end(&mut self) -> Result<()> {
        let (Some(releases), Some(Lender { stream, .. })) = (self.releases.take(), self.lender)
        else {
            return Ok(());
        };
        // Inside `Graph::run`, no call may stay pending once its buffers can be freed.
        let launched = if self.is_last_holder {
            directly(stream, || Ok(()))
        } else {
            Ok(())
        };
        driver::enter(stream.context())?;
        let left_open = !self.was_capturing && driver::is_capturing(stream).unwrap_or(false);
        if left_open {
            driver::abandon_capture(stream);
        }
        Release::all(releases.into_iter(), stream).map_err(|fault| fault.of(NAME))?;
        if left_open {
            let reason =
                "abandoned a graph capture that its closure left open; end the capture inside it"
                    .to_owned();
            return Err(Error::Unsupported {
                kernel: NAME.to_owned(),
                reason,
            });
        }
        launched
    }
}

impl Drop for Scope<'_> {
    /// Launches that were queued before a panic still need ordering. A failure is left where cudarc leaves its own.
    fn drop(&mut self) {
        if let (Err(Error::Driver { source, .. }), Some(lender)) = (self.end(), self.lender) {
            lender.stream.context().record_err::<()>(Err(source));
        }
    }
}
