//! The time of one kernel, without the host's delay in launching it.

use std::{
    ffi::c_void,
    sync::mpsc::{self, Receiver, Sender},
    time::Duration,
};

use cudarc::driver::{CudaEvent, CudaStream, sys::CUevent_flags};

use crate::{base::Result, driver};

/// A launch may itself wait for the stream, as under `CUDA_LAUNCH_BLOCKING`, so the gate opens after this in any case.
const LONGEST_WAIT: Duration = Duration::from_millis(20);

/// It holds the stream back until the events and the launch are all queued, so that the GPU takes them without a pause.
pub(super) struct Stopwatch {
    /// The first interval is empty, and so shows what an event takes. The kernel runs in the second.
    events: [CudaEvent; 3],
    gate: Option<Sender<()>>,
}

impl Stopwatch {
    pub fn start(stream: &CudaStream) -> Result<Self> {
        let event = || (stream.context()).new_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        let events = [event()?, event()?, event()?];
        let (gate, opened) = mpsc::channel();
        let opened = Box::into_raw(Box::<Receiver<()>>::new(opened));
        // SAFETY: `wait` takes such a box, and calls no driver.
        unsafe { driver::call_when_done(stream, wait, opened.cast()) }?;
        driver::record(&events[0], stream)?;
        driver::record(&events[1], stream)?;
        let gate = Some(gate);
        Ok(Self { events, gate })
    }

    /// After the launch.
    pub fn stop(&mut self, stream: &CudaStream) -> Result<()> {
        let recorded = driver::record(&self.events[2], stream);
        self.gate = None;
        Ok(recorded?)
    }

    /// Once the stream is idle.
    pub fn microseconds(&self) -> Result<f32> {
        let [first, start, end] = &self.events;
        Ok((start.elapsed_ms(end)? - first.elapsed_ms(start)?).max(0.0) * 1e3)
    }
}

/// # Safety
/// `opened` is a boxed `Receiver<()>`, which is given up.
unsafe extern "C" fn wait(opened: *mut c_void) {
    // SAFETY: the caller vouches for it.
    let opened = unsafe { Box::<Receiver<()>>::from_raw(opened.cast()) };
    // Nothing is sent: the sender is dropped.
    let _ = opened.recv_timeout(LONGEST_WAIT);
}
