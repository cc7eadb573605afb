//! Events around a launch: the ordering between streams that cudarc's own builder keeps.

use cudarc::driver::{CudaFunction, LaunchConfig, PushKernelArg, UnifiedSlice, sys};
use occ_runtime::{Error, RawBuffer};
use occ_sim::{Call, Op};

use crate::support::*;

/// The waits before the one launch in the log and the records after it, as sorted pairs of stream and event.
pub fn around_launch(rig: &Rig) -> [Vec<(usize, usize)>; 2] {
    let log = rig.gpu.take_log();
    let sides: Vec<_> = log.split(|op| matches!(op, Op::Launch(_))).collect();
    let [before, after] = sides[..] else {
        panic!("not one launch: {log:?}")
    };
    let waits = before.iter().map(|op| match *op {
        Op::Wait { stream, event } => (stream, event),
        _ => panic!("a record before the launch: {log:?}"),
    });
    let records = after
        .iter()
        .enumerate()
        .filter_map(|(at, op)| match (op, after.get(at + 1)) {
            (&Op::Record { stream, event }, _) => Some((stream, event)),
            // `hold` waits on a writable buffer's event again just before it records it.
            (
                Op::Wait { event, .. },
                Some(Op::Record {
                    event: recorded, ..
                }),
            ) if event == recorded => None,
            _ => panic!("a wait after the launch: {log:?}"),
        });
    [waits.collect(), records.collect()].map(|mut pairs: Vec<_>| {
        pairs.sort_unstable();
        pairs
    })
}

fn cudarc_copy(rig: &Rig) -> CudaFunction {
    rig.ctx
        .load_module(SIGNATURES.into())
        .unwrap()
        .load_function("copy")
        .unwrap()
}

pub fn unified(rig: &Rig, words: &[u32]) -> UnifiedSlice<u32> {
    rig.ctx.bind_to_thread().unwrap();
    // SAFETY: it is filled before it is read.
    let mut slice = unsafe { rig.ctx.alloc_unified(words.len(), true) }.unwrap();
    slice.as_mut_slice().unwrap().copy_from_slice(words);
    slice
}

/// Runs `copy` on two items through the builder and through occ, and gives the events of each.
macro_rules! both_ways {
    ($rig:expr, $stream:expr, $to:expr, $from:expr) => {{
        let function = cudarc_copy(&$rig);
        let mut builder = $stream.launch_builder(&function);
        // SAFETY: these are the kernel's arguments, and both buffers hold two items.
        unsafe {
            builder
                .arg(&mut $to)
                .arg(&$from)
                .arg(&2)
                .launch(LaunchConfig::for_num_elems(2))
        }
        .unwrap();
        let theirs = around_launch(&$rig);
        copy(&$stream, &mut $to, &$from).unwrap();
        (theirs, around_launch(&$rig))
    }};
}

#[test]
fn slices_are_ordered_as_by_the_builder() {
    for (rig, counts) in [
        (Rig::tracking(), [3, 2]),
        (Rig::h200(), [0, 0]),
        (Rig::untracked(), [0, 0]),
    ] {
        let (mut to, from) = (rig.upload(&[0, 0]), rig.upload(&[1, 2]));
        let (theirs, ours) = both_ways!(rig, rig.stream, to, from);
        assert_eq!(ours, theirs);
        assert_eq!(ours.map(|events| events.len()), counts);
    }
}

#[test]
fn views_on_another_stream_are_ordered_as_by_the_builder() {
    let rig = Rig::tracking();
    let (mut to, from) = (rig.upload(&[0; 4]), rig.upload(&[1; 4]));
    let (mut to, from) = (to.slice_mut(2..), from.slice(..2));
    for stream in [rig.ctx.new_stream().unwrap(), rig.ctx.default_stream()] {
        let (theirs, ours) = both_ways!(rig, stream, to, from);
        assert_eq!(ours, theirs);
        assert!(
            ours.concat()
                .iter()
                .all(|&(on, _)| on == stream.cu_stream().addr())
        );
    }
}

