//! What a pool takes from the driver, and what it gives back.

use super::*;

const KB: usize = 1024;

fn bytes(pool: &Pool, len: usize) -> Result<Pooled<u8>> {
    pool.zeros(len)
}

fn usage(pool: &Pool) -> [usize; 4] {
    let it = pool.usage();
    [it.live, it.reserved, it.peak_live, it.peak_reserved]
}

#[test]
fn a_dropped_buffer_serves_the_next_with_no_driver_call_or_event() {
    let (rig, pool) = rig();
    let x = pool.upload(&[1, 2]).unwrap();
    let first = address(&next(&pool, &x).unwrap());
    let calls = rig.gpu.calls_during(|| {
        assert_eq!(address(&next(&pool, &x).unwrap()), first);
    });
    assert_eq!(Vec::from_iter(calls), [(Call::Launch, 2)]);
    assert_eq!(read(&rig.stream, &pool.zeros(2).unwrap()), [0, 0]);
}

#[test]
fn usage_follows_the_buffers_and_trim_frees_what_holds_none() {
    let (rig, pool) = rig();
    let (small, large) = (bytes(&pool, 1).unwrap(), bytes(&pool, 4 * KB).unwrap());
    let both = 256 + 4 * KB;
    assert_eq!(usage(&pool), [both; 4]);
    drop(large);
    assert_eq!(usage(&pool), [256, both, both, both]);
    pool.trim().unwrap();
    assert_eq!((usage(&pool), rig.gpu.live().bytes), ([256; 4], 256));
    drop((small, pool));
    assert_eq!(rig.gpu.live().bytes, 0);
}

#[test]
fn a_buffer_outlives_its_pool_its_graph_and_its_stream() {
    let rig = Rig::h200();
    let mut x = {
        let pool = Pool::new(&rig.ctx.new_stream().unwrap());
        let body = |()| next(&pool, &pool.upload(&[1])?);
        Graph::new().run(pool.stream(), (), body).unwrap()
    };
    increment(&rig.stream, &mut x).unwrap();
    assert_eq!(read(&rig.stream, &x), [3]);
    on_a_thread(|| drop(x));
    let live = rig.gpu.live();
    assert_eq!((live.bytes, live.streams), (0, 0));
}

#[test]
fn the_limit_frees_the_cache_and_then_refuses() {
    let (_rig, pool) = rig();
    pool.set_limit(8 * KB);
    let kept = bytes(&pool, 2 * KB).unwrap();
    drop(bytes(&pool, 4 * KB).unwrap());
    let rest = bytes(&pool, 6 * KB).unwrap();
    assert_error!(
        bytes(&pool, 1).unwrap_err(),
        Error::OutOfMemory {
            requested: 1,
            live: 8192,
            reserved: 8192,
            ..
        },
        "the pool's limit"
    );
    drop((kept, rest));
    assert_eq!(bytes(&pool, 8 * KB).unwrap().len(), 8 * KB);
}

#[test]
fn a_full_device_frees_the_cache_and_then_refuses() {
    let (rig, pool) = rig();
    let _kept = bytes(&pool, 1024 * KB).unwrap();
    drop(bytes(&pool, 32 * KB).unwrap());
    // Enough only with the cache, and with no room to spare in the new segment.
    rig.gpu.set_free_memory(KB);
    let fitted = bytes(&pool, 33 * KB).unwrap();
    assert_error!(
        bytes(&pool, 1).unwrap_err(),
        Error::OutOfMemory { .. },
        "cannot allocate 1 B",
        "the device is full"
    );
    drop(fitted);
    assert_eq!(read(&rig.stream, &pool.upload(&[7]).unwrap()), [7]);
}

#[test]
fn a_size_that_overflows_is_refused() {
    let (_rig, pool) = rig();
    for len in [usize::MAX, usize::MAX / 4 + 2, isize::MAX as usize / 4] {
        assert_error!(
            pool.zeros::<u32>(len).unwrap_err(),
            Error::OutOfMemory { .. }
        );
    }
}

