//! One buffer's part in cudarc's cross-stream ordering: checked before the work, settled after it.

use std::{mem::ManuallyDrop, ptr};

use cudarc::driver::{CudaEvent, CudaStream, SyncOnDrop};

use crate::{Error, Owner, Result, buffer::Keeper, driver, error::Fault};

/// What is owed to a buffer once the work on it is queued.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Debt<'a> {
    Nothing,
    /// Only with several streams, unless `always`. That is asked when paying, since a stream may appear meanwhile.
    Record {
        event: &'a CudaEvent,
        stream: &'a CudaStream,
        always: bool,
    },
    Synchronize(&'a CudaStream),
}

impl<'a> Debt<'a> {
    /// Takes over from cudarc's guard, which swallows errors and skips unified memory on a single stream.
    #[inline(always)]
    pub fn new(guard: SyncOnDrop<'a>, always_record: bool) -> Self {
        match *ManuallyDrop::new(guard) {
            SyncOnDrop::Record(Some((event, stream))) => Self::Record {
                event,
                stream,
                always: always_record,
            },
            SyncOnDrop::Sync(Some(stream)) => Self::Synchronize(stream),
            _ => Self::Nothing,
        }
    }

    #[inline]
    fn pay(self, wait_first: bool) -> Result<(), Fault> {
        match self {
            Self::Record {
                event,
                stream,
                always,
            } if always || stream.context().is_managing_stream_synchronization() => {
                if wait_first {
                    driver::wait(event, stream)?;
                }
                driver::record(event, stream)
            }
            Self::Nothing | Self::Record { .. } => Ok(()),
            Self::Synchronize(stream) => stream.synchronize().map_err(|source| Fault {
                action: "synchronizing for a buffer",
                source,
            }),
        }
    }

    /// Whether settling would do anything. It does not for held buffers, nor on a lone stream without unified memory.
    #[inline(always)]
    pub fn any_due<'d>(debts: impl Iterator<Item = &'d Self>, stream: &CudaStream) -> bool
    where
        'a: 'd,
    {
        let tracked = stream.context().is_managing_stream_synchronization();
        debts.fold(false, |due, debt| {
            due | match *debt {
                Self::Nothing => false,
                Self::Record { always, .. } => always | tracked,
                Self::Synchronize(_) => true,
            }
        })
    }

    /// Pays every debt, even after a failure, and returns the first failure.
    #[inline]
    pub fn settle(debts: impl Iterator<Item = Self>) -> Result<(), Fault> {
        debts.map(|debt| debt.pay(false)).fold(Ok(()), Result::and)
    }

    /// The same after other work may have run; each debt comes with whether its buffer was writable.
    ///
    /// Views of one slice share its events, so another stream may have recorded one meanwhile. Waiting for it first makes
    /// the new record stand for that work too. Readers of device memory do not wait for each other, here or in cudarc.
    pub fn settle_late(debts: &[(Self, bool)]) -> Result<(), Fault> {
        let pay = |&(debt, writable): &(Self, bool)| {
            debt.pay(writable || matches!(debt, Self::Record { always: true, .. }))
        };
        debts.iter().map(pay).fold(Ok(()), Result::and)
    }
}

/// Lending leaves a failed wait in the context. An error that was there before makes the wait fail, and so is
/// found here too.
#[inline(always)]
pub(crate) fn check_waits(stream: &CudaStream) -> Result<(), Fault> {
    let action = "waiting for the buffers, or an earlier cudarc call,";
    stream
        .context()
        .check_err()
        .map_err(|source| Fault { action, source })
}

impl Owner<'_> {
    /// Checks that `stream` may use the buffer.
    #[inline(always)]
    pub(crate) fn admit(
        self,
        stream: &CudaStream,
        kernel: &str,
        parameter: &'static str,
    ) -> Result<()> {
        let reason = match self.0 {
            Keeper::Context(ctx) | Keeper::Unified(ctx) if !ptr::eq(ctx, &**stream.context()) => {
                "belongs to another `CudaContext` than the stream; copy it over, or pass a `RawBuffer`"
            }
            Keeper::Hold(held)
                if held.cu_stream() != stream.cu_stream()
                    || !ptr::eq(&**held.context(), &**stream.context()) =>
            {
                "is held on another stream; launch on the stream that `hold` was given"
            }
            Keeper::Placeholder => "is a placeholder with no memory; it serves only a `Preview`",
            _ => return Ok(()),
        };
        Err(foreign(kernel, parameter, reason))
    }

    #[inline(always)]
    pub(crate) fn always_records(self) -> bool {
        matches!(self.0, Keeper::Unified(_))
    }

    #[inline(always)]
    pub(crate) fn is_untracked(self) -> bool {
        matches!(self.0, Keeper::Caller)
    }
}

#[cold]
pub(crate) fn foreign(kernel: &str, parameter: &'static str, reason: &'static str) -> Error {
    Error::Foreign {
        kernel: kernel.to_owned(),
        parameter,
        reason,
    }
}
