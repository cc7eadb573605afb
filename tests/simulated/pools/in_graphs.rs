//! Pooled buffers inside `Graph::run`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::*;
use crate::support::heap::allocations;

/// `x` plus `steps`, with a new buffer for each step.
fn walk(pool: &Pool, x: &Pooled<u32>, steps: usize) -> Result<Pooled<u32>> {
    (1..steps).try_fold(next(pool, x)?, |x, _| next(pool, &x))
}

#[test]
fn a_sequence_that_allocates_needs_no_update() {
    for rig in [Rig::tracking(), Rig::h200()] {
        let (pool, mut graph) = (Pool::new(&rig.stream), Graph::new());
        let x = pool.upload(&[1, 2]).unwrap();
        let mut run = || {
            let y = graph.run(&rig.stream, (), |()| walk(&pool, &x, 20));
            assert_eq!(read(&rig.stream, &y.unwrap()), [21, 22]);
        };
        (0..3).for_each(|_| run());
        let calls = Vec::from_iter(rig.gpu.calls_during(run));
        assert_eq!(calls, [(Call::Copy, 1), (Call::GraphLaunch, 2)]);
    }
}

#[test]
fn zeros_uploads_and_copies_are_nodes_that_follow_their_values() {
    let ((rig, pool), mut graph) = (rig(), Graph::new());
    for run in 0..4 {
        let long = Vec::from_iter(run..run + 1001);
        let body = |()| {
            let mut all = pool.zeros(1004)?;
            let (short, long) = (pool.upload(&[run, 9])?, pool.upload(&long)?);
            pool.copy(&mut all.slice_mut(..2), &short)?;
            pool.copy(&mut all.slice_mut(3..), &long)?;
            Ok(all)
        };
        let all = graph.run(&rig.stream, (), body).unwrap();
        assert_eq!(read(&rig.stream, &all), [&[run, 9, 0], &long[..]].concat());
    }
    let nodes = rig.gpu.take_graphs().pop().unwrap();
    let entries = Vec::from_iter(nodes.iter().map(|node| &node.launch.entry[4..]));
    assert_eq!(
        entries,
        ["clear", "put_short", "put_long", "put_long", "copy", "copy"]
    );
    assert_eq!(
        parents(&nodes),
        [&[][..], &[], &[], &[], &[1, 0], &[3, 2, 0]]
    );
}

#[test]
fn an_upload_of_any_size_arrives_whole_and_in_order() {
    let (rig, pool) = rig();
    for len in [1, 15, 256, 257, 4000, 4001, 64_000, 64_001] {
        let values = Vec::from_iter((0..len).map(|at| (at % 251) as u8));
        let body = |()| {
            // This is pending on the block that the upload gets.
            drop(pool.zeros::<u8>(len)?);
            pool.upload(&values)
        };
        for x in [Graph::new().run(&rig.stream, (), body), body(())] {
            assert!(
                rig.stream.clone_dtoh(&x.unwrap()).unwrap() == values,
                "{len}"
            );
        }
    }
}

#[test]
fn the_next_user_of_a_block_waits_for_its_last_reader() {
    let ((rig, pool), mut graph) = (rig(), Graph::new());
    let [mut a, mut b] = [(); 2].map(|()| pool.zeros(1).unwrap());
    for run in 0..6 {
        // The first runs give each value a block of its own, so their graph has two separate chains.
        let body = |()| {
            let first = pool.upload(&[run])?;
            copy(&rig.stream, &mut a, &first)?;
            let _kept = (run < 3).then_some(first);
            copy(&rig.stream, &mut b, &pool.upload(&[run + 10])?)
        };
        graph.run(&rig.stream, (), body).unwrap();
        assert_eq!([&a, &b].map(|x| read(&rig.stream, x)[0]), [run, run + 10]);
    }
    let graphs = rig.gpu.take_graphs();
    assert_eq!(parents(&graphs[0]), [&[][..], &[0], &[], &[2]]);
    assert_eq!(parents(&graphs[4]), [&[][..], &[0], &[1], &[2]]);
}

#[test]
fn memory_with_pending_calls_is_freed_only_after_them() {
    type End = fn(Pool, Pooled<u32>);
    let ends: [End; 5] = [
        |pool, x| drop((pool, x)),
        |pool, x| std::mem::forget((pool, x)),
        |pool, x| {
            drop(x);
            pool.trim().unwrap();
            assert_eq!(pool.usage().reserved, 0);
        },
        |pool, x| {
            drop(x);
            on_a_thread(|| pool.trim()).unwrap();
        },
        |pool, x| {
            drop(x);
            pool.zeros::<u8>(2048).unwrap();
            assert_eq!(pool.usage().reserved, 2048);
        },
    ];
    for (at, end) in ends.into_iter().enumerate() {
        let (rig, pool) = rig();
        let mut out = rig.upload(&[0]);
        let run = Graph::new().run(&rig.stream, &mut out, |out| {
            let x = next(&pool, &pool.upload(&[1])?)?;
            copy(&rig.stream, out, &x)?;
            assert_eq!(rig.gpu.take_launches(), []);
            end(pool, x);
            Ok(())
        });
        run.unwrap();
        let left = if at == 1 { 4 + 512 } else { 4 };
        assert_eq!(
            (rig.download(&out), rig.gpu.live().bytes),
            (vec![2], left),
            "{at}"
        );
    }
}