/// The host waits on that event, and cudarc's pointer guard does not record it on a single stream.
#[test]
fn unified_memory_is_recorded_even_on_a_single_stream() {
    for rig in [Rig::h200(), Rig::tracking(), Rig::untracked()] {
        let (mut to, from) = (unified(&rig, &[0, 0]), unified(&rig, &[1, 2]));
        let (theirs, ours) = both_ways!(rig, rig.stream, to, from);
        assert_eq!(ours, theirs);
        assert_eq!(ours.map(|events| events.len()), [2, 2]);

        let (mut to_view, from_view) = (to.as_view_mut(), from.as_view());
        let (theirs, ours) = both_ways!(rig, rig.stream, to_view, from_view);
        assert_eq!(ours, theirs);
        assert_eq!(to.as_slice().unwrap(), [1, 2]);
    }
}

#[test]
fn unified_memory_attached_to_another_stream_is_refused() {
    let rig = Rig::tracking();
    let mut data = unified(&rig, &[1]);
    data.attach(
        &rig.ctx.new_stream().unwrap(),
        sys::CUmemAttach_flags::CU_MEM_ATTACH_SINGLE,
    )
    .unwrap();
    assert_error!(
        rig.refused(increment(&rig.stream, &mut data)),
        Error::Driver { .. },
        "NOT_PERMITTED"
    );
}

#[test]
fn a_second_stream_starts_the_ordering_for_a_warm_binding() {
    let rig = Rig::h200();
    let mut data = rig.upload(&[0]);
    rig.launched(increment(&rig.stream, &mut data));
    let _second = rig.ctx.new_stream().unwrap();
    increment(&rig.stream, &mut data).unwrap();
    assert_eq!(around_launch(&rig).map(|events| events.len()), [2, 1]);
}

#[test]
fn a_raw_buffer_is_not_tracked() {
    let rig = Rig::tracking();
    let data = rig.upload(&[0]);
    // SAFETY: `data` outlives the launch, and nothing else uses it.
    let mut raw = unsafe { RawBuffer::new(address_of(&data), 1) };
    rig.gpu.take_log();
    increment(&rig.stream, &mut raw).unwrap();
    assert_eq!(around_launch(&rig), [[], []]);
}

#[test]
fn any_failed_wait_stops_the_launch() {
    let rig = Rig::tracking();
    let (mut to, from) = (rig.upload(&[0]), rig.upload(&[1]));
    for nth in 1..=3 {
        rig.gpu.fail_nth(Call::Wait, nth, occ_sim::Error::Unknown);
        assert_error!(
            rig.refused(copy(&rig.stream, &mut to, &from)),
            Error::Driver { .. },
            "`copy`",
            "UNKNOWN"
        );
    }
    assert_eq!(rig.download(&to), [0]);
}

#[test]
fn a_failed_record_is_this_calls_error_and_the_other_is_still_made() {
    let rig = Rig::tracking();
    let (mut to, from) = (rig.upload(&[0]), rig.upload(&[1]));
    for nth in 1..=2 {
        rig.gpu.fail_nth(Call::Record, nth, occ_sim::Error::Unknown);
        assert_error!(
            copy(&rig.stream, &mut to, &from).unwrap_err(),
            Error::Driver { .. },
            "`copy`",
            "record"
        );
        assert_eq!(around_launch(&rig)[1].len(), 1);
        assert_eq!(rig.ctx.check_err(), Ok(()));
    }
}

#[test]
fn an_error_that_cudarc_swallowed_earlier_stops_the_launch() {
    for rig in [Rig::h200(), Rig::tracking()] {
        let mut data = rig.upload(&[0]);
        rig.launched(increment(&rig.stream, &mut data));
        rig.ctx
            .record_err(sys::CUresult::CUDA_ERROR_ILLEGAL_ADDRESS.result());
        assert_error!(
            rig.refused(increment(&rig.stream, &mut data)),
            Error::Driver { .. },
            "ILLEGAL_ADDRESS"
        );
    }
}