#[test]
fn an_empty_buffer_has_no_memory_and_launches_nothing() {
    let (rig, pool) = rig();
    let body = |()| {
        let mut zeros = pool.zeros::<u32>(0)?;
        pool.copy(&mut zeros, &pool.upload(&[])?)?;
        next(&pool, &zeros)
    };
    for empty in [body(()), Graph::new().run(&rig.stream, (), body)] {
        assert_eq!(read(&rig.stream, &empty.unwrap()), []);
    }
    assert_eq!((usage(&pool), rig.gpu.take_launches()), ([0; 4], vec![]));
}

#[test]
fn it_does_not_grow_in_a_capture_but_serves_one_from_its_cache() {
    let (rig, pool) = rig();
    drop(bytes(&pool, 4).unwrap());
    let mut x = None;
    let captured = capture(&rig.stream, || {
        x = pool.upload(&[7; 2]).ok();
        assert_error!(
            bytes(&pool, KB).unwrap_err(),
            Error::Unsupported { .. },
            "capture"
        );
        assert_error!(
            pool.trim().unwrap_err(),
            Error::Unsupported { .. },
            "capture"
        );
    });
    captured.launch().unwrap();
    assert_eq!(read(&rig.stream, &x.unwrap()), [7, 7]);
}

#[test]
fn an_adopted_slice_keeps_its_memory_and_follows_its_last_user() {
    for rig in [Rig::tracking(), Rig::untracked()] {
        let pool = Pool::new(&rig.ctx.new_stream().unwrap());
        let mut slice = rig.upload(&[5; 100]);
        let before = address_of(&slice);
        increment(&rig.stream, &mut slice).unwrap();
        let mut x = pool.adopt(slice).unwrap();
        increment(pool.stream(), &mut x).unwrap();
        assert_eq!(chain(&rig.gpu.take_log()), [true]);
        assert_eq!(
            (address(&x), read(pool.stream(), &x)),
            (before, vec![7; 100])
        );

        // Its 400 bytes have room for one block, and for no more.
        drop(x);
        let [first, second] = [(); 2].map(|()| bytes(&pool, 1).unwrap());
        assert_eq!(address(&first), before);
        assert!(!(before..before + 400).contains(&address(&second)));
        assert!(pool.adopt(rig.upload(&[])).unwrap().is_empty());
        drop((first, second, pool));
        assert_eq!(rig.gpu.live().bytes, 0);
    }
}

#[test]
fn another_context_is_refused() {
    let ((_rig, pool), other) = (rig(), Rig::h200());
    assert_error!(
        pool.adopt(other.upload(&[1])).unwrap_err(),
        Error::Foreign { .. }
    );
    let error = other.refused(increment(&other.stream, &mut pool.zeros(1).unwrap()));
    assert_error!(
        error,
        Error::Foreign { .. },
        "`data`",
        "pool in another context"
    );
    assert_eq!(other.gpu.live().bytes, 0);
}

#[test]
fn a_copy_takes_views_and_slices_of_one_length() {
    let (rig, pool) = rig();
    let (mut x, mut slice) = (pool.upload(&[1, 2, 3, 4, 5]).unwrap(), rig.upload(&[0; 5]));
    let (mut front, back) = x.split_at_mut(2);
    pool.copy(&mut front, &back.slice(1..)).unwrap();
    assert_error!(
        pool.copy(&mut front, &back).unwrap_err(),
        Error::Value { .. },
        "2 elements long, beside 3"
    );
    pool.copy(&mut slice, &x).unwrap();
    assert_eq!(rig.download(&slice), [4, 5, 3, 4, 5]);
}

#[test]
#[should_panic = "1..3 is no part of a buffer of 2 elements"]
fn a_view_stays_inside_its_buffer_and_not_only_its_block() {
    rig().1.zeros::<u8>(2).unwrap().slice(1..3);
}
