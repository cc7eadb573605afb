//! `library_call`. Here the library is a binding, which is launched at once inside the closure.

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind},
};

use occ_runtime::{BufferMut, library_call};

use super::*;

/// Adds `times` to each word, in as many launches, and counts how often its closure runs.
fn add(
    stream: &Arc<CudaStream>,
    x: &mut impl BufferMut<u32>,
    times: u32,
    ran: &Cell<u32>,
) -> Result<()> {
    // SAFETY: the work depends on the key and the buffer alone.
    unsafe {
        library_call(stream, times, x, |x| {
            ran.set(ran.get() + 1);
            (0..times).try_for_each(|_| increment(stream, x).map(drop))
        })
    }
}

#[test]
fn it_is_captured_once_for_each_key_and_address() {
    let ((rig, pool), mut graph, ran) = (rig(), Graph::new(), Cell::new(0));
    let mut all = pool.zeros(2).unwrap();
    let mut run = |(at, times): (usize, u32)| {
        let body = |()| {
            let x = &mut all.slice_mut(at..=at);
            rig.stream.memset_zeros(x)?;
            increment(&rig.stream, x)?;
            add(&rig.stream, x, times, &ran)?;
            next(&pool, &all)
        };
        let mut y = None;
        let [built, ..] = work_of(&rig, || y = graph.run(&rig.stream, (), body).ok());
        assert_eq!(read(&rig.stream, &y.unwrap())[at], times + 2);
        (ran.take(), built, graph.report().in_graphs())
    };
    // At first the capture is launched by itself. Three launches are no update of two.
    assert_eq!(
        [(0, 2), (0, 2), (0, 2), (1, 2), (0, 2), (0, 3), (0, 3)].map(&mut run),
        [
            (1, 1, 0),
            (0, 1, 4),
            (0, 0, 4),
            (1, 0, 4),
            (0, 0, 4),
            (1, 1, 0),
            (0, 1, 4)
        ]
    );
    drop(graph);
    assert_eq!(rig.gpu.live().graphs, 0);
}

#[test]
fn two_places_with_one_key_keep_their_own_work() {
    let ((rig, pool), mut graph) = (rig(), Graph::new());
    let mut x = pool.zeros(1).unwrap();
    for _ in 0..3 {
        let run = graph.run(&rig.stream, &mut x, |x| {
            // SAFETY: the work depends on the buffer alone.
            unsafe { library_call(&rig.stream, 2u32, &mut *x, |x| rig.stream.memset_zeros(x)) }?;
            add(&rig.stream, x, 2, &Cell::new(0))
        });
        run.unwrap();
        assert_eq!(read(&rig.stream, &x), [2]);
    }
    assert_eq!(graph.report().in_graphs(), 2);
}

#[test]
fn outside_a_graph_it_runs_each_time_and_is_ordered() {
    let (rig, ran) = (Rig::tracking(), Cell::new(0));
    let (other, mut x) = (rig.ctx.new_stream().unwrap(), rig.upload(&[0]));
    for stream in [&rig.stream, &other, &rig.stream] {
        add(stream, &mut x, 1, &ran).unwrap();
    }
    assert_eq!(chain(&rig.gpu.take_log()), [true; 2]);
    assert_eq!((ran.get(), rig.gpu.calls(Call::BeginCapture)), (3, 0));
}

#[test]
fn it_runs_directly_on_the_default_stream_or_on_a_loose_buffer() {
    for (rig, reason) in [
        (Rig::h200(), "the default stream cannot be captured"),
        (Rig::tracking(), "`buffers` is neither held nor pooled"),
    ] {
        let (pool, mut graph, ran) = (Pool::new(&rig.stream), Graph::new(), Cell::new(0));
        let (mut x, mut loose) = (pool.zeros(1).unwrap(), rig.upload(&[0]));
        for _ in 0..3 {
            let run = graph.run(&rig.stream, (), |()| {
                add(&rig.stream, &mut loose, 1, &Cell::new(0))?;
                add(&rig.stream, &mut x, 1, &ran)
            });
            run.unwrap();
        }
        assert_eq!([rig.download(&loose), read(&rig.stream, &x)], [[3]; 2]);
        let report = graph.report().to_string();
        assert!(
            report.contains(&format!("1 x `library_call`: {reason}")),
            "{report}"
        );
    }
}

#[test]
fn work_that_cannot_be_captured_is_tried_once_and_then_runs_in_its_place() {
    let ((rig, pool), mut graph) = (rig(), Graph::new());
    let (mut x, mut ran) = (pool.zeros(1).unwrap(), 0);
    for run in 1..4 {
        let mut seen = Vec::new();
        let body = |()| {
            increment(&rig.stream, &mut x)?;
            // SAFETY: the work depends on the buffer alone.
            unsafe {
                library_call(&rig.stream, (), &mut x, |x| {
                    ran += 1;
                    increment(&rig.stream, x)?;
                    seen = rig.stream.clone_dtoh(x)?;
                    Ok::<_, Error>(())
                })
            }
        };
        graph.run(&rig.stream, (), body).unwrap();
        assert_eq!((seen, ran), (vec![2 * run], run + 1));
    }
    assert!(
        graph
            .report()
            .to_string()
            .contains("its work cannot be captured")
    );
}

