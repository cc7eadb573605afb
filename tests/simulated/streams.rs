//! Streams that cudarc does not count, and errors that other threads could take.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use cudarc::driver::{CudaSlice, CudaStream, result};
use occ_runtime::{Error, hold};
use occ_sim::{Call, Op};

use crate::support::*;

/// One of each kind of stream after which cudarc's own count of streams is 0: one that is dropped, a second thread's,
/// and a borrowed one.
fn uncounted(rig: &Rig, kind: usize) -> Arc<CudaStream> {
    match kind {
        0 => rig.ctx.new_stream().unwrap(),
        1 => {
            thread::scope(|scope| _ = scope.spawn(|| launch_on_own_stream(rig)));
            rig.ctx.per_thread_stream()
        }
        _ => {
            let raw = result::stream::create(result::stream::StreamKind::NonBlocking).unwrap();
            // SAFETY: the stream is of this context, and is never destroyed.
            unsafe { rig.ctx.wrap_borrowed_stream(raw) }
        }
    }
}

fn launch_on_own_stream(rig: &Rig) {
    let stream = rig.ctx.per_thread_stream();
    increment(&stream, &mut stream.alloc_zeros(1).unwrap()).unwrap();
}

/// Captures cudarc's own memset and a binding on this thread's stream, which leaves 1 in `data`.
#[track_caller]
fn assert_cudarc_is_captured(rig: &Rig, data: &mut CudaSlice<u32>) {
    assert!(!rig.ctx.is_in_multi_stream_mode());
    let stream = rig.ctx.per_thread_stream();
    stream.memset_zeros(data).unwrap();
    let graph = capture(&stream, || {
        stream.memset_zeros(data).unwrap();
        increment(&stream, data).unwrap();
    });
    (0..2).for_each(|_| graph.launch().unwrap());
    assert_eq!(rig.download(data), [1]);
}

#[test]
fn one_per_thread_stream_leaves_the_context_as_it_is() {
    let rig = Rig::h200();
    let (mut data, stream) = (rig.upload(&[0]), rig.ctx.per_thread_stream());
    increment(&stream, &mut data).unwrap();
    hold(&stream, &mut data, |data| increment(&stream, data)).unwrap();
    increment(&rig.stream, &mut data).unwrap();
    let calls = rig.gpu.calls_during(|| _ = increment(&stream, &mut data));
    assert_eq!(calls, [(Call::Launch, 1)].into());
    assert_cudarc_is_captured(&rig, &mut data);
}

#[test]
fn a_stream_that_is_dropped_and_idle_leaves_the_context_as_it_was() {
    for (is_its_buffer, launches) in [(true, 1000), (false, 1), (false, 64)] {
        let rig = Rig::h200();
        let (mut data, stream) = (rig.upload(&[0]), rig.ctx.new_stream().unwrap());
        let mut own = stream.alloc_zeros(1).unwrap();
        let buffer = if is_its_buffer { &mut own } else { &mut data };
        (0..launches).for_each(|_| _ = increment(&stream, buffer).unwrap());
        drop((own, stream));
        assert_eq!(rig.ctx.is_in_multi_stream_mode(), !is_its_buffer);
        rig.ctx.synchronize().unwrap();
        assert_cudarc_is_captured(&rig, &mut data);
    }
}

#[test]
fn after_many_launches_the_ordering_stays_on_and_bindings_are_still_captured() {
    let rig = Rig::h200();
    let (mut data, stream) = (rig.upload(&[0]), rig.ctx.new_stream().unwrap());
    (0..65).for_each(|_| _ = increment(&stream, &mut data).unwrap());
    drop(stream);
    rig.ctx.synchronize().unwrap();
    assert!(rig.ctx.is_managing_stream_synchronization());
    let stream = rig.ctx.per_thread_stream();
    let graph = capture(&stream, || _ = increment(&stream, &mut data).unwrap());
    graph.launch().unwrap();
    assert_eq!(rig.download(&data), [66]);
}

#[test]
fn a_first_launch_leaves_the_capture_of_another_thread_alone() {
    for (captured, other, warm) in (0..8).map(|n| (1 + n % 2, 1 + n / 2 % 2, n >= 4)) {
        let rig = Rig::h200();
        let of_kind = |kind| match kind {
            1 => rig.ctx.per_thread_stream(),
            _ => uncounted(&rig, kind),
        };
        let (mut x, mut y, stream) = (rig.upload(&[0]), rig.upload(&[0]), of_kind(captured));
        if warm {
            increment(&stream, &mut x).unwrap();
        }
        let graph = capture(&stream, || {
            increment(&stream, &mut x).unwrap();
            let launch = || {
                rig.ctx.bind_to_thread().unwrap();
                increment(&of_kind(other), &mut y).unwrap()
            };
            thread::scope(|scope| _ = scope.spawn(launch));
            increment(&stream, &mut x).unwrap();
        });
        graph.launch().unwrap();
        assert_eq!(
            [&x, &y].map(|it| rig.download(it)[0]),
            [2 + u32::from(warm), 1]
        );
    }
}

#[test]
fn a_second_thread_waits_once_for_the_launches_that_have_no_events() {
    let rig = Rig::h200();
    launch_on_own_stream(&rig);
    let waits = || {
        let calls = rig.gpu.calls_during(|| launch_on_own_stream(&rig));
        calls.contains_key(&Call::Synchronize)
    };
    assert!(!waits());
    assert!(thread::scope(|scope| scope.spawn(waits).join().unwrap()));
    assert!(!thread::scope(|scope| scope.spawn(waits).join().unwrap()) && !waits());
}

#[test]
fn no_failure_of_a_first_wait_destroys_the_context() {
    let rig = Rig::green(16);
    let stream = rig.ctx.new_stream().unwrap();
    let mut data = stream.alloc_zeros(1).unwrap();
    increment(&stream, &mut data).unwrap();
    let contexts = rig.gpu.live().contexts;
    let failures = (1..12).filter(|&nth| {
        let launch = || {
            rig.ctx.bind_to_thread().unwrap();
            rig.gpu.fail_nth(Call::Other, nth, occ_sim::Error::Unknown);
            increment(&stream, &mut data)
        };
        let result = thread::scope(|scope| scope.spawn(launch).join().unwrap());
        rig.gpu.repair();
        assert_eq!(rig.gpu.live().contexts, contexts);
        result.is_err_and(|error| error.to_string().contains("waiting for a buffer"))
    });
    assert!(failures.count() > 0);
    increment(&stream, &mut data).unwrap();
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
