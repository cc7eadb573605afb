//! Launches that are captured into a graph.

use cudarc::driver::sys::{CUstreamCaptureMode as Mode, CUstreamCaptureStatus as Status};
use occ_runtime::{Error, hold, kernel};
use occ_sim::Call;

use crate::support::*;

#[kernel(image = "tests/simulated/kernels/signatures.ptx")]
unsafe extern "CUDA" {
    /// Its first call also raises the shared-memory limit.
    #[kernel(name = "increment", over = data.len(), smem = 65_536)]
    safe fn increment_large(data: &mut [u32], #[value(data.len())] n: i32);
}

#[test]
fn a_first_call_is_captured_and_replays() {
    let rig = Rig::untracked();
    let mut data = rig.upload(&[1, 2]);
    let graph = capture(&rig.stream, || {
        _ = increment_large(&rig.stream, &mut data).unwrap()
    });
    assert_eq!(
        (rig.gpu.calls(Call::ModuleLoad), rig.download(&data)),
        (1, vec![1, 2])
    );
    (0..3).for_each(|_| graph.launch().unwrap());
    assert_eq!(rig.download(&data), [4, 5]);
}

#[test]
fn with_tracking_on_a_graph_is_captured_inside_hold() {
    let rig = Rig::tracking();
    let (mut to, from) = (rig.upload(&[0, 0]), rig.upload(&[1, 2]));
    let graph = hold(&rig.stream, (&mut to, &from), |(to, from)| {
        Ok(capture(&rig.stream, || {
            copy(&rig.stream, to, from).unwrap();
            increment(&rig.stream, to).unwrap();
        }))
    });
    assert_eq!(rig.download(&to), [0, 0]);
    hold(&rig.stream, (&mut to, &from), |_| Ok(graph?.launch()?)).unwrap();
    assert_eq!(rig.download(&to), [2, 3]);
}

#[test]
fn with_tracking_on_a_bare_capture_points_to_hold() {
    let rig = Rig::tracking();
    let mut data = rig.upload(&[0]);
    rig.stream
        .begin_capture(Mode::CU_STREAM_CAPTURE_MODE_RELAXED)
        .unwrap();
    let error = increment(&rig.stream, &mut data).unwrap_err();
    assert_error!(
        error,
        Error::Driver { .. },
        "STREAM_CAPTURE_ISOLATION",
        "`hold`"
    );
}

#[test]
fn a_capture_that_is_left_open_in_hold_is_abandoned() {
    let rig = Rig::tracking();
    let mut data = rig.upload(&[0]);
    let result = hold(&rig.stream, &mut data, |data| {
        rig.stream
            .begin_capture(Mode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        increment(&rig.stream, data)
    });
    assert_error!(rig.refused(result), Error::Unsupported { .. }, "capture");
    assert_eq!(
        rig.stream.capture_status(),
        Ok(Status::CU_STREAM_CAPTURE_STATUS_NONE)
    );
    assert_eq!((rig.gpu.live().graphs, rig.download(&data)), (0, vec![0]));
}
