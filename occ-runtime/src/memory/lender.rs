//! Before the work: checking a buffer's owner, and waiting for its earlier users.

use std::{
    mem::{self, ManuallyDrop},
    ptr,
};

use cudarc::driver::{CudaContext, CudaStream, DriverError, SyncOnDrop, sys::CUresult};

use super::{
    buffer::{Buffer, BufferMut, Owner, Tracking},
    proxy::Proxy,
    release::Release,
    streams,
};
use crate::{
    base::{Error, Fault, Result},
    driver::{self, CUdeviceptr},
};

/// Lends buffers to one stream.
#[derive(Clone, Copy)]
pub struct Lender<'a> {
    pub(crate) stream: &'a CudaStream,
    /// What errors call the borrower.
    pub(crate) kernel: &'static str,
    /// Whether buffers that event tracking orders must be waited for.
    is_ordered: bool,
    all_ready: bool,
}

/// When a buffer's events are waited for and recorded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Events {
    Never,
    /// A pool orders it.
    Pooled,
    /// A `hold` has waited, and will record.
    Held,
    /// While cudarc orders its context's streams. A buffer keeps the stream that allocated it alive, and no other.
    BetweenStreams {
        keeps_stream: bool,
    },
    /// The host waits on them too.
    Always,
}

impl<'a> Lender<'a> {
    #[inline]
    pub(crate) fn new(stream: &'a CudaStream, kernel: &'static str) -> Self {
        // Any other stream finds out in `wait` whether it needs the ordering.
        let ctx = stream.context();
        let is_ordered = match streams::is_default(stream) {
            true => ctx.is_managing_stream_synchronization(),
            false => ctx.is_event_tracking(),
        };
        Self {
            stream,
            kernel,
            is_ordered,
            all_ready: false,
        }
    }

