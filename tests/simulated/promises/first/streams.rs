//! What holds on every kind of stream.

use occ_runtime::{LaunchOptions, hold};
use occ_sim::Call;

use super::*;
use crate::ordering::unified;
use crate::support::heap;

/// The kinds that can be captured.
const CAPTURED: [fn(&Rig) -> Arc<CudaStream>; 3] = [STREAMS[1], STREAMS[2], STREAMS[3]];

/// "A warm call allocates nothing."
#[test]
fn a_warm_call_allocates_nothing() {
    for (kind, make) in STREAMS.iter().enumerate() {
        let rig = Rig::h200();
        let (x, mut y, stream) = (floats(&rig), floats(&rig), make(&rig));
        let mut call = |n| _ = saxpy(&stream, 1.0, &x, &mut y, n).unwrap();
        call(4);
        assert_eq!(
            heap::allocations(|| [4, 1000, 1 << 28].into_iter().for_each(call)),
            0,
            "{kind}"
        );
    }
}

/// `dry_run` "launches nothing and touches no buffer", and for an empty extent "nothing is launched".
#[test]
fn a_call_that_launches_nothing_waits_for_nothing() {
    for (kind, make) in STREAMS.iter().enumerate() {
        let rig = Rig::h200();
        let (x, mut y, stream) = (floats(&rig), floats(&rig), make(&rig));
        let calls = rig.gpu.calls_during(|| {
            saxpy(LaunchOptions::on(&stream).dry_run(), 1.0, &x, &mut y, 4).unwrap();
            assert!(saxpy(&stream, 1.0, &x, &mut y, 0).unwrap().is_empty());
        });
        for call in [Call::Launch, Call::Wait, Call::Record, Call::Synchronize] {
            assert_eq!(calls.get(&call), None, "{call:?} on {kind}");
        }
    }
}

/// "With tracking off, any call can be captured, a first one too."
#[test]
fn with_tracking_off_a_first_call_is_captured() {
    for make in CAPTURED {
        let rig = Rig::h200();
        // SAFETY: the simulator finishes all work at once, so nothing can race.
        unsafe { rig.ctx.disable_event_tracking() };
        let (mut data, stream) = (rig.upload(&[0]), make(&rig));
        let graph = capture(&stream, || _ = increment(&stream, &mut data).unwrap());
        assert_eq!(rig.download(&data), [0]);
        graph.launch().unwrap();
        assert_eq!(rig.download(&data), [1]);
    }
}

/// "With event tracking on, `hold` is also the way to capture a graph."
#[test]
fn a_first_call_is_captured_inside_hold() {
    for make in CAPTURED {
        let rig = Rig::h200();
        let (mut data, stream) = (rig.upload(&[0]), make(&rig));
        let graph = hold(&stream, &mut data, |data| {
            Ok(capture(&stream, || _ = increment(&stream, data).unwrap()))
        });
        assert_eq!(rig.download(&data), [0]);
        hold(&stream, &mut data, |_| Ok(graph?.launch()?)).unwrap();
        assert_eq!(rig.download(&data), [1]);
    }
}

/// "Host access to unified memory waits for the launch, on any stream."
#[test]
fn a_launch_records_the_event_of_unified_memory() {
    for (kind, make) in STREAMS.iter().enumerate() {
        let rig = Rig::h200();
        let (mut data, stream) = (unified(&rig, &[0]), make(&rig));
        increment(&stream, &mut data).unwrap();
        let (log, on) = (rig.gpu.take_log(), stream.cu_stream().addr());
        assert!(
            matches!(log.last(), Some(&occ_sim::Op::Record { stream, .. }) if stream == on),
            "{kind}: {log:?}"
        );
    }
}

/// "The memo never keeps [a context] alive."
#[test]
fn the_context_ends_with_its_last_user() {
    for (kind, make) in STREAMS.iter().enumerate() {
        let rig = Rig::h200();
        let (gpu, ctx) = (rig.gpu, Arc::downgrade(&rig.ctx));
        let (mut data, stream) = (rig.upload(&[0]), make(&rig));
        increment(&stream, &mut data).unwrap();
        hold(&stream, &mut data, |data| increment(&stream, data)).unwrap();
        drop((data, stream, rig));
        assert_eq!((ctx.strong_count(), gpu.live().contexts), (0, 0), "{kind}");
    }
}
