//! Streams that cudarc does not count, and errors that other threads could take.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use cudarc::driver::{CudaStream, result};
use occ_runtime::{Error, hold};
use occ_sim::{Call, Op};

use crate::support::*;

/// One of each kind of stream after which cudarc's own count of streams is 0.
fn uncounted(rig: &Rig, kind: usize) -> Arc<CudaStream> {
    match kind {
        0 => rig.ctx.new_stream().unwrap(),
        1 => rig.ctx.per_thread_stream(),
        _ => {
            let raw = result::stream::create(result::stream::StreamKind::NonBlocking).unwrap();
            // SAFETY: the stream is of this context, and is never destroyed.
            unsafe { rig.ctx.wrap_borrowed_stream(raw) }
        }
    }
}

#[test]
fn the_default_stream_waits_for_a_launch_on_any_other() {
    for (kind, held, free) in (0..12).map(|n| (n % 3, n & 1 == 1, n >= 6)) {
        let rig = Rig::h200();
        let mut data = rig.upload(&[1]);
        let stream = uncounted(&rig, kind);
        match held {
            true => hold(&stream, &mut data, |data| increment(&stream, data)),
            false => increment(&stream, &mut data),
        }
        .unwrap();
        let on = stream.cu_stream().addr();
        drop(stream);
        let Some(&Op::Record { stream, event }) = rig.gpu.take_log().last() else {
            panic!("nothing was recorded on kind {kind}");
        };
        assert_eq!(stream, on);

        if free {
            drop(data);
        } else {
            assert_eq!(rig.download(&data), [2]);
        }
        assert!(
            rig.gpu.take_log().contains(&Op::Wait { stream: 0, event }),
            "kind {kind}"
        );
    }
}

#[test]
fn ordering_keeps_neither_a_stream_nor_the_context_alive() {
    let rig = Rig::h200();
    let (gpu, ctx) = (rig.gpu, Arc::downgrade(&rig.ctx));
    increment(&rig.ctx.new_stream().unwrap(), &mut rig.upload(&[1])).unwrap();
    assert_eq!(gpu.live().streams, 0);
    drop(rig);
    assert_eq!(ctx.strong_count(), 0);
}

#[test]
fn a_stream_that_cudarc_does_not_count_is_still_captured_without_hold() {
    let rig = Rig::h200();
    let (mut data, stream) = (rig.upload(&[0]), uncounted(&rig, 2));
    increment(&stream, &mut data).unwrap();
    let graph = capture(&stream, || _ = increment(&stream, &mut data).unwrap());
    graph.launch().unwrap();
    assert_eq!(rig.download(&data), [2]);
}

/// A framework warms up on one stream of its own, and captures on another.
#[test]
fn so_is_a_second_such_stream() {
    for warm in [false, true] {
        let rig = Rig::h200();
        let (mut data, streams) = (rig.upload(&[0]), [2, 2].map(|kind| uncounted(&rig, kind)));
        for stream in &streams[..=usize::from(warm)] {
            increment(stream, &mut data).unwrap();
        }
        let call = || _ = increment(&streams[1], &mut data).unwrap();
        capture(&streams[1], call).launch().unwrap();
        assert_eq!(rig.download(&data), [2 + u32::from(warm)]);
    }
}

/// A capture that forks to a stream of cudarc's gets its edges from the buffers' events.
#[test]
fn a_capture_keeps_its_events_once_cudarc_has_a_stream() {
    let rig = Rig::h200();
    let stream = uncounted(&rig, 2);
    increment(&stream, &mut rig.upload(&[0])).unwrap();
    let _counted = rig.ctx.new_stream().unwrap();
    // SAFETY: the graph is never launched.
    let mut data = unsafe { stream.alloc::<u32>(1) }.unwrap();
    rig.gpu.take_log();
    capture(&stream, || _ = increment(&stream, &mut data).unwrap());
    let log = rig.gpu.take_log();
    assert!(matches!(log.last(), Some(Op::Record { .. })), "{log:?}");
}

#[test]
fn a_failed_wait_fails_its_call_whatever_other_threads_do() {
    let rig = Rig::tracking();
    let mut data = rig.upload(&[0]);
    increment(&rig.stream, &mut data).unwrap();
    rig.gpu.fail_all(Call::Wait, occ_sim::Error::Unknown);
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let taken = scope.spawn(|| {
            let errors =
                std::iter::from_fn(|| (!done.load(Ordering::Relaxed)).then(|| rig.ctx.check_err()));
            errors.filter(Result::is_err).count()
        });
        let failed = (0..5000)
            .filter(|_| matches!(increment(&rig.stream, &mut data), Err(Error::Driver { .. })))
            .count();
        done.store(true, Ordering::Relaxed);
        assert_eq!((failed, taken.join().unwrap()), (5000, 0));
    });
    rig.gpu.repair();
    assert_eq!(rig.download(&data), [1]);
}
