//! Threads and streams that take turns at a module's variable.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::{Arc, Mutex},
};

use cudarc::driver::{CudaStream, DriverError};

use super::pending::directly;
use crate::{
    base::{Result, lock},
    driver::{self, CUdeviceptr, Event},
    loading::LoadedModule,
};

/// By a variable's address: a lock for the host, around the event of the last turn's end.
#[derive(Default)]
struct Turns(Mutex<HashMap<CUdeviceptr, Arc<Mutex<Option<Event>>>>>);

/// A module, and the address of a variable in it.
type Variable = (u64, CUdeviceptr);

thread_local! {
    /// This thread's turns, with their streams. The innermost is last.
    static MINE: RefCell<Vec<(Variable, *const CudaStream)>> = const { RefCell::new(Vec::new()) };
}

/// Runs `body` after all earlier turns at the variable, on the host and on `stream`. A turn may be nested in another.
pub(super) fn take_turn<R>(
    module: &LoadedModule,
    address: CUdeviceptr,
    stream: &CudaStream,
    body: impl FnOnce() -> Result<R>,
) -> Result<R> {
    // In a capture, `body` refuses to write, and an event would break it.
    if driver::is_capturing(stream)? {
        return body();
    }
    let variable = (module.id, address);
    let outer = MINE.with_borrow(|mine| mine.iter().rfind(|turn| turn.0 == variable).copied());
    if let Some((_, outer)) = outer {
        // SAFETY: a turn is in the list only while its stream is borrowed.
        let outer = unsafe { &*outer };
        if outer == stream {
            return body();
        }
        directly(stream, || Ok(stream.join(outer)?))?;
        let _turn = Turn::begin(variable, stream, || outer.join(stream));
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
    let _turn = Turn::begin(variable, stream, || {
        event.record(stream).map_err(|fault| fault.source)
    });
    body()
}

/// Ends when it is dropped, also after a panic. Its function then puts the next turn after the work on its stream.
struct Turn<'a, F: Fn() -> Result<(), DriverError>>(&'a CudaStream, F);

impl<'a, F: Fn() -> Result<(), DriverError>> Turn<'a, F> {
    fn begin(variable: Variable, stream: &'a CudaStream, hand_over: F) -> Self {
        MINE.with_borrow_mut(|mine| mine.push((variable, stream)));
        Self(stream, hand_over)
    }
}

impl<F: Fn() -> Result<(), DriverError>> Drop for Turn<'_, F> {
    fn drop(&mut self) {
        MINE.with_borrow_mut(Vec::pop);
        let ctx = self.0.context();
        if driver::enter(ctx).is_ok() {
            ctx.record_err((self.1)());
        }
    }
}
