//! The beginning and the end of one `hold`.

use cudarc::driver::CudaStream;

use super::held::Held;
use crate::{
    base::{Error, Result},
    driver::{self, CUdeviceptr},
    launch::pending::directly,
    memory::{Buffer, BufferMut, Lender, Release},
};

const NAME: &str = "hold";

/// One `hold`, with the events that it records at its end.
pub struct Scope<'s> {
    /// `None` in a `Preview`, which takes only the lengths.
    lender: Option<Lender<'s>>,
    /// Each with whether its event is waited for again. `None` once the hold has ended.
    releases: Option<Vec<(Release<'s>, bool)>>,
    /// Whether it has a buffer that no outer `hold` keeps.
    is_last_holder: bool,
    was_capturing: bool,
}

impl<'s> Scope<'s> {
    pub(super) fn begin(stream: &'s CudaStream) -> Result<Self> {
        let lender = Lender::new(stream, NAME);
        lender.check_context()?;
        Ok(Self {
            lender: Some(lender),
            releases: Some(Vec::new()),
            is_last_holder: false,
            was_capturing: driver::is_capturing(stream).map_err(|fault| fault.of(NAME))?,
        })
    }

    pub(crate) const PREVIEW: Self = Self {
        lender: None,
        releases: None,
        is_last_holder: false,
        was_capturing: false,
    };

    pub(super) fn read<T, B: Buffer<T> + ?Sized>(&mut self, buffer: &'s B) -> Result<Held<'s, T>> {
        let (len, untracked) = (B::len(buffer), B::owner(buffer).is_untracked());
        let Some(lender) = self.lender else {
            return Ok(Held::placeholder(len, ..));
        };
        let address = self.add(lender.read("buffers", buffer)?, false);
        Ok(Held::new(address, len, Some(lender.stream), untracked))
    }

    pub(super) fn write<T, B: BufferMut<T> + ?Sized>(
        &mut self,
        buffer: &'s mut B,
    ) -> Result<Held<'s, T>> {
        let (len, untracked) = (B::len(buffer), B::owner(buffer).is_untracked());
        let Some(lender) = self.lender else {
            return Ok(Held::placeholder(len, ..));
        };
        let address = self.add(lender.write("buffers", buffer)?, true);
        Ok(Held::new(address, len, Some(lender.stream), untracked))
    }

    fn add(
        &mut self,
        (address, release): (CUdeviceptr, Release<'s>),
        writable: bool,
    ) -> CUdeviceptr {
        self.is_last_holder |= !matches!(release, Release::Held);
        if !matches!(release, Release::Nothing | Release::Held) {
            // Views of one slice share its events, so another stream may record one meanwhile. Readers of device memory
            // do not wait for each other, here or in cudarc.
            let waits = writable || matches!(release, Release::RecordAlways(_));
            self.releases.get_or_insert_default().push((release, waits));
        }
        address
    }

    /// Recording after a failed wait would erase the event of the buffer's last user.
    pub(super) fn cancel(&mut self) {
        self.releases = None;
    }

    pub(super) fn end(&mut self) -> Result<()> {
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
