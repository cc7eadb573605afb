//! Events. Work is done as soon as it is enqueued, so they only keep time and police captures.

use std::time::Duration;

use crate::abi::{Error, Handle, Out, Result, require};
use crate::log::Op;
use crate::world::{Owner, World, world};

#[derive(Clone, Copy)]
pub(crate) struct Event {
    pub owner: Owner,
    timed: bool,
    recorded: Recorded,
}

#[derive(Clone, Copy)]
enum Recorded {
    Never,
    At(Duration),
    InCapture(Handle),
}

impl World {
    fn event(&self, handle: Handle) -> Result<Event> {
        self.events
            .get(&handle)
            .copied()
            .ok_or(Error::InvalidHandle)
    }
}

pub(crate) fn create(out: Out<Handle>, flags: u32) -> Result {
    const DISABLE_TIMING: u32 = 2;

    let mut world = world();
    let owner = world.current()?;
    let handle = world.fresh_handle();
    let timed = flags & DISABLE_TIMING == 0;
    world.events.insert(
        handle,
        Event {
            owner,
            timed,
            recorded: Recorded::Never,
        },
    );
    out.set(handle)
}

pub(crate) fn destroy(handle: Handle) -> Result {
    world()
        .events
        .remove(&handle)
        .map(drop)
        .ok_or(Error::InvalidHandle)
}

pub(crate) fn record(handle: Handle, stream: Handle) -> Result {
    let mut world = world();
    let event = world.event(handle)?;
    require(event.owner == world.current()?, Error::InvalidHandle)?;
    let capture = world.capture(stream)?.map(|capture| capture.id);
    let device = &mut world.devices[event.owner.device];
    let recorded = capture.map_or(Recorded::At(device.clock), Recorded::InCapture);
    device.log.push(Op::Record {
        stream,
        event: handle,
    });
    world.events.insert(handle, Event { recorded, ..event });
    Ok(())
}

pub(crate) fn wait(stream: Handle, handle: Handle) -> Result {
    let mut world = world();
    let recorded = world.event(handle)?.recorded;
    match (world.capture(stream)?, recorded) {
        (_, Recorded::Never) | (None, Recorded::At(_)) => {}
        (Some(capture), Recorded::InCapture(id)) if id == capture.id => {}
        (Some(capture), _) => {
            capture.broken = true;
            return Err(Error::CaptureIsolation);
        }
        // While the capture lasts the driver would fork it, which is not simulated.
        (None, Recorded::InCapture(_)) => return Err(Error::InvalidValue),
    }
    let device = world.current()?.device;
    world.devices[device].log.push(Op::Wait {
        stream,
        event: handle,
    });
    Ok(())
}

pub(crate) fn synchronize(handle: Handle) -> Result {
    let mut world = world();
    let event = world.event(handle)?;
    require(
        !matches!(event.recorded, Recorded::InCapture(_)),
        Error::CapturedEvent,
    )?;
    world.check_capture_modes(event.owner.device)
}

pub(crate) fn elapsed(milliseconds: Out<f32>, start: Handle, end: Handle) -> Result {
    let world = world();
    let seconds = |handle| match world.event(handle)? {
        Event {
            timed: true,
            recorded: Recorded::At(time),
            ..
        } => Ok(time.as_secs_f64()),
        _ => Err(Error::InvalidHandle),
    };
    milliseconds.set(((seconds(end)? - seconds(start)?) * 1e3) as f32)
}
