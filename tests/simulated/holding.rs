//! `hold`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use occ_runtime::{Error, Result, hold, try_hold};
use occ_sim::{Call, Op};

use crate::ordering::{around_launch, unified};
use crate::support::*;

#[test]
fn one_launch_is_ordered_as_it_is_outside() {
    let rig = Rig::tracking();
    let (mut to, from) = (rig.upload(&[0]), rig.upload(&[1]));
    copy(&rig.stream, &mut to, &from).unwrap();
    let outside = around_launch(&rig);
    hold(&rig.stream, (&mut to, &from), |(to, from)| {
        copy(&rig.stream, to, from)
    })
    .unwrap();
    assert_eq!(around_launch(&rig), outside);
}

#[test]
fn a_hundred_launches_pay_for_the_events_once() {
    let rig = Rig::tracking();
    let (mut to, from) = (rig.upload(&[0, 0]), rig.upload(&[1, 2]));
    let value = hold(&rig.stream, (&mut to, &from), |(to, from)| {
        copy(&rig.stream, to, from)?;
        (1..100).try_for_each(|_| increment(&rig.stream, to).map(drop))?;
        Ok("done")
    });
    assert_eq!(value.unwrap(), "done");
    let log = rig.gpu.take_log();
    assert!(matches!(
        log[..3],
        [Op::Wait { .. }, Op::Wait { .. }, Op::Wait { .. }]
    ));
    assert!(log[3..103].iter().all(|op| matches!(op, Op::Launch(_))));
    assert!(matches!(
        log[103..],
        [Op::Wait { .. }, Op::Record { .. }, Op::Record { .. }]
    ));
    assert_eq!(rig.download(&to), [100, 101]);
}

#[test]
fn nested_structures_of_buffers_keep_their_places() {
    let rig = Rig::tracking();
    let inputs = [rig.upload(&[1]), rig.upload(&[2])];
    let mut outputs = [rig.upload(&[0]), rig.upload(&[0])];
    let buffers = (inputs.each_ref(), (outputs.iter_mut().collect::<Vec<_>>(),));
    hold(&rig.stream, buffers, |(inputs, (mut outputs,))| {
        copy(&rig.stream, outputs[0], inputs[1])?;
        copy(&rig.stream, outputs[1], inputs[0])
    })
    .unwrap();
    assert_eq!(outputs.map(|output| rig.download(&output)), [[2], [1]]);
}

#[test]
fn a_buffer_that_is_not_held_is_still_tracked() {
    let rig = Rig::tracking();
    let (mut to, from) = (rig.upload(&[0]), rig.upload(&[1]));
    hold(&rig.stream, &from, |from| {
        rig.gpu.take_log();
        copy(&rig.stream, &mut to, from)?;
        assert_eq!(around_launch(&rig).map(|events| events.len()), [2, 1]);
        Ok(())
    })
    .unwrap();
}

#[test]
fn another_stream_is_refused() {
    let (rig, elsewhere) = (Rig::h200(), Rig::h200());
    let mut data = rig.upload(&[0]);
    // The default streams of two contexts have the same handle.
    for stream in [rig.ctx.new_stream().unwrap(), elsewhere.stream.clone()] {
        let error = rig.refused(hold(&rig.stream, &mut data, |data| {
            increment(&stream, data)
        }));
        assert_error!(
            error,
            Error::Foreign {
                parameter: "data",
                ..
            },
            "hold"
        );
        let nested = hold(&rig.stream, &mut data, |data| {
            hold(&stream, data, |data| increment(&stream, data))
        });
        assert_error!(rig.refused(nested), Error::Foreign { .. });
    }
    assert_eq!(rig.download(&data), [0]);
}

#[test]
fn a_buffer_of_another_context_is_refused() {
    let (rig, other) = (Rig::tracking(), Rig::h200());
    let (own, foreign) = (rig.upload(&[0]), other.upload(&[0]));
    let result: Result<()> = hold(&rig.stream, (&own, &foreign), |_| panic!("the closure ran"));
    assert_error!(rig.refused(result), Error::Foreign { .. }, "hold");
}