    /// Whether a buffer would be admitted, and need no wait.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn is_ready(self, owner: Owner) -> bool {
        match owner.0 {
            Tracking::Pool(arena) => arena.is_ready(self.stream),
            _ => self
                .events(owner)
                .is_ok_and(|events| !self.waits_for(events)),
        }
    }

    /// A lender for buffers that are all known to be [ready](Self::is_ready). Lending them cannot fail.
    #[inline]
    pub(crate) fn for_ready(self) -> Self {
        Self {
            all_ready: true,
            ..self
        }
    }

    /// Checks that the stream may use a buffer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn admit(self, name: &'static str, owner: Owner) -> Result<Events> {
        self.events(owner)
            .map_err(|reason| Error::foreign(self.kernel, name, reason))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn events(self, owner: Owner) -> Result<Events, &'static str> {
        let own = |ctx: &CudaContext| self.all_ready || ptr::eq(ctx, &**self.stream.context());
        match owner.0 {
            Tracking::Context(home) if own(home.context()) => Ok(Events::BetweenStreams {
                keeps_stream: ptr::eq(home, self.stream),
            }),
            Tracking::Unified(ctx) if own(ctx) => Ok(Events::Always),
            Tracking::Hold(held) | Tracking::HoldUnified(held)
                if self.all_ready
                    || held.cu_stream() == self.stream.cu_stream() && own(held.context()) =>
            {
                Ok(Events::Held)
            }
            Tracking::Pool(arena)
                if self.all_ready || arena.stream.context() == self.stream.context() =>
            {
                Ok(Events::Pooled)
            }
            Tracking::Pool(_) => {
                Err("is of a pool in another context than the stream; copy it over")
            }
            Tracking::Caller => Ok(Events::Never),
            Tracking::Context(_) | Tracking::Unified(_) => Err(
                "belongs to another `CudaContext` than the stream; copy it over, or pass a `RawBuffer`",
            ),
            Tracking::Hold(_) | Tracking::HoldUnified(_) => {
                Err("is held on another stream; launch on the stream that `hold` was given")
            }
            Tracking::Placeholder => {
                Err("is a placeholder with no memory; it serves only a `Preview`")
            }
        }
    }

    #[inline]
    fn waits_for(self, events: Events) -> bool {
        !self.all_ready
            && match events {
                Events::BetweenStreams { .. } => self.is_ordered,
                _ => events == Events::Always,
            }
    }

    /// Makes the stream wait for earlier writes to `buffer`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn read<T, B: Buffer<T> + ?Sized>(
        self,
        name: &'static str,
        buffer: &'a B,
    ) -> Result<Lent<'a>> {
        let owner = buffer.owner();
        self.lend(name, owner, |stream| buffer.lend(stream))
    }

    /// Makes the stream wait for earlier reads and writes of `buffer`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn write<T, B: BufferMut<T> + ?Sized>(
        self,
        name: &'static str,
        buffer: &'a mut B,
    ) -> Result<Lent<'a>> {
        // SAFETY: a pool's arena lives apart from its buffer, for as long as that does, and `Buffer` promises that the owner
        // does not change while it is borrowed. Any other owner is not used once the buffer is lent.
        let owner = unsafe { mem::transmute::<Owner<'_>, Owner<'a>>(B::owner(buffer)) };
        self.lend(name, owner, |stream| buffer.lend_mut(stream))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn lend(
        self,
        name: &'static str,
        owner: Owner<'a>,
        lend: impl FnOnce(&'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>),
    ) -> Result<Lent<'a>> {
        let events = self.admit(name, owner)?;
        if let Tracking::Pool(arena) = owner.0 {
            let is_ready = self.all_ready || arena.is_ready(self.stream);
            let release = match !is_ready && arena.order(self.stream)? {
                true => Release::Rejoin(arena),
                false => Release::Pooled(arena),
            };
            Ok((take_over(lend(self.stream), events).0, release))
        } else if self.waits_for(events) {
            self.wait(events, lend)
                .map_err(|source| self.failed_wait(name, events, source))
        } else {
            Ok(take_over(lend(self.stream), events))
        }
    }

    #[inline(never)]
    fn wait(
        self,
        events: Events,
        lend: impl FnOnce(&'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>),
    ) -> Result<Lent<'a>, DriverError> {
        let skip = events != Events::Always
            && streams::prepare(self.stream).map_err(|fault| fault.source)?;
        let proxy = Proxy::of(self.stream);
        // SAFETY: `lend` is generic over the lifetime, so only its result can keep the reference, and `take_over`
        // keeps none to a stream.
        let stream = unsafe { &*ptr::from_ref(proxy.stream()) };
        if skip {
            Ok((
                proxy.without_waits(|| take_over(lend(stream), events).0),
                Release::Nothing,
            ))
        } else {
            let (address, release) = take_over(lend(stream), events);
            let release = match (release, events) {
                (
                    Release::Record(event),
                    Events::BetweenStreams {
                        keeps_stream: false,
                    },
                ) if driver::is_counted(self.stream) => Release::RecordAndWatch(event),
                _ => release,
            };
            stream.context().check_err().map(|()| (address, release))
        }
    }

    #[cold]
    fn failed_wait(self, name: &str, events: Events, source: DriverError) -> Error {
        let mut detail = format!("the buffer is `{name}`");
        if source.0 == CUresult::CUDA_ERROR_STREAM_CAPTURE_ISOLATION {
            detail += match events {
                Events::Always => ", unified memory, which is ordered even with event tracking off",
                _ => ", which event tracking orders",
            };
            detail += "; a graph capture cannot wait for earlier work, so begin and end the capture inside a `hold` of this buffer";
        }
        Fault {
            action: "waiting for a buffer",
            source,
        }
        .of(self.kernel)
        .with_detail(detail)
    }

    /// Fails with an error that an earlier cudarc call left in the context, as cudarc's own launch does.
    #[inline]
    pub(crate) fn check_context(self) -> Result<()> {
        let action = "an earlier cudarc call";
        self.stream
            .context()
            .check_err()
            .map_err(|source| Fault { action, source }.of(self.kernel))
    }
}

/// A buffer's address, and what to do once the work on it is queued.
pub(crate) type Lent<'a> = (CUdeviceptr, Release<'a>);

/// Replaces cudarc's guard, which swallows errors and skips unified memory on a single stream.
#[inline]
fn take_over<'a>((address, guard): (CUdeviceptr, SyncOnDrop<'a>), events: Events) -> Lent<'a> {
    let release = match *ManuallyDrop::new(guard) {
        SyncOnDrop::Record(Some((event, _))) if events == Events::Always => {
            Release::RecordAlways(event)
        }
        SyncOnDrop::Record(Some((event, _))) => Release::Record(event),
        SyncOnDrop::Sync(Some(_)) => Release::Synchronize,
        _ if events == Events::Held => Release::Held,
        _ => Release::Nothing,
    };
    (address, release)
}