#[test]
fn cudarcs_copies_come_after_the_pending_calls() {
    let (rig, pool) = rig();
    let run = Graph::new().run(&rig.stream, (), |()| {
        let mut x = next(&pool, &pool.zeros(1)?)?;
        assert_eq!(read(&rig.stream, &x.slice(..)), [1]);
        let y = next(&pool, &x)?;
        rig.stream.memcpy_htod(&[50], &mut x)?;
        Ok([x, y])
    });
    assert_eq!(run.unwrap().map(|x| read(&rig.stream, &x)[0]), [50, 2]);
}

#[test]
fn a_held_one_is_in_order_and_may_be_freed_after_its_hold() {
    let (rig, pool) = rig();
    let (mut x, mut out) = (pool.upload(&[1]).unwrap(), rig.upload(&[0]));
    let run = Graph::new().run(&rig.stream, (&mut x, &mut out), |(x, out)| {
        let inner = Pool::new(&rig.stream);
        let mut y = inner.adopt(rig.upload(&[0]))?;
        increment(&rig.stream, x)?;
        hold(&rig.stream, &mut y, |y| {
            copy(&rig.stream, y, x)?;
            increment(&rig.stream, y)?;
            copy(&rig.stream, out, y)
        })
    });
    run.unwrap();
    assert_eq!(rig.download(&out), [3]);
}

#[test]
fn nested_runs_keep_their_order_on_either_stream() {
    let (rig, pool) = rig();
    for stream in [&rig.stream, &rig.ctx.new_stream().unwrap()] {
        let (mut outer, mut inner) = (Graph::new(), Graph::new());
        for _ in 0..3 {
            let x = outer.run(&rig.stream, (), |()| {
                let x = next(&pool, &pool.upload(&[1])?)?;
                let x = inner.run(stream, (), |()| walk(&pool, &x, 2))?;
                next(&pool, &x)
            });
            assert_eq!(read(&rig.stream, &x.unwrap()), [5]);
        }
    }
}

#[test]
fn a_buffer_that_escapes_a_panic_has_been_written() {
    let ((rig, pool), mut graph, mut escaped) = (rig(), Graph::new(), None);
    let panicked = catch_unwind(AssertUnwindSafe(|| -> Result<()> {
        graph.run(&rig.stream, (), |()| {
            escaped = Some(walk(&pool, &pool.zeros(1)?, 3)?);
            panic!("with calls pending")
        })
    }));
    assert!(panicked.is_err());
    assert_eq!(rig.gpu.take_launches().len(), 7);
    assert_eq!(read(&rig.stream, &escaped.unwrap()), [3]);
    drop(pool);
    assert_eq!(rig.gpu.live().bytes, 0);
}

#[test]
fn a_call_that_is_lost_under_a_copy_fails_its_run_and_no_later_one() {
    let ((rig, pool), mut graph) = (rig(), Graph::new());
    let x = pool.upload(&[1]).unwrap();
    rig.gpu
        .fail_nth(Call::Launch, 2, occ_sim::Error::LaunchOutOfResources);
    let mut run = || {
        graph.run(&rig.stream, (), |()| {
            Ok(rig.stream.clone_dtoh(&next(&pool, &x)?)?)
        })
    };
    assert_error!(run().unwrap_err(), Error::Driver { .. }, "`increment`");
    assert_eq!(run().unwrap(), [2]);
}

#[test]
fn a_warm_run_allocates_nothing_for_each_call() {
    let (rig, pool) = rig();
    let counts = [2, 60].map(|steps| {
        let mut graph = Graph::new();
        let mut run = || {
            let step = |_| {
                next(&pool, &pool.zeros(8)?)
                    .and(pool.upload(&[1]))
                    .map(drop)
            };
            graph
                .run(&rig.stream, (), |()| (0..steps).try_for_each(step))
                .unwrap()
        };
        (0..3).for_each(|_| run());
        allocations(run)
    });
    assert_eq!(counts[0], counts[1]);
}

#[test]
fn a_changed_length_is_an_update() {
    let ((rig, pool), mut graph) = (rig(), Graph::new());
    let mut run = |len| {
        work_of(&rig, || {
            let x = graph.run(&rig.stream, (), |()| next(&pool, &pool.zeros(len)?));
            assert_eq!(read(&rig.stream, &x.unwrap()), vec![1; len]);
        })
    };
    assert_eq!(
        [8, 8, 9].map(&mut run),
        [[0, 0, 0, 3], [1, 0, 1, 0], [0, 3, 1, 0]]
    );
}
