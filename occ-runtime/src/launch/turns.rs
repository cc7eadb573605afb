//! Threads and streams that take turns at a module's variable.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::{Arc, Mutex},
};

use cudarc::driver::CudaStream;

use crate::{
    base::{Result, lock},
    driver::{self, CUdeviceptr, Event},
    loading::LoadedModule,
};

/// By a variable's address: a lock for the host, around the event of the last turn's end.
#[derive(Default)]
struct Turns(Mutex<HashMap<CUdeviceptr, Arc<Mutex<Option<Event>>>>>);

thread_local! {
    /// The modules and addresses at which it is this thread's turn.
    static MINE: RefCell<Vec<(u64, CUdeviceptr)>> = const { RefCell::new(Vec::new()) };
}

/// Runs `body` after all earlier turns at the variable, on the host and on `stream`. A turn may be nested in another.
pub(super) fn take_turn<R>(
    module: &LoadedModule,
    address: CUdeviceptr,
    stream: &CudaStream,
    body: impl FnOnce() -> Result<R>,
) -> Result<R> {
    /// Ends the turn, also after a panic.
    struct End<'a>(&'a Event, &'a CudaStream);
    impl Drop for End<'_> {
        fn drop(&mut self) {
            MINE.with_borrow_mut(Vec::pop);
            let ctx = self.1.context();
            if driver::enter(ctx).is_ok() {
                ctx.record_err(self.0.record(self.1).map_err(|fault| fault.source));
            }
        }
    }
    // In a capture, `body` refuses to write, and an event would break it.
    if MINE.with_borrow(|mine| mine.contains(&(module.id, address)))
        || driver::is_capturing(stream)?
    {
        return body();
    }
    let turn = Arc::clone(
        lock(&module.attachments.get::<Turns>().0)
            .entry(address)
            .or_default(),
    );
    let mut last = lock(&turn);
    let event = match &*last {
        Some(event) => event,
        None => last.insert(Event::new(stream.context())?),
    };
    event.hold_up(stream)?;
    MINE.with_borrow_mut(|mine| mine.push((module.id, address)));
    let _end = End(event, stream);
    body()
}
