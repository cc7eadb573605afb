//! What a `Graph` launches, and when.

use occ_runtime::{Error, Graph, Held, LaunchOptions, Result, kernel};
use occ_sim::Call;

use crate::promises::first::STREAMS;
use crate::support::process::alone;
use crate::support::*;

fn increments(on: LaunchOptions, data: &mut Held<u32>, count: usize) -> Result<()> {
    (0..count).try_for_each(|_| increment(on, data).map(drop))
}

/// "It works on any stream, the default one too." "The first three [pieces] have 16, 32 and 96 calls, and later ones
/// 256." "A piece is launched call by call the first time."
#[test]
fn a_run_has_the_same_pieces_on_every_kind_of_stream() {
    for (kind, make) in STREAMS.iter().enumerate() {
        let (rig, mut graph) = (Rig::h200(), Graph::new());
        let (mut data, stream) = (rig.upload(&[0]), make(&rig));
        let pieces = [(); 2].map(|()| {
            graph
                .run(&stream, &mut data, |data| {
                    increments((&stream).into(), data, 700)
                })
                .unwrap();
            Vec::from_iter(rig.gpu.take_graphs().iter().map(Vec::len))
        });
        assert_eq!(pieces, [&[][..], &[16, 32, 96, 256, 256, 44]], "{kind}");
        assert_eq!(rig.download(&data), [1400]);
    }
}

/// "A synchronize or an event runs at once, without waiting for the pending calls. Reading a held buffer still gives
/// their results."
#[test]
fn a_synchronize_leaves_calls_pending_and_a_read_does_not() {
    let rig = Rig::tracking();
    let body = |data: &mut Held<u32>| {
        increments((&rig.stream).into(), data, 2)?;
        rig.stream.synchronize()?;
        assert_eq!(rig.gpu.take_launches(), []);
        Ok(rig.stream.clone_dtoh(data)?)
    };
    assert_eq!(
        Graph::new()
            .run(&rig.stream, &mut rig.upload(&[0]), body)
            .unwrap(),
        [2]
    );
}

/// In a run, a checked launch "runs at once, after the calls before it."
#[test]
fn a_checked_launch_follows_the_pending_calls_at_once() {
    let rig = Rig::tracking();
    let on = LaunchOptions::on(&rig.stream);
    let body = |data: &mut Held<u32>| {
        increments(on, data, 2)?;
        increments(on.checked(), data, 1)?;
        Ok(rig.gpu.take_launches())
    };
    let launches = Graph::new().run(&rig.stream, &mut rig.upload(&[0]), body);
    let [first, second, copy] = launches.unwrap().try_into().unwrap();
    assert!(first == second && copy.function != first.function);
}

/// So does "any call under `OCC_DEBUG=check` or `sync`".
#[test]
fn under_sync_no_call_is_pending() {
    alone(&[("OCC_DEBUG", &"sync")], || {
        let rig = Rig::tracking();
        let body = |data: &mut Held<u32>| Ok(rig.launched(increment(&rig.stream, data)));
        Graph::new()
            .run(&rig.stream, &mut rig.upload(&[0]), body)
            .unwrap();
    });
}

/// "If views that were apart come to overlap, the graph is built again with more edges, at most four times."
#[test]
fn views_that_keep_meeting_stop_causing_rebuilds() {
    #[kernel(image = "tests/gpu/kernels/graphs.ptx", over = x.len(), grid_stride)]
    unsafe extern "CUDA" {
        safe fn stir(x: &mut [u32], salt: u32, #[value(x.len())] n: i32);
    }
    let (rig, mut graph) = (Rig::tracking(), Graph::new());
    let mut pool = rig.upload(&[0; 12]);
    // From the third run on, one call's view reaches into the next call's.
    for wide in [None, None].into_iter().chain((0..10).map(Some)) {
        let body = |pool: &mut Held<u32>| {
            (0..11).try_for_each(|at| {
                let end = at + 1 + usize::from(wide == Some(at));
                stir(&rig.stream, &mut pool.slice_mut(at..end), 1).map(drop)
            })
        };
        graph.run(&rig.stream, &mut pool, body).unwrap();
        if let (Some(at), [nodes]) = (wide, &rig.gpu.take_graphs()[..]) {
            assert!(nodes[at + 1].parents.contains(&at), "{at}");
        }
    }
    assert!((2..=5).contains(&rig.gpu.calls(Call::Instantiate)));
}

/// A `Graph` keeps "no buffer", and `try_run` fails "with your own error type".
#[test]
fn try_run_gives_the_closures_error_and_keeps_no_buffer() {
    let (rig, mut graph) = (Rig::tracking(), Graph::new());
    let mut data = rig.upload(&[0]);
    for _ in 0..2 {
        let result = graph.try_run(
            &rig.stream,
            &mut data,
            |data| -> Result<(), Box<dyn std::error::Error>> {
                increments((&rig.stream).into(), data, 2)?;
                Err(std::fmt::Error.into())
            },
        );
        let error = result.unwrap_err();
        assert!(error.is::<std::fmt::Error>() && !error.is::<Error>());
    }
    assert_eq!(rig.download(&data), [4]);
    drop(data);
    assert_eq!(rig.gpu.live().bytes, 0);
}
