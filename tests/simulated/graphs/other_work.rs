//! Work inside a run that is no node of a graph.

use occ_runtime::{Origin, RawBuffer, hold, kernel};
use occ_sim::Op;

use super::*;
use crate::{ordering::unified, support::process::alone};

#[kernel(image = "tests/simulated/kernels/signatures.ptx", tune)]
unsafe extern "CUDA" {
    #[kernel(name = "increment", over = data.len(), grid_stride)]
    pub safe fn tuned(data: &mut [u32], #[value(data.len())] n: i32);
}

#[test]
fn a_buffer_that_is_not_held_is_used_in_order_and_may_be_freed() {
    for rig in [Rig::tracking(), Rig::untracked(), Rig::h200()] {
        let (mut data, mut graph) = (rig.upload(&[0]), Graph::new());
        for run in 1..4 {
            let body = |data: &mut Held<u32>| {
                let (mut loose, mut shared) = (rig.upload(&[0]), unified(&rig, &[0]));
                increments(&rig, data, 2)?;
                copy(&rig.stream, &mut loose, data)?;
                copy(&rig.stream, &mut shared, data)?;
                Ok([rig.download(&loose)[0], shared.as_slice()?[0]])
            };
            assert_eq!(
                graph.run(&rig.stream, &mut data, body).unwrap(),
                [2 * run; 2]
            );
        }
        assert_eq!(rig.gpu.calls(Call::GraphLaunch), 2);
    }
}

#[test]
fn a_raw_buffer_is_launched_at_once_even_if_held() {
    let rig = rig();
    let data = rig.upload(&[0]);
    // SAFETY: `data` outlives it, and the simulator finishes all work at once.
    let mut raw = unsafe { RawBuffer::new(address_of(&data), 1) };
    let body = |raw: &mut Held<u32>| {
        increment(&rig.stream, &mut raw.slice_mut(..)).map(|_| rig.download(&data))
    };
    assert_eq!(Graph::new().run(&rig.stream, &mut raw, body).unwrap(), [1]);
}

#[test]
fn a_hold_of_held_buffers_does_not_cut_the_graph() {
    let rig = rig();
    let graphs = graphs_of(&rig, |pool| {
        (0..3).try_for_each(|_| hold(&rig.stream, &mut *pool, |pool| increments(&rig, pool, 2)))
    });
    assert_eq!(Vec::from_iter(graphs.iter().map(Vec::len)), [6]);
}

#[test]
fn a_run_inside_another_keeps_its_place() {
    let (rig, mut outer, mut inner) = (rig(), Graph::new(), Graph::new());
    let mut data = rig.upload(&[0]);
    let twice =
        |x: &mut Held<u32>, salt| stir(&rig.stream, x, salt).and(stir(&rig.stream, x, salt));
    for _ in 0..3 {
        let body = |x: &mut Held<u32>| {
            twice(x, 1)?;
            inner.run(&rig.stream, &mut *x, |x| twice(x, 2))?;
            twice(x, 3)
        };
        outer.run(&rig.stream, &mut data, body).unwrap();
        let salts = rig.gpu.take_launches().into_iter().map(|it| it.integer(1));
        assert_eq!(Vec::from_iter(salts), [1, 1, 2, 2, 3, 3]);
    }
    assert_eq!(rig.gpu.calls(Call::GraphLaunch), 6);
}

/// The streams share a variable of the module, and the caller joined them while its first user was pending.
#[test]
fn another_stream_waits_for_calls_that_touch_more_than_their_buffers() {
    for is_nested in [false, true] {
        let rig = Rig::untracked();
        let other = rig.ctx.new_stream().unwrap();
        let (mut held, mut loose) = (rig.upload(&[0]), rig.upload(&[0]));
        let body = |held: &mut Held<u32>| {
            draw(&rig.stream, held, 1)?;
            other.join(&rig.stream)?;
            match is_nested {
                true => Graph::new().run(&rig.stream, held, |_| draw(&other, &mut loose, 2)),
                false => draw(&other, &mut loose, 2),
            }
        };
        Graph::new().run(&rig.stream, &mut held, body).unwrap();
        let log = rig.gpu.take_log();
        let at = log
            .iter()
            .position(|op| matches!(op, Op::Launch(_)))
            .unwrap();
        let [
            Op::Record { event, .. },
            Op::Wait {
                event: waited,
                stream,
            },
            Op::Launch(second),
            ..,
        ] = &log[at + 1..]
        else {
            panic!("{log:?}")
        };
        assert_eq!((event, *stream), (waited, second.stream));
    }
}

/// That wait would break a capture of the other stream, or draw the other stream into one of this.
#[test]
fn either_of_two_streams_can_be_captured_after_such_a_call() {
    let rig = Rig::untracked();
    let other = rig.ctx.new_stream().unwrap();
    let (mut held, mut loose) = (rig.upload(&[0]), rig.upload(&[0]));
    for captured in [&other, &rig.stream] {
        let body = |held: &mut Held<u32>| {
            draw(&rig.stream, held, 1)?;
            rig.stream.memset_zeros(held)?;
            let call = || _ = increment(&other, &mut loose).unwrap();
            Ok(capture(captured, call))
        };
        Graph::new().run(&rig.stream, &mut held, body).unwrap();
    }
    assert_eq!(rig.download(&loose), [1]);
}

#[test]
fn another_stream_does_not_wait_for_a_call_that_only_fills_the_gpu() {
    let rig = Rig::untracked();
    let other = rig.ctx.new_stream().unwrap();
    let (mut held, mut loose) = (rig.upload(&[0; 8]), rig.upload(&[0]));
    let body = |held: &mut Held<u32>| {
        // SAFETY: the buffer has eight words.
        unsafe { super::order::stir_resident(&rig.stream, held, 1, 8) }?;
        increment(&other, &mut loose)
    };
    Graph::new().run(&rig.stream, &mut held, body).unwrap();
    assert_eq!(rig.gpu.calls(Call::Wait), 0);
}

#[test]
fn tuning_measures_on_what_the_pending_calls_wrote() {
    alone(&[], || {
        let rig = rig();
        let mut data = rig.upload(&[0; 3000]);
        let body = |data: &mut Held<u32>| stir(&rig.stream, data, 7).and(tuned(&rig.stream, data));
        let plan = Graph::new().run(&rig.stream, &mut data, body).unwrap();
        assert_eq!(
            (plan.origin, rig.download(&data)),
            (Origin::Measured, vec![8; 3000])
        );
        assert_eq!(rig.gpu.take_launches()[0].entry, "stir");
    });
}