#[test]
fn its_error_is_the_calls_and_the_earlier_calls_have_run() {
    let (rig, pool) = rig();
    let mut x = pool.zeros(1).unwrap();
    let mut body = |()| {
        increment(&rig.stream, &mut x)?;
        // SAFETY: it queues nothing.
        unsafe { library_call(&rig.stream, (), &x, |_| Err("bad leading dimension")) }
    };
    for result in [body(()), Graph::new().run(&rig.stream, (), body)] {
        assert_error!(
            result.unwrap_err(),
            Error::Library { .. },
            "bad leading dimension"
        );
    }
    assert_eq!(read(&rig.stream, &x), [2]);
}

#[test]
fn a_panic_ends_the_capture_and_the_run_can_go_on() {
    let (rig, pool) = rig();
    let y = Graph::new().run(&rig.stream, (), |()| {
        let mut x = next(&pool, &pool.zeros(1)?)?;
        // SAFETY: the work depends on the buffer alone.
        let call = || unsafe {
            library_call(&rig.stream, (), &mut x, |x| -> Result<()> {
                increment(&rig.stream, x)?;
                panic!("in the capture")
            })
        };
        assert!(catch_unwind(AssertUnwindSafe(call)).is_err());
        let y = next(&pool, &x)?;
        assert_eq!(on_a_thread(|| read(&rig.stream, &y)), [2]);
        Ok(read(&rig.stream, &next(&pool, &y)?))
    });
    assert_eq!(y.unwrap(), [3]);
}

#[test]
fn a_pooled_workspace_may_be_used_while_calls_are_pending() {
    let ((rig, pool), mut graph) = (rig(), Graph::new());
    let mut workspace = pool.zeros::<u32>(1).unwrap();
    for run in 0..3 {
        let y = graph.run(&rig.stream, (), |()| {
            let (x, mut y) = (pool.upload(&[run])?, pool.zeros(1)?);
            // SAFETY: the work depends on the buffers alone, and the workspace outlives the graph's runs.
            unsafe {
                library_call(&rig.stream, (), (&x, &mut y), |(x, y)| {
                    rig.stream.memcpy_dtod(x, &mut workspace)?;
                    rig.stream.memcpy_dtod(&workspace, y)
                })
            }?;
            Ok(y)
        });
        assert_eq!(read(&rig.stream, &y.unwrap()), [run]);
    }
    assert_eq!(graph.report().in_graphs(), 3);
}

/// A capture counts with all its nodes, which makes for a quick way to the bound.
#[test]
fn a_graph_keeps_32768_nodes_in_all_and_makes_room_when_some_lie_idle() {
    let ((rig, pool), mut graph) = (rig(), Graph::new());
    let mut x = pool.zeros::<u32>(1).unwrap();
    // Each piece has `calls` calls of 10,000 nodes together.
    let mut run = |pieces, calls: usize| {
        let body = |()| {
            (0..pieces).try_for_each(|_| {
                for _ in 0..calls {
                    // SAFETY: the work depends on the key and the buffer alone.
                    unsafe {
                        library_call(&rig.stream, calls, &mut x, |x| {
                            (0..10_000 / calls).try_for_each(|_| rig.stream.memset_zeros(x))
                        })
                    }?;
                }
                Ok(rig.stream.memset_zeros(&mut x)?)
            })
        };
        graph.run(&rig.stream, (), body).unwrap();
        let is_full = graph
            .report()
            .to_string()
            .contains("keeps as many calls as it may");
        (graph.report().in_graphs(), is_full)
    };
    assert_eq!(
        [(); 3].map(|()| run(4, 8)),
        [(0, false), (24, true), (24, true)]
    );
    let later = [(); 17].map(|()| run(1, 10));
    assert_eq!(
        (&later[1..16], later[16]),
        (&[(0, true); 15][..], (10, false))
    );
}

#[test]
fn the_captures_of_keys_that_never_come_again_are_bounded() {
    let ((rig, pool), mut graph) = (rig(), Graph::new());
    let mut x = pool.zeros::<u32>(1).unwrap();
    let kept = [0, 1, 2, 3].map(|key| {
        // SAFETY: the work depends on the buffer alone.
        let run = graph.run(&rig.stream, (), |()| unsafe {
            library_call(&rig.stream, key, &mut x, |x| {
                (0..10_000).try_for_each(|_| rig.stream.memset_zeros(x))
            })
        });
        run.unwrap();
        let report = graph.report().to_string();
        assert!(report.contains("1 x a library's work was captured"));
        // Each is there as it was captured, and instantiated.
        rig.gpu.live().graphs / 2
    });
    assert_eq!(kept, [1, 2, 3, 1]);
}
