//! Streams, and capturing their work.

use std::cell::Cell;
use std::sync::MutexGuard;
use std::thread::ThreadId;

use super::graph::{Graph, Work};
use crate::abi::{Error, Handle, Out, Result, require};
use crate::call::call_back;
use crate::world::{Owner, World, world};

/// The null, legacy and per-thread streams are the handles up to this one.
const PER_THREAD: Handle = 2;

pub(crate) struct Stream {
    pub owner: Owner,
    capture: Option<Capture>,
}

/// A host function and its data.
pub(crate) type Callback = (unsafe extern "C" fn(usize), usize);

pub(crate) struct Capture {
    pub id: Handle,
    pub broken: bool,
    /// Whether it is of a per-thread stream, with which the legacy stream synchronizes.
    is_blocking: bool,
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
    /// Stands for this thread's own stream while that is being captured; else 0.
    static CAPTURED: Cell<Handle> = const { Cell::new(0) };
}

fn resolve(handle: Handle) -> Handle {
    match CAPTURED.get() {
        captured @ 1.. if handle == PER_THREAD => captured,
        _ => handle,
    }
}

impl World {
    /// Checks that a stream belongs to this thread's context, and gives its capture, if any.
    pub(crate) fn capture(&mut self, handle: Handle) -> Result<Option<&mut Capture>> {
        let current = self.current()?;
        let handle = resolve(handle);
        if handle < PER_THREAD {
            self.break_captures(|owner, capture| owner == current && capture.is_blocking)
                .or(Err(Error::CaptureImplicit))?;
        }
        if handle <= PER_THREAD {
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
    world.check_capture_modes(device)?;
    run_callbacks(world, device);
    Ok(())
}

/// Work takes no time here, so a stream counts as busy until the host has waited for something on its device.
pub(crate) fn call_when_done(handle: Handle, callback: Callback) -> Result {
    let mut world = world();
    world.forbid_capture(handle)?;
    let device = world.current()?.device;
    world.devices[device].callbacks.push(callback);
    Ok(())
}

pub(crate) fn run_callbacks(mut world: MutexGuard<'_, World>, device: usize) {
    let callbacks = std::mem::take(&mut world.devices[device].callbacks);
    drop(world);
    for (function, data) in callbacks {
        // SAFETY: the caller of `cuLaunchHostFunc` vouched for it.
        call_back(|| unsafe { function(data) });
    }
}

pub(crate) fn context(handle: Handle, out: Out<Handle>) -> Result {
    let world = world();
    let owner = world.streams.get(&handle).map(|stream| stream.owner);
    out.set(owner.map_or_else(|| world.current(), Ok)?.address)
}

pub(crate) fn capture_status(handle: Handle, out: Out<u32>) -> Result {
    let mut world = world();
    if handle < PER_THREAD {
        // Unlike a use of the legacy stream, the question breaks nothing.
        let current = world.current()?;
        let mut streams = world.streams.values().filter(|it| it.owner == current);
        let blocks = streams.any(|it| it.capture.as_ref().is_some_and(|it| it.is_blocking));
        return require(!blocks, Error::CaptureImplicit).and_then(|()| out.set(0));
    }
    out.set(match world.capture(handle)? {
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
        is_blocking: handle == PER_THREAD,
        mode: Mode::new(mode)?,
        thread: std::thread::current().id(),
        work: Vec::new(),
    };
    if handle == PER_THREAD {
        let owner = world.current()?;
        CAPTURED.set(capture.id);
        world.streams.insert(
            capture.id,
            Stream {
                owner,
                capture: None,
            },
        );
    }
    world
        .streams
        .get_mut(&resolve(handle))
        .ok_or(Error::CaptureUnsupported)?
        .capture = Some(capture);
    Ok(())
}

pub(crate) fn end_capture(handle: Handle, out: Out<Handle>) -> Result {
    let mut world = world();
    let owner = world.current()?;
    let capture = world
        .streams
        .get_mut(&resolve(handle))
        .and_then(|stream| stream.capture.take());
    if handle == PER_THREAD {
        world.streams.remove(&CAPTURED.take());
    }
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