#[test]
fn events_are_recorded_after_an_error_or_a_panic() {
    let rig = Rig::tracking();
    let mut data = rig.upload(&[0]);
    let failed = hold(&rig.stream, &mut data, |data| {
        increment(&rig.stream, data)?;
        covering(&rig.stream, u32::MAX)
    });
    assert_error!(failed.unwrap_err(), Error::Index { .. });
    let after_error = around_launch(&rig);
    assert_eq!(after_error[1].len(), 1);

    let panicked = catch_unwind(AssertUnwindSafe(|| -> Result<()> {
        hold(&rig.stream, &mut data, |data| {
            increment(&rig.stream, data)?;
            panic!("after a launch")
        })
    }));
    assert!(panicked.is_err());
    assert_eq!(around_launch(&rig), after_error);
}

#[test]
fn a_failed_wait_or_record_is_the_holds_error() {
    let rig = Rig::tracking();
    let mut data = rig.upload(&[0]);
    rig.gpu.fail_nth(Call::Wait, 1, occ_sim::Error::Unknown);
    let result: Result<()> = hold(&rig.stream, &mut data, |_| panic!("the closure ran"));
    // A record would erase the event of the buffer's last user.
    assert!(
        !rig.gpu
            .take_log()
            .iter()
            .any(|op| matches!(op, Op::Record { .. }))
    );
    assert_error!(rig.refused(result), Error::Driver { .. }, "wait");

    rig.gpu.fail_nth(Call::Record, 1, occ_sim::Error::Unknown);
    let result = hold(&rig.stream, &mut data, |data| increment(&rig.stream, data));
    assert_error!(result.unwrap_err(), Error::Driver { .. }, "record");
    assert_eq!(rig.ctx.check_err(), Ok(()));
}

#[test]
fn unified_memory_is_recorded_on_a_single_stream() {
    let rig = Rig::h200();
    let mut data = unified(&rig, &[0]);
    hold(&rig.stream, &mut data, |data| increment(&rig.stream, data)).unwrap();
    assert_eq!(around_launch(&rig).map(|events| events.len()), [1, 1]);
}

/// cudarc starts to track events with a context's first stream, and that stream must see the write.
#[test]
fn a_stream_that_appears_meanwhile_is_ordered_after_the_hold() {
    let rig = Rig::h200();
    let mut data = rig.upload(&[0]);
    let second = hold(&rig.stream, &mut data, |data| {
        let second = rig.ctx.new_stream()?;
        increment(&rig.stream, data)?;
        Ok(second)
    });
    let [_, records] = around_launch(&rig);
    increment(&second.unwrap(), &mut data).unwrap();
    let [waits, _] = around_launch(&rig);
    assert!(
        matches!(records[..], [(_, written)] if waits.iter().any(|&(_, event)| event == written)),
        "{records:?}"
    );
}

#[test]
fn the_closure_may_leave_another_context_current() {
    let (rig, other) = (Rig::tracking(), Rig::h200());
    let mut data = rig.upload(&[0]);
    hold(&rig.stream, &mut data, |data| {
        increment(&rig.stream, data).and(covering(&other.stream, 1))
    })
    .unwrap();
    assert_eq!(around_launch(&rig)[1].len(), 1);
}

#[test]
fn launches_follow_a_change_of_context_that_occ_did_not_see() {
    for rig in [Rig::tracking(), Rig::h200()] {
        let other = Rig::h200();
        let (mut held, mut loose) = (rig.upload(&[0]), rig.upload(&[0]));
        hold(&rig.stream, &mut held, |held| {
            (0..3).try_for_each(|_| {
                other.ctx.bind_to_thread()?;
                increment(&rig.stream, held)?;
                other.ctx.bind_to_thread()?;
                increment(&rig.stream, &mut loose).map(drop)
            })
        })
        .unwrap();
        assert_eq!([rig.download(&held), rig.download(&loose)], [[3], [3]]);
    }
}

#[test]
fn the_context_is_asked_about_only_outside() {
    let rig = Rig::tracking();
    let questions = || {
        let before = rig.gpu.calls(Call::Other);
        covering(&rig.stream, 1).unwrap();
        rig.gpu.calls(Call::Other) - before
    };
    covering(&rig.stream, 1).unwrap();
    let inside = hold(&rig.stream, &rig.upload(&[0]), |_| Ok(questions())).unwrap();
    assert_eq!((inside, questions()), (0, 1));
}

