//! A buffer of any kind is refused, ordered, restored and tracked as a plain one is.

use cudarc::driver::CudaSlice;
use occ_runtime::{
    AnyBuffer, AnyBufferMut, Error, Graph, LaunchOptions, Origin, Plan, RawBuffer, Result,
};
use occ_sim::{KernelSpec, Op};

use super::bindings::*;
use crate::support::{heap::allocations, process::alone, *};

type Words = CudaSlice<u32>;
type Call = fn(LaunchOptions, &mut Words, &mut Words, &Words, &Words) -> Result<Plan>;

/// For each kind, the name of its last buffer, how many it has, and a call that passes `last` there.
const KINDS: [(&str, usize, Call); 3] = [
    ("job.inputs[1].data", 3, |on, out, _, a, last| {
        blend(on, Blend::new(out, a, last))
    }),
    ("parts[2]", 5, |on, x, y, a, last| {
        spread_sum(on, [x, y], [a, a, last])
    }),
    ("x", 2, |on, out, _, _, last| add(on, out, last)),
];

fn buffers<const N: usize>(rig: &Rig) -> [Words; N] {
    [(); N].map(|()| rig.upload(&[0; 10_000]))
}

#[test]
fn one_of_another_context_is_refused_by_name() {
    let (rig, other) = (Rig::h200(), Rig::h200());
    let ([mut x, mut y, a], [foreign]) = (buffers(&rig), buffers(&other));
    let on = LaunchOptions::on(&rig.stream);
    for ((name, _, call), on) in KINDS
        .into_iter()
        .flat_map(|kind| [(kind, on), (kind, on.dry_run())])
    {
        let error = rig.refused(call(on, &mut x, &mut y, &a, &foreign));
        assert_error!(error, Error::Foreign { .. }, &format!("`{name}` of"));
    }
}

#[test]
fn each_is_waited_for_and_recorded_and_a_warm_call_allocates_nothing() {
    let rig = Rig::tracking();
    let [mut x, mut y, a, b] = buffers(&rig);
    for (name, count, call) in KINDS {
        let mut call = || _ = call((&rig.stream).into(), &mut x, &mut y, &a, &b).unwrap();
        call();
        let log = rig.gpu.take_log();
        let launch = log
            .iter()
            .position(|op| matches!(op, Op::Launch(_)))
            .unwrap();
        assert!(launch >= count, "{name}: {log:?}");
        let records = log[launch..]
            .iter()
            .filter(|op| matches!(op, Op::Record { .. }));
        assert_eq!(records.count(), count, "{name}");
        assert_eq!(allocations(&mut call), 0, "{name}");
        rig.gpu.take_log();
    }
}

/// Adds 1 to the first word behind the pointer at `offset` in the first parameter.
pub fn counting(offset: usize) -> KernelSpec {
    KernelSpec::new().effect(move |run| run.words_at(0, offset, 1)[0] += 1)
}

#[test]
fn the_tuner_restores_each_and_leaves_a_raw_one_alone() {
    alone(&[], || {
        let rig = Rig::h200();
        for (entry, offset) in [("blend", 8), ("spread_sum", 8), ("bump_u32", 0)] {
            rig.gpu.define(entry, counting(offset));
        }
        let [mut x, mut y, a] = buffers(&rig);
        // SAFETY: the effects stay within the buffers, which outlive the launches.
        let plans = unsafe {
            let mut raw = RawBuffer::<u32>::new(address_of(&x), x.len());
            assert_eq!(
                rig.planned(blend_tuned(&rig.stream, Blend::new(&mut raw, &a, &a)))
                    .origin,
                Origin::Occupancy
            );
            [
                blend_tuned(&rig.stream, Blend::new(&mut y, &a, &a)),
                spread_sum_tuned(&rig.stream, [&mut x, &mut y], [&a; 3]),
                bump_tuned(&rig.stream, &mut y, None),
            ]
        };
        assert_eq!(
            plans.map(|plan| plan.unwrap().origin),
            [Origin::Measured; 3]
        );
        assert_eq!(rig.download(&y)[0], 3);
    });
}

#[test]
fn a_graph_orders_the_calls_that_share_one() {
    let (rig, mut graph) = (Rig::tracking(), Graph::new());
    let [mut x, mut y, mut z, mut w, a] = buffers(&rig);
    for _ in 0..3 {
        let held = (&mut x, &mut y, &mut z, w.any_view_mut(), &a);
        let run = graph.run(&rig.stream, held, |(x, y, z, mut w, a)| {
            blend(&rig.stream, Blend::new(x, a, a))?;
            spread_sum(&rig.stream, [y, z], [a; 3])?;
            add(&rig.stream, x, &w.any_view_mut())?;
            add(&rig.stream, y, &z.any_view())
        });
        run.unwrap();
    }
    let nodes = rig.gpu.take_graphs().pop().unwrap();
    let parents: Vec<_> = nodes.into_iter().map(|node| node.parents).collect();
    assert_eq!(parents, [vec![], vec![], vec![0], vec![1]]);
}

#[test]
fn pinned_memory_is_ordered_even_on_a_lone_stream() {
    let (rig, other) = (Rig::h200(), Rig::h200());
    // SAFETY: nothing reads it.
    let mut pinned = unsafe { rig.ctx.alloc_pinned::<u32>(4) }.unwrap();
    let address = pinned.as_ptr().unwrap().addr() as u64;
    rig.gpu.take_log();
    increment(&rig.stream, &mut pinned).unwrap();
    let [
        Op::Wait { event: waited, .. },
        Op::Launch(launch),
        Op::Record { event, .. },
    ] = &rig.gpu.take_log()[..]
    else {
        panic!("the host would not wait for the kernel");
    };
    assert_eq!((waited, launch.integer(0)), (event, address));
    assert_error!(
        other.refused(increment(&other.stream, &mut pinned)),
        Error::Foreign { .. }
    );
}
