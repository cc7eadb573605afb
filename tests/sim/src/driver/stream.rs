//! Streams, and capturing their work.

use std::cell::Cell;
use std::thread::ThreadId;

use super::graph::{Graph, Work};
use crate::abi::{Error, Handle, Out, Result, require};
use crate::world::{Owner, World, world};

/// The null, legacy and per-thread streams are the handles up to this one.
const LAST_DEFAULT: Handle = 2;

pub(crate) struct Stream {
    pub owner: Owner,
    capture: Option<Capture>,
}

pub(crate) struct Capture {
    pub id: Handle,
    pub broken: bool,
    mode: Mode,
    thread: ThreadId,
    work: Vec<Work>,
}

/// `CUstreamCaptureMode`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Global,
    ThreadLocal,
    Relaxed,
}

impl Mode {
    fn new(raw: u32) -> Result<Self> {
        let modes = [Self::Global, Self::ThreadLocal, Self::Relaxed];
        modes.get(raw as usize).copied().ok_or(Error::InvalidValue)
    }
}

thread_local! {
    static THREAD_MODE: Cell<Mode> = const { Cell::new(Mode::Global) };
}

impl World {
    /// Checks that a stream belongs to this thread's context, and gives its capture, if any.
    pub(crate) fn capture(&mut self, handle: Handle) -> Result<Option<&mut Capture>> {
        let current = self.current()?;
        if handle <= LAST_DEFAULT {
            return Ok(None);
        }
        let stream = self
            .streams
            .get_mut(&handle)
            .filter(|stream| stream.owner == current);
        Ok(stream.ok_or(Error::InvalidHandle)?.capture.as_mut())
    }

    /// Runs `work` now, or adds it to the stream's capture.
    pub(crate) fn enqueue(&mut self, stream: Handle, work: Work) -> Result {
        let Some(capture) = self.capture(stream)? else {
            return self.run(work);
        };
        require(!capture.broken, Error::CaptureInvalidated)?;
        capture.work.push(work);
        Ok(())
    }

    /// For calls that cannot be captured: fails, and ruins the capture, if `stream` has one.
    pub(crate) fn forbid_capture(&mut self, stream: Handle) -> Result {
        let Some(capture) = self.capture(stream)? else {
            return Ok(());
        };
        capture.broken = true;
        Err(Error::CaptureUnsupported)
    }

    /// Ruins the captures that `affected` picks, and fails if there were any.
    pub(crate) fn break_captures(&mut self, affected: impl Fn(Owner, &Capture) -> bool) -> Result {
        let mut result = Ok(());
        for Stream { owner, capture } in self.streams.values_mut() {
            if let Some(capture) = capture.as_mut().filter(|capture| affected(*owner, capture)) {
                capture.broken = true;
                result = Err(Error::CaptureUnsupported);
            }
        }
        result
    }

    /// For what the driver's reference calls potentially unsafe calls, which a capture of any stream
    /// may forbid. Unlike the driver, this looks at one device only, to keep tests apart.
    pub(crate) fn check_capture_modes(&mut self, device: usize) -> Result {
        let (mode, thread) = (THREAD_MODE.get(), std::thread::current().id());
        self.break_captures(|owner, capture| {
            let own = capture.thread == thread && capture.mode != Mode::Relaxed;
            let global = mode == Mode::Global && capture.mode == Mode::Global;
            owner.device == device && mode != Mode::Relaxed && (own || global)
        })
    }
}

pub(crate) fn create(out: Out<Handle>) -> Result {
    let mut world = world();
    let owner = world.current()?;
    let handle = world.fresh_handle();
    world.streams.insert(
        handle,
        Stream {
            owner,
            capture: None,
        },
    );
    out.set(handle)
}

pub(crate) fn destroy(handle: Handle) -> Result {
    world()
        .streams
        .remove(&handle)
        .map(drop)
        .ok_or(Error::InvalidHandle)
}

pub(crate) fn synchronize(handle: Handle) -> Result {
    let mut world = world();
    world.forbid_capture(handle)?;
    let device = world.current()?.device;
    world.check_capture_modes(device)
}

pub(crate) fn capture_status(handle: Handle, out: Out<u32>) -> Result {
    out.set(match world().capture(handle)? {
        None => 0,
        Some(Capture { broken: false, .. }) => 1,
        Some(Capture { broken: true, .. }) => 2,
    })
}

pub(crate) fn begin_capture(handle: Handle, mode: u32) -> Result {
    let mut world = world();
    require(world.capture(handle)?.is_none(), Error::IllegalState)?;
    let capture = Capture {
        id: world.fresh_handle(),
        broken: false,
        mode: Mode::new(mode)?,
        thread: std::thread::current().id(),
        work: Vec::new(),
    };
    world
        .streams
        .get_mut(&handle)
        .ok_or(Error::CaptureUnsupported)?
        .capture = Some(capture);
    Ok(())
}

pub(crate) fn end_capture(handle: Handle, out: Out<Handle>) -> Result {
    let mut world = world();
    let owner = world.current()?;
    let capture = world
        .streams
        .get_mut(&handle)
        .and_then(|stream| stream.capture.take());
    let Capture {
        id, broken, work, ..
    } = capture.ok_or(Error::IllegalState)?;
    out.set(if broken { 0 } else { id })?;
    require(!broken, Error::CaptureInvalidated)?;
    world.graphs.insert(id, Graph::in_line(owner, work));
    Ok(())
}

pub(crate) fn exchange_capture_mode(mode: Option<&mut u32>) -> Result {
    let mode = mode.ok_or(Error::InvalidValue)?;
    *mode = THREAD_MODE.replace(Mode::new(*mode)?) as u32;
    Ok(())
}