/// The halves of a slice share one event, and the hold's record must stand for both streams' work.
#[test]
fn a_record_made_meanwhile_is_not_lost() {
    let rig = Rig::tracking();
    let (second, mut data) = (rig.ctx.new_stream().unwrap(), rig.upload(&[0; 8]));
    let (mut held, mut other) = data.split_at_mut(4);
    hold(&rig.stream, &mut held, |held| {
        increment(&rig.stream, held).and(increment(&second, &mut other))
    })
    .unwrap();
    let log = rig.gpu.take_log();
    let [
        ..,
        Op::Record {
            event: theirs,
            stream: other,
            ..
        },
        Op::Wait {
            event: waited,
            stream,
            ..
        },
        Op::Record { event: ours, .. },
    ] = log[..]
    else {
        panic!("{log:?}")
    };
    assert!(theirs == waited && waited == ours && stream != other);
}

#[test]
fn views_reach_bindings_and_copies() {
    let rig = Rig::tracking();
    let mut data = rig.upload(&[1, 2, 3, 4, 5, 6]);
    let seen = hold(&rig.stream, &mut data, |data| {
        let (mut front, mut back) = data.split_at_mut(3);
        copy(
            &rig.stream,
            &mut back.slice_mut(1..),
            &front.slice(..=2).slice(1..),
        )?;
        rig.stream.memcpy_dtod(&back.slice(..1), &mut front)?;
        rig.stream.memset_zeros(&mut front.slice_mut(1..2))?;
        rig.stream.memcpy_htod(&[9], &mut back)?;
        assert!(data.slice(6..).is_empty());
        Ok(rig.stream.clone_dtoh(&data.slice(2..4))?)
    });
    assert_eq!(
        (seen.unwrap(), rig.download(&data)),
        (vec![3, 9], vec![4, 0, 3, 9, 2, 3])
    );
}

#[test]
fn a_view_that_is_out_of_range_panics() {
    use std::ops::Bound::{Excluded, Included, Unbounded};

    let rig = Rig::h200();
    let data = rig.upload(&[0; 4]);
    for range in [
        (Unbounded, Excluded(5)),
        (Included(3), Excluded(2)),
        (Unbounded, Included(usize::MAX)),
        (Excluded(usize::MAX), Unbounded),
    ] {
        let slice = || hold(&rig.stream, &data, |data| Ok(data.slice(range).len()));
        let message = catch_unwind(AssertUnwindSafe(slice)).unwrap_err();
        assert!(
            message
                .downcast::<String>()
                .unwrap()
                .contains("of 4 elements")
        );
    }
}

#[test]
fn a_copy_on_another_stream_waits_and_is_waited_for() {
    let rig = Rig::tracking();
    let (other, mut data) = (rig.ctx.new_stream().unwrap(), rig.upload(&[1]));
    hold(&rig.stream, &mut data, |data| {
        rig.gpu.take_log();
        let calls = rig.gpu.calls_during(|| other.memset_zeros(data).unwrap());
        let log = rig.gpu.take_log();
        let [
            Op::Record {
                stream: ours,
                event,
            },
            Op::Wait {
                stream: theirs,
                event: waited,
            },
        ] = log[..]
        else {
            panic!("{log:?}")
        };
        assert_eq!(
            [ours, theirs],
            [&rig.stream, &other].map(|it| it.cu_stream().addr())
        );
        assert_eq!((waited, calls[&Call::Synchronize]), (event, 1));
        Ok(())
    })
    .unwrap();
}

#[test]
fn the_closure_may_fail_with_its_own_error() {
    #[derive(Debug, PartialEq)]
    enum Own {
        Occ,
        Full,
    }
    impl From<Error> for Own {
        fn from(_: Error) -> Self {
            Self::Occ
        }
    }
    let (rig, other) = (Rig::tracking(), Rig::h200());
    let fail = |data| try_hold(&rig.stream, &data, |_| Err::<(), _>(Own::Full));
    assert_eq!(
        [rig.upload(&[0]), other.upload(&[0])].map(fail),
        [Err(Own::Full), Err(Own::Occ)]
    );
}
