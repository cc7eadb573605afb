//! What has run after an error or a panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED as RELAXED;
use occ_runtime::Error;

use super::*;

#[test]
fn the_calls_before_the_closures_own_error_or_panic_have_run() {
    let (rig, mut graph) = (rig(), Graph::new());
    let mut data = rig.upload(&[0]);
    for run in 0..3 {
        let failed: Result<u8, Box<dyn std::error::Error>> =
            graph.try_run(&rig.stream, &mut data, |data| {
                increments(&rig, data, 2)?;
                Ok("many".parse()?)
            });
        assert!(failed.unwrap_err().is::<std::num::ParseIntError>());
        let panicked = catch_unwind(AssertUnwindSafe(|| -> Result<()> {
            graph.run(&rig.stream, &mut data, |data| {
                increments(&rig, data, 2)?;
                panic!("after two calls")
            })
        }));
        assert!(panicked.is_err());
        assert_eq!(rig.download(&data), [4 * run + 4]);
    }
    assert_eq!(rig.gpu.calls(Call::Instantiate), 1);
    rig.gpu.take_log();
    rig.launched(increment(&rig.stream, &mut data));
}

#[test]
fn a_refused_call_is_named_and_no_later_one_runs() {
    let (rig, mut graph) = (rig(), Graph::new());
    let mut data = rig.upload(&[0]);
    rig.gpu
        .fail_nth(Call::Launch, 2, occ_sim::Error::LaunchOutOfResources);
    let result = graph.run(&rig.stream, &mut data, |data| {
        increment(&rig.stream, data)?;
        stir(&rig.stream, data, 1)?;
        increment(&rig.stream, data)?;
        assert_eq!(rig.stream.clone_dtoh(data)?, [1]);
        // The run fails even though its closure passes over this.
        assert!(increment(&rig.stream, data).is_err());
        Ok(())
    });
    assert_error!(
        result.unwrap_err(),
        Error::Driver { .. },
        "`stir`",
        "OUT_OF_RESOURCES"
    );
    graph
        .run(&rig.stream, &mut data, |data| increments(&rig, data, 2))
        .unwrap();
    assert_eq!(rig.download(&data), [3]);
}

#[test]
fn a_refused_graph_is_the_runs_error() {
    let (rig, mut graph) = (rig(), Graph::new());
    let mut data = rig.upload(&[0]);
    rig.gpu
        .fail_nth(Call::GraphLaunch, 1, occ_sim::Error::Unknown);
    let [first, second, third] =
        [(); 3].map(|()| graph.run(&rig.stream, &mut data, |data| increments(&rig, data, 2)));
    assert_error!(
        second.unwrap_err(),
        Error::Driver { .. },
        "2 calls",
        "`increment`"
    );
    assert!(first.is_ok() && third.is_ok());
    assert_eq!(rig.download(&data), [4]);
}

#[test]
fn a_capture_around_a_run_gets_its_calls() {
    let (rig, mut graph) = (Rig::untracked(), Graph::new());
    let mut data = rig.upload(&[0]);
    let mut run = || {
        graph
            .run(&rig.stream, &mut data, |data| increments(&rig, data, 2))
            .unwrap()
    };
    (0..2).for_each(|_| run());
    let captured = capture(&rig.stream, run);
    assert_eq!(rig.download(&data), [4]);
    captured.launch().unwrap();
    assert_eq!(rig.download(&data), [6]);
}

#[test]
fn a_capture_that_begins_behind_pending_calls_is_refused() {
    let rig = rig();
    let mut data = rig.upload(&[0]);
    let result = Graph::new().run(&rig.stream, &mut data, |data| {
        increments(&rig, data, 2)?;
        rig.stream.begin_capture(RELAXED)?;
        increment(&rig.stream, data)
    });
    assert_error!(result.unwrap_err(), Error::Unsupported { .. }, "capture");
    assert_eq!(rig.download(&data), [2]);
}
