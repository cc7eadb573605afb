//! One buffer's part in cudarc's cross-stream ordering: checked before the work, settled after it.

use std::{mem::ManuallyDrop, ptr};

use cudarc::driver::{CudaEvent, CudaStream, SyncOnDrop};

use crate::{Error, Owner, Result, driver, error::Fault};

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
    fn pay(self) -> Result<(), Fault> {
        match self {
            Self::Record {
                event,
                stream,
                always,
            } if always || stream.context().is_managing_stream_synchronization() => {
                driver::record(event, stream)
            }
            Self::Nothing | Self::Record { .. } => Ok(()),
            Self::Synchronize(stream) => stream.synchronize().map_err(|source| Fault {
                action: "synchronizing for a buffer",
                source,
            }),
        }
    }

    /// Whether settling would do anything. With one stream and no unified memory it does not.
    #[inline(always)]
    pub fn any_due<'d>(debts: impl Iterator<Item = &'d Self>, stream: &CudaStream) -> bool
    where
        'a: 'd,
    {
        stream.context().is_managing_stream_synchronization()
            | debts.fold(false, |due, debt| {
                due | matches!(
                    debt,
                    Self::Record { always: true, .. } | Self::Synchronize(_)
                )
            })
    }

    /// Pays every debt, even after a failure, and returns the first failure.
    #[inline]
    pub fn settle(debts: impl Iterator<Item = Self>) -> Result<(), Fault> {
        debts.map(Self::pay).fold(Ok(()), Result::and)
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
        let reason = match self {
            Self::Context(ctx) | Self::Unified(ctx) if !ptr::eq(ctx, &**stream.context()) => {
                "belongs to another `CudaContext` than the stream; copy it over, or pass a `RawBuffer`"
            }
            Self::Held(held)
                if held.cu_stream() != stream.cu_stream()
                    || !ptr::eq(&**held.context(), &**stream.context()) =>
            {
                "is held on another stream; launch on the stream that `hold` was given"
            }
            Self::Placeholder => "is a placeholder with no memory; it serves only a `Preview`",
            _ => return Ok(()),
        };
        Err(foreign(kernel, parameter, reason))
    }

    #[inline(always)]
    pub(crate) fn always_records(self) -> bool {
        matches!(self, Self::Unified(_))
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
