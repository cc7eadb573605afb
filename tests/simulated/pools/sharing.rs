//! Pooled buffers on other streams and threads.

use occ_sim::Op;

use super::*;

#[test]
fn a_binding_on_another_stream_comes_between_the_pools_own_calls() {
    type Visit = fn(&CudaStream, &mut Pooled<u32>) -> Result<occ_runtime::Plan>;
    let visits: [Visit; 5] = [
        |on, x| increment(on, x),
        |on, x| hold(on, x, |x| increment(on, x)),
        |on, x| Graph::new().run(on, (), |()| increment(on, x)),
        |on, x| Graph::new().run(on, x, |x| increment(on, x)),
        |on, x| on_a_thread(|| increment(on, x)),
    ];
    for rig in [Rig::tracking(), Rig::untracked(), Rig::h200()] {
        let (pool, other) = (Pool::new(&rig.stream), rig.ctx.new_stream().unwrap());
        for (at, visit) in visits.into_iter().enumerate() {
            let body = |()| {
                let mut x = pool.upload(&[0])?;
                increment(&rig.stream, &mut x)?;
                visit(&other, &mut x)?;
                increment(&rig.stream, &mut x).map(|_| x)
            };
            for (x, links) in [false, true].map(|in_run| {
                let x = if in_run {
                    Graph::new().run(&rig.stream, (), body)
                } else {
                    body(())
                };
                (x.unwrap(), chain(&rig.gpu.take_log()))
            }) {
                assert!(
                    links.len() >= 2 && !links.contains(&false),
                    "{at}: {links:?}"
                );
                assert_eq!(read(&rig.stream, &x), [3], "{at}");
            }
        }
    }
}

#[test]
fn cudarcs_copy_on_another_stream_waits_for_the_pool_and_the_host_for_it() {
    let (rig, pool) = rig();
    let other = rig.ctx.new_stream().unwrap();
    let run = Graph::new().run(&rig.stream, (), |()| {
        let x = next(&pool, &pool.zeros(1)?)?;
        let calls = rig.gpu.calls_during(|| assert_eq!(read(&other, &x), [1]));
        assert_eq!(calls[&Call::Synchronize], 1);
        covering(&other, 1)
    });
    run.unwrap();
    assert_eq!(chain(&rig.gpu.take_log()), [true; 3]);
}

#[test]
fn a_stream_that_is_being_captured_cannot_visit() {
    let (rig, pool) = rig();
    let (other, mut x) = (rig.ctx.new_stream().unwrap(), pool.zeros(1).unwrap());
    other
        .begin_capture(cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)
        .unwrap();
    assert_error!(
        rig.refused(increment(&other, &mut x)),
        Error::Driver { .. },
        "CAPTURE"
    );
}

#[test]
fn another_thread_reads_what_the_pending_calls_write() {
    type Reader = fn(&Pool, &Pooled<u32>) -> Result<Pooled<u32>>;
    let readers: [Reader; 3] = [
        next,
        |pool, x| Graph::new().run(pool.stream(), (), |()| next(pool, x)),
        |pool, x| pool.upload(&[read(pool.stream(), x)[0] + 1]),
    ];
    let ((rig, pool), mut graph) = (rig(), Graph::new());
    for reader in readers.repeat(2) {
        let y = graph.run(&rig.stream, (), |()| {
            let x = Arc::new(next(&pool, &pool.upload(&[1])?)?);
            let (shared, pool) = (Arc::clone(&x), &pool);
            next(pool, &on_a_thread(move || reader(pool, &shared))?)
        });
        assert_eq!(read(&rig.stream, &y.unwrap()), [4]);
    }
}

#[test]
fn another_thread_that_gets_a_dropped_block_comes_after_its_pending_reader() {
    let (rig, pool) = rig();
    let both = Graph::new().run(&rig.stream, (), |()| {
        let ours = next(&pool, &pool.upload(&[1])?)?;
        let reserved = pool.usage().reserved;
        let theirs = on_a_thread(|| pool.upload(&[50]))?;
        assert_eq!(pool.usage().reserved, reserved);
        Ok([ours, theirs])
    });
    assert_eq!(both.unwrap().map(|x| read(&rig.stream, &x)[0]), [2, 50]);
}

#[test]
fn threads_that_share_a_pool_and_trade_buffers_agree_and_never_block() {
    let (rig, pool) = rig();
    let board = std::sync::Mutex::new((pool.zeros(1).unwrap(), 0));
    let work = |seed| {
        let (mut rng, mut graph) = (fastrand::Rng::with_seed(seed), Graph::new());
        let own = rig.ctx.new_stream().unwrap();
        let mut step = |mut ours: (Pooled<u32>, u32), _| {
            match rng.u8(..8) {
                0 => std::mem::swap(&mut ours, &mut board.lock().unwrap()),
                1 => pool.trim()?,
                2 => assert_eq!(read(&own, &ours.0), [ours.1]),
                3 => ours.1 += increment(&own, &mut ours.0).map(|_| 1)?,
                _ => ours = (next(&pool, &ours.0)?, ours.1 + 1),
            }
            Ok(ours)
        };
        for _ in 0..10 {
            let body = |()| (0..20).try_fold((pool.zeros(1)?, 0), &mut step);
            let (x, expected) = graph.run(&rig.stream, (), body).unwrap();
            assert_eq!(read(&rig.stream, &x), [expected]);
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|seed| _ = scope.spawn(move || work(seed))));
}

/// The handle of a per-thread stream names another stream on each thread. The default stream is in order with them all.
#[test]
fn another_thread_reaches_a_per_thread_stream_through_the_default_one() {
    const DEFAULT: usize = 0;
    const PER_THREAD: usize = 2;
    let rig = Rig::h200();
    let stream = rig.ctx.per_thread_stream();
    let pool = Pool::new(&stream);
    let mut x = pool.zeros(1).unwrap();
    let run = Graph::new().run(&stream, (), |()| {
        increment(&stream, &mut x)?;
        rig.gpu.take_log();
        on_a_thread(|| increment(&stream, &mut x))
    });
    run.unwrap();
    let ops = rig.gpu.take_log().into_iter().map(|op| match op {
        Op::Launch(launch) => ("launch", launch.stream),
        Op::Record { stream, .. } => ("record", stream),
        Op::Wait { stream, .. } => ("wait", stream),
    });
    assert_eq!(
        Vec::from_iter(ops),
        [
            ("launch", DEFAULT),
            ("record", DEFAULT),
            ("wait", PER_THREAD),
            ("launch", PER_THREAD),
            ("record", PER_THREAD),
            ("wait", DEFAULT)
        ]
    );
}
